"""What a report says about each patch of a series."""

from collections.abc import Iterator

from kbench.compare.run import run_verdict
from kbench.core.metrics import label
from kbench.core.runs import EXIT_CODES, Patch, Run
from kbench.outputs import coverage, words
from kbench.outputs.blocks import Block, Code, Line, Table, plain

_NAMED = 3  # patches; more are counted


def judged(run: Run) -> bool:
    return any(patch.verdict for patch in run.patches)


def decisive(run: Run) -> list[Patch]:
    """The patches that give the run a worse verdict than the whole has."""
    if not judged(run) or run.verdict == run_verdict(run.scenarios):
        return []
    own = [patch for patch in run.patches if (patch.verdict or "inconclusive") == run.verdict]
    return [patch for patch in own if patch.breakage] or own


def named(patches: list[Patch]) -> str:
    if len(patches) > _NAMED:
        return f"{len(patches):,} patches"
    numbers = words.joined([f"{patch.number}/{patch.total}" for patch in patches])
    return f"patch{'es' * (len(patches) > 1)} {numbers}"


def table(run: Run) -> Iterator[Block]:
    if judged(run):
        rows: list[list[Line]] = [
            [f"{p.number}/{p.total}", p.verdict or "not run", _finding(run, p), Code(_subject(p))]
            for p in run.patches
        ]
        yield Table(["Patch", "Verdict", "Against its parent", "Subject"], rows, "llll")


def in_a_line(run: Run, patch: Patch) -> str:
    """A patch's whole result, where there is room for no more."""
    if patch.same_kernel:
        return "not exercised: the patch leaves the tested kernel as it was"
    return ": ".join(filter(None, [patch.verdict or "not run", plain(_finding(run, patch))]))


def _subject(patch: Patch) -> str:
    """Without a mail's [PATCH n/m]."""
    tagged = patch.mailed and patch.subject.startswith("[")
    return patch.subject.partition("] ")[2] or patch.subject if tagged else patch.subject


def _finding(run: Run, patch: Patch) -> Line:
    if patch.breakage:
        return patch.breakage.detail
    if patch.same_kernel:
        return "the same kernel"
    if wrong := [each.name for each in patch.scenarios if each.verdict == "broken"]:
        return "wrong answers in ", *words.listed(wrong, 1)
    moved = [(s, m) for s in patch.scenarios for m in s.metrics if m.verdict != "unchanged"]
    if not moved:
        return patch.detail or coverage.gap_in(patch.coverage)
    scenario, metric = max(
        moved, key=lambda pair: (EXIT_CODES[pair[1].verdict] == 1, pair[1].in_thresholds)
    )
    size = f" {words.signed(metric.delta, metric.digits)} {words.unit(run.meter, metric)}"
    more = f" and {len(moved) - 1} more" * (len(moved) > 1)
    return Code(label(scenario.name, metric.name)), size + more + f"; {patch.detail}" * bool(
        patch.detail
    )
