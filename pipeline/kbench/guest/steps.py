"""Turns a topology into the steps that init/steps.c replays."""

import struct
from collections.abc import Iterable, Iterator, Mapping
from enum import IntEnum

from kbench.core.topology import VICTIM, Interface, Neighbour, Topology
from kbench.guest import netlink

_SYSCTL = "/proc/sys/net/"
_FLUSH_MS = 50
_CROWD = 520  # neighbours that grow their hash table to 1,024 buckets


class _Kind(IntEnum):
    END = 0
    REQUIRE = 1  # checks that a file exists
    WRITE = 2  # writes to a file; a failure counts only if the step names a lack
    SLEEP = 3
    SEND = 4  # sends a netlink message, which must succeed
    NEXT_HOP = 5  # keeps the message from which the routes through a next hop are made
    TRY = 6  # sends a netlink message; any refusal means that the kernel lacks a feature
    PATH = 7  # adds a further gateway to the last next hop
    SEND_UNCHECKED = 8  # sends a netlink message, which the kernel may refuse


def _step(
    kind: _Kind,
    subject: bytes = b"",
    data: bytes = b"",
    interfaces: tuple[tuple[int, str], ...] = (),
    lack: str = "",
) -> bytes:
    """`lack` names the feature that a step needs. Without it, later scenarios are unavailable."""
    head = struct.pack("<3I63sx31sx", kind, len(data), len(interfaces), subject, lack.encode())
    references = (struct.pack("<I15sx", offset, name.encode()) for offset, name in interfaces)
    return b"".join((head, data, *references))


def _send(action: str, message: netlink.Message, lack: str = "") -> bytes:
    return _step(_Kind.SEND, action.encode(), message.data, message.interfaces, lack)


def _sysctl(name: str, value: str, lack: str = "") -> bytes:
    return _step(_Kind.WRITE, (_SYSCTL + name).encode(), value.encode() + b"\0", lack=lack)


def _sleep(milliseconds: int) -> bytes:
    return _step(_Kind.SLEEP, data=struct.pack("<I", milliseconds))


def _grow_neighbour_table(interface: Interface) -> Iterator[bytes]:
    """The table's hash has a random key, so in a small table gateways would collide by chance."""
    assert interface.address
    yield _send("bring an interface up", netlink.link_up(interface.name))
    for number in range(1, _CROWD + 1):
        passing = Neighbour(interface.name, interface.mac, interface.address.ip + number)
        yield _send("add a neighbour", netlink.new_neighbour(passing))
    yield _send("take a link down", netlink.link_down(interface.name))


def _interface(interface: Interface, topology: Topology) -> Iterator[bytes]:
    yield _send("make a dummy interface", netlink.new_link(interface))
    if interface == topology.interfaces[0]:
        yield from _grow_neighbour_table(interface)
    if vrf := topology.vrf:
        yield _send("put an interface in a VRF", netlink.set_master(interface.name, vrf.name))
    yield _send("bring an interface up", netlink.link_up(interface.name))
    if interface.address:
        yield _send("add an address", netlink.new_address(interface))


def _interfaces(topology: Topology) -> Iterator[bytes]:
    yield _send("bring an interface up", netlink.link_up("lo"))
    if vrf := topology.vrf:
        yield _send("make a VRF", netlink.new_vrf(vrf), "VRFs")
        yield _send("bring an interface up", netlink.link_up(vrf.name))
        rule = netlink.new_vrf_rule(topology.family, vrf)
        yield _send("add a rule", rule, f"IPv{topology.family} policy rules")
    for interface in topology.interfaces:
        yield from _interface(interface, topology)


def _nexthop_objects(topology: Topology) -> Iterator[bytes]:
    """Gateway n is the object n + 1. The groups follow, in the order of the next hops."""
    for number, gateway in enumerate(topology.gateways, 1):
        yield _send("add a nexthop", netlink.new_nexthop(number, gateway), "nexthop objects")
    for number, next_hop in enumerate(topology.next_hops, len(topology.gateways) + 1):
        members = zip(next_hop.gateways, next_hop.weights, strict=True)
        group = netlink.new_nexthop_group(number, [(n + 1, weight) for n, weight in members])
        yield _send("add a nexthop group", group)


def route_messages(topology: Topology) -> Iterator[netlink.Message]:
    """For each next hop, the message from which the routes through it are made."""
    for number, next_hop in enumerate(topology.next_hops, len(topology.gateways) + 1):
        paths = topology.paths(next_hop)
        if topology.nexthop_objects:
            yield netlink.new_nexthop_route(topology.family, number, topology.table)
        elif len(paths) > 1:
            yield netlink.new_multipath_route(paths, topology.table)
        else:
            yield netlink.new_route(paths[0][0], topology.table)


def _try_multipath(topology: Topology) -> Iterator[bytes]:
    groups = [each for each in topology.next_hops if len(each.gateways) > 1]
    if not groups or topology.nexthop_objects:
        return
    if topology.family == 6:
        # It came in 4.17. Until 4.16 the kernel takes a path's weight, and ignores it.
        policy = _SYSCTL + "ipv6/fib_multipath_hash_policy"
        yield _step(_Kind.REQUIRE, policy.encode(), lack="hash policy for IPv6 multipath")
    else:
        # A kernel without the option calls such a route invalid, so only a trial tells.
        route = netlink.new_multipath_route(topology.paths(groups[0]), topology.table)
        yield _step(_Kind.TRY, b"", route.data, route.interfaces, "IPv4 multipath routes")
        yield _send("delete a multipath route", netlink.delete_route(route))


def build(topology: Topology) -> Iterator[bytes]:
    """The steps that come before the routes are loaded. They build everything but the rules."""
    if topology.family == 6:
        yield _step(_Kind.REQUIRE, b"/proc/net/if_inet6", lack="IPv6")
    for name, value in topology.sysctls.items():
        if name not in topology.needed:
            yield _sysctl(name, value)
    yield from _interfaces(topology)
    for name in topology.needed:  # they may be those of an interface
        value = topology.sysctls[name]
        yield _sysctl(name, value, lack=f"{name.rpartition('/')[2]} = {value}")
    for gateway in topology.gateways if topology.neighbours else ():
        # IPv6 scores a route by its gateway's neighbour entry, and solicits one that is missing.
        yield _send("add a neighbour", netlink.new_neighbour(gateway))
    if topology.nexthop_objects:
        yield from _nexthop_objects(topology)
    yield from _try_multipath(topology)
    for next_hop, route in zip(topology.next_hops, route_messages(topology), strict=True):
        first = topology.gateways[next_hop.gateways[0]].address
        yield _step(_Kind.NEXT_HOP, first.packed, route.data, route.interfaces)
        for gateway, _ in topology.paths(next_hop)[1:] if topology.checks_lookups else ():
            yield _step(_Kind.PATH, gateway.address.packed)
    yield _step(_Kind.END)


def prepare(topology: Topology, before: Topology | None) -> Iterator[bytes]:
    """The steps that take the router from the previous scenario's, `before`, to the next one's."""
    family = topology.family
    for interface in topology.late:
        if not before or interface not in before.late:
            yield from _interface(interface, topology)
    if topology.attacker and not (before and before.attacker):
        victim = VICTIM[family]
        blackhole = netlink.new_blackhole(family, topology.table)
        prefix = victim.packed + bytes([victim.max_prefixlen])
        yield _send("add a blackhole", netlink.route_to(blackhole, prefix))
        yield _send("add a neighbour", netlink.new_neighbour(topology.attacker))
    for rule in topology.rules[len(before.rules) if before else 0 :]:
        yield _send("add a rule", netlink.new_rule(family, rule), f"IPv{family} policy rules")
    if before and family == 4:
        yield _sysctl("ipv4/route/flush", "0")
    elif before:
        # A write drops entries older, in jiffies, than the write before said.
        yield _sysctl("ipv6/route/flush", "1")
        yield _sleep(_FLUSH_MS)
        yield _sysctl("ipv6/route/flush", "1")
    yield _step(_Kind.END)


def alter(
    sysctls: Mapping[str, str], messages: Iterable[netlink.Message] = (), wait_ms: int = 0
) -> bytes:
    """Steps that never stop a boot. Whatever relies on them must notice if they had no effect."""
    writes = (_sysctl(name, value) for name, value in sysctls.items())
    sends = (_step(_Kind.SEND_UNCHECKED, b"", each.data, each.interfaces) for each in messages)
    return b"".join((*writes, *sends, _sleep(wait_ms) if wait_ms else b"", _step(_Kind.END)))
