"""Parses what `ip route` prints, in iproute2 and in BusyBox.

Each object of `ip -j route` is first turned into the words of its line.
"""

import json
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, TextIO

from kbench.core.scenarios import Family
from kbench.routes.builder import LeftOut, Route, TableBuilder, rank
from kbench.routes.formats import KNOWN_FORMATS
from kbench.routes.json_stream import JsonStream
from kbench.routes.prefixes import BadRoute, is_prefix, parse, weight
from kbench.routes.table import DROP, Hop, HopGroup
from kbench.system.input_files import Refusal

# Each type of route is listed by its name, and by the number that `ip -N` prints.
_THROWS = {"throw", "9"}
DROPS = {"blackhole", "unreachable", "prohibit", "6", "7", "8"} | _THROWS
_LOCAL_TYPES = {"local", "broadcast", "anycast", "multicast", "2", "3", "4", "5"}
_TYPES = {"unicast", "nat", "1", "10"} | DROPS | _LOCAL_TYPES
_CONTINUATIONS = {"nexthop", "nh_info", "cache"}
_KEYWORDS = {"via", "dev", "proto", "scope", "src", "metric", "table", "nhid", "from", "tos"}
_KEYWORDS |= {"encap", "pref", "expires", "mtu", "linkdown", "onlink", "id", "nexthop"}

JSON_START = re.compile(r'\[|\{[^{}\[]*"dst"')
_JSON_WORDS = {"gateway": "via", "prefsrc": "src", "protocol": "proto"} | {
    key: key for key in ("from", "tos", "nhid", "dev", "table", "scope", "metric", "pref", "weight")
}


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
        _add(kind, destination, tuple(rest), builder)
        return
    route, (more, _) = builder.current, _as_default("unicast", tuple(words))
    route.hops += more.hops
    route.nexthop_ids = more.nexthop_ids or route.nexthop_ids
    route.left_out = route.left_out or more.left_out
    route.prefix = route.prefix or more.prefix


def _add(kind: str, destination: str, words: tuple[str, ...], builder: TableBuilder) -> None:
    like, has_preference = _as_default(kind, words)
    builder.marks_ipv6 |= has_preference
    prefix = like.prefix if destination == "default" or kind in _LOCAL_TYPES else parse(destination)
    key = like.multipath_key if prefix and prefix[0] == 6 else None
    hops, ids = [*like.hops], like.nexthop_ids
    builder.start(Route(prefix, like.rank, hops, ids, like.left_out, key, like.likely_family))


@lru_cache(maxsize=4096)
def _as_default(kind: str, words: tuple[str, ...]) -> tuple[Route, bool]:
    """Parse the words after a destination as those of "default", and say if they hold `pref`.

    Many routes share their words, so the result is cached, and the caller must not change it.
    """
    starts = [at for at, word in enumerate(words) if word in _CONTINUATIONS]  # `ip -o` joins lines
    own, *further = (words[a:b] for a, b in pairwise([0, *starts, len(words)]))
    values = dict(pairwise(own))
    paths = [own, *(part for part in further if part[0] == "nexthop")]
    info = next((dict(pairwise(part)) for part in further if part[0] == "nh_info"), {})
    table, source = values.get("table", "main"), values.get("from")
    other_table = table not in ("main", "254")
    selective = bool(source) or values.get("tos", "0") != "0"
    route = Route(None, rank(values.get("metric", 0), other_table=other_table, selective=selective))
    route.hops = [hop for path in paths if "dead" not in path and (hop := _hop(path))]
    route.nexthop_ids = _nexthop_ids(info.get("group") or values.get("nhid"))
    # Kernels before 4.11 print each next hop of an IPv6 route as a route. The kernel never joins
    # routes that it has from router advertisements, or that use nexthop objects.
    if "via" in values and "nhid" not in values and values.get("proto") not in ("ra", "9"):
        route.multipath_key = table, source

    if kind in _LOCAL_TYPES:
        route.left_out = LeftOut.LOCAL
    elif kind in _THROWS and other_table:  # it hands the lookup on to the main table
        route.left_out = LeftOut.THROWN
    elif "cache" in words or "dead" in own:
        route.left_out = LeftOut.CACHED if "cache" in words else LeftOut.NOT_INSTALLED

    family = next(filter(None, map(_family, paths)), None)
    if kind in DROPS:
        if route.hops and not route.nexthop_ids:  # only IPv6 gives such a route a device
            family = family or 6
        route.hops = [DROP]
    if family:
        route.prefix = family, 0, 0
    elif not ("metric" in values and ("dev" in values or "nhid" in values)):  # IPv6 prints both
        route.likely_family = 4
    return route, "pref" in values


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


def read_json(file: TextIO, builder: TableBuilder) -> str:
    # A tunnel adds a second "dst" to its route; the first is the route's own.
    stream = JsonStream(file, json.JSONDecoder(object_pairs_hook=lambda p: dict(reversed(p))))
    number = 0
    while first := stream.peek():
        for _ in stream.items("[", "]") if first == "[" else [None]:
            number += 1
            try:
                _add_object(stream.value(), builder)
            except BadRoute as error:
                raise Refusal(f"route {number:,} (line {stream.line}): {error}") from error
    return "ip -j route"


def _add_object(route: Any, builder: TableBuilder) -> None:
    if not isinstance(route, dict) or not isinstance(route.get("dst"), str):
        raise BadRoute(f'no "dst": this is JSON in an unknown format; {KNOWN_FORMATS}')
    words = list(_words(route))
    if isinstance(info := route.get("nh_info"), dict) and "group" in info:
        members = (f"{each.get('id')},{each.get('weight', 1)}" for each in _objects(info, "group"))
        words += "nh_info", "group", "/".join(members)
    for path in _objects(route, "nexthops"):
        words += "nexthop", *_words(path)
    if "cache" in route:
        words.append("cache")
    _add(str(route.get("type")), route["dst"].strip(), tuple(words), builder)


def _objects(parent: dict[str, Any], key: str) -> list[dict[str, Any]]:
    objects = parent.get(key, [])
    if not isinstance(objects, list) or not all(isinstance(each, dict) for each in objects):
        raise BadRoute(f'"{key}" is not a list of next hops')
    return objects


def _words(path: dict[str, Any]) -> Iterator[str]:
    for key, word in _JSON_WORDS.items():
        if path.get(key) not in (None, ""):
            yield from (word, str(path[key]))
    if isinstance(via := path.get("via"), dict):
        yield from ("via", str(via.get("family", "inet6")), str(via.get("host", "")))
    if isinstance(flags := path.get("flags"), list) and "dead" in flags:
        yield "dead"
