"""The router that a guest builds, as the host describes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from ipaddress import (
    IPv4Address,
    IPv4Interface,
    IPv6Address,
    IPv6Interface,
    ip_address,
    ip_interface,
)
from typing import Literal

from kbench.core.plan import GATEWAYS, INTERFACES, NextHop
from kbench.core.scenarios import Family

TopologyKind = Literal["plain", "multipath", "nexthop", "vrf"]
IpAddress = IPv4Address | IPv6Address

MAIN_TABLE = 254
VRF_TABLE = 10
MAX_GATEWAYS = 252  # the addresses from .3 to .254
MAX_PATHS = 32  # of one next hop: init holds a message of 1,024 bytes
MAX_NEXT_HOPS = 255  # a byte names one, or says that none has a gateway
MAX_WEIGHT = 256

# Under /proc/sys/net. Before IPv6 had a ratemask, its answers drew on an allowance for the host.
NO_RATE_LIMITS = {
    4: {"ipv4/icmp_ratemask": "0", "ipv4/route/error_cost": "0"},
    6: {
        "ipv6/icmp/ratemask": "\n",
        "ipv6/icmp/ratelimit": "0",
        "ipv4/icmp_msgs_per_sec": "1000000",
        "ipv4/icmp_msgs_burst": "1000000",
    },
}
# In GUEST_NETWORKS, beyond the subnets of the interfaces.
VICTIM = {4: ip_address("198.18.254.1"), 6: ip_address("2001:2:0:fffe::1")}

_FIRST_GATEWAY = 100  # the last byte of its address
_UNUSED_TABLE = 100
_WEIGHTS = (1, 1, 1, 1, 2, 2, 4, 4)

# Under /proc/sys/net. A kernel may lack any of these.
_FORWARDING = {"ipv4/ip_forward": "1", "ipv6/conf/all/forwarding": "1"}
_SYSCTLS = {
    "ipv6/conf/default/accept_dad": "0",
    # Before 3.6 (IPv4) and 4.2 (IPv6), a lookup leaves a cache entry. Keep them all.
    "ipv4/route/max_size": "1000000000",
    "ipv4/route/gc_thresh": "1000000000",
    "ipv6/route/max_size": "1000000000",
    "ipv6/route/gc_thresh": "1000000000",
    "ipv6/route/gc_interval": "86400",
    "ipv6/route/gc_min_interval": "86400",
}
# A packet that leaves by the interface at which it arrived is then routed like any other.
_NO_REDIRECTS = {"ipv4/conf/all/send_redirects": "0", "ipv4/conf/default/send_redirects": "0"}
# From 6.11 on, this gives a flow of either family the same path in every boot.
_SEED = {"ipv4/fib_multipath_hash_seed": "1"}


@dataclass(frozen=True)
class Interface:
    """A dummy interface."""

    name: str
    mac: bytes
    address: IPv4Interface | IPv6Interface | None  # if None, it still gets a link-local IPv6 one


@dataclass(frozen=True)
class Neighbour:
    interface: str
    mac: bytes
    address: IpAddress


@dataclass(frozen=True)
class PolicyRule:
    priority: int
    mark: int
    table: int


@dataclass(frozen=True)
class Vrf:
    """A VRF that holds every interface and every route."""

    name: str
    table: int


@dataclass(frozen=True, kw_only=True)
class Topology:
    """Everything about the router except its routes."""

    family: Family
    sysctls: dict[str, str]
    interfaces: tuple[Interface, ...]
    gateways: tuple[Neighbour, ...]
    next_hops: tuple[NextHop, ...]  # a route names one by its index here
    rules: tuple[PolicyRule, ...]
    ingress: str  # the interface at which packets arrive
    sender: IpAddress  # the source address of those packets
    late: tuple[Interface, ...] = ()  # made after the table is loaded, so as not to move that
    nexthop_objects: bool = False  # routes name nexthop groups, and carry no gateways themselves
    vrf: Vrf | None = None
    needed: tuple[str, ...] = ()  # the sysctls without which a scenario is unavailable
    attacker: Neighbour | None = None  # the sender, if it is answered and `VICTIM` is blackholed
    neighbours: bool = True  # each gateway has a permanent entry
    checks_lookups: bool = True  # init needs every gateway of a next hop, to know a right answer

    @property
    def table(self) -> int:
        return self.vrf.table if self.vrf else MAIN_TABLE

    def interface(self, name: str) -> Interface:
        return next(each for each in (*self.interfaces, *self.late) if each.name == name)

    def paths(self, next_hop: NextHop) -> list[tuple[Neighbour, int]]:
        """Returns each gateway of the next hop, with its weight."""
        gateways = (self.gateways[number] for number in next_hop.gateways)
        return list(zip(gateways, next_hop.weights, strict=True))


def _interface(number: int, address: IPv4Interface | IPv6Interface | None) -> Interface:
    return Interface(f"kb{number}", bytes([2, 0, 0, 0, 1, number]), address)


def _next_hops(kind: TopologyKind) -> list[NextHop]:
    """Each group starts one gateway further on, so that no two are the same."""
    weights = _WEIGHTS if kind in ("multipath", "nexthop") else (1,)
    return [
        NextHop(tuple((first + n) % GATEWAYS for n in range(len(weights))), weights)
        for first in range(GATEWAYS)
    ]


def router(
    family: Family,
    rules: int = 0,
    kind: TopologyKind = "plain",
    next_hops: Sequence[NextHop] = (),
    *,
    packets: bool = False,
    links: int = INTERFACES,
    forwarding: bool = True,
    neighbours: bool = True,
    attacked: bool = False,
    own_sysctls: Mapping[str, str] | None = None,
) -> Topology:
    """A router with interfaces, gateways, and policy rules for marks that no lookup carries.

    `next_hops` replace those of the kind, and there are as many gateways as they name.
    Set `packets` if packets will arrive at the router.

    No route of a user's table can hide a gateway: IPv4 looks for one among the routes of link
    scope, and IPv6 does not look for a link-local one at all.
    """
    next_hops = tuple(next_hops or _next_hops(kind))
    gateways = 1 + max(max(each.gateways) for each in next_hops)
    assert gateways <= MAX_GATEWAYS and all(len(each.gateways) <= MAX_PATHS for each in next_hops)
    spreads = any(len(each.gateways) > 1 for each in next_hops)
    subnet = "198.18.{}.1/24" if family == 4 else "2001:2:0:{:x}::1/64"
    addresses = [ip_interface(subnet.format(n)) for n in range(links)]
    interfaces = tuple(_interface(n, address) for n, address in enumerate(addresses))
    # IPv6 has no switch for redirects, so its packets arrive at an interface without gateways.
    late = (_interface(links, None),) if packets and family == 6 else ()

    def gateway(number: int) -> Neighbour:
        link = number % links
        subnet = addresses[link].network.network_address if family == 4 else ip_address("fe80::")
        address = subnet + 3 + (_FIRST_GATEWAY - 3 + number) % MAX_GATEWAYS
        return Neighbour(interfaces[link].name, bytes([2, 0, 0, 0, 2, number]), address)

    sysctls = (_FORWARDING if forwarding else {}) | _SYSCTLS
    sysctls |= (_NO_REDIRECTS if family == 4 else {}) | (_SEED if spreads else {})
    sysctls |= (NO_RATE_LIMITS[family] if attacked else {}) | dict(own_sysctls or {})
    sender = Neighbour(interfaces[0].name, bytes([2, 0, 0, 0, 3, 0]), addresses[0].ip + 1)
    return Topology(
        family=family,
        sysctls=sysctls,
        needed=tuple(own_sysctls or ()),
        attacker=sender if attacked else None,
        interfaces=interfaces,
        gateways=tuple(map(gateway, range(gateways))),
        next_hops=next_hops,
        rules=tuple(PolicyRule(n, n, _UNUSED_TABLE) for n in range(1, rules + 1)),
        ingress=(late or interfaces)[0].name,
        sender=sender.address,
        late=late,
        neighbours=neighbours,
        checks_lookups=kind == "plain",
        nexthop_objects=kind == "nexthop",
        vrf=Vrf("vrf0", VRF_TABLE) if kind == "vrf" else None,
    )
