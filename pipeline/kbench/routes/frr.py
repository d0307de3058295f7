"""Reads FRR's `show ip route` and `show ipv6 route`, as text."""

import re
from collections.abc import Iterator
from functools import lru_cache

from kbench.routes.builder import LeftOut, Route, TableBuilder, rank
from kbench.routes.prefixes import parse, weight
from kbench.routes.printed import skip_line
from kbench.routes.table import DROP, Hop

NAME = "FRR show ip route"

_HOP = r"(?P<hop>(?:via|is directly connected,)\s.*|unreachable.*)"
_ROUTE = re.compile(
    r"\s*(?P<source>[A-Za-z])(?:\[\d+\])?(?P<flags>[ >][ *=qrbtod]*?)\s*(?P<prefix>[^\s/]+/\S+)"
    rf"(?P<from>\s+from \S+)?(?:\s+\[\d+/\d+\])?(?:\s+\(\d+\))?\s+{_HOP}"
)
_FURTHER_HOP = re.compile(rf"\s*+(?P<flags>[*=qrbtod]*+)\s*+{_HOP}")
# Each command starts with the legend, and names any table but the main one.
_TABLE = re.compile(
    r"\s*(?:Codes:|(?:IPv[46] \w+ )?(?=VRF|table)(?:VRF (\S+))? ?(?:table (\d+))?:\s*$)"
)
# A star marks a route in the kernel's table, and q one that is queued for it. In place of the star,
# FRR prints t if the route is trapped to the CPU, o if offloading failed, and d if out of sync.
_INSTALLED = re.compile("[*qtod]")
# FRR prints such a letter for all of a route's next hops, including those that forward nothing.
_UNUSED = re.compile(r" inactive\b| \(recursive\)")
_DETAILS = re.compile(r"(?:via ([^\s,]+)|is directly connected)[^,]*(?:, (?!weight )([^\s,]+))?")
_WEIGHT = re.compile(r", weight ([^\s,]+)")
_AGE = re.compile(r",\s*\d[\d:wdhm]+\s*$")
SIGNS = (_ROUTE,)


def read(lines: Iterator[str], builder: TableBuilder) -> None:
    other_table = False
    for line in lines:
        if match := _ROUTE.match(line):
            unselected = int(">" not in match["flags"])
            order = rank(unselected, other_table=other_table, selective=bool(match["from"]))
            # It is left out unless one of its next hops turns out to be installed.
            reason = LeftOut.LOCAL if match["source"] == "L" else LeftOut.NOT_INSTALLED
            builder.start(Route(parse(match["prefix"]), order, left_out=reason))
        elif not (match := _FURTHER_HOP.match(line)):
            if table := _TABLE.match(line):
                other_table = table[1] not in (None, "default") or table[2] not in (None, "254")
            else:
                skip_line(line, NAME)
            continue
        route = builder.current
        is_installed = route.left_out != LeftOut.LOCAL and _INSTALLED.search(match["flags"])
        if is_installed and (hop := _hop(_AGE.sub("", match["hop"]))):
            route.hops.append(hop)
            route.left_out = None


@lru_cache(maxsize=4096)
def _hop(text: str) -> Hop | None:
    if _UNUSED.search(text):
        return None
    if not (match := _DETAILS.match(text)):
        return DROP
    share = _WEIGHT.search(text)
    return Hop(match[1] or "", match[2] or "", weight(share[1] if share else 1))
