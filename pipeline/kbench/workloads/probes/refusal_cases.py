"""The untimed packets that a router must refuse, with the routes and sysctls that they need.

They are sent when all of a boot's figures have been taken, so they may change the router. They have
addresses and routes of their own, and set every sysctl that bears on an answer. So neither the
user's table nor the user's boot arguments change what is right.
"""

from collections.abc import Iterator
from dataclasses import replace
from ipaddress import IPv6Interface, ip_address, ip_network

from kbench.core.topology import NO_RATE_LIMITS, IpAddress, Topology
from kbench.guest import netlink, steps
from kbench.workloads.probes.packets import Icmp, Packet
from kbench.workloads.probes.refusals import ALWAYS, NEVER, Answer, Case

MTU = 1500  # of a dummy interface

# Some releases get a case wrong. They are not held to it, or they could not be measured at all.
# A commit's Makefile may name the release before its own, and a fix may come late among the -rc
# tags. So a case is demanded only from a release whose -rc1 gets it right, and of none before.
_OWN_SOURCE = (3, 19)  # from 3.6 to 3.17, only rp_filter refuses the router's own address
_SILENT_BLACKHOLE = {4: (4, 4), 6: (3, 19)}  # earlier ones may answer that there is no route
_ANSWERS_IN_A_VRF = (5, 10)  # ICMP learned to use the VRF's table over several releases

# These lie in GUEST_NETWORKS, beyond the subnets of the interfaces.
_BASE = {4: ip_address("198.18.255.0"), 6: ip_address("2001:2:0:ffff::")}
_ROUTED_BITS = 2  # the routed network holds the next two addresses, and not the two after them
_ROUTED, _BLACKHOLE, _SENDER, _UNROUTED = 1, 2, 5, 9

# Before IPv6 had a ratemask, its answers drew on an allowance for the whole host, which packets
# without a route may just have used up. It grows by one a millisecond, but only after 20 ms.
_ALLOWANCE_MS = 50
_ACCEPT_MARTIANS = ("accept_local", "route_localnet")

_TIME_EXCEEDED = {4: Icmp(11, 0), 6: Icmp(3, 0)}
_NO_ROUTE = {4: Icmp(3, 0), 6: Icmp(1, 0)}
_TOO_LARGE = {4: Icmp(3, 4, MTU), 6: Icmp(2, 0, MTU)}
_BEYOND_SCOPE = Icmp(1, 2)


def cases(topology: Topology) -> tuple[Case, ...]:
    """In the order in which to send them, since what one sets up stays for the next."""
    family, base = topology.family, _BASE[topology.family]
    sound = Packet(base + _SENDER, base + _ROUTED)
    ttl = "a TTL" if family == 4 else "a hop limit"

    def answer(icmp: Icmp) -> Answer:
        return Answer(icmp, topology.gateways[0].interface)

    found = (
        # These two show that the others are refused for their own faults.
        Case(f"with {ttl} of 2", replace(sound, ttl=2), leaves=True, setup=_setup(topology)),
        Case("as large as the MTU", replace(sound, size=MTU), leaves=True),
        Case(f"with {ttl} of 1", replace(sound, ttl=1), answer(_TIME_EXCEEDED[family])),
        Case(f"with {ttl} of 0", replace(sound, ttl=0), answer(_TIME_EXCEEDED[family])),
        Case("too large for the MTU", replace(sound, size=MTU + 1), answer(_TOO_LARGE[family])),
        Case(
            "with no route", replace(sound, destination=base + _UNROUTED), answer(_NO_ROUTE[family])
        ),
        Case(
            "to a blackhole",
            replace(sound, destination=base + _BLACKHOLE),
            answer_since=_SILENT_BLACKHOLE[family],
        ),
        *(_ipv4_cases if family == 4 else _ipv6_cases)(topology, sound),
    )
    since = _ANSWERS_IN_A_VRF if topology.vrf else ALWAYS
    return tuple(replace(each, answer_since=max(each.answer_since, since)) for each in found)


def _from(kind: str, source: IpAddress | str, sound: Packet) -> Case:
    return Case(f"from {kind} ({source})", replace(sound, source=ip_address(source)))


def _ipv4_cases(topology: Topology, sound: Packet) -> Iterator[Case]:
    yield Case("with a bad checksum", replace(sound, right_checksum=False))
    yield _from("the unspecified address", "0.0.0.0", sound)
    yield _from("a loopback address", "127.0.0.1", sound)
    yield _from("a multicast address", "224.0.0.1", sound)
    yield _from("the broadcast address", "255.255.255.255", sound)
    # The kernel knows those by their bits. For the next two it must validate the source.
    own = topology.interfaces[0].address
    assert own
    yield replace(_from("the router's own address", own.ip, sound), since=_OWN_SOURCE)
    yield Case(
        "with no route back to its source, under rp_filter,",
        replace(sound, source=_BASE[4] + _UNROUTED),
        setup=steps.alter({"ipv4/conf/all/rp_filter": "1"}),
    )


def _ipv6_cases(topology: Topology, sound: Packet) -> Iterator[Case]:
    yield _from("the unspecified address", "::", sound)
    yield _from("the loopback address", "::1", sound)
    yield _from("a multicast address", "ff0e::1", sound)
    # The answer needs a link-local address, which addr_gen_mode may have kept from the interface.
    ingress = replace(topology.interface(topology.ingress), address=IPv6Interface("fe80::1/64"))
    yield replace(
        _from("a link-local address", "fe80::2", sound),
        answer=Answer(_BEYOND_SCOPE, ingress.name),
        # In a VRF, Linux sends it by any interface of the VRF, whether the sender is there or not.
        answer_since=NEVER if topology.vrf else ALWAYS,
        setup=steps.alter({}, [netlink.new_address(ingress, detect_duplicates=False)]),
    )


def _setup(topology: Topology) -> bytes:
    sysctls = NO_RATE_LIMITS[topology.family]
    if topology.family == 4:
        devices = "all", topology.ingress, *([topology.vrf.name] if topology.vrf else [])
        sysctls = sysctls | {
            f"ipv4/conf/{device}/{name}": "0" for device in devices for name in _ACCEPT_MARTIANS
        }
    return steps.alter(sysctls, _routes(topology), _ALLOWANCE_MS)


def _routes(topology: Topology) -> Iterator[netlink.Message]:
    """Deletes any route that the table may have to the addresses, and adds their own."""
    family, table, base = topology.family, topology.table, _BASE[topology.family]
    bits = base.max_prefixlen

    def prefix(offset: int, length: int = bits) -> bytes:
        network = ip_network((base + offset, length), strict=False)
        return network.network_address.packed + bytes([length])

    routes = list(steps.route_messages(topology))
    deletions = [netlink.delete_any_route(family, table)]
    if family == 4 and topology.nexthop_objects:
        # From 5.18 to 6.0, and in stable kernels of that time, a deletion must name the object.
        deletions = [netlink.delete_route(each) for each in routes]
    offsets = _ROUTED, _BLACKHOLE, _SENDER, _UNROUTED
    for each in sorted({prefix(at, length) for at in offsets for length in range(bits + 1)}):
        yield from (netlink.route_to(deletion, each) for deletion in deletions)
    # This one is of the scenario's kind, such as multipath.
    yield netlink.route_to(routes[0], prefix(_ROUTED, bits - _ROUTED_BITS))
    yield netlink.route_to(netlink.new_blackhole(family, table), prefix(_BLACKHOLE))
    # In IPv4 the first gateway is on the interface at which packets arrive, as rp_filter demands.
    yield netlink.route_to(netlink.new_route(topology.gateways[0], table), prefix(_SENDER))
