"""The sections of a report that show a profile: functions, source lines and instructions."""

from collections.abc import Iterator, Sequence

from kbench.core.profiles import Cost, Edit, InstructionCost, LineCost, SourceLine, SourceProfile
from kbench.core.runs import Culprit, Run
from kbench.outputs import words
from kbench.outputs.blocks import AnnotatedSource, Block, Code, Items, Phrase, Section, Table

_FUNCTIONS = 10
_LINES = 15
_CULPRIT_LINES = 5
_VISIBLE_NS = 0.05  # less would print as 0.0
_COSTS = ("Modelled ns", "Instructions", "L2 misses", "Mispredicts")
_MARKS: dict[Edit, str] = {"": " ", "added": "+", "removed": "-"}


def sections(run: Run) -> Iterator[Section]:
    """Yield the sections for each culprit's profile, and for the run's own."""
    for culprit in run.culprits:
        if profile := culprit.profile:
            name = words.patch_number(run, culprit.commit) or words.short(culprit.commit)
            anchor = source_anchor(culprit)
            yield Section(f"Where the time of {name} went", _of_culprit(profile), anchor=anchor)
    if run.profile:
        yield from _whole(run.profile)


def title(run: Run, profile: SourceProfile) -> str:
    head = words.known(run, profile.head).name
    takes = (
        f"Profile: {profile.scenario} takes {words.figure(profile.head_ns)} modelled ns on {head}"
    )
    if not profile.base:
        return takes
    return f"{takes}, {words.signed(profile.ns)} against {words.known(run, profile.base).name}"


def source_anchor(culprit: Culprit) -> str:
    return f"source-{words.short(culprit.commit)}"


def _of_culprit(profile: SourceProfile) -> list[Block]:
    """Show the few lines where a culprit's cost appeared, beside its diff."""
    change = f" changes by {words.signed(profile.ns)} modelled ns for each operation."
    return [
        (Code(profile.scenario), change),
        *_lines(profile, _CULPRIT_LINES),
        *_reasons(profile),
        *_source(profile),
        *profile.notes,
    ]


def _place(cost: LineCost | InstructionCost) -> str:
    if not cost.file:
        return "no source line"
    return f"{cost.file}:{cost.line}" + (" (removed)" if cost.edit == "removed" else "")


def _whole(profile: SourceProfile) -> Iterator[Section]:
    shown = [each for each in profile.functions[:_FUNCTIONS] if abs(each.ns) >= _VISIBLE_NS]
    rows = [[Code(each.function), *_figures(each, bool(profile.base))] for each in shown]
    parts: dict[str, Sequence[Block]] = {
        "Functions": [Table(["Function", *_COSTS], rows, "lrrrr")] if rows else [],
        "Source lines": [*_lines(profile, _LINES), *_reasons(profile)],
        "Annotated source": _source(profile),
        "Instructions": list(_instructions(profile)),
        "Limits of this profile": [Items(profile.notes)] if profile.notes else [],
    }
    yield from (Section(title, blocks) for title, blocks in parts.items() if blocks)


def _figures(cost: Cost, change: bool) -> list[str]:
    spell = words.signed if change else words.figure
    return [
        spell(cost.ns),
        spell(cost.instructions),
        spell(cost.misses, 2),
        spell(cost.mispredicts, 2),
    ]


def _lines(profile: SourceProfile, most: int) -> list[Block]:
    shown = [each for each in profile.lines[:most] if abs(each.ns) >= _VISIBLE_NS]
    if not shown:
        return []
    change = bool(profile.base)
    rows: list[list[Phrase]] = [
        [Code(_place(each)), _function(each), *_figures(each, change)] for each in shown
    ]
    if abs(rest := profile.ns - sum(each.ns for each in shown)) >= _VISIBLE_NS:
        rows.append(["all others", "", (words.signed if change else words.figure)(rest), *[""] * 3])
    return [Table(["Line", "Function", *_COSTS], rows, "llrrrr")]


def _function(cost: LineCost) -> Phrase:
    if cost.callee:
        return Code(cost.function), ", calling ", Code(cost.callee)
    return Code(cost.function)


def _reasons(profile: SourceProfile) -> list[Block]:
    if not profile.reasons:
        return []
    intro = "Much of the change lies in code that the diff does not touch."
    return [intro, Items(profile.reasons)]


def line_cost(line: SourceLine, change: bool) -> str:
    """Spell the line's cost, unless it is too small to show."""
    spell = words.signed if change else words.figure
    return spell(line.ns) if line.ns and abs(line.ns) >= _VISIBLE_NS else ""


def _source(profile: SourceProfile) -> list[Block]:
    change, rows = bool(profile.base), []
    costs = (line_cost(each, change) for excerpt in profile.excerpts for each in excerpt.lines)
    width = max([7, *map(len, costs)])
    for excerpt in profile.excerpts:
        rows += ["", f"{'ns':>{width}}  {excerpt.file}"]
        for each in excerpt.lines:
            text = f"{_MARKS[each.edit]} {each.text.expandtabs()}"
            rows.append(f"{line_cost(each, change):>{width}} {each.line:>5} {text}".rstrip())
    return [AnnotatedSource("\n".join(rows[1:]), profile.excerpts, change)] if rows else []


def _instructions(profile: SourceProfile) -> Iterator[Block]:
    by_line: dict[str, list[list[Phrase]]] = {}
    for each in profile.instructions:
        title = _place(each) + (f", in the {each.side}" if profile.base else "")
        row = [Code(f"{each.symbol}+{each.offset:#x}"), Code(each.text), *_figures(each, False)]
        by_line.setdefault(title, []).append([*row])
    header = ["Address", "Instruction", _COSTS[0], "Runs", *_COSTS[2:]]
    for title, rows in by_line.items():
        yield Code(title)
        yield Table(header, rows, "llrrrr")
