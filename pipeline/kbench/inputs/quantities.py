"""Parses numbers with a given decimal mark, and the names of units of time."""

import re
import unicodedata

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


def time_unit(text: str) -> str | None:
    """Return the symbol of a unit such as `usec`, `(µs)`, `ns/op` or `nanoseconds (ns)`."""
    symbols = set()
    for spelling in re.split(r"[(\[]", unicodedata.normalize("NFKC", text[:100]).lower()):
        if words := " ".join(re.findall(r"[^\W_]+|%|^\s*/", spelling)):
            found = _TIME.fullmatch(words)
            symbols.add(found and _PREFIXES.get(found[1], found[1]) + "s")
    return symbols.pop() if len(symbols) == 1 else None


def to_ns(value: float, unit: str) -> float:
    """The result is rounded, so that 1.001 us is exactly 1001 ns."""
    return value if unit == "ns" else float(f"{value * _NS[unit]:.15g}")


def split(cell: str) -> tuple[str, str | None]:
    """Split a cell into its number and the unit of time after it, if there is one."""
    found = re.fullmatch(r"(.*[\d.,])(\D+)", cell) if len(cell) < 100 else None
    return (found[1], unit) if found and (unit := time_unit(found[2])) else (cell, None)


def number(text: str, mark: str) -> float | None:
    """Read `text` with this decimal mark. Return None if it is not a number with that mark."""
    digits = text.lower().strip().lstrip("'+")
    if _GROUPED[mark].fullmatch(digits):
        digits = re.sub(rf"[^\d{mark}]", "", digits)
    return float(digits.replace(",", ".")) if _PLAIN[mark].fullmatch(digits) else None
