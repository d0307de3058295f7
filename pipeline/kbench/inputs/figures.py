"""Reads the median and the MAD of a CSV's row, in ns. The file or an option must give the unit."""

import math
import re
import unicodedata
from collections.abc import Mapping

from kbench.core.figures import Figure
from kbench.system.input_files import Refusal

Cells = Mapping[str, str]  # a row, by the names of its columns

UNIT_COLUMNS = ("unit", "units", "time_unit", "median_unit", "uom")
_MISSING = {"", "-", "–", "—", "na", "n/a", "#n/a", "nan", "null", "none"}
_NS = {"ps": 1e-3, "ns": 1.0, "us": 1e3, "ms": 1e6, "s": 1e9}
_PREFIXES = {"pico": "p", "nano": "n", "micro": "u", "μ": "u", "milli": "m"}
_TIME = re.compile(
    r"(?:in )?(?:modell?ed )?(pico|nano|micro|milli|[pnuμm]|) ?(?:s|secs?|seconds?)"
    r"(?: (?:per )?(?:op|lookup|call|iter|iteration|packet|pkt))?"
)
_GROUPED = {
    mark: re.compile(rf"[1-9]\d{{0,2}}([{groups} '’]\d{{3}})+([{mark}]\d*)?")  # noqa: RUF001
    for mark, groups in ((".", ","), (",", "."))
}
_PLAIN = {mark: re.compile(rf"(\d+([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?") for mark in ".,"}


def given(row: Cells, *names: str) -> list[str]:
    """Return the cells of these columns that hold a value."""
    return [row[name] for name in names if row.get(name, "").lower() not in _MISSING]


def read_figure(row: Cells, header_units: Mapping[str, str], unit: str | None, mark: str) -> Figure:
    """The row must have a median. A MAD that it lacks is 0."""

    def in_ns(name: str, *stated: str | None, default: str | None = None) -> tuple[float, str]:
        digits, suffix = _split(row[name])
        own = _one_unit(suffix, header_units.get(name), *stated) or default
        value = _number(digits, mark)
        if value is None or not math.isfinite(ns := value * _NS[own or "ns"]):
            raise Refusal(
                f"the {name} {row[name][:40]!r} is not a time of 0 or more, "
                f"with the decimal mark {mark!r}"
            )
        if not own:
            raise Refusal(
                f"the {name} {row[name][:40]!r} has no unit; "
                "give --unit with ps, ns, us, ms or s, or a header such as median_us"
            )
        # Rounding makes 1.001 us exactly 1001 ns.
        return ns if own == "ns" else float(f"{ns:.15g}"), own

    median, median_unit = in_ns("median", unit, *given(row, *UNIT_COLUMNS))
    mad = in_ns("mad", default=median_unit)[0] if given(row, "mad") else 0.0
    return Figure(median, mad, mad)


def decimal_mark(rows: Mapping[int, Cells], delimiter: str) -> str:
    """A file has one decimal mark, so any number that can be read only one way shows it."""
    doubt = ""
    for line, row in rows.items():
        for digits, _ in map(_split, given(row, "median", "mad")):
            point, comma = (_number(digits, mark) for mark in ".,")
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


def time_unit(text: str) -> str | None:
    """Return the symbol of a unit such as `usec`, `(µs)`, `ns/op` or `nanoseconds (ns)`."""
    symbols = set()
    for spelling in re.split(r"[(\[]", unicodedata.normalize("NFKC", text[:100]).lower()):
        if words := " ".join(re.findall(r"[^\W_]+|%|^\s*/", spelling)):
            found = _TIME.fullmatch(words)
            symbols.add(found and _PREFIXES.get(found[1], found[1]) + "s")
    return symbols.pop() if len(symbols) == 1 else None


def _one_unit(*statements: str | None) -> str | None:
    """Return the one unit that a figure's cell, its row, its header and the option give."""
    units = set()
    for text in filter(None, statements):
        if not (unit := time_unit(text)):
            raise Refusal(
                f"the unit {text[:40]!r} is not ps, ns, us, ms or s; the rule is "
                "for times only. If that column means something else, give --ignore-column"
            )
        units.add(unit)
    if len(units) > 1:
        raise Refusal(f"a figure is said to be in {' and in '.join(sorted(units))}")
    return units.pop() if units else None


def _split(cell: str) -> tuple[str, str | None]:
    """Split a cell into its number and the unit of time after it, if there is one."""
    found = re.fullmatch(r"(.*[\d.,])(\D+)", cell) if len(cell) < 100 else None
    return (found[1], unit) if found and (unit := time_unit(found[2])) else (cell, None)


def _number(text: str, mark: str) -> float | None:
    """Read `text` with this decimal mark. Return None if it is not a number with that mark."""
    digits = text.lower().strip().lstrip("'+")
    if _GROUPED[mark].fullmatch(digits):
        digits = re.sub(rf"[^\d{mark}]", "", digits)
    return float(digits.replace(",", ".")) if _PLAIN[mark].fullmatch(digits) else None
