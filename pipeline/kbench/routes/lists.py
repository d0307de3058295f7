"""Reads lists of prefixes and the output of `ip route`. A file may mix their lines."""

import re
from collections.abc import Iterator
from itertools import chain

from kbench.routes import iproute
from kbench.routes.builder import Route, TableBuilder
from kbench.routes.formats import KNOWN_FORMATS
from kbench.routes.prefixes import BadRoute, is_length, is_prefix, may_be_length, parse, quoted
from kbench.routes.printed import COMMENT, PROMPT, RULER

_SEPARATORS = re.compile(r"""[\s,;|"'\\]+""")
_IP_SEPARATORS = re.compile(r"""(?:[\s"'\\]|[,;|]++(?!\S))+""")
_TRAILING_COMMENT = re.compile(r"#|\s//")
_IP_WORDS = ("via ", "dev ", "nhid ", "proto ", "metric ", "encap ", "\\")
_USUAL = re.compile(r"[\da-f.:]+/\d+|nexthop")
_FIRST_COLUMN = re.compile(r"""[\s,;|"']*[^\s,;|"']*""")


def words_of(line: str) -> list[str]:
    return [word for word in _SEPARATORS.split(_TRAILING_COMMENT.split(line, 1)[0]) if word]


def ip_words(line: str) -> list[str]:
    """Split a line of `ip route`, whose words may hold commas. Any other line gives no words."""
    words = [word for word in _IP_SEPARATORS.split(_TRAILING_COMMENT.split(line, 1)[0]) if word]
    return words if words and iproute.is_line(words) else []


def read_ip_route(lines: Iterator[str], builder: TableBuilder) -> None:
    for line in lines:
        words = line.replace("\\", " ").split()
        if len(words) > 2 and words[1] in ("via", "nhid", "proto") and _USUAL.fullmatch(words[0]):
            iproute.add_line(words, builder)  # nearly every line of a large table
        else:
            _add_unusual(line, builder)


def read(lines: Iterator[str], builder: TableBuilder) -> None:
    top = before = next(lines)
    for line in chain([top], lines):
        first, *rest = line.split(None, 1) or [""]
        if "/" not in first and line[:1] in " \t,|" and _is_in_later_column(line, top):
            raise BadRoute(f"{quoted(first)} is not in the column of prefixes; {KNOWN_FORMATS}")
        if rest and rest[0].startswith(_IP_WORDS) and ip_words(line):
            # `ip route` may print a multipath route as a prefix alone, with its next hops below.
            read_ip_route(chain([before] if first == "nexthop" else [], [line], lines), builder)
            return
        before = line
        try:
            if rest and ("/" not in first or "/" in rest[0]):
                _add_unusual(line, builder)
            else:
                builder.add(*parse(first))
        except BadRoute:
            _add_unusual(line, builder)


def _is_in_later_column(line: str, top: str) -> bool:
    """Routers print a further next hop in its column, where it must not count as a host route."""
    words = words_of(line)
    if not words or "/" in words[0] or not is_prefix(words[0]):
        return False
    if line[0] != " " and line[0] != top[0] and len(words_of(top)) > 1:
        return True
    prefixes = _FIRST_COLUMN.match(top.expandtabs())
    return line.expandtabs().index(words[0]) > (prefixes.end() if prefixes else 0)


def _add_unusual(line: str, builder: TableBuilder) -> None:
    if COMMENT.match(line) or RULER.fullmatch(line) or not (words := words_of(line)):
        return
    if route := ip_words(line):
        iproute.add_line(route, builder)
    elif is_prefix(words[0]) or not PROMPT.match(line):
        try:
            builder.start(Route(parse(_prefix(*words))))
        except BadRoute as error:
            if len(words) == 1 or "/" in words[0]:
                raise
            raise BadRoute(f"{error}; {KNOWN_FORMATS}") from error


def _prefix(first: str, second: str = "", *others: str) -> str:
    """Join an address and a length that stand as two words. An AS number is not a length."""
    if "/" in second and is_prefix(first) and is_prefix(second):
        raise BadRoute("several prefixes on one line; give each its own, or name the columns")
    if "/" in first or not second or not is_prefix(first):
        return first
    if is_length(length := second.removeprefix("/")):
        return f"{first}/{length}"
    if second.upper().removeprefix("AS").isdigit() and not any(map(may_be_length, others)):
        return first
    raise BadRoute(f"{quoted(first)} has no prefix length, and {quoted(second)} is not one")
