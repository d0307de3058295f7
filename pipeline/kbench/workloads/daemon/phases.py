"""A routing daemon's work as phases of netlink messages, and the table that each must leave.

A boot carries out its whole script whichever of its scenarios are wanted, so that none depends on
the others. The script does its work on a quarter of the table, and then on all of it.
"""

import struct
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from kbench.core.plan import GATEWAYS
from kbench.core.scenarios import Family
from kbench.core.topology import Neighbour, Topology, router
from kbench.guest import netlink
from kbench.guest.netlink import Message
from kbench.workloads.daemon.scenario import Action, Script

_PHASE = struct.Struct("<47sx6I")  # struct phase, in init/control.h
_TIMED, _MARKED, _MEMORY, _LISTENS = 1, 2, 4, 8
_GROWTH = 4  # the whole table, over the part that is timed first
_FLAPPING = 1  # the interface that goes down, and the first gateway on it


@dataclass(frozen=True)
class Phase:
    """One step of a script: either a list of requests or one dump."""

    messages: Sequence[Message]
    purpose: str  # completes "the kernel refused 3 requests to", or "the dump after"
    action: Action | None = None  # set if the phase is timed
    operations: int = 0  # the routes or nexthops that share its time
    whole: bool = False  # it works on the whole table, and not on the quarter
    # Of a dump, or of what a listener is told: the attributes that tell its entries apart, and the
    # requests that made the entries which it must give.
    attributes: tuple[int, ...] = ()
    entries: Sequence[Message] = ()

    def encode(self, scenarios: Sequence[str]) -> bytes:
        """The header, the messages, and for each interface the places that take its index.

        `scenarios` are those that time this phase. Init marks it for the model if there are any.
        """
        places: dict[str, list[int]] = {}
        size = 0
        for message in self.messages:
            for offset, interface in message.interfaces:
                places.setdefault(interface, []).append(size + offset)
            size += len(message.data)
        flags = (_TIMED if self.action else 0) | (_MARKED if scenarios else 0)
        if self.action == "insert" and self.whole:
            flags |= _MEMORY
        if self.action == "replace":
            flags |= _LISTENS
        header = _PHASE.pack(
            scenarios[-1].encode() if scenarios and self.whole else b"",
            flags,
            self.operations,
            sum(1 << each for each in self.attributes),
            len(self.messages),
            size,
            len(places),
        )
        references = (
            struct.pack(f"<15sx{len(offsets) + 1}I", interface.encode(), len(offsets), *offsets)
            for interface, offsets in places.items()
        )
        return b"".join((header, *(each.data for each in self.messages), *references))


@dataclass(frozen=True)
class _Route:
    prefix: bytes  # the address, and a byte of length
    gateway: Neighbour
    message: Message


def _routes(topology: Topology, wanted: Iterable[tuple[bytes, Neighbour]]) -> list[_Route]:
    """A route for each prefix and gateway."""
    templates = {gateway: netlink.new_route(gateway) for gateway in topology.gateways}
    return [
        _Route(prefix, gateway, netlink.route_to(templates[gateway], prefix))
        for prefix, gateway in wanted
    ]


def script_phases(script: Script, family: Family, rows: bytes) -> tuple[Phase, ...]:
    """`rows` holds the table, as `RoutingLoad.routes` does."""
    topology = router(family)
    size = 6 if family == 4 else 18
    entries = (rows[at : at + size] for at in range(0, len(rows), size))
    routes = _routes(topology, ((row[:-1], topology.gateways[row[-1]]) for row in entries))
    part = routes[: len(routes) // _GROWTH]
    if script == "routes":
        first, second = _route_work(topology, part), _route_work(topology, routes)
    elif script == "replace":
        first, second = _replacement(topology, part, 0), _replacement(topology, routes, len(part))
    elif script == "nexthop-dump":
        first, second = _nexthop_dump(part, 0), _nexthop_dump(routes, len(part))
    else:
        first, second = _nexthop_flap(topology, part), _nexthop_flap(topology, routes)
    return (*first, *(replace(each, whole=True) for each in second))


def _route_dump(topology: Topology, routes: Iterable[_Route], after: str) -> Phase:
    return Phase(
        [netlink.dump_routes(topology.family)],
        after,
        attributes=netlink.ROUTE_IDENTITY,
        entries=[each.message for each in routes],
    )


def _flap(topology: Topology, routes: Sequence[_Route]) -> tuple[Phase, list[_Route], Phase]:
    """The phase that takes a link down, the routes that stay, and the phase that brings it up."""
    link = topology.interfaces[_FLAPPING]
    kept = [each for each in routes if each.gateway.interface != link.name]
    down = Phase(
        [netlink.link_down(link.name)], "take a link down", "linkdown", len(routes) - len(kept)
    )
    up = [
        netlink.link_up(link.name),
        *([netlink.new_address(link)] if topology.family == 6 else []),  # IPv4 keeps its own
        *(netlink.new_neighbour(each) for each in topology.gateways if each.interface == link.name),
    ]
    return down, kept, Phase(up, "bring a link up")


def _route_work(topology: Topology, routes: Sequence[_Route]) -> Iterator[Phase]:
    yield Phase([each.message for each in routes], "add a route", "insert", len(routes))
    dump = _route_dump(topology, routes, "the insertion")
    yield replace(dump, action="dump", operations=len(routes))
    down, kept, up = _flap(topology, routes)
    yield down
    yield _route_dump(topology, kept, "the link went down")
    deletions = [netlink.delete_route(each.message) for each in kept]
    yield Phase(deletions, "delete a route", "delete", len(kept))
    yield _route_dump(topology, [], "the deletion")
    yield up


def _replacement(topology: Topology, routes: Sequence[_Route], present: int) -> Iterator[Phase]:
    """Every route gets a gateway that it has not had. `present` of them were replaced before."""
    yield Phase([each.message for each in routes[present:]], "add a route")
    gateways, shift = topology.gateways, 2 if present else 1
    successor = dict(zip(gateways, (*gateways[shift:], *gateways[:shift]), strict=True))
    routes = _routes(topology, ((each.prefix, successor[each.gateway]) for each in routes))
    requests = [netlink.replace_route(each.message) for each in routes]
    identity = netlink.ROUTE_IDENTITY
    yield Phase(requests, "replace a route", "replace", len(routes), False, identity, requests)
    yield _route_dump(topology, routes, "the replacement")


def _nexthops(routes: Sequence[_Route]) -> dict[int, Message]:
    """Requests for one nexthop object for each route, by their ids, which start at 1."""
    return {n: netlink.new_nexthop(n, each.gateway) for n, each in enumerate(routes, 1)}


def _dump_of_nexthops(entries: Sequence[Message], after: str) -> Phase:
    request = [netlink.dump_nexthops()]
    return Phase(request, after, attributes=netlink.NEXTHOP_IDENTITY, entries=entries)


def _nexthop_dump(routes: Sequence[_Route], present: int) -> Iterator[Phase]:
    nexthops = list(_nexthops(routes).values())
    yield Phase(nexthops[present:], "add a nexthop")
    yield replace(
        _dump_of_nexthops(nexthops, "the insertion"), action="dump", operations=len(routes)
    )


def _nexthop_flap(topology: Topology, routes: Sequence[_Route]) -> Iterator[Phase]:
    """Each nexthop carries one route. Some of those on the link are grouped with one that stays."""
    nexthops = _nexthops(routes)
    pairs = {len(routes) + n: (n, n + 1) for n in range(_FLAPPING + 1, len(routes), GATEWAYS)}
    groups = [netlink.new_nexthop_group(n, [(each, 1) for each in pairs[n]]) for n in pairs]
    through = [
        netlink.route_to(netlink.new_nexthop_route(topology.family, n), each.prefix)
        for n, each in enumerate(routes, 1)
    ]
    yield Phase([*nexthops.values(), *groups], "add a nexthop")
    yield Phase(through, "add a route")
    yield _route_dump(topology, routes, "the insertion")

    down, kept, up = _flap(topology, routes)
    link = topology.interfaces[_FLAPPING].name
    left = {n: nexthops[n] for n, each in enumerate(routes, 1) if each.gateway.interface != link}
    left |= {n: netlink.new_nexthop_group(n, [(stays, 1)]) for n, (_, stays) in pairs.items()}
    yield down
    yield _route_dump(topology, kept, "the link went down")
    yield _dump_of_nexthops(list(left.values()), "the link went down")

    # The routes go first: each nexthop that still had one would cost a walk of the table.
    stale = [netlink.delete_route(through[n - 1]) for n in left if n in nexthops]
    yield Phase(stale, "delete a route")
    yield Phase([netlink.delete_nexthop(n) for n in reversed(left)], "delete a nexthop")
    yield up
