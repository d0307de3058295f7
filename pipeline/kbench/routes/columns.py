"""Reads routes from CSV, by the names in its header or else by its first column of prefixes."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from kbench.routes.builder import Route, TableBuilder, rank
from kbench.routes.formats import NOT_A_TABLE
from kbench.routes.iproute import DROPS
from kbench.routes.prefixes import BadRoute, is_prefix, may_be_length, parse, quoted, whole_number
from kbench.routes.printed import COMMENT
from kbench.routes.table import DROP, Hop
from kbench.system.delimited import DELIMITERS, rows, splits
from kbench.system.input_files import Refusal

# These match what `_names` returns. If a header has several columns of prefixes, the one in the
# earliest group of the pattern is read.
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
# bgpdump, bgpreader, bgpkit-parser and bgpscanner begin the line of a BGP update with these.
_UPDATE = re.compile(r"BGP4MP\w*|[UW+-]")
_WITHDRAWAL = re.compile("w|withdraw(n|al)?", re.I)


@dataclass(frozen=True)
class CsvLayout:
    delimiter: str
    prefix: int  # the index of the column of prefixes
    header: tuple[str, ...] = ()
    others: Mapping[str, int] = field(default_factory=dict)  # indexes, keyed like `_OTHER_NAMES`

    def is_sentence(self, line: str) -> bool:
        """A header may be written as a comment, but a sentence in a comment is not a header."""
        cells = line.lstrip("#;/!% ").split(self.delimiter)
        return bool(COMMENT.match(line)) and any(len(cell.split()) > 2 for cell in cells)

    def starts_with_empty_cell(self, line: str) -> bool:
        """Between semicolons, such a row looks like a comment."""
        is_full_row = line.count(";") >= len(self.header) - 1 > 0
        return self.delimiter == ";" and line.startswith(";") and self.prefix > 0 and is_full_row

    def read(self, lines: Iterator[str], builder: TableBuilder) -> None:
        has_lengths, doubt = False, None
        try:
            for row in rows(lines, delimiter=self.delimiter):
                try:
                    self._add(row, builder)
                except BadRoute:
                    if not self._is_filler(row):
                        raise
                    continue
                if "/" in _cell(row, self.prefix):
                    has_lengths = True
                elif "length" not in self.others:
                    doubt = self._doubt(row) or doubt
        except csv.Error as error:
            raise BadRoute(f"cut off, or bad CSV: {error}") from error
        if doubt and not has_lengths:
            raise Refusal(doubt)
        if unread := [repr(name) for at, name in self._unread(self.header) if name]:
            builder.notes.append(f"not read: {', '.join(unread[:20])}; {_READ}")

    def _add(self, row: list[str], builder: TableBuilder) -> None:
        cells = {name: _cell(row, at).lower() for name, at in self.others.items()}
        if _WITHDRAWAL.fullmatch(cells.get("type", "")) or (
            not self.header and len(row) > 5 and _UPDATE.fullmatch(row[0])
        ):
            raise BadRoute(NOT_A_TABLE)
        text = _cell(row, self.prefix)
        if not text or (self.prefix and row[0].startswith("#") and COMMENT.match(row[0])):
            raise BadRoute(f"no prefix in column {self.prefix + 1}")
        prefix = None if text.lower() == "default" else parse(self._with_length(text, cells))
        if prefix and cells.keys() <= {"length"}:
            builder.add(*prefix)
            return
        other_table = whole_number(cells.get("table", "")) not in _MAIN_TABLES
        metric = whole_number(cells.get("metric") or "0")
        route = Route(prefix, rank(metric, other_table=other_table))
        hop = Hop(cells.get("gateway", ""), cells.get("device", ""))
        if cells.get("type", "").isalpha() and cells["type"] in DROPS:
            route.hops.append(DROP)
        elif hop != DROP:
            route.hops.append(hop)
        if prefix is None and is_prefix(hop.gateway):
            # An IPv4 route may have an IPv6 gateway, but not the other way round.
            route.prefix, route.likely_family = (None, 6) if ":" in hop.gateway else ((4, 0, 0), 4)
        builder.start(route)

    def _with_length(self, address: str, cells: dict[str, str]) -> str:
        if "/" in address or "length" not in cells or not is_prefix(address):
            return address
        if not cells["length"]:
            raise BadRoute(f"{quoted(address)} has no length in column {self.others['length'] + 1}")
        return f"{address}/{whole_number(cells['length'])}"

    def _doubt(self, row: list[str]) -> str | None:
        """Return a complaint if the address has no length, and an unread cell may hold one.

        If that cell makes a valid prefix of the address, the file is refused at once. Otherwise
        `read` drops the complaint if other rows show that the column does hold lengths.
        """
        address, doubt = _cell(row, self.prefix), None
        for at, cell in self._unread(row) if is_prefix(address) else ():
            if may_be_length(cell):
                doubt = (
                    f"{quoted(address)} has no length, and column {at + 1} ({quoted(cell)}) may "
                    f"give it: name that column length, or write the prefixes in full; {_READ}"
                )
                fitted = f"{address}/{whole_number(cell)}"
                if is_prefix(fitted) and parse(fitted) != parse(address):
                    raise BadRoute(doubt)
        return doubt

    def _unread(self, row: Sequence[str]) -> Iterator[tuple[int, str]]:
        read = {self.prefix, *self.others.values()}
        return ((at, cell.strip()) for at, cell in enumerate(row) if at not in read)

    def _is_filler(self, row: list[str]) -> bool:
        """True of an empty row, a comment, and a repeat of the header in joined files."""
        text = self.delimiter.join(row).strip()
        if not text.strip(DELIMITERS + " -=") or _names(row) == self.header:
            return True
        # Between semicolons, a leading one is an empty cell unless the row is too short for that.
        if self.delimiter == ";" and text.startswith(";"):
            return sum(1 for cell in row if cell.strip()) == 1 and " " in text
        return COMMENT.match(text) is not None


def from_header(line: str) -> CsvLayout | None:
    """Take the layout from this line, if it is a header that names a column of prefixes."""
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
            return CsvLayout(delimiter, min(ranked)[1], names, others)
    return None


def from_row(line: str) -> CsvLayout | None:
    """Without a header, take the first cell that is a prefix with its length.

    If that cell starts the line, return None: the reader of lists accepts more kinds of line.
    """
    for delimiter, row in splits(line):
        for at, cell in enumerate(row):
            if "/" in cell and is_prefix(cell.strip()):
                return CsvLayout(delimiter, at) if at else None
    return None


def _names(row: list[str]) -> tuple[str, ...]:
    return tuple(re.sub("[^a-z0-9]", "", cell.lower()) for cell in row)


def _cell(row: list[str], at: int) -> str:
    return row[at].strip() if at < len(row) else ""
