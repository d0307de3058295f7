"""FRR's `show ip route json` and `show bgp json`: objects whose keys are prefixes."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from kbench.routes.bgp import ONLY_UNICAST
from kbench.routes.collected import INVALID, LOCAL, NOT_INSTALLED, WITHDRAWN, Collected, Route, rank
from kbench.routes.formats import KNOWN
from kbench.routes.hops import DROP, Hop
from kbench.routes.json_stream import JsonStream
from kbench.routes.limits import Refusal
from kbench.routes.prefixes import NoRoute, parse, quoted, weight

_OTHER_FAMILY = re.compile(r"ipv[46](Multicast|Vpn|Encap|Flowspec)|l2VpnEvpn|routeDistinguishers")
_NO_VRF_NAME = re.compile(r"ipv[46]Unicast|routes|(advertised|received)Routes")
_UNKNOWN = f"JSON in an unknown format; {KNOWN}"
_DEPTH = 8

_Entry = dict[str, Any]


def read(file: TextIO, found: Collected) -> str:
    """Add the routes to `found`, and name the format."""
    stream = JsonStream(file, json.JSONDecoder())
    name = "FRR show bgp json"
    try:
        while stream.peek():
            for key, other_vrf in _prefix_keys(stream, [], other_vrf=False):
                value = stream.value()
                entries = list(_entries(value, _DEPTH))
                if entries and "protocol" in entries[0]:
                    name = "FRR show ip route json"
                    for entry in entries:
                        found.start(_zebra_route(key, entry, other_vrf))
                elif entries:
                    _add_paths(key, entries, other_vrf, found)
                elif isinstance(value, dict) and "network" in value:  # of a neighbour's routes
                    found.add(*parse(key))
                elif value != []:
                    raise NoRoute(_UNKNOWN)
    except NoRoute as error:
        raise Refusal(f"line {stream.line}: {error}") from error
    return name


def _prefix_keys(
    stream: JsonStream, above: list[str], other_vrf: bool
) -> Iterator[tuple[str, bool]]:
    """Stops before the value of each prefix, under any levels of VRFs and address families."""
    if stream.peek() != "{" or len(above) > _DEPTH:
        raise NoRoute(_UNKNOWN)
    for key in stream.keys():  # noqa: SIM118
        if "/" in key:
            if family := next(filter(_OTHER_FAMILY.fullmatch, above), None):
                raise NoRoute(f"{quoted(family)} holds no unicast routes; {ONLY_UNICAST}")
            yield key, other_vrf
        elif stream.peek() in ("{", "["):
            inner = other_vrf if _NO_VRF_NAME.fullmatch(key) else key != "default"
            yield from _prefix_keys(stream, [*above, key], inner)
        elif key == "vrfId":
            other_vrf = stream.value() != 0
        else:
            stream.value()


def _entries(value: object, depth: int) -> Iterator[_Entry]:
    """The routes or paths of a prefix. With `detail`, other objects stand beside or around them."""
    if isinstance(value, dict) and "nexthops" in value:
        hops = value["nexthops"]
        if not isinstance(hops, list) or not all(isinstance(hop, dict) for hop in hops):
            raise NoRoute(_UNKNOWN)
        yield value
    elif depth and isinstance(value, (list, dict)):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _entries(inner, depth - 1)


def _zebra_route(key: str, entry: _Entry, other_vrf: bool) -> Route:
    # The key of a source-specific route is its source, and only the entry has the destination.
    destination, _, source = str(entry.get("prefix", key)).partition(" from ")
    if "vrfId" in entry or "vrfName" in entry:
        other_vrf = entry.get("vrfId", 0) != 0 or entry.get("vrfName", "default") != "default"
    other_table = other_vrf or entry.get("table", 254) != 254
    usable = [hop for hop in entry["nexthops"] if not hop.get("recursive")]
    hops = [hop for hop in usable if hop.get("fib")]
    if not hops and (entry.get("installed") or entry.get("queued")):
        hops = [hop for hop in usable if hop.get("active")] or usable
    if entry.get("failed") and not (entry.get("installed") or entry.get("queued")):
        hops = []
    return Route(
        parse(destination if "/" in destination else key),
        rank(int(not entry.get("selected")), other_table=other_table, selective=bool(source)),
        [_hop(hop) for hop in hops],
        left_out=LOCAL if entry.get("protocol") == "local" else None if hops else NOT_INSTALLED,
    )


def _add_paths(key: str, paths: list[_Entry], other_vrf: bool, found: Collected) -> None:
    route = Route(parse(key), rank(other_table=other_vrf))
    is_usable = False
    for path in paths:
        best = path.get("bestpath")
        if (best.get("overall") if isinstance(best, dict) else best) or path.get("multipath"):
            # A path has one next hop, listed by its global and by its link-local address.
            hops = [hop for hop in path["nexthops"] if hop.get("used")] or path["nexthops"]
            route.hops += map(_hop, hops[:1])
        elif path.get("history") or path.get("removed"):
            found.leave_out(WITHDRAWN)
            continue
        elif path.get("damped") or not path.get("valid"):
            found.leave_out(INVALID)
            continue
        is_usable = True
    if is_usable:
        found.start(route)


def _hop(hop: _Entry) -> Hop:
    if hop.get("unreachable"):
        return DROP
    share = weight(hop.get("weight", 1))
    return Hop(str(hop.get("ip", "")), str(hop.get("interfaceName", "")), share)
