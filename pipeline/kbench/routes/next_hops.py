"""Assigns each route of a table a next hop of the guest's router."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kbench.core.plan import NextHop
from kbench.core.topology import MAX_GATEWAYS, MAX_NEXT_HOPS, MAX_PATHS, MAX_WEIGHT
from kbench.routes.table import Hop, HopGroup, RouteTable, gateway

_UNKNOWN = (Hop("unknown"),)  # shared by the routes for which a file gives no next hop


@dataclass(frozen=True, eq=False)
class Assignment:
    numbers: NDArray[np.int64]  # for each route, the index of its next hop
    next_hops: tuple[NextHop, ...] = ()  # empty if the scenario's topology provides them
    moved: int = 0  # how many routes got other next hops, because the guest had no room

    @property
    def spreads(self) -> bool:
        return any(len(each.gateways) > 1 for each in self.next_hops)


def in_turn(table: RouteTable) -> Assignment:
    return Assignment(gateway(np.arange(len(table))))


def among(table: RouteTable, gateways: int) -> Assignment:
    """Spread the routes in turn over that many gateways."""
    next_hops = tuple(NextHop((number,), (1,)) for number in range(gateways))
    return Assignment(np.arange(len(table)) % gateways, next_hops)


def own(table: RouteTable) -> Assignment:
    """Make a gateway of each of the file's next hops, starting with the most used groups."""
    if table.leads_to is None or not table.group_sizes():
        return in_turn(table)
    counts = np.bincount(table.leads_to, minlength=len(table.groups))
    gateways: dict[tuple[str, str], int] = {}
    kept: dict[NextHop, int] = {}
    places = np.full(len(table.groups), -1)
    # Ties go by address, so that the order of the file's lines does not decide the router.
    first_rows = dict(zip(*np.unique(table.leads_to, return_index=True), strict=True))
    for at in sorted(first_rows, key=lambda at: (-counts[at], first_rows[at])):
        weights = _weights(table.groups[at] or _UNKNOWN)
        new = [name for name in weights if name not in gateways]
        has_room = len(gateways) + len(new) <= MAX_GATEWAYS and len(kept) < MAX_NEXT_HOPS
        if has_room and len(weights) <= MAX_PATHS:
            gateways |= {name: number for number, name in enumerate(new, len(gateways))}
            next_hop = NextHop(tuple(map(gateways.__getitem__, weights)), tuple(weights.values()))
            places[at] = kept.setdefault(next_hop, len(kept))
    if not kept:
        return Assignment(in_turn(table).numbers, moved=len(table))
    numbers = places[table.leads_to]
    moved = np.flatnonzero(numbers < 0)
    numbers[moved] = np.arange(len(moved)) % len(kept)
    return Assignment(numbers, tuple(kept), len(moved))


def _weights(group: HopGroup) -> dict[tuple[str, str], int]:
    """Map each gateway and device to its weight, scaled down to what the kernel accepts."""
    if len(group) == 1:
        return {group[0][:2]: 1}
    most = max(MAX_WEIGHT, *(hop.weight for hop in group))
    return {hop[:2]: max(1, hop.weight * MAX_WEIGHT // most) for hop in group}
