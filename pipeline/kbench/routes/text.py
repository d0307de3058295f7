"""Reads a route file that is text: skips its titles, finds its format, and calls that reader."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from io import BufferedIOBase, TextIOWrapper
from itertools import chain
from typing import BinaryIO, NamedTuple, TextIO, cast

from kbench.routes import bgp, bird, columns, frr, frr_json, iproute, limits, lists, nettools
from kbench.routes.builder import TableBuilder
from kbench.routes.columns import CsvLayout
from kbench.routes.formats import FORMATS, KNOWN_FORMATS
from kbench.routes.json_stream import json_start
from kbench.routes.prefixes import BadRoute, is_prefix, quoted
from kbench.routes.printed import COMMENT, PROMPT, RULER, has_address
from kbench.system.input_files import CHUNK, Refusal, too_large

_TITLE_LINES = 20
# Joining files leaves byte order marks inside the text, and `ip -color` prints escapes.
_INVISIBLE = re.compile("\ufeff|\x1b\\[[0-9;]*m")
_SENTENCE = re.compile(r"\W*(?!default\b)[^\W\d]{3,}", re.I)
# A first route with a typing error must not be taken for a title.
_ADDRESS_LIKE = re.compile(r"\d+\.\d+\.\d+\.|\d+\.[\d.]*/|[\da-f]{4}:[\da-f:]*[:/]|::\d", re.I)

_Title = tuple[int, str]  # a line before the first route, with its number


class _Reader(NamedTuple):
    name: str
    read: Callable[[Iterator[str], TableBuilder], None]
    signs: tuple[re.Pattern[str], ...] = ()  # match a route or a heading that no other format has
    reads_titles: bool = False  # the titles name the table that the first routes are in


_PROC = _Reader(nettools.PROC_NAME, nettools.read_proc, nettools.PROC_SIGNS)
_READERS = {
    "frr": _Reader(frr.NAME, frr.read, frr.SIGNS, reads_titles=True),
    "bgp": _Reader(bgp.NAME, bgp.read, bgp.SIGNS),
    "bird": _Reader(bird.NAME, bird.read, bird.SIGNS, reads_titles=True),
    "route": _Reader(nettools.NAME, nettools.read, nettools.SIGNS),
    "proc": _PROC,
    "proc-be": _PROC._replace(read=partial(nettools.read_proc, order="big")),
}


class _CountedLines:
    """Yields a file's lines and counts them, so that an error can name its line."""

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


def read(stream: BufferedIOBase, encoding: str, builder: TableBuilder, format: str | None) -> str:
    """Add the file's routes to `builder`, and return the name of its format."""
    # Only comments and unread columns hold anything but ASCII, so a wrong encoding does no harm.
    with TextIOWrapper(cast(BinaryIO, stream), encoding, errors="replace") as text:
        first = text.read(CHUNK)
        if "\0" in first[:512]:
            raise Refusal("it has NUL bytes: binary data that is not MRT")
        start = json_start(first)
        _check_size(text, is_json=bool(start))
        if start:
            if format not in (None, "ip", "frr", "bgp"):
                raise Refusal(f"it is JSON, but --routes-format is {format}")
            is_ip = format == "ip" or (not format and iproute.JSON_START.match(start))
            return iproute.read_json(text, builder) if is_ip else frr_json.read(text, builder)
        lines = _CountedLines(text)
        try:
            return _read_lines(iter(lines), builder, format)
        except BadRoute as error:
            hint = " (the file may be cut off)" if lines.unterminated else ""
            raise Refusal(f"line {lines.number}: {error}{hint}") from error


def _check_size(text: TextIO, is_json: bool) -> None:
    """Go through the file without parsing it, so that one that is too large fails in seconds."""
    limit, what = (limits.JSON_BYTES, "JSON") if is_json else (limits.TEXT_BYTES, "text")
    size = lines = indented = 0
    text.seek(0)
    while chunk := text.read(CHUNK):
        size += len(chunk)
        if size > limit:
            raise too_large(limit, what)
        if is_json:
            continue
        lines += chunk.count("\n")
        # A route's further next hops and its attributes are indented.
        indented += chunk.count("\n ") + chunk.count("\n\t")
        if lines - indented > limits.ENTRIES:
            raise limits.too_many("routes", limits.ROUTES)
        if lines > limits.LINES:
            raise limits.too_many("lines", limits.LINES)
    text.seek(0)


def _read_lines(lines: Iterator[str], builder: TableBuilder, format: str | None) -> str:
    """Skip the titles and any CSV header. The first route then shows which reader to call."""
    readers = [each for name, each in _READERS.items() if format in (None, name)]
    header: CsvLayout | None = None
    titles: list[_Title] = []
    for number, line in enumerate(lines, 1):
        if RULER.fullmatch(line) or PROMPT.match(line):
            continue
        is_comment = COMMENT.match(line)
        fitting = (each for each in readers if any(sign.match(line) for sign in each.signs))
        reader = None if is_comment else next(fitting, None)
        if not reader:
            if not _starts_with_address(line) and (named := columns.from_header(line)):
                header = header if named.is_sentence(line) else named
                continue
            if is_comment and not (header and header.starts_with_empty_cell(line)):
                continue
            reader = _loose_reader(line, header, format)
        if reader:
            _check_titles(titles, builder)
            headings = [text for _, text in titles if reader.reads_titles and not has_address(text)]
            reader.read(chain(headings, [line], lines), builder)
            return reader.name
        titles.append((number, line))
        if len(titles) > _TITLE_LINES:
            break
    if titles:
        raise _not_a_route(next((t for t in titles if has_address(t[1])), titles[0]), format)
    return "prefix list"


def _starts_with_address(line: str) -> bool:
    words = lists.words_of(line)
    return bool(words and (is_prefix(words[0]) or _ADDRESS_LIKE.match(words[0])))


def _loose_reader(line: str, header: CsvLayout | None, format: str | None) -> _Reader | None:
    """Choose among the formats whose lines may hold nearly anything after the prefix."""
    words = lists.ip_words(line)
    is_row = header and header.delimiter in line
    is_cell = words and words[0].isdigit() and not line.startswith(f"{words[0]} ")
    if words and (format == "ip" or not (format or is_row)) and not is_cell:
        return _Reader("ip route", lists.read_ip_route)
    layout = header if header and (is_row or not header.prefix) else columns.from_row(line)
    if format in (None, "csv") and layout:
        return _Reader("CSV", layout.read)
    if format in (None, "csv", "list") and _starts_with_address(line):
        return _Reader("prefix list", lists.read)
    return None


def _check_titles(titles: list[_Title], builder: TableBuilder) -> None:
    """A title may name a router or a network in a sentence. Other addresses are unknown routes."""
    doubtful = [(number, line) for number, line in titles if has_address(line)]
    with_length = sum(bool(re.search(r"[.:][\da-f]*/\d", line)) for _, line in doubtful)
    if with_length > 1 or not all(_SENTENCE.match(line) for _, line in doubtful):
        raise _not_a_route(doubtful[0], None)
    builder.notes += [
        f"line {number}, {quoted(line)} is taken for a title, not for a route"
        for number, line in doubtful
    ]


def _not_a_route(title: _Title, format: str | None) -> Refusal:
    what = f"as {format} ({FORMATS[format]}) has them" if format else "in a known format"
    return Refusal(f"line {title[0]}: {quoted(title[1])} is not a route {what}; {KNOWN_FORMATS}")
