"""The history in tables: its changes, and where each line stands now."""

from collections.abc import Iterator

from kbench.core.metrics import label
from kbench.outputs import progression, words
from kbench.outputs.blocks import Code, Line, Paragraph, Report, Section, Table, spans
from kbench.outputs.progression import Change, Progression

_MAX_CHANGES = 200


def compose(history: Progression) -> Report:
    meters = sorted({line.meter for line in history.lines})
    lead = [Paragraph(words.METERS[meter]) for meter in meters]
    lead += map(Paragraph, set_aside(history))
    sections = [*_changes(history), *_latest(history)]
    return Report("Routing over time", None, lead, sections, "kbench report --history")


def set_aside(history: Progression) -> Iterator[str]:
    if history.set_aside:
        count = words.count(history.set_aside, "measurement")
        yield f"Left out of the history: {count} of untrusted builds, mailed patches or reverts."


def latest_steps(history: Progression) -> tuple[str, list[tuple[progression.Line, Change]]]:
    """What a table of steps must say of them, and the steps, newest first."""
    place = {commit: index for index, commit in enumerate(history.names)}
    changes = [(line, change) for line in history.lines for change in line.changes]
    changes.sort(key=lambda pair: -place[pair[1].after.commit])
    intro = "Steps between neighbouring revisions that pass the threshold"
    intro += f": the latest {_MAX_CHANGES} of {len(changes):,}." if changes[_MAX_CHANGES:] else "."
    if any(line.meter != "model" for line, _ in changes):
        intro += " Between times measured on different days, such a step is a hint and no verdict."
    return intro, changes[:_MAX_CHANGES]


def _changes(history: Progression) -> Iterator[Section]:
    intro, changes = latest_steps(history)
    rows: list[list[Line]] = [
        [
            Code(history.names[change.after.commit]),
            Code(label(line.name, line.metric.name)),
            change.direction,
            f"{words.signed(change.delta)} {words.unit(line.meter, line.metric)}",
            tuple(span for c in change.culprits for span in (*spans(words.cite(c)), " ")),
        ]
        for line, change in changes
    ]
    if rows:
        table = Table(["Revision", "Scenario", "Direction", "Change", "Commit"], rows, "lllrl")
        yield Section("Changes", [Paragraph(intro), table])


def _latest(history: Progression) -> Iterator[Section]:
    rows: list[list[Line]] = [
        [
            Code(label(line.name, line.metric.name)),
            Code(history.names[last.commit]),
            f"{words.figure(line.figure(last).median)} {words.unit(line.meter, line.metric)}",
            line.meter,
            f"{last.routes:,} routes, {words.table_source(last.workload.source)}",
        ]
        for line in history.lines
        for last in line.points[-1:]
    ]
    if rows:
        header = ["Scenario", "Revision", "Median", "Meter", "Table"]
        yield Section("Latest figures", [Table(header, rows, "llrll")])
