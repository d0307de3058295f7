"""Reads FRR's `show bgp`, as text. A long network or next hop pushes the rest to the next line."""

import re
from collections.abc import Iterator

from kbench.routes.builder import LeftOut, Route, TableBuilder, rank
from kbench.routes.prefixes import BadRoute, is_prefix, parse
from kbench.routes.printed import has_address, is_comment_or_prompt, skip_line, unknown_line
from kbench.routes.table import Hop

NAME = "FRR show bgp"
ONLY_UNICAST = "print `show bgp ipv4 unicast` and `show bgp ipv6 unicast` alone"

_HEADING = re.compile(r"\s*(BGP table version is |Network +Next Hop +Metric +LocPrf)")
_OTHER_FAMILY = re.compile(r"\s*(For address family: (?!IPv[46] Unicast)|Route Distinguisher)")
# The "i" of an internal path may touch the network.
_STATUS = re.compile(r" {0,4}[NVI*>=sdhrSRmbxu]{0,4}(?: {0,2}i(?=[ \d:]|[a-f][\da-f]{3}:)|(?= ))")
_BEST = re.compile(r"\s*[NVI]?\*[>=]i? *[\da-f.:]+/\d+(\s+\S+|\s.*\s[ie?])?\s*$")
_VRF = re.compile(r"\s*BGP table version is (?:.*, vrf id (\S+))?")
_ORIGINS = ("i", "e", "?")
_NETWORK_COLUMNS = 8
SIGNS = (_HEADING, _OTHER_FAMILY, _BEST)


def read(lines: Iterator[str], builder: TableBuilder) -> None:
    other_vrf = False
    route = None  # a network is held here until it has a usable path
    path = None  # the status letters of a path whose next hop has not been read yet
    for line in lines:
        if _OTHER_FAMILY.match(line):
            raise BadRoute(f"these are no unicast routes; {ONLY_UNICAST}")
        if _HEADING.match(line):
            if vrf := _VRF.match(line):
                other_vrf = vrf[1] not in (None, "0")
            continue
        match = _STATUS.match(line)
        status, rest = (match[0].strip(), line[match.end() :]) if match else ("", line)
        words, column = rest.split(), len(line) - len(rest.lstrip())
        if not words or (not status and is_comment_or_prompt(line)):
            continue
        if text := _network(words, column):
            if path is not None:
                raise BadRoute("the network before this one has no next hop")
            route, path, words = Route(parse(text), rank(other_table=other_vrf)), status, words[1:]
        elif status or (path is None and column >= _NETWORK_COLUMNS and has_address(words[0])):
            path = status  # an invalid path has no status letters
        elif path is None:
            skip_line(line, NAME)
            continue
        if not words:
            continue
        # Other routers print similar columns, but FRR ends each path with its origin.
        if (words[1:] and words[-1] not in _ORIGINS) or any("/" in word for word in words[1:]):
            raise unknown_line(line, NAME)
        if reason := _why_unusable(path):
            builder.left_out[reason] += 1
        else:
            if route:
                builder.start(route)
                route = None
            builder.current.hops += [Hop(words[0])] if set(path) & set(">=m") else []
        path = None
    if path is not None:
        raise BadRoute("cut off: the last network has no next hop")


def _why_unusable(status: str) -> LeftOut | None:
    """A suppressed or stale path has its letter in place of the star that marks a valid one."""
    if "h" in status or "R" in status:
        return LeftOut.WITHDRAWN
    return LeftOut.INVALID if "d" in status or not set(status) & set("*>=sSr") else None


def _network(words: list[str], column: int) -> str | None:
    """Return the line's network, if any. Old releases omit the length of a classful one."""
    first, second = [*words, ""][:2]
    if "/" in first:
        return first
    if ":" in first or not is_prefix(first):
        return None
    is_metric = second.isdigit() or second in _ORIGINS
    if not is_prefix(second) and (column >= _NETWORK_COLUMNS or is_metric):
        return None
    byte = int(first.partition(".")[0])
    return f"{first}/{0 if not byte else 8 if byte < 128 else 16 if byte < 192 else 24}"
