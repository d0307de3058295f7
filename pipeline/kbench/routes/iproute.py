"""Parses a line that `ip route` prints, in iproute2 and in BusyBox."""

from collections.abc import Hashable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from kbench.core.scenarios import Family
from kbench.routes.builder import LeftOut, Route, TableBuilder, rank
from kbench.routes.prefixes import is_prefix, parse, weight
from kbench.routes.table import DROP, Hop, HopGroup

# Each type of route is listed by its name, and by the number that `ip -N` prints.
_THROWS = {"throw", "9"}
DROPS = {"blackhole", "unreachable", "prohibit", "6", "7", "8"} | _THROWS
_LOCAL_TYPES = {"local", "broadcast", "anycast", "multicast", "2", "3", "4", "5"}
_TYPES = {"unicast", "nat", "1", "10"} | DROPS | _LOCAL_TYPES
_CONTINUATIONS = {"nexthop", "nh_info", "cache"}
_KEYWORDS = {"via", "dev", "proto", "scope", "src", "metric", "table", "nhid", "from", "tos"}
_KEYWORDS |= {"encap", "pref", "expires", "mtu", "linkdown", "onlink", "id", "nexthop"}


class _Details(NamedTuple):
    """What the words after a destination say. Many routes share them, so they are cached."""

    rank: int
    other_table: bool
    hops: HopGroup
    nexthop_ids: HopGroup
    left_out: LeftOut | None
    multipath_key: Hashable
    family: Family | None  # if the words show it
    has_preference: bool
    may_be_ipv6: bool


def is_line(words: Sequence[str]) -> bool:
    """Tell whether these words look like a line of `ip route`, even a faulty one."""
    if words[0] in _TYPES:
        # A list may number its lines.
        if words[0].isdigit() and words[0] not in DROPS and not _KEYWORDS & set(words[2:3]):
            return False
        return len(words) > 1 and (words[1] == "default" or is_prefix(words[1]))
    if len(words) == 1:
        return words[0] in ("default", "cache")
    if words[0] in _CONTINUATIONS:
        return words[1] in _KEYWORDS or words[0] == "cache"
    return words[1] in _KEYWORDS and (words[0] == "default" or is_prefix(words[0]))


def add_line(words: Sequence[str], builder: TableBuilder) -> None:
    if words[0] not in _CONTINUATIONS:
        kind, destination, *rest = words if words[0] in _TYPES else ["unicast", *words]
        add(kind, destination, tuple(rest), builder)
        return
    route, details = builder.current, _details(tuple(words))
    route.hops += details.hops
    route.nexthop_ids = details.nexthop_ids or route.nexthop_ids
    route.left_out = route.left_out or details.left_out
    if route.prefix is None and details.family:
        route.prefix = details.family, 0, 0


def add(kind: str, destination: str, words: tuple[str, ...], builder: TableBuilder) -> None:
    details = _details(words)
    builder.marks_ipv6 |= details.has_preference
    if kind in _LOCAL_TYPES:
        builder.leave_out(LeftOut.LOCAL)
        return
    route = Route(None, details.rank, [*details.hops], details.nexthop_ids, details.left_out)
    family = details.family
    if kind in DROPS:
        route.hops = [DROP]
        if details.hops and not details.nexthop_ids:  # only IPv6 gives such a route a device
            family = family or 6
        if kind in _THROWS and details.other_table:  # it hands the lookup on to the main table
            route.left_out = LeftOut.THROWN
    if destination != "default":
        route.prefix = parse(destination)
    elif family:
        route.prefix = family, 0, 0
    elif not details.may_be_ipv6:
        route.likely_family = 4
    if route.prefix and route.prefix[0] == 6:
        route.multipath_key = details.multipath_key
    builder.start(route)


@lru_cache(maxsize=4096)
def _details(words: tuple[str, ...]) -> _Details:
    starts = [at for at, word in enumerate(words) if word in _CONTINUATIONS]  # `ip -o` joins lines
    own, *further = (words[a:b] for a, b in pairwise([0, *starts, len(words)]))
    values = dict(pairwise(own))
    paths = [own, *(part for part in further if part[0] == "nexthop")]
    hops = tuple(hop for path in paths if "dead" not in path and (hop := _hop(path)))
    info = next((dict(pairwise(part)) for part in further if part[0] == "nh_info"), {})
    table, source = values.get("table", "main"), values.get("from")
    other_table = table not in ("main", "254")
    selective = bool(source) or values.get("tos", "0") != "0"
    # Kernels before 4.11 print each next hop of an IPv6 route as a route. The kernel never joins
    # routes that it has from router advertisements, or that use nexthop objects.
    joins = "via" in values and "nhid" not in values and values.get("proto") not in ("ra", "9")
    return _Details(
        rank(values.get("metric", 0), other_table=other_table, selective=selective),
        other_table,
        hops,
        _nexthop_ids(info.get("group") or values.get("nhid")),
        LeftOut.CACHED if "cache" in words else LeftOut.NOT_INSTALLED if "dead" in own else None,
        (table, source) if joins else None,
        next(filter(None, map(_family, paths)), None),
        "pref" in values,
        "metric" in values and ("dev" in values or "nhid" in values),
    )


def _hop(path: tuple[str, ...]) -> Hop | None:
    values = dict(pairwise(path))
    if "via" not in values and "dev" not in values:
        return None
    gateway = values.get("via", "")
    gateway = values.get(gateway, "") if gateway in ("inet", "inet6") else gateway
    return Hop(gateway, values.get("dev", ""), weight(values.get("weight", 1)))


def _nexthop_ids(group: str | None) -> HopGroup:
    """With `nexthop_compat_mode` off, only ids are printed: one, or a group such as 4/5,3."""
    members = (member.partition(",") for member in group.split("/")) if group else ()
    return tuple(Hop(f"nhid {number}", "", weight(share or 1)) for number, _, share in members)


def _family(path: tuple[str, ...]) -> Family | None:
    """Only IPv6 routes have a preference, and only IPv4 routes have a scope other than global."""
    values = dict(pairwise(path))
    source = None if "encap" in values else values.get("src")  # a tunnel has one of its own
    address = values.get("from") or values.get("via") or source
    if "pref" in values or ":" in (address or ""):
        return 6
    # This includes "via inet6 ...", which names the family because it is not the route's.
    return 4 if address or values.get("scope", "0") not in ("global", "0") else None
