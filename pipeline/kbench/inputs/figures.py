"""Converts the figures of a CSV to ns. The file or an option must give the unit."""

import math
from dataclasses import dataclass

from kbench.inputs import quantities
from kbench.inputs.figure_rows import Sheet
from kbench.system import progress
from kbench.system.input_files import Refusal

_MISSING = {"", "-", "–", "—", "na", "n/a", "#n/a", "nan", "null", "none"}
UNIT_COLUMNS = ("unit", "units", "time_unit", "median_unit", "uom")


@dataclass(frozen=True)
class FigureRow:
    line: int
    kernel: str
    median_ns: float
    mad_ns: float  # 0 where the file has none
    modelled: bool


def read_figures(sheet: Sheet, unit: str | None, mark: str | None) -> list[FigureRow]:
    """Return the rows that have a median, in the file's order."""
    parts = {
        (line, name): quantities.split(row[name])
        for line, row in sheet.rows.items()
        for name in ("median", "mad")
        if row.get(name, "").lower() not in _MISSING
    }
    mark = mark or _decimal_mark(
        [(line, digits) for (line, _), (digits, _) in parts.items()], sheet.delimiter
    )

    def in_ns(line: int, name: str, unit: str) -> float:
        value = quantities.number(parts[line, name][0], mark)
        if value is None or not math.isfinite(ns := quantities.to_ns(value, unit)):
            raise Refusal(
                f"line {line}: the {name} {sheet.rows[line][name][:40]!r} is not a time of 0 or "
                f"more, with the decimal mark {mark!r}"
            )
        return ns

    figures = []
    for line, row in sheet.rows.items():
        if (line, "median") not in parts:
            progress.say(f"line {line} has no median; leaving it out")
            continue
        if not row.get("kernel"):
            raise Refusal(f"line {line}: the kernel is missing")
        cells = [row[name] for name in UNIT_COLUMNS if row.get(name, "").lower() not in _MISSING]
        own = _unit(line, parts[line, "median"][1], sheet.units.get("median"), unit, *cells)
        if not own:
            in_ns(line, "median", "ns")  # if the cell is not a number, complain of that first
            raise Refusal(
                f"line {line}: the median {row['median'][:40]!r} has no unit; "
                "give --unit with ps, ns, us, ms or s, or a header such as median_us"
            )
        median, mad = in_ns(line, "median", own), 0.0
        if (line, "mad") in parts:
            mad_unit = _unit(line, parts[line, "mad"][1], sheet.units.get("mad"))
            mad = in_ns(line, "mad", mad_unit or own)
        modelled = any("model" in text.lower() for text in (row["median"], *cells))
        figures.append(FigureRow(line, row["kernel"], median, mad, modelled))
    return figures


def _unit(line: int, *statements: str | None) -> str | None:
    """Return the one unit that a figure's cell, its row, its header and the option give."""
    units = set()
    for text in filter(None, statements):
        if not (unit := quantities.time_unit(text)):
            raise Refusal(
                f"line {line}: the unit {text[:40]!r} is not ps, ns, us, ms or s; the rule is "
                "for times only. If that column means something else, give --ignore-column"
            )
        units.add(unit)
    if len(units) > 1:
        raise Refusal(f"line {line}: a figure is said to be in {' and in '.join(sorted(units))}")
    return units.pop() if units else None


def _decimal_mark(numbers: list[tuple[int, str]], delimiter: str) -> str:
    """A file has one decimal mark, so any number that can be read only one way shows it."""
    doubt = ""
    for line, digits in numbers:
        point, comma = (quantities.number(digits, mark) for mark in ".,")
        if (point is None) != (comma is None):
            return "," if point is None else "."
        # In comma-separated values a point is the decimal mark.
        if point != comma and (delimiter != "," or "," in digits):
            doubt = doubt or (
                f"line {line}: {digits[:40]!r} is ambiguous: it is {point:g} with "
                f"--decimal-mark '.' and {comma:g} with --decimal-mark ','"
            )
    if doubt:
        raise Refusal(doubt)
    return "."
