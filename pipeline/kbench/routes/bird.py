"""BIRD's `show route`. BIRD 1 prints a single next hop on the route's own line."""

import re
from collections.abc import Iterator

from kbench.routes.collected import NOT_INSTALLED, Collected, Route, rank
from kbench.routes.hops import DROP, Hop
from kbench.routes.prefixes import NoRoute, parse, weight
from kbench.routes.printed import pass_over

NAME = "BIRD show route"

_HOP = r"(?:via (?P<gateway>\S+) on|dev) (?P<device>\S+)"
_ROUTE = re.compile(
    r"\s*(?:(?P<prefix>[^\s/]+/\S+)(?P<from> from \S+)?\s+)?"
    rf"(?:unicast|multipath|recursive|(?P<drop>blackhole|unreachable|prohibited)|{_HOP})"
    r"\s+\[[^\]]*\](?:\s+(?P<best>[*!]))?"
)
_FURTHER_HOP = re.compile(rf"\s*{_HOP}(?:.* weight (?P<weight>\S+))?")
_RECURSIVE_HOP = re.compile(r"\s*via (\S+)(?: \S+)? table \S")  # BIRD 3 leaves it unresolved
_TABLE = re.compile(r"\s*Table (\S+):\s*$")
_ATTRIBUTE = re.compile(r"\s+(?:[A-Za-z][\w. ]*:(?:\s|$)|\()")  # of `show route all`


def recognises(line: str) -> bool:
    return _ROUTE.match(line) is not None


def read(lines: Iterator[str], found: Collected) -> None:
    prefix = left_out = None
    other_table = selective = False
    for line in lines:
        if match := _FURTHER_HOP.match(line) if "[" not in line else None:
            share = weight(match["weight"] or 1)
            found.add_hops([Hop(match["gateway"] or "", match["device"], share)])
        elif match := _ROUTE.match(line):
            if match["prefix"]:
                prefix, selective, left_out = parse(match["prefix"]), bool(match["from"]), None
            if prefix is None:
                raise NoRoute("a further route, with no prefix before it")
            if match["best"] == "!":  # the kernel refused it, and is offered no other
                left_out = NOT_INSTALLED
            order = rank(int(not match["best"]), other_table=other_table, selective=selective)
            found.start(Route(prefix, order, left_out=left_out))
            if match["drop"]:
                found.add_hops([DROP])
            elif match["device"]:
                found.add_hops([Hop(match["gateway"] or "", match["device"])])
        elif _ATTRIBUTE.match(line):
            continue
        elif match := _RECURSIVE_HOP.match(line):
            found.add_hops([Hop(match[1])])
        elif match := _TABLE.match(line):
            other_table = match[1] not in ("master", "master4", "master6")
        else:
            pass_over(line, NAME)
