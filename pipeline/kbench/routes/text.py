"""Route files that are text: what precedes the routes, and which format they are in."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from io import BufferedIOBase, TextIOWrapper
from itertools import chain
from typing import BinaryIO, NamedTuple, TextIO, cast

from kbench.routes import (
    bgp,
    bird,
    columns,
    frr,
    frr_json,
    ip_json,
    json_stream,
    limits,
    lists,
    nettools,
)
from kbench.routes.collected import Collected
from kbench.routes.columns import Columns
from kbench.routes.formats import FORMATS, KNOWN
from kbench.routes.limits import Refusal
from kbench.routes.prefixes import NoRoute, is_prefix, quoted
from kbench.routes.printed import PROMPT, has_address
from kbench.routes.unpacking import CHUNK

_TITLE_LINES = 20
_INVISIBLE = re.compile("\ufeff|\x1b\\[[0-9;]*m")  # marks of joined files; `ip -color`
_SENTENCE = re.compile(r"\W*(?!default\b)[^\W\d]{3,}", re.I)
# A first route with a typing error must not pass for a title.
_ADDRESS_LIKE = re.compile(r"\d+\.\d+\.\d+\.|\d+\.[\d.]*/|[\da-f]{4}:[\da-f:]*[:/]|::\d", re.I)


class _Reader(NamedTuple):
    name: str
    read: Callable[[Iterator[str], Collected], None]
    reads_titles: bool = False  # they name the table that the first routes are in


_PROC_BE = partial(nettools.read_proc, order="big")
# Each with its test for a route, or for a heading that no other format has.
_READERS = {
    "frr": (frr.recognises, _Reader(frr.NAME, frr.read, reads_titles=True)),
    "bgp": (bgp.recognises, _Reader(bgp.NAME, bgp.read)),
    "bird": (bird.recognises, _Reader(bird.NAME, bird.read, reads_titles=True)),
    "route": (nettools.recognises, _Reader(nettools.NAME, nettools.read)),
    "proc": (nettools.recognises_proc, _Reader(nettools.PROC_NAME, nettools.read_proc)),
    "proc-be": (nettools.recognises_proc, _Reader(nettools.PROC_NAME, _PROC_BE)),
}


class _Lines:
    """Counts the lines that it hands out, for messages."""

    def __init__(self, text: TextIO) -> None:
        self.number = 0
        self.unterminated = False
        self._text = text

    def __iter__(self) -> Iterator[str]:
        rest = ""
        while chunk := self._text.read(CHUNK):
            *lines, rest = _INVISIBLE.sub("", rest + chunk).replace("\xa0", " ").split("\n")
            for line in lines:
                self.number += 1
                yield line
            if len(rest) > limits.ENTRY_BYTES:
                raise Refusal(f"line {self.number + 1} is too long to be a route")
        self.number += 1
        self.unterminated = bool(rest)
        yield rest


def read(stream: BufferedIOBase, encoding: str, found: Collected, format: str | None = None) -> str:
    """Add the file's prefixes to `found`, and name its format."""
    # Only comments and other columns hold anything but ASCII, so a wrong guess does no harm.
    with TextIOWrapper(cast(BinaryIO, stream), encoding, errors="replace") as text:
        first = text.read(CHUNK)
        if "\0" in first[:512]:
            raise Refusal("it has NUL bytes: binary data that is not MRT")
        start = json_stream.start_of(first)
        _check_size(text, is_json=bool(start))
        if start:
            return _read_json(text, start, found, format)
        lines = _Lines(text)
        try:
            return _read_lines(iter(lines), found, format)
        except NoRoute as error:
            hint = " (the file may be cut off)" if lines.unterminated else ""
            raise Refusal(f"line {lines.number}: {error}{hint}") from error


def _check_size(text: TextIO, is_json: bool) -> None:
    """A pass that parses nothing, so that too large a file is refused in seconds."""
    limit, what = (limits.JSON_BYTES, "JSON") if is_json else (limits.TEXT_BYTES, "text")
    size = lines = indented = 0
    text.seek(0)
    while chunk := text.read(CHUNK):
        size += len(chunk)
        if size > limit:
            raise limits.too_large(limit, what)
        if is_json:
            continue
        lines += chunk.count("\n")
        # A route's further next hops and its attributes are indented.
        indented += chunk.count("\n ") + chunk.count("\n\t")
        if lines - indented > limits.ENTRIES:
            raise limits.too_many_routes()
        if lines > limits.LINES:
            raise limits.too_many("lines", limits.LINES)
    text.seek(0)


def _read_json(text: TextIO, start: str, found: Collected, format: str | None) -> str:
    if format not in (None, "ip", "frr", "bgp"):
        raise Refusal(f"it is JSON, but --routes-format is {format}")
    is_ip = format == "ip" or (not format and ip_json.recognises(start))
    return ip_json.read(text, found) if is_ip else frr_json.read(text, found)


def _read_lines(lines: Iterator[str], found: Collected, format: str | None) -> str:
    """Step over titles and the header to the first route, which tells the format."""
    readers = [pair for name, pair in _READERS.items() if format in (None, name)]
    header: Columns | None = None
    titles: list[tuple[int, str]] = []
    for number, line in enumerate(lines, 1):
        if lists.RULE.fullmatch(line) or PROMPT.match(line):
            continue
        rest = chain([line], lines)
        reader = next((reader for recognises, reader in readers if recognises(line)), None)
        if reader and not columns.is_comment(line):
            _note_titles(titles, found)
            headings = [text for _, text in titles if reader.reads_titles and not has_address(text)]
            reader.read(chain(headings, rest), found)
            return reader.name
        words = lists.words_of(line)
        starts_with_address = bool(words and (is_prefix(words[0]) or _ADDRESS_LIKE.match(words[0])))
        if not starts_with_address and (named := columns.from_header(line)):
            header = named if _is_meant(named, line) else header
            continue
        if columns.is_comment(line) and not _starts_with_empty_cell(line, header):
            continue
        if reader := _loose_reader(line, header, starts_with_address, format):
            _note_titles(titles, found)
            reader.read(rest, found)
            return reader.name
        titles.append((number, line))
        if len(titles) > _TITLE_LINES:
            break
    if titles:
        raise _unknown(next((t for t in titles if has_address(t[1])), titles[0]), format)
    return "prefix list"


def _loose_reader(
    line: str, header: Columns | None, starts_with_address: bool, format: str | None
) -> _Reader | None:
    """Of the formats whose lines may hold nearly anything after the prefix."""
    words = lists.ip_words(line)
    is_row = header and header.delimiter in line
    is_cell = words and words[0].isdigit() and not line.startswith(f"{words[0]} ")
    if words and (format == "ip" or not (format or is_row)) and not is_cell:
        return _Reader("ip route", lists.read_ip_route)
    if format in (None, "csv") and (layout := _layout(line, header)):
        return _Reader("CSV", layout.read)
    if format in (None, "csv", "list") and starts_with_address:
        return _Reader("prefix list", lists.read)
    return None


def _note_titles(titles: list[tuple[int, str]], found: Collected) -> None:
    """A sentence may name a router or a network. Anything more is routes in another format."""
    doubtful = [(number, line) for number, line in titles if has_address(line)]
    with_length = sum(bool(re.search(r"[.:][\da-f]*/\d", line)) for _, line in doubtful)
    if with_length > 1 or not all(_SENTENCE.match(line) for _, line in doubtful):
        raise _unknown(doubtful[0], None)
    found.notes += [
        f"line {number}, {quoted(line)} is taken for a title, not for a route"
        for number, line in doubtful
    ]


def _unknown(title: tuple[int, str], format: str | None) -> Refusal:
    what = f"as {format} ({FORMATS[format]}) has them" if format else "in a known format"
    return Refusal(f"line {title[0]}: {quoted(title[1])} is not a route {what}; {KNOWN}")


def _is_meant(header: Columns, line: str) -> bool:
    """A header may be written as a comment, but a sentence in a comment is no header."""
    cells = line.lstrip("#;/!% ").split(header.delimiter)
    return not columns.is_comment(line) or all(len(cell.split()) <= 2 for cell in cells)


def _starts_with_empty_cell(line: str, header: Columns | None) -> bool:
    if not line.startswith(";") or header is None or header.delimiter != ";":
        return False
    return header.prefix > 0 and line.count(";") >= len(header.header) - 1 > 0


def _layout(line: str, header: Columns | None) -> Columns | None:
    if header and (header.delimiter in line or not header.prefix):
        return header
    guessed = columns.from_row(line)
    # With the prefix first, the rest of a line does not matter, and a list is the looser format.
    return guessed if guessed and guessed.prefix else None
