"""The rule, over a series that was measured elsewhere."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Literal

from msgspec import Struct

from kbench import catalog
from kbench.catalog.judged import as_judged, time_metric
from kbench.compare.rule import judge_metric
from kbench.core.errors import UsageError
from kbench.core.figures import Figure
from kbench.core.metrics import Metric
from kbench.core.rule import Rule
from kbench.inputs.figure_rows import BadInput, column, read_table
from kbench.inputs.figure_series import Series, in_history, split
from kbench.inputs.figures import Point, read_points
from kbench.system.progress import printable


class Change(Struct, frozen=True, kw_only=True):
    series: str
    scenario: str
    base: str
    head: str
    verdict: Literal["regression", "improvement"]
    delta_ns: float
    base_ns: float
    head_ns: float
    threshold_ns: float
    labels: dict[str, str] = {}  # the columns of --series-by


class Detection(Struct, frozen=True, kw_only=True):
    changes: tuple[Change, ...]
    comparisons: int

    @property
    def exit_code(self) -> int:
        return int(any(change.verdict == "regression" for change in self.changes))


def detect(
    path: Path,
    rule: Rule,
    *,
    unit: str | None = None,
    decimal_mark: str | None = None,
    series_by: Sequence[str] = (),
    ignored: Sequence[str] = (),
) -> Detection:
    """Compare each row with the one before it in its series."""
    time = time_metric(rule)
    floors = {name: as_judged(time, each.probe) for name, each in catalog.scenarios().items()}

    def change(series: Series, base: Point, head: Point) -> Change | None:
        return _change(series, base, head, rule, floors.get(series.scenario, time))

    try:
        table = in_history(read_table(path, [column(name) for name in ignored]))
        points = read_points(table, unit, decimal_mark)
        found = split(table, points, [column(name) for name in series_by])
        for series in found:
            _refuse_two_figures(series, change)
    except BadInput as error:
        raise UsageError(f"{path}: {error}") from error
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error
    pairs = [(series, *pair) for series in found for pair in pairwise(series.points)]
    if not pairs:
        raise UsageError(f"{path}: nothing to compare: no series and scenario has two medians")
    changes = (change(*pair) for pair in pairs)
    return Detection(changes=tuple(filter(None, changes)), comparisons=len(pairs))


def _refuse_two_figures(series: Series, change: Callable[[Series, Point, Point], object]) -> None:
    """A kernel may be listed twice in a series only if its figures agree."""
    seen: dict[str, Point] = {}
    for point in series.points:
        first = seen.setdefault(point.kernel, point)
        if first is not point and change(series, first, point):
            raise BadInput(
                f"lines {first.line} and {point.line} give {point.kernel[:40]!r} "
                f"{first.median_ns:g} and {point.median_ns:g} ns in one series; keep one, give "
                "--series-by, or name the kernels apart (a spreadsheet saves 3.10 as 3.1)"
            )


def _change(series: Series, base: Point, head: Point, rule: Rule, time: Metric) -> Change | None:
    old, new = (Figure(each.median_ns, each.mad_ns, each.mad_ns) for each in (base, head))
    result = judge_metric(rule, time, old, new)
    if result.verdict == "unchanged":
        return None
    return Change(
        series=series.series,
        scenario=series.scenario,
        base=base.kernel,
        head=head.kernel,
        verdict="regression" if result.verdict == "regression" else "improvement",
        delta_ns=round(head.median_ns - base.median_ns, 6),
        base_ns=base.median_ns,
        head_ns=head.median_ns,
        threshold_ns=result.threshold,
        labels=series.labels,
    )


def render(detection: Detection) -> str:
    """The changes as plain text, and their count."""
    rows = [
        [
            " ".join(
                printable(
                    " ".join([change.series, change.scenario, *change.labels.values()])
                ).split()
            ),
            " ".join(printable(f"{change.base} -> {change.head}").split()),
            f"{change.base_ns:.1f} -> {change.head_ns:.1f} ns",
            f"{change.delta_ns:+.1f} ns",
            f"threshold {change.threshold_ns:.1f}",
            change.verdict,
        ]
        for change in detection.changes
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).strip() for row in rows]
    slower = sum(change.verdict == "regression" for change in detection.changes)
    lines.append(
        f"{len(rows)} of {detection.comparisons} steps changed: "
        f"{slower} slower, {len(rows) - slower} faster"
    )
    return "\n".join(lines) + "\n"
