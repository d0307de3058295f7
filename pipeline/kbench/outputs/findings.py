"""The sections of a report that say who is to blame, and where the time went."""

from collections.abc import Iterator, Sequence

from kbench.core.grouping import grouped
from kbench.core.metrics import SHARED_READS, SHARED_WRITES, label, split_key
from kbench.core.records import FunctionCost, SharedLine
from kbench.core.runs import Check, Culprit, Run, ScenarioResult
from kbench.outputs import words
from kbench.outputs.blocks import Block, Code, Items, Phrase, Section, Table, spans

_FUNCTIONS = 8
_FUNCTION_TABLES = 4
_EFFECTS = 4  # how many of a culprit's scenarios get figures; the others are only named
_VISIBLE_NS = 0.05  # less would print as +0.0
_SLAB_WOBBLE, _SLAB_WOBBLE_KB = 0.03, 8  # slabs grow by whole pages, and hold others' objects too
_CHECKS = {
    "parent": "Against its parent",
    "revert": "Reverted",
    "later": "Later commits",
    "alignment": "With another code alignment",
    "layout": "With another layout",
    "measured": "Measured",
}


def culprits(run: Run) -> Iterator[Section]:
    for culprit in run.culprits:
        title = "Culprit" if culprit.verified else "Suspect, not verified"
        patch = words.patch_number(run, culprit.commit)
        title += f": {patch or words.short(culprit.commit)}"
        yield Section(title, _proof(run, culprit), anchor=culprit_anchor(culprit))


def culprit_anchor(culprit: Culprit) -> str:
    return f"culprit-{words.short(culprit.commit)}"


def _proof(run: Run, culprit: Culprit) -> list[Block]:
    author = (" by ", Code(culprit.author)) if culprit.author else ()
    facts: list[Phrase] = [
        line for each in culprit.scenarios[:_EFFECTS] for line in _effects(run, culprit, each)
    ]
    if others := culprit.scenarios[_EFFECTS:]:
        facts.append(("Also in ", *words.listed(others)))
    facts = list(dict.fromkeys(facts))  # scenarios that share a boot share its breakage
    facts += _checks(culprit.checks)
    facts += [f"In doubt: {doubt}" for doubt in culprit.doubts]
    return [(*spans(words.cite(culprit)), *author), Items(facts)]


def _checks(checks: Sequence[Check]) -> list[Phrase]:
    """Where checks of one kind came out alike, show the first and count the rest."""
    alike = grouped((f"{_CHECKS[each.name]} ({each.outcome})", each.detail) for each in checks)
    return [
        f"{kind}: {first}" + (f"; likewise in {len(rest)} more" if rest else "")
        for kind, (first, *rest) in alike.items()
    ]


def _effects(run: Run, culprit: Culprit, scenario: str) -> Iterator[Phrase]:
    own = {name: split_key(name)[1] for name in culprit.metrics if split_key(name)[0] == scenario}
    if not own:
        ends = next((each for each in run.scenarios if each.name == scenario), None)
        if ends and ends.breakage:
            yield words.cause(ends)
        else:
            broken = ends and ends.verdict == "broken"
            yield Code(scenario), ": wrong answers" if broken else ": changed"
    for name, metric in own.items():
        delta = words.signed_in(run, scenario, metric, culprit.deltas[name])
        text = f": {delta} {words.unit_in(run, scenario, metric)}"
        left = culprit.carried.get(name, culprit.deltas[name])
        if (carried := words.signed_in(run, scenario, metric, left)) != delta:
            text += f", of which {carried} count in the head"
        if name in culprit.shares:
            text += f", {culprit.shares[name]:.0%} of the whole change"
        yield Code(label(scenario, metric)), text


def sensitive(run: Run) -> Iterator[Section]:
    for step in run.sensitive:
        intro = (
            "The modelled figure moves at ",
            *spans(words.cite(step)),
            ", but not under other conditions. That comes of where data and code happen to lie, "
            "so the commit is not accused of it.",
        )
        shown = [check for check in step.checks if check.name in ("parent", "layout")]
        yield Section("Sensitive to layout", [intro, Items(_checks(shown))])


def candidates(run: Run) -> Iterator[Section]:
    if not run.candidates:
        return
    why = "The search is unfinished" if run.unfinished else "The search could not tell these apart"
    items = [
        (*spans(words.cite(words.known(run, commit))), f" {words.patch_number(run, commit)}")
        for commit in run.candidates
    ]
    intro = f"{why}. The change is among {words.count(len(items), 'commit')}; none is accused."
    yield Section("Candidates", [intro, Items(items)])


def small_steps(run: Run) -> Iterator[Section]:
    rows: list[list[Phrase]] = [
        [
            Code(label(step.scenario, step.metric)),
            Code(step.base.name),
            words.cite(step.head),
            f"{words.signed(step.delta)} {words.unit_in(run, step.scenario, step.metric)}",
        ]
        for step in run.small_steps
    ]
    if rows:
        header = ["Scenario", "After", "Up to", "Change"]
        intro = "These steps add up. No commit is accused of them."
        yield Section("Small steps", [intro, Table(header, rows, "lllr")])


def unexplained(run: Run) -> Iterator[Section]:
    items: list[Phrase] = [
        (
            Code(label(rest.scenario, rest.metric)),
            f": {words.signed(rest.delta)} {words.unit_in(run, rest.scenario, rest.metric)}, "
            f"{rest.share:.0%} of the whole change, is unexplained.",
        )
        for rest in run.unexplained
        if round(rest.share, 2)
    ]
    if items:
        noise = "" if run.meter == "model" else " It includes the noise of each comparison."
        intro = f"No commit is named for this part of the change.{noise}"
        yield Section("Unexplained", [intro, Items(items)])


def functions(run: Run) -> Iterator[Section]:
    """List the functions of the whole change, and of each culprit if there are several."""
    slower = sorted(filter(_slowdown, run.scenarios), key=_slowdown, reverse=True)
    costs = [(s.name, s.functions) for s in slower[:_FUNCTION_TABLES]]
    if len(run.culprits) > 1 or not any(found for _, found in costs):
        costs += [
            (words.short(c.commit), c.functions)
            for c in run.culprits
            if c.delta_ns or not c.metrics
        ]
    tables = [(where, table) for where, found in costs if (table := _largest(found, 1)).rows]
    intro = "The change per operation, on the model's simulated CPU."
    for index, (where, table) in enumerate(tables):
        yield Section(f"Functions that got slower in {where}", [intro, table], folded=index > 0)
    gains = [s for s, metric in words.moved(run.scenarios, "improvement") if metric.modelled]
    if run.verdict == "improvement" and gains and (table := _largest(gains[0].functions, -1)).rows:
        yield Section(f"Functions that got faster in {gains[0].name}", [intro, table])


def shared_lines(run: Run) -> Iterator[Section]:
    for scenario in run.scenarios:
        for name, uses, verb in (
            (SHARED_WRITES, scenario.shared_writes, "writes"),
            (SHARED_READS, scenario.shared_reads, "reads"),
        ):
            rows = [
                [Code(each.function), Code(_place(each)), words.signed(each.lines, 2)]
                for each in uses[:_FUNCTIONS]
            ]
            metric = scenario.metric(name)
            if rows and not (metric and metric.verdict == "unchanged"):
                intro = (
                    f"The change in cache lines that an operation {verb} and another CPU writes."
                )
                table = Table(["Function", "Object", "Lines"], rows, "llr")
                yield Section(f"Shared {verb} in {scenario.name}", [intro, table])


def _place(use: SharedLine) -> str:
    if use.field:
        return f"{use.object}: {use.field}"
    return f"{use.object}+{use.offset}" if use.offset else use.object


def _slowdown(scenario: ScenarioResult) -> float:
    """Return the largest modelled regression, as a multiple of its threshold."""
    worse = (m.in_thresholds for m in scenario.metrics if m.modelled and m.verdict == "regression")
    return max(worse, default=0.0)


def _largest(costs: Sequence[FunctionCost], sign: int) -> Table:
    changed = sorted(
        (c for c in costs if sign * c.modelled_ns >= _VISIBLE_NS), key=lambda c: -abs(c.modelled_ns)
    )
    rows = [
        [
            Code(cost.name),
            words.signed(cost.modelled_ns),
            words.signed(cost.instructions),
            words.signed(cost.misses, 2),
        ]
        for cost in changed[:_FUNCTIONS]
    ]
    return Table(["Function", "Modelled ns", "Instructions", "L2 misses"], rows, "lrrr")


def shape(run: Run, *, everything: bool = False) -> Iterator[Section]:
    alike: dict[tuple[str, str, str], list[str]] = {}  # scenarios share tables
    for scenario in run.scenarios:
        for key, (base, head) in scenario.shape.items():
            if everything or _is_change(key, base, head):
                row = key.replace("_", " "), _amount(base), _amount(head)
                alike.setdefault(row, []).append(scenario.name)
    rows: list[list[Phrase]] = [[words.listed(names, 1), *row] for row, names in alike.items()]
    if rows:
        table = Table(["Scenario", "Property", "Base", "Head"], rows, "llrr")
        yield Section("Table shape" if everything else "Changes in the table's shape", [table])


def _is_change(key: str, base: float, head: float) -> bool:
    if key.startswith("slab"):
        return abs(head - base) > max(_SLAB_WOBBLE_KB, _SLAB_WOBBLE * base)
    return _amount(base) != _amount(head) and not key.startswith("load")


def _amount(value: float) -> str:
    return f"{value:,.2f}".rstrip("0").rstrip(".")


def steps(run: Run) -> Iterator[Section]:
    rows: list[list[Phrase]] = [
        [
            words.cite(step),
            step.outcome,
            step.detail.partition("\n")[0]
            or ", ".join(_figure(run, *each) for each in step.figures.items()),
        ]
        for step in run.steps
    ]
    if rows:
        title = f"The search: {words.count(len(rows), 'step')}, {words.count(run.builds, 'build')}"
        header = ["Commit", "Outcome", "Median"]
        yield Section(title, [Table(header, rows, "lll")], folded=True)


def _figure(run: Run, name: str, value: float) -> str:
    where = split_key(name)
    return f"{label(*where)} {words.figure(value)} {words.unit_in(run, *where)}"
