"""A set of prefixes of one family, and longest-prefix matching in it."""

from dataclasses import dataclass
from ipaddress import ip_network
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from kbench.core.plan import GATEWAYS, NOT_ROUTED
from kbench.core.scenarios import Family
from kbench.routes.stream import RandomStream

# IPv4 uses int64 and IPv6 uses Python's own integers, so that the same code serves both.
Numbers = NDArray[Any]

BITS: dict[Family, int] = {4: 32, 6: 128}


class Hop(NamedTuple):
    """A next hop as its file spells it. A connected route has no gateway."""

    gateway: str = ""
    device: str = ""
    weight: int = 1


HopGroup = tuple[Hop, ...]  # a route's next hops; empty if its file gives none
DROP = Hop()  # the next hop of a blackhole, unreachable or prohibited route


def numbers(family: Family, values: Any) -> Numbers:
    return np.asarray(values, dtype=np.int64 if family == 4 else object)


def pack(values: Numbers, width: int) -> bytes:
    """Write each number as `width` bytes in network byte order."""
    if values.dtype == object:
        return b"".join([value.to_bytes(width) for value in values])
    return values.astype(">u8").view(np.uint8).reshape(-1, 8)[:, 8 - width :].tobytes()


def sorted_set(values: Numbers) -> Numbers:
    ordered = np.sort(values, kind="stable" if values.dtype == object else None)
    first = np.ones(len(ordered), dtype=bool)
    first[1:] = ordered[1:] != ordered[:-1]
    return ordered[first]


def is_routed(family: Family, first: Numbers, last: Numbers) -> NDArray[np.bool_]:
    """False for each range of addresses that the guest never looks up in its main table."""
    routed = np.ones(len(first), dtype=bool)
    for network in map(ip_network, NOT_ROUTED[family]):
        routed &= (first < int(network[0])) | (last > int(network[-1]))
    return routed


@dataclass(frozen=True, eq=False)
class RouteTable:
    family: Family
    keys: Numbers  # address << 8 | length: sorted and distinct
    groups: tuple[HopGroup, ...] = ()  # the distinct groups of next hops, if a file gives them
    leads_to: NDArray[np.int64] | None = None  # for each key, its index in `groups`

    @classmethod
    def of(cls, family: Family, addresses: Any, lengths: Any) -> Self:
        keys = numbers(family, addresses) << 8 | numbers(family, lengths)
        return cls(family, sorted_set(keys))

    def __len__(self) -> int:
        return len(self.keys)

    def lengths(self) -> dict[int, int]:
        """How many prefixes have each length, the shortest first."""
        counts = np.bincount((self.keys & 255).astype(np.int64)).tolist()
        return {length: count for length, count in enumerate(counts) if count}

    def ranges(self, rows: NDArray[np.int64] | None = None) -> tuple[Numbers, Numbers]:
        """The first and the last address of every prefix, or of those in `rows`."""
        keys = self.keys if rows is None else self.keys[rows]
        first = keys >> 8
        return first, first | ((1 << (BITS[self.family] - (keys & 255))) - 1)

    def routed(self) -> "RouteTable":
        return self._only(is_routed(self.family, *self.ranges()))

    def with_default_route(self) -> "RouteTable":
        """Adding a default route drops the file's next hops, since the file has none for it."""
        if self.keys[0] == 0:
            return self
        return RouteTable(self.family, np.concatenate([numbers(self.family, [0]), self.keys]))

    def sample(self, count: int, seed: int = 0) -> "RouteTable":
        """Draw at most `count` prefixes. A smaller sample is a subset of a larger one."""
        rows = RandomStream("sample", seed).order(len(self))[:count]
        return self._only(np.sort(rows))

    def _only(self, rows: NDArray[Any]) -> "RouteTable":
        leads_to = None if self.leads_to is None else self.leads_to[rows]
        return RouteTable(self.family, self.keys[rows], self.groups, leads_to)

    def group_sizes(self) -> dict[HopGroup, int]:
        """How many routes lead to each group of next hops."""
        counts = [] if self.leads_to is None else np.bincount(self.leads_to).tolist()
        return {group: n for group, n in zip(self.groups, counts, strict=False) if group and n}

    def match(self, addresses: Numbers) -> NDArray[np.int64]:
        """Find the row of each address's longest matching prefix, or -1 if it has none."""
        best = np.full(len(addresses), -1)
        for length in self.lengths():
            spare = BITS[self.family] - length
            wanted = addresses >> spare << spare << 8 | length
            rows = np.minimum(np.searchsorted(self.keys, wanted), len(self) - 1)
            best = np.where(self.keys[rows] == wanted, rows, best)
        return best

    def packed(self, next_hops: NDArray[np.int64]) -> bytes:
        """Encode the routes for the guest. Each is an address, a length and a next hop."""
        return pack(self.keys << 8 | numbers(self.family, next_hops), BITS[self.family] // 8 + 2)


def gateway(rows: NDArray[np.int64]) -> NDArray[np.int64]:
    """Gateways take turns in address order, so matching a nearby prefix gives a wrong one."""
    return rows % GATEWAYS
