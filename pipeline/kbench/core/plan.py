"""The work of one boot: a table to load and the lookups to time in it.

Addresses are packed back to back in network byte order, 4 or 16 bytes each.
"""

from dataclasses import dataclass, replace

from kbench.core.records import Workload
from kbench.core.scenarios import BATCH, Family, TopologyKind

INTERFACES = 4
GATEWAYS = 16  # gateway g is a neighbour on interface g % INTERFACES

# The guest's own subnets come from the ranges set aside for benchmarks.
GUEST_NETWORKS = {4: "198.18.0.0/16", 6: "2001:2::/48"}
# The kernel answers for these without asking the main table, so no destination lies in them.
NOT_ROUTED = {
    4: ("0.0.0.0/8", "127.0.0.0/8", "224.0.0.0/3", GUEST_NETWORKS[4]),
    6: ("::/8", "fe80::/10", "ff00::/8", GUEST_NETWORKS[6]),
}


@dataclass(frozen=True)
class NextHop:
    """Where a route leads: to one gateway, or to several that share its flows by their weights."""

    gateways: tuple[int, ...]  # by their places in the topology
    weights: tuple[int, ...]  # from 1 to 256


@dataclass(frozen=True)
class Lookups:
    """One scenario's destinations. Every one has a route. A probe of control.py has none."""

    workload: Workload
    warmup: bytes = b""
    timed: bytes = b""
    check: bytes = b""  # looked up after the timing, for the self-check
    expected: bytes = b""  # for each address of `check`, its next hop's number in one byte
    followed: bytes = b""  # the same for each of `timed`, if the probe forwards packets
    leads: bytes = b""  # none, or for each of `timed` one to look up, untimed, before its batch


@dataclass(frozen=True)
class Load:
    family: Family
    routes: bytes  # each is an address, a byte of prefix length and its next hop's number
    lookups: tuple[Lookups, ...]  # in the order to run them: by rising number of rules
    # For each route that longer ones do not hide: an address that it serves, and its last byte.
    check: bytes = b""
    # The first lookup of an IPv6 route makes a copy, which stays. These come before any scenario,
    # so that the copies lie in the same places whichever scenarios share the boot.
    primer: bytes = b""
    next_hops: tuple[NextHop, ...] = ()  # a file's own, in place of those of the topology

    @property
    def topology(self) -> TopologyKind:
        return self.lookups[0].workload.scenario.topology if self.lookups else "plain"

    @property
    def cpus(self) -> int:
        return max((each.workload.scenario.cpus for each in self.lookups), default=1)

    @property
    def route_count(self) -> int:
        return len(self.routes) // (6 if self.family == 4 else 18)

    @property
    def check_count(self) -> int:
        return len(self.check) // (5 if self.family == 4 else 17)

    def brief(self, operations: int) -> "Load":
        """Times only the first of each scenario's operations, and does not check every route."""
        width = 4 if self.family == 4 else 16
        # The first lookup of an IPv6 route makes its per-CPU copy, which is not to be timed.
        warmup = max(operations, -(-self.route_count // BATCH) * BATCH * (self.family == 6))
        lookups = (
            replace(
                each,
                warmup=each.warmup[: warmup * width],
                timed=each.timed[: operations * width],
                leads=each.leads[: operations * width],
                followed=each.followed[:operations],
            )
            for each in self.lookups
        )
        return replace(self, lookups=tuple(lookups), check=b"")
