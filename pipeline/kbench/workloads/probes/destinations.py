"""The addresses that a scenario looks up."""

from dataclasses import dataclass
from ipaddress import ip_network

import numpy as np

from kbench.core.plan import NOT_ROUTED
from kbench.core.scenarios import BATCH, LOOKUPS
from kbench.routes.stream import RandomStream
from kbench.routes.table import Numbers, RouteTable, is_routed, numbers

_CHECKED_PREFIXES = 1024
_FEW = 4
_TRAIN = 8  # packets in a row to one address
_CHANGES = 25
_DRAWS = 6  # a table that has not given enough distinct addresses by then has too few
_IPV6_WARMUP = (20_000, 200_000)


@dataclass(frozen=True, eq=False)
class Destinations:
    warmup: Numbers
    timed: Numbers
    check: Numbers

    def cut_to(self, operations: int) -> "Destinations":
        """Fewer destinations, for a scenario with few operations. It warms up and checks less."""
        if operations == len(self.timed):
            return self
        step = -(-len(self.timed) // operations)
        return Destinations(self.warmup[:operations], self.timed[:operations], self.check[::step])


def follow(pattern: str, table: RouteTable, chosen: Destinations) -> tuple[Numbers, Numbers]:
    """The warm-up and the timed addresses of a scenario's pattern."""
    if pattern == "scan":
        return _scan(table, len(chosen.warmup), 1), _scan(table, len(chosen.timed), 3)
    if pattern == "ordered":
        return np.sort(chosen.warmup), np.sort(chosen.timed)
    if pattern == "few":
        few = chosen.timed[:_FEW]
        return np.resize(few, len(chosen.warmup)), np.resize(few, len(chosen.timed))
    if pattern == "trains":
        warmup, timed = (
            each[np.arange(len(each)) // _TRAIN] for each in (chosen.warmup, chosen.timed)
        )
        return warmup, timed
    return chosen.warmup, chosen.timed


def beside(table: RouteTable, timed: Numbers, used: Numbers) -> Numbers:
    """Neighbours of timed addresses, to which no packet goes and no host route leads yet."""
    first, last = table.ranges()
    taken = {*used.tolist(), *first[first == last].tolist()}
    near = (each ^ 1 << bit for bit in range(16) for each in timed[:_CHANGES].tolist())
    free = dict.fromkeys(each for each in near if each not in taken)
    return numbers(table.family, list(free)[:_CHANGES])


def _scan(table: RouteTable, count: int, quarters: int) -> Numbers:
    """Even steps through the addresses that the table covers. It starts `quarters`/4 steps in."""
    first, last = table.ranges()
    outermost = np.concatenate([[True], first[1:] > np.maximum.accumulate(last)[:-1]])
    last = last[outermost]
    ends = np.cumsum(last - first[outermost] + 1)
    steps = count
    while True:
        places = numbers(table.family, range(quarters, 4 * steps, 4)) * ends[-1] // (4 * steps)
        rows = np.searchsorted(ends, places, side="right")
        addresses = last[rows] + 1 - (ends[rows] - places)
        routed: Numbers = addresses[is_routed(table.family, addresses, addresses)]
        if len(routed) >= count:
            return routed[:count]
        steps += steps // 16  # a short prefix holds reserved addresses


def choose(table: RouteTable, seed: int = 0) -> Destinations:
    """Addresses in random order, uniform over the prefixes. `table` must be `routed()`."""
    timed = _distinct(table, RandomStream("timed", seed), LOOKUPS, avoid=set())
    warmup = _distinct(
        table, RandomStream("warm-up", seed), _warmup_size(table), avoid=set(timed.tolist())
    )
    return Destinations(warmup, timed, _check(table, timed))


def _warmup_size(table: RouteTable) -> int:
    if table.family == 4:
        return LOOKUPS
    # One lookup for each route: since 4.2 the first makes the route's per-CPU copy, which is not
    # to be timed. No more than that, because older kernels keep a clone for every destination.
    least, most = _IPV6_WARMUP
    return min(max(least, -(-len(table) // BATCH) * BATCH), most)


def _rounds(stream: RandomStream, size: int, count: int) -> Numbers:
    """Draws `count` of `size` rows: every row once in random order, then again in another."""
    rounds = -(-count // size)
    shuffled = stream.order(rounds * size)
    return shuffled[np.argsort(shuffled // size, kind="stable")][:count] % size


def _draw(table: RouteTable, stream: RandomStream, count: int) -> Numbers:
    first, last = table.ranges(_rounds(stream, len(table), count))
    if table.family == 4:
        noise = stream.below(1 << 32, count)
    else:
        noise = stream.words(count).astype(object) << 64 | stream.words(count).astype(object)
    addresses: Numbers = first | (noise & (last - first))
    return addresses[is_routed(table.family, addresses, addresses)]


def _distinct(table: RouteTable, stream: RandomStream, count: int, avoid: set[int]) -> Numbers:
    found: dict[int, None] = {}  # a set that keeps its order
    # A second draw takes in the whole of a small table, so it finds the last unused host routes.
    again = max(count, min(len(table), count + len(avoid)))
    for size in [count] + [again] * (_DRAWS - 1):
        before = len(found)
        found.update(dict.fromkeys(_draw(table, stream, size).tolist()))
        fresh = [address for address in found if address not in avoid]
        if len(fresh) >= count:
            return numbers(table.family, fresh[:count])
        if len(found) == before:
            break
    return numbers(table.family, list(found))[_rounds(stream, len(found), count)]


def _check(table: RouteTable, timed: Numbers) -> Numbers:
    """Timed addresses, and both sides of prefixes' edges, where a wrong mask shows."""
    first, last = table.ranges(RandomStream("check").order(len(table))[:_CHECKED_PREFIXES])
    near = np.concatenate([timed[:_CHECKED_PREFIXES], first, last, first - 1, last + 1])
    near = near[is_routed(table.family, near, near) & (table.match(near) >= 0)]
    return numbers(table.family, list(dict.fromkeys(near.tolist())))


def one_for_each(table: RouteTable) -> tuple[Numbers, Numbers]:
    """The rows that longer prefixes do not hide, and the first address that each of them serves."""
    reserved = [int(n[0]) << 8 | n.prefixlen for n in map(ip_network, NOT_ROUTED[table.family])]
    keys = np.concatenate([table.keys, numbers(table.family, reserved)])
    order = np.argsort(keys, kind="stable")
    free, last = (each.tolist() for each in RouteTable(table.family, keys[order]).ranges())
    around: list[int] = []  # the prefixes that hold this one, the longest last
    for row, first in enumerate(free):
        while around and last[around[-1]] < first:
            around.pop()
        if around and free[around[-1]] == first:
            free[around[-1]] = last[row] + 1
        around.append(row)
    addresses = numbers(table.family, free)
    served = (addresses <= numbers(table.family, last)) & (order < len(table))
    return order[served], addresses[served]
