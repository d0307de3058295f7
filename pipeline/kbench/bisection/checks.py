"""The comparisons that check a suspect in one metric. compare/proof.py decides their outcomes."""

from dataclasses import dataclass

from kbench.bisection.metric import MetricBisection, as_difference
from kbench.bisection.tester import NO_REVERT
from kbench.compare import proof
from kbench.compare.costs import MeasuredCost, cost_of
from kbench.core.errors import CommitError, first_line
from kbench.core.records import FunctionCost
from kbench.core.runs import Check, MetricResult, Outcome, unit_name
from kbench.measure.cost_evidence import Evidence
from kbench.measure.layout import under_other_layouts
from kbench.measure.remaining_cost import own_step
from kbench.measure.second_meter import TimedChange
from kbench.measure.variations import Variation, Varied
from kbench.source.reverts import revert
from kbench.source.rewrites import RelatedEdit


@dataclass(frozen=True)
class ConfirmedStep:
    """A commit that differs from its parent as the bad end does from the good end."""

    parent: str  # for a merge, the first parent that it differs from
    commit: str
    change: MetricResult  # against that parent
    functions: tuple[FunctionCost, ...]
    cost: MeasuredCost  # for a merge, only what it adds to its branches
    check: Check


def against_parents(bisection: MetricBisection, number: int) -> ConfirmedStep | None:
    """Compare a commit with each of its parents. Return None if it is no step."""
    search, ids = bisection.search, bisection.graph.ids
    parents, commit = bisection.graph.parents[number], ids[number]
    title = f"proof: comparing {bisection.name(number)} with its parent"
    try:
        results = [bisection.compare(ids[each], commit, title, explain=True) for each in parents]
    except CommitError as error:
        bisection.skip(number, error)
        return None
    changes = [result.metric(bisection.whole.name) for result in results]
    for parent, result, change in zip(parents, results, changes, strict=True):
        if change and not search.deterministic:
            search.record(as_difference(parent, number, result, change, len(result.metrics)))
    moved = [proof.judge_repeat(bisection.whole, change) == "agrees" for change in changes]
    if len(parents) > 1 and any(moved) and _adds_nothing(bisection, number, all(moved)):
        moved = [False] * len(moved)
    if not search.conclude(number, moved):
        return None

    side = moved.index(True)
    change, measured = changes[side], cost_of(changes[side], search.sign)
    assert change and measured
    delta, parts = change.delta, [_in_words(bisection, each) for each in changes]
    if len(parents) > 1:
        delta = search.step(number)
        parts = [f"{part} against parent {count}" for count, part in enumerate(parts, 1)]
    return ConfirmedStep(
        parent=ids[parents[side]],
        commit=commit,
        change=change,
        functions=results[side].functions,
        cost=MeasuredCost(search.sign * delta, measured.error, change.threshold),
        check=bisection.check("parent", "agrees", ", ".join(parts)),
    )


def _adds_nothing(bisection: MetricBisection, merge: int, worse_than_all: bool) -> bool:
    """Whether a merge only joins its branches, though it differs from the sum of their steps."""
    graph, ids = bisection.graph, bisection.graph.ids
    if not worse_than_all and revert(bisection.repo, ids[merge], ids[merge]) == ids[merge]:
        return True
    first, *others = graph.parents[merge]
    has, before = graph.contained(merge), graph.contained(first)
    picks = graph.cherry_picks.items()
    if not any(has[a] and has[b] and before[a] != before[b] for a, b in picks):
        return False
    # The search counts a patch that both sides have once. But if one side has fixed it, the other
    # brings its cost back, and that is no fault of the merge.
    starts = [(graph.merge_base(first, tip), tip) for tip in others]
    branches = tuple((ids[start], ids[tip]) for start, tip in starts if start is not None)
    edit = RelatedEdit(ids[merge], ids[first], direct=False, branches=branches)
    own = own_step(edit, bisection.cost_in_graph)
    return own is None or not own.clearly_counts(abs(own.size))


def by_revert(
    bisection: MetricBisection, reverted: str | None
) -> tuple[Check, MetricResult | None]:
    """Compare the bad end with `reverted`, which is None if the revert conflicts."""
    if reverted is None:
        return bisection.check("revert", "not run", NO_REVERT), None
    bad = bisection.graph.ids[bisection.graph.bad]
    outcome, detail, change = _repeat(
        bisection, reverted, bad, "proof: reverting it on the bad end"
    )
    detail += " with it on the bad end" if change else ""
    return bisection.check("revert", outcome, detail), change


def by_evidence(bisection: MetricBisection, found: Evidence, cost: MeasuredCost) -> Check:
    """Report what stands in for a revert that conflicts or does not build."""
    assert found.check
    whole, outcome = bisection.whole, proof.judge_bounds(cost, found.least, found.most)
    unit = unit_name(whole, modelling=bisection.tester.deterministic)
    size = f"{bisection.search.sign * found.least:+.{whole.digits}f} {unit}"
    if found.check == "later":
        detail = f"each was measured, and their gains leave {size} of its cost"
    else:
        detail = f"{size} with it on the bad end, reverted line by line"
    return bisection.check(found.check, outcome, detail)


def with_other_alignment(bisection: MetricBisection, step: ConfirmedStep) -> Check:
    """Rebuild the commit and its parent with their functions at other addresses."""
    title = "proof: rebuilding both with another function alignment"
    outcome, detail, change = _repeat(bisection, step.parent, step.commit, title, align=True)
    detail += " with another alignment" if change else ""
    return bisection.check("alignment", outcome, detail)


def _repeat(
    bisection: MetricBisection, base: str, head: str, title: str, *, align: bool = False
) -> tuple[Outcome, str, MetricResult | None]:
    """Whether two kernels differ as the ends do, the words for that, and the change if known."""
    try:
        result = bisection.compare(base, head, title, align=align)
    except CommitError as error:
        return "not run", first_line(error), None
    change = result.metric(bisection.whole.name)
    if (outcome := proof.judge_repeat(bisection.whole, change)) != "not run":
        return outcome, _in_words(bisection, change), change
    why = f"was {(change or result).verdict}" if change or not result.metrics else "lacks it"
    return outcome, f"the comparison {why}", None


def with_other_layouts(bisection: MetricBisection, step: ConfirmedStep) -> Check:
    """Model the commit and its parent again, with another seed and other caches."""

    def vary(variation: Variation) -> Varied:
        sides = step.parent, step.commit
        return bisection.journal.ask(
            f"{bisection.label}: {step.parent} to {step.commit} with {variation}",
            Varied,
            lambda: bisection.tester.vary(*sides, bisection.scenario, variation),
            "proof: comparing them with another seed and other caches",
        )

    return bisection.check("layout", *under_other_layouts(step.change, vary))


def with_second_meter(bisection: MetricBisection, step: ConfirmedStep) -> Check:
    """Time a modelled change on a real CPU."""
    tester, change = bisection.tester, step.change
    try:
        timed = bisection.journal.ask(
            f"{bisection.label}: {step.parent} to {step.commit} timed by "
            f"{tester.settings.second_meter}",
            TimedChange,
            lambda: tester.time_change(step.parent, step.commit, bisection.scenario, change),
        )
    except CommitError as error:
        return bisection.check("measured", "not run", first_line(error))
    (low, high), form = timed.interval, f"+.{change.digits}f"
    outcome = proof.judge_second_meter(change, timed.interval)
    detail = (
        f"{timed.delta:{form}} {change.unit} under {timed.meter} "
        f"({low:{form}} to {high:{form}}, in {timed.pairs} pairs), "
        f"against {_in_words(bisection, change)}"
    )
    detail += ", which leaves it open" if outcome == "not run" else ""
    return bisection.check("measured", outcome, detail)


def _in_words(bisection: MetricBisection, change: MetricResult | None) -> str:
    if change is None:
        return "no figure"
    unit = unit_name(change, modelling=bisection.tester.deterministic)
    return f"{change.delta:+.{change.digits}f} {unit}"
