"""Lines that start with a prefix, or are those of `ip route`."""

import re
from collections.abc import Iterator
from itertools import chain

from kbench.routes import columns, iproute
from kbench.routes.collected import Collected, Route
from kbench.routes.formats import KNOWN
from kbench.routes.prefixes import NoRoute, is_length, is_prefix, parse, quoted
from kbench.routes.printed import PROMPT

RULE = re.compile(r"""[\s,;|"'=+-]*""")
_SEPARATORS = re.compile(r"""[\s,;|"'\\]+""")
_IP_SEPARATORS = re.compile(r"""(?:[\s"'\\]|[,;|]++(?!\S))+""")
_COMMENT = re.compile(r"#|\s//")
_IP_WORDS = ("via ", "dev ", "nhid ", "proto ", "metric ", "encap ", "\\")
_USUAL = re.compile(r"[\da-f.:]+/\d+|nexthop")
_FIRST_COLUMN = re.compile(r"""[\s,;|"']*[^\s,;|"']*""")


def words_of(line: str) -> list[str]:
    return [word for word in _SEPARATORS.split(_COMMENT.split(line, 1)[0]) if word]


def ip_words(line: str) -> list[str]:
    """The words of a line of `ip route`, or none if it is another line. A word may hold a comma."""
    words = [word for word in _IP_SEPARATORS.split(_COMMENT.split(line, 1)[0]) if word]
    return words if words and iproute.is_line(words) else []


def read_ip_route(lines: Iterator[str], found: Collected) -> None:
    for line in lines:
        words = line.replace("\\", " ").split()
        if len(words) > 2 and words[1] in ("via", "nhid", "proto") and _USUAL.fullmatch(words[0]):
            iproute.add_line(words, found)  # nearly every line of a large table
        else:
            _add_unusual(line, found)


def read(lines: Iterator[str], found: Collected) -> None:
    top = before = next(lines)
    for line in chain([top], lines):
        first, *rest = line.split(None, 1) or [""]
        if "/" not in first and line[:1] in " \t,|" and _is_in_later_column(line, top):
            raise NoRoute(f"{quoted(first)} is not in the column of prefixes; {KNOWN}")
        if rest and rest[0].startswith(_IP_WORDS) and ip_words(line):
            # `ip route` may print a multipath route as a prefix alone, with its next hops below.
            read_ip_route(chain([before] if first == "nexthop" else [], [line], lines), found)
            return
        before = line
        try:
            if rest and ("/" not in first or "/" in rest[0]):
                _add_unusual(line, found)
            else:
                found.add(*parse(first))
        except NoRoute:
            _add_unusual(line, found)


def _is_in_later_column(line: str, top: str) -> bool:
    """Routers print a further next hop so, and it must not pass for a host route."""
    words = words_of(line)
    if not words or "/" in words[0] or not is_prefix(words[0]):
        return False
    if line[0] != " " and line[0] != top[0] and len(words_of(top)) > 1:
        return True
    prefixes = _FIRST_COLUMN.match(top.expandtabs())
    return line.expandtabs().index(words[0]) > (prefixes.end() if prefixes else 0)


def _add_unusual(line: str, found: Collected) -> None:
    if columns.is_comment(line) or RULE.fullmatch(line) or not (words := words_of(line)):
        return
    if route := ip_words(line):
        iproute.add_line(route, found)
    elif is_prefix(words[0]) or not PROMPT.match(line):
        try:
            found.start(Route(parse(_prefix(*words))))
        except NoRoute as error:
            if len(words) == 1 or "/" in words[0]:
                raise
            raise NoRoute(f"{error}; {KNOWN}") from error


def _prefix(first: str, second: str = "", *others: str) -> str:
    if "/" in second and is_prefix(first) and is_prefix(second):
        raise NoRoute("several prefixes on one line; give each its own, or name the columns")
    if "/" in first or not second or not is_prefix(first):
        return first
    if is_length(length := second.removeprefix("/")):
        return f"{first}/{length}"
    if second.upper().removeprefix("AS").isdigit() and not any(map(columns.may_be_length, others)):
        return first
    raise NoRoute(f"{quoted(first)} has no prefix length, and {quoted(second)} is not one")
