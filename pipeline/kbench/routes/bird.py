"""Reads BIRD's `show route`. BIRD 1 prints a single next hop on the route's own line."""

import re
from collections.abc import Iterator

from kbench.routes.builder import LeftOut, Route, TableBuilder, rank
from kbench.routes.prefixes import BadRoute, parse, weight
from kbench.routes.printed import skip_line
from kbench.routes.table import Hop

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
_ATTRIBUTE = re.compile(r"\s+(?:[A-Za-z][\w. ]*:(?:\s|$)|\()")  # `show route all` adds these
SIGNS = (_ROUTE,)


def read(lines: Iterator[str], builder: TableBuilder) -> None:
    prefix = left_out = None
    other_table = selective = False
    for line in lines:
        if match := _FURTHER_HOP.match(line) if "[" not in line else None:
            share = weight(match["weight"] or 1)
            builder.current.hops.append(Hop(match["gateway"] or "", match["device"], share))
        elif match := _ROUTE.match(line):
            if match["prefix"]:
                prefix, selective, left_out = parse(match["prefix"]), bool(match["from"]), None
            if prefix is None:
                raise BadRoute("a further route, with no prefix before it")
            if match["best"] == "!":  # the kernel refused it, and BIRD offers no other route
                left_out = LeftOut.NOT_INSTALLED
            order = rank(int(not match["best"]), other_table=other_table, selective=selective)
            hop = Hop(match["gateway"] or "", match["device"] or "")  # DROP if it has neither
            hops = [hop] if match["device"] or match["drop"] else []
            builder.start(Route(prefix, order, hops, left_out=left_out))
        elif _ATTRIBUTE.match(line):
            continue
        elif match := _RECURSIVE_HOP.match(line):
            builder.current.hops.append(Hop(match[1]))
        elif match := _TABLE.match(line):
            other_table = match[1] not in ("master", "master4", "master6")
        else:
            skip_line(line, NAME)
