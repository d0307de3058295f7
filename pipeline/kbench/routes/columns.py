"""CSV: finding the column of prefixes, and reading it."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from kbench.routes.collected import Collected, Route, rank
from kbench.routes.hops import DROP, Hop
from kbench.routes.iproute import DROPS
from kbench.routes.limits import Refusal
from kbench.routes.prefixes import UPDATES, NoRoute, is_length, is_prefix, parse, quoted
from kbench.system.delimited import DELIMITERS, HASH_COMMENT, column_name, rows, splits

# Lower case, letters and digits only. Where a header has several, the earliest here wins.
_PREFIX_NAMES = re.compile(
    "(ip|ipv4|ipv6|bgp|route)?(?:(prefix(?:es)?)|(cidr|nlri)|(network|subnet)"
    "|(destination|dest|dst)|(route))"
)
_OTHER_NAMES = {
    "length": re.compile(
        "(ip|ipv4|ipv6|route|network|destination|dest|dst)?((prefix|pfx|mask|cidr)?(len|length)"
        "|(prefix|mask|cidr)(bits|size)|(net|subnet|gen)?mask|plen)"
    ),
    "gateway": re.compile("(nexthop|gateway)(ip|address|ipaddress)?|via|gw|nh"),
    "device": re.compile("dev(ice)?|i(nter)?face"),
    "table": re.compile("(vrf|table)(name|id)?"),
    "metric": re.compile("metric"),
    "type": re.compile("(elem|update|message|msg)?(type|action)"),
}
_READ = f"the columns that are read are prefix, {', '.join(_OTHER_NAMES)}"
_MAIN_TABLES = {"", "main", "254", "default", "global", "0"}
# As bgpdump, bgpreader, bgpkit-parser and bgpscanner begin such a line.
_UPDATE = re.compile(r"BGP4MP\w*|[UW+-]")
_WITHDRAWAL = re.compile("w|withdraw(n|al)?", re.I)
_HEX_MASK = re.compile(r"(0x)?f[\da-f]{7}", re.I)
_NUMBER = re.compile(r"[0-9]{1,10}([.,][0-9]+)?(e\+?0?[0-9])?", re.I)
_COMMENT = re.compile(rf"\s*({HASH_COMMENT.pattern}|[;!%]|//|```)")


@dataclass(frozen=True)
class Columns:
    delimiter: str
    prefix: int
    header: tuple[str, ...] = ()
    others: Mapping[str, int] = field(default_factory=dict)  # by the keys of `_OTHER_NAMES`

    def read(self, lines: Iterator[str], found: Collected) -> None:
        has_lengths, doubt = False, None
        try:
            for row in rows(lines, self.delimiter):
                try:
                    self._add(row, found)
                except NoRoute:
                    if not self._is_filler(row):
                        raise
                    continue
                if "/" in _cell(row, self.prefix):
                    has_lengths = True
                elif "length" not in self.others:
                    doubt = self._doubt(row) or doubt
        except csv.Error as error:
            raise NoRoute(f"cut off, or bad CSV: {error}") from error
        if doubt and not has_lengths:
            raise Refusal(doubt)
        if unread := [repr(name) for at, name in self._unread(self.header) if name]:
            found.notes.append(f"not read: {', '.join(unread[:20])}; {_READ}")

    def _add(self, row: list[str], found: Collected) -> None:
        cells = {name: _cell(row, at).lower() for name, at in self.others.items()}
        if _WITHDRAWAL.fullmatch(cells.get("type", "")) or (
            not self.header and len(row) > 5 and _UPDATE.fullmatch(row[0])
        ):
            raise NoRoute(UPDATES)
        text = _cell(row, self.prefix)
        if not text or (self.prefix and row[0].startswith("#") and is_comment(row[0])):
            raise NoRoute(f"no prefix in column {self.prefix + 1}")
        prefix = None if text.lower() == "default" else parse(self._with_length(text, cells))
        if prefix and cells.keys() <= {"length"}:
            found.add(*prefix)
            return
        other_table = _whole(cells.get("table", "")) not in _MAIN_TABLES
        route = Route(prefix, rank(_whole(cells.get("metric") or "0"), other_table=other_table))
        hop = Hop(cells.get("gateway", ""), cells.get("device", ""))
        if cells.get("type", "").isalpha() and cells["type"] in DROPS:
            route.hops.append(DROP)
        elif hop != DROP:
            route.hops.append(hop)
        if prefix is None and is_prefix(hop.gateway):
            # An IPv4 route may have an IPv6 gateway, but not the other way round.
            route.prefix, route.likely_family = (None, 6) if ":" in hop.gateway else ((4, 0, 0), 4)
        found.start(route)

    def _with_length(self, address: str, cells: dict[str, str]) -> str:
        if "/" in address or "length" not in cells or not is_prefix(address):
            return address
        if not cells["length"]:
            raise NoRoute(f"{quoted(address)} has no length in column {self.others['length'] + 1}")
        return f"{address}/{_whole(cells['length'])}"

    def _doubt(self, row: list[str]) -> str | None:
        """Why an address without a length may be no host route.

        If another cell fits it as its length, the file is refused at once. A weaker doubt is
        dropped if the column turns out to hold prefixes with lengths too.
        """
        address, doubt = _cell(row, self.prefix), None
        for at, cell in self._unread(row) if is_prefix(address) else ():
            if may_be_length(cell):
                doubt = (
                    f"{quoted(address)} has no length, and column {at + 1} ({quoted(cell)}) may "
                    f"give it: name that column length, or write the prefixes in full; {_READ}"
                )
                fitted = f"{address}/{_whole(cell)}"
                if is_prefix(fitted) and parse(fitted) != parse(address):
                    raise NoRoute(doubt)
        return doubt

    def _unread(self, row: Sequence[str]) -> Iterator[tuple[int, str]]:
        read = {self.prefix, *self.others.values()}
        return ((at, cell.strip()) for at, cell in enumerate(row) if at not in read)

    def _is_filler(self, row: list[str]) -> bool:
        """An empty row, a comment, or the header again where two files were joined."""
        text = self.delimiter.join(row).strip()
        if not text.strip(DELIMITERS + " -=") or _names(row) == self.header:
            return True
        # Between semicolons, a leading one is an empty cell unless the row is too short for that.
        if self.delimiter == ";" and text.startswith(";"):
            return sum(1 for cell in row if cell.strip()) == 1 and " " in text
        return is_comment(text)


def may_be_length(cell: str) -> bool:
    """True of a length, of a mask in any spelling, and of what may be a range's last address."""
    return is_length(_whole(cell)) or is_prefix(cell) or _HEX_MASK.fullmatch(cell) is not None


def _whole(cell: str) -> str:
    """A data frame saves 24 as 24.0, and a spreadsheet may save it as 2.4E+01."""
    text = cell.removeprefix("/")
    if _NUMBER.fullmatch(text) and (number := float(text.replace(",", "."))).is_integer():
        return str(int(number))
    return text


def is_comment(line: str) -> bool:
    return _COMMENT.match(line) is not None


def from_header(line: str) -> Columns | None:
    """The columns that this line names, if one of them is for prefixes."""
    for delimiter, row in splits(line):
        names = _names(row)
        matches = [(_PREFIX_NAMES.fullmatch(name), at) for at, name in enumerate(names)]
        ranked = [(match.lastindex or 0, at) for match, at in matches if match]
        is_title = sum(map(bool, names)) < 2  # a spreadsheet pads a title with empty cells
        if ranked and not is_title and not any(is_prefix(cell.strip()) for cell in row):
            others = {
                key: at
                for key, pattern in _OTHER_NAMES.items()
                for at, name in reversed(list(enumerate(names)))
                if pattern.fullmatch(name)
            }
            return Columns(delimiter, min(ranked)[1], names, others)
    return None


def from_row(line: str) -> Columns | None:
    """Without a header to go by, the first cell that is a prefix with its length."""
    for delimiter, row in splits(line):
        for at, cell in enumerate(row):
            if "/" in cell and is_prefix(cell.strip()):
                return Columns(delimiter, at)
    return None


def _names(row: list[str]) -> tuple[str, ...]:
    return tuple(map(column_name, row))


def _cell(row: list[str], at: int) -> str:
    return row[at].strip() if at < len(row) else ""
