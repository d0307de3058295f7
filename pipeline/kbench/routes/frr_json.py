"""Reads FRR's `show ip route json` and `show bgp json`: objects whose keys are prefixes."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from kbench.routes.bgp import ONLY_UNICAST
from kbench.routes.builder import LeftOut, Route, TableBuilder, rank
from kbench.routes.formats import KNOWN_FORMATS
from kbench.routes.json_stream import JsonStream
from kbench.routes.prefixes import BadRoute, parse, quoted, weight
from kbench.routes.table import DROP, Hop
from kbench.system.input_files import Refusal

_OTHER_FAMILY = re.compile(r"ipv[46](Multicast|Vpn|Encap|Flowspec)|l2VpnEvpn|routeDistinguishers")
_NO_VRF_NAME = re.compile(r"ipv[46]Unicast|routes|(advertised|received)Routes")
_UNKNOWN = f"JSON in an unknown format; {KNOWN_FORMATS}"
_DEPTH = 8

_Object = dict[str, Any]


def read(file: TextIO, builder: TableBuilder) -> str:
    """Add the routes to `builder`, and return the name of the format."""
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
                        builder.start(_zebra_route(key, entry, other_vrf))
                elif entries:
                    _add_paths(key, entries, other_vrf, builder)
                elif isinstance(value, dict) and "network" in value:  # a route of one BGP neighbour
                    builder.add(*parse(key))
                elif value != []:
                    raise BadRoute(_UNKNOWN)
    except BadRoute as error:
        raise Refusal(f"line {stream.line}: {error}") from error
    return name


def _prefix_keys(
    stream: JsonStream, above: list[str], other_vrf: bool
) -> Iterator[tuple[str, bool]]:
    """Yield each prefix, however deep it lies, and whether it is outside the default VRF."""
    if stream.peek() != "{" or len(above) > _DEPTH:
        raise BadRoute(_UNKNOWN)
    for key in stream.keys():  # noqa: SIM118
        if "/" in key:
            if family := next(filter(_OTHER_FAMILY.fullmatch, above), None):
                raise BadRoute(f"{quoted(family)} holds no unicast routes; {ONLY_UNICAST}")
            yield key, other_vrf
        elif stream.peek() in ("{", "["):
            inner = other_vrf if _NO_VRF_NAME.fullmatch(key) else key != "default"
            yield from _prefix_keys(stream, [*above, key], inner)
        elif key == "vrfId":
            other_vrf = stream.value() != 0
        else:
            stream.value()


def _entries(value: object, depth: int) -> Iterator[_Object]:
    """Find the routes or paths of a prefix. With `detail`, FRR nests them in other objects."""
    if isinstance(value, dict) and "nexthops" in value:
        hops = value["nexthops"]
        if not isinstance(hops, list) or not all(isinstance(hop, dict) for hop in hops):
            raise BadRoute(_UNKNOWN)
        yield value
    elif depth and isinstance(value, (list, dict)):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _entries(inner, depth - 1)


def _zebra_route(key: str, entry: _Object, other_vrf: bool) -> Route:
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
    reason = None if hops else LeftOut.NOT_INSTALLED
    return Route(
        parse(destination if "/" in destination else key),
        rank(int(not entry.get("selected")), other_table=other_table, selective=bool(source)),
        [_hop(hop) for hop in hops],
        left_out=LeftOut.LOCAL if entry.get("protocol") == "local" else reason,
    )


def _add_paths(key: str, paths: list[_Object], other_vrf: bool, builder: TableBuilder) -> None:
    route = Route(parse(key), rank(other_table=other_vrf))
    is_usable = False
    for path in paths:
        best = path.get("bestpath")
        if (best.get("overall") if isinstance(best, dict) else best) or path.get("multipath"):
            # A path has one next hop, listed by its global and by its link-local address.
            hops = [hop for hop in path["nexthops"] if hop.get("used")] or path["nexthops"]
            route.hops += map(_hop, hops[:1])
        elif path.get("history") or path.get("removed"):
            builder.leave_out(LeftOut.WITHDRAWN)
            continue
        elif path.get("damped") or not path.get("valid"):
            builder.leave_out(LeftOut.INVALID)
            continue
        is_usable = True
    if is_usable:
        builder.start(route)


def _hop(hop: _Object) -> Hop:
    if hop.get("unreachable"):
        return DROP
    share = weight(hop.get("weight", 1))
    return Hop(str(hop.get("ip", "")), str(hop.get("interfaceName", "")), share)
