"""Groups the rows of a CSV into series, by its columns and by --series-by."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from kbench.inputs.figure_rows import Sheet
from kbench.inputs.figures import UNIT_COLUMNS, FigureRow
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


@dataclass(frozen=True)
class FigureSeries:
    series: str
    scenario: str
    labels: dict[str, str]  # the other columns that tell it from the rest, with their values
    figures: list[FigureRow]

    @property
    def name(self) -> str:
        return " ".join(filter(None, [self.series, self.scenario, *self.labels.values()]))


def in_history(sheet: Sheet) -> Sheet:
    """Drop the tests and reverts of a bisection, which kbench's export marks."""
    if _EXPORT.issubset(sheet.columns) and "in_history" not in sheet.columns:
        for line, row in sheet.rows.items():
            if row["commit"].startswith(row.get("kernel", "")):
                raise Refusal(
                    f"line {line} may be a test of a bisection, and there is no column "
                    "in_history to tell; export it again with `kbench report --format csv`"
                )
    rows = {n: row for n, row in sheet.rows.items() if row.get("in_history", "").lower() != "no"}
    return replace(sheet, rows=rows)


def group_series(
    sheet: Sheet, figures: Sequence[FigureRow], by: Sequence[str]
) -> list[FigureSeries]:
    """Group the figures by series, scenario and the columns `by`."""
    if unknown := [name for name in by if name not in sheet.columns]:
        raise Refusal(f"--series-by: no column is named {unknown[0]}")
    by = [name for name in by if name not in _NAMES]
    # A spreadsheet saves a merged cell in its first row only.
    names, above = {}, ["", ""]
    for line, row in sheet.rows.items():
        above = [row.get(name) or last for name, last in zip(_NAMES, above, strict=True)]
        names[line] = above
    both_kinds = len({figure.modelled for figure in figures}) > 1
    found: dict[tuple[str, ...], FigureSeries] = {}
    for figure in figures:
        labels = {name: sheet.rows[figure.line][name] for name in by}
        if empty := [name for name in by if not labels[name]]:
            raise Refusal(f"line {figure.line}: {empty[0]} is empty, so its series is unknown")
        if both_kinds and not _EXPORT.issubset(sheet.columns):
            labels["unit"] = "modelled ns" if figure.modelled else "ns"
        series, scenario = names[figure.line]
        key = (series, scenario, *labels.values())
        found.setdefault(key, FigureSeries(series, scenario, labels, [])).figures.append(figure)
    groups = list(found.values())
    _refuse_mixtures(sheet, groups)
    _warn_of_typos(groups)
    return groups


def _refuse_mixtures(sheet: Sheet, groups: list[FigureSeries]) -> None:
    """Any other column that differs within a series may name a host or a workload."""
    mixed = [
        repr(name[:40])
        for name in sheet.columns
        if name not in (*_NAMES, *UNIT_COLUMNS) and not _OF_ONE_ROW.fullmatch(name)
        if any(len({sheet.rows[p.line][name] for p in each.figures}) > 1 for each in groups)
    ]
    if mixed and not _EXPORT.issubset(sheet.columns):
        raise Refusal(
            f"the rows of one series differ in the column {' and the column '.join(mixed[:10])}; "
            "give --series-by COLUMN if it tells series apart, or else --ignore-column COLUMN"
        )


def _warn_of_typos(groups: list[FigureSeries]) -> None:
    """A typo in a name starts another series, and so hides a step."""
    notes = []
    spellings: dict[str, FigureSeries] = {}
    for each in groups:
        place = f"line {each.figures[0].line}: {each.name[:80]!r}"
        first = spellings.setdefault(re.sub(r"[\W_]", "", each.name.casefold()), each)
        if first is not each:
            notes.append(f"{place} is not compared with {first.name[:80]!r}; is it a slip?")
        if len(each.figures) == 1 and len(groups) > 1:
            notes.append(f"{place} has one row, and so nothing to compare it with")
    for note in notes[:_MAX_NOTES]:
        progress.say(note)
    if notes[_MAX_NOTES:]:
        progress.say(f"and {len(notes) - _MAX_NOTES} more of the kind")
