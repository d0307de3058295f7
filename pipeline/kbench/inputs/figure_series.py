"""Which rows of a CSV make one series. The file says so, or an option does."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from kbench.inputs.figure_rows import BadInput, Table
from kbench.inputs.figures import UNIT_COLUMNS, Point
from kbench.system import progress

_NAMES = ("series", "scenario")
# The columns that describe one measurement, and so may differ within a series.
_OF_ONE_ROW = re.compile(
    r"kernel|in_history|date|time|timestamp|commit|subject|notes?|comments?|samples|runs|iterations"
    r"|(median|mad|mean|average|avg|min|max|stddev|stdev|std_dev|p\d\d+)(_[mnpuµμ]?s)?"
)
# kbench's own export has these columns, and its column `series` tells all series apart.
_EXPORT = {"series", "sample_mad_ns", "meter", "commit", "id"}
_MOST_NOTES = 10


@dataclass(frozen=True)
class Series:
    series: str
    scenario: str
    labels: dict[str, str]  # what else tells it from the others
    points: list[Point]

    @property
    def name(self) -> str:
        return " ".join(filter(None, [self.series, self.scenario, *self.labels.values()]))


def in_history(table: Table) -> Table:
    """The table without the tests and reverts of a bisection, which kbench's export marks."""
    if _EXPORT.issubset(table.columns) and "in_history" not in table.columns:
        for line, row in table.rows.items():
            if row["commit"].startswith(row.get("kernel", "")):
                raise BadInput(
                    f"line {line} may be a test of a bisection, and there is no column "
                    "in_history to tell; export it again with `kbench report --format csv`"
                )
    rows = {n: row for n, row in table.rows.items() if row.get("in_history", "").lower() != "no"}
    return replace(table, rows=rows)


def split(table: Table, points: Sequence[Point], by: Sequence[str]) -> list[Series]:
    """Group the points by series, scenario and the columns `by`."""
    if unknown := [name for name in by if name not in table.columns]:
        raise BadInput(f"--series-by: no column is named {unknown[0]}")
    by = [name for name in by if name not in _NAMES]
    # A name that is merged over several rows is saved in the first of them only.
    names, above = {}, ["", ""]
    for line, row in table.rows.items():
        above = [row.get(name) or last for name, last in zip(_NAMES, above, strict=True)]
        names[line] = above
    both_kinds = len({point.modelled for point in points}) > 1
    found: dict[tuple[str, ...], Series] = {}
    for point in points:
        labels = {name: table.rows[point.line][name] for name in by}
        if empty := [name for name in by if not labels[name]]:
            raise BadInput(f"line {point.line}: {empty[0]} is empty, so its series is unknown")
        if both_kinds and not _EXPORT.issubset(table.columns):
            labels["unit"] = "modelled ns" if point.modelled else "ns"
        series, scenario = names[point.line]
        key = (series, scenario, *labels.values())
        found.setdefault(key, Series(series, scenario, labels, [])).points.append(point)
    groups = list(found.values())
    _refuse_mixtures(table, groups)
    _note_slips(groups)
    return groups


def _refuse_mixtures(table: Table, groups: list[Series]) -> None:
    """Any other column that differs within a series may name a host or a workload."""
    mixed = [
        repr(name[:40])
        for name in table.columns
        if name not in (*_NAMES, *UNIT_COLUMNS) and not _OF_ONE_ROW.fullmatch(name)
        if any(len({table.rows[p.line][name] for p in each.points}) > 1 for each in groups)
    ]
    if mixed and not _EXPORT.issubset(table.columns):
        raise BadInput(
            f"the rows of one series differ in the column {' and the column '.join(mixed[:10])}; "
            "give --series-by COLUMN if it tells series apart, or else --ignore-column COLUMN"
        )


def _note_slips(groups: list[Series]) -> None:
    """A slip in a name would otherwise drop a step in silence."""
    notes = []
    spellings: dict[str, Series] = {}
    for each in groups:
        place = f"line {each.points[0].line}: {each.name[:80]!r}"
        first = spellings.setdefault(re.sub(r"[\W_]", "", each.name.casefold()), each)
        if first is not each:
            notes.append(f"{place} is not compared with {first.name[:80]!r}; is it a slip?")
        if len(each.points) == 1 and len(groups) > 1:
            notes.append(f"{place} has one row, and so nothing to compare it with")
    for note in notes[:_MOST_NOTES]:
        progress.say(note)
    if notes[_MOST_NOTES:]:
        progress.say(f"and {len(notes) - _MOST_NOTES} more of the kind")
