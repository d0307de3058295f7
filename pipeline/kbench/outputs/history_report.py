"""The history in tables: its changes, and where each curve stands now."""

from collections.abc import Iterator

from kbench.compare.history import MetricChange
from kbench.core.metrics import label
from kbench.outputs import words
from kbench.outputs.blocks import Code, Phrase, Report, Section, Table, spans
from kbench.outputs.history import Curve, History

_MAX_STEPS = 200


def compose(history: History) -> Report:
    meters = sorted({curve.meter for curve in history.curves})
    lead = [words.METERS[meter] for meter in meters]
    lead += left_out(history)
    sections = [*_changes(history), *_latest(history)]
    return Report("Routing over time", None, lead, sections, "kbench report --history")


def left_out(history: History) -> Iterator[str]:
    if history.left_out:
        count = words.count(history.left_out, "measurement")
        yield f"Left out of the history: {count} of untrusted builds, mailed patches or reverts."
    if history.set_aside:
        yield f"Set aside: {words.count(history.set_aside, 'measurement')}, since {words.STALE}."


def latest_steps(history: History) -> tuple[str, list[tuple[Curve, MetricChange]]]:
    """Return the sentence that introduces a table of steps, and the steps, newest first."""
    steps = [(curve, step) for curve in history.curves for step in curve.steps]
    steps.sort(key=lambda pair: -history.position[pair[1].head])
    intro = "Steps between neighbouring revisions that pass the threshold"
    intro += f": the latest {_MAX_STEPS} of {len(steps):,}." if steps[_MAX_STEPS:] else "."
    if any(not curve.points[0].deterministic for curve, _ in steps):
        intro += " Between times measured on different days, such a step is a hint and no verdict."
    return intro, steps[:_MAX_STEPS]


def _changes(history: History) -> Iterator[Section]:
    intro, steps = latest_steps(history)
    rows: list[list[Phrase]] = [
        [
            Code(history.names[step.head]),
            Code(label(curve.name, curve.metric.name)),
            step.result.verdict,
            f"{words.signed(step.difference)} {words.unit(curve.meter, curve.metric)}",
            tuple(span for c in step.culprits for span in (*spans(words.cite(c)), " ")),
        ]
        for curve, step in steps
    ]
    if rows:
        table = Table(["Revision", "Scenario", "Direction", "Change", "Commit"], rows, "lllrl")
        yield Section("Changes", [intro, table])


def _latest(history: History) -> Iterator[Section]:
    rows: list[list[Phrase]] = [
        [
            Code(label(curve.name, curve.metric.name)),
            Code(history.names[last.commit]),
            f"{words.figure(curve.figure(last).median)} {words.unit(curve.meter, curve.metric)}",
            curve.meter,
            words.table(last),
        ]
        for curve in history.curves
        for last in curve.points[-1:]
    ]
    if rows:
        header = ["Scenario", "Revision", "Median", "Meter", "Table"]
        yield Section("Latest figures", [Table(header, rows, "llrll")])
