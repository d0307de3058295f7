"""`kbench detect`: applies the rule to a CSV of figures that were measured elsewhere."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from msgspec import Struct

from kbench import catalog
from kbench.catalog.judged import as_judged, time_metric
from kbench.compare.rule import judge_metric
from kbench.core.metrics import Metric
from kbench.core.rule import Rule
from kbench.core.runs import Verdict
from kbench.inputs.figure_series import FigureRow, read_series
from kbench.system.input_files import Refusal, naming_file
from kbench.system.progress import printable


class ChangedStep(Struct, frozen=True, kw_only=True):
    series: str
    scenario: str
    base: str
    head: str
    verdict: Verdict  # a regression or an improvement
    delta_ns: float
    base_ns: float
    head_ns: float
    threshold_ns: float
    labels: dict[str, str] = {}  # the columns of --series-by


class Detection(Struct, frozen=True, kw_only=True):
    changes: tuple[ChangedStep, ...]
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
    # The scenarios of some built-in suites have a floor of their own.
    metrics = {name: as_judged(time, each.probe) for name, each in catalog.scenarios().items()}
    steps: list[ChangedStep | None] = []
    with naming_file(path):
        for rows in read_series(path, unit, decimal_mark, series_by, ignored):
            metric = metrics.get(rows[0].scenario, time)
            _refuse_two_figures(rows, rule, metric)
            steps += [_change(base, head, rule, metric) for base, head in pairwise(rows)]
        if not steps:
            raise Refusal("nothing to compare: no series and scenario has two medians")
    return Detection(changes=tuple(filter(None, steps)), comparisons=len(steps))


def _refuse_two_figures(rows: list[FigureRow], rule: Rule, metric: Metric) -> None:
    """A kernel may be listed twice in a series only if its figures agree."""
    seen: dict[str, FigureRow] = {}
    for row in rows:
        first = seen.setdefault(row.kernel, row)
        if first is not row and _change(first, row, rule, metric):
            raise Refusal(
                f"lines {first.line} and {row.line} give {row.kernel[:40]!r} "
                f"{first.figure.median:g} and {row.figure.median:g} ns in one series; keep one, "
                "give --series-by, or name the kernels apart (a spreadsheet saves 3.10 as 3.1)"
            )


def _change(base: FigureRow, head: FigureRow, rule: Rule, metric: Metric) -> ChangedStep | None:
    result = judge_metric(rule, metric, base.figure, head.figure)
    if result.verdict == "unchanged":
        return None
    return ChangedStep(
        series=head.series,
        scenario=head.scenario,
        base=base.kernel,
        head=head.kernel,
        verdict=result.verdict,
        delta_ns=round(head.figure.median - base.figure.median, 6),
        base_ns=base.figure.median,
        head_ns=head.figure.median,
        threshold_ns=result.threshold,
        labels=head.labels,
    )


def render(detection: Detection) -> str:
    rows = [
        [
            _one_line(change.series, change.scenario, *change.labels.values()),
            _one_line(change.base, "->", change.head),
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


def _one_line(*cells: str) -> str:
    return " ".join(printable(" ".join(cells)).split())
