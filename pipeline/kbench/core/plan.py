"""The guest's address plan: its interfaces and gateways, and the networks that it reserves."""

from dataclasses import dataclass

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

    gateways: tuple[int, ...]  # indexes into `Topology.gateways`
    weights: tuple[int, ...]  # from 1 to 256
