"""Reads a CSV of figures as series, which its columns and --series-by tell apart."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from kbench.core.figures import Figure
from kbench.inputs.figure_rows import column, read_sheet
from kbench.inputs.figures import UNIT_COLUMNS, Cells, decimal_mark, given, read_figure
from kbench.system import progress
from kbench.system.input_files import Refusal

_NAMES = ("series", "scenario")
# The columns that describe one measurement, and so may differ within a series.
_OF_ONE_ROW = re.compile(
    r"kernel|in_history|date|time|timestamp|commit|subject|notes?|comments?|samples|runs|iterations"
    r"|(median|mad|mean|average|avg|min|max|stddev|stdev|std_dev|p\d\d+)(_[mnpuµμ]?s)?"
)
# kbench's own export has these columns, and its column `series` tells all series apart.
_EXPORT = {"series", "sample_mad_ns", "meter", "commit", "id"}
_MAX_NOTES = 10


class FigureRow(NamedTuple):
    line: int
    series: str
    scenario: str
    labels: dict[str, str]  # the other columns that tell its series from the rest
    kernel: str
    figure: Figure


def read_series(
    path: Path, unit: str | None, mark: str | None, by: Sequence[str], ignored: Sequence[str]
) -> list[list[FigureRow]]:
    """Group the rows that have a median by series, scenario and the columns `by`."""
    sheet = read_sheet(path, [column(name) for name in ignored])
    if unknown := [name for name in map(column, by) if name not in sheet.columns]:
        raise Refusal(f"--series-by: no column is named {unknown[0]}")
    by = [name for name in map(column, by) if name not in _NAMES]
    is_export = _EXPORT.issubset(sheet.columns)
    rows = {line: row for line, row in sheet.rows.items() if _in_history(line, row, is_export)}
    mark = mark or decimal_mark(rows, sheet.delimiter)
    kinds = {_kind(row) for row in rows.values() if given(row, "median")}

    found: dict[tuple[str, ...], list[FigureRow]] = defaultdict(list)
    series = scenario = ""
    for line, row in rows.items():
        # A spreadsheet saves a merged cell in its first row only.
        series, scenario = row.get("series") or series, row.get("scenario") or scenario
        if not given(row, "median"):
            progress.say(f"line {line} has no median; leaving it out")
            continue
        labels = {name: row[name] for name in by}
        try:
            if not row.get("kernel"):
                raise Refusal("the kernel is missing")
            if empty := [name for name in by if not row[name]]:
                raise Refusal(f"{empty[0]} is empty, so its series is unknown")
            figure = read_figure(row, sheet.units, unit, mark)
        except Refusal as error:
            raise Refusal(f"line {line}: {error}") from error
        if len(kinds) > 1 and not is_export:
            labels["unit"] = _kind(row)
        key = (series, scenario, *labels.values())
        found[key].append(FigureRow(line, series, scenario, labels, row["kernel"], figure))

    # Any other column that differs within a series may name a host or a workload.
    mixed = [
        repr(name[:40])
        for name in sheet.columns
        if not (is_export or name in (*_NAMES, *UNIT_COLUMNS) or _OF_ONE_ROW.fullmatch(name))
        if any(len({rows[each.line][name] for each in group}) > 1 for group in found.values())
    ]
    if mixed:
        raise Refusal(
            f"the rows of one series differ in the column {' and the column '.join(mixed[:10])}; "
            "give --series-by COLUMN if it tells series apart, or else --ignore-column COLUMN"
        )
    _warn_of_typos(found)
    return list(found.values())


def _in_history(line: int, row: Cells, is_export: bool) -> bool:
    """False of the tests and reverts of a bisection, which kbench's export marks."""
    if is_export and "in_history" not in row and row["commit"].startswith(row.get("kernel", "")):
        raise Refusal(
            f"line {line} may be a test of a bisection, and there is no column "
            "in_history to tell; export it again with `kbench report --format csv`"
        )
    return row.get("in_history", "").lower() != "no"


def _kind(row: Cells) -> str:
    cells = " ".join(given(row, "median", *UNIT_COLUMNS))
    return "modelled ns" if "model" in cells.lower() else "ns"


def _warn_of_typos(found: dict[tuple[str, ...], list[FigureRow]]) -> None:
    """A typo in a name starts another series, and so hides a step."""
    notes = []
    spellings: dict[str, tuple[str, int]] = {}
    for key, rows in found.items():
        name, line = " ".join(filter(None, key)), rows[0].line
        other, first = spellings.setdefault(re.sub(r"[\W_]", "", name.casefold()), (name, line))
        place = f"line {line}: {name[:80]!r}"
        if first != line:
            notes.append(f"{place} is not compared with {other[:80]!r}; is it a slip?")
        if len(rows) == 1 and len(found) > 1:
            notes.append(f"{place} has one row, and so nothing to compare it with")
    for note in notes[:_MAX_NOTES]:
        progress.say(note)
    if notes[_MAX_NOTES:]:
        progress.say(f"and {len(notes) - _MAX_NOTES} more of the kind")
