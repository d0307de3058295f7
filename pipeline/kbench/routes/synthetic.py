"""Generates Internet routing tables from a seed.

Real prefixes are not spread evenly: registries hand out areas from a few ranges, some areas are
far busier than others, and a holder announces a cluster of neighbouring prefixes of one length.
The shape of the kernel's trie follows from that clustering, so the generator imitates it.
"""

from dataclasses import dataclass
from ipaddress import ip_network

import numpy as np
from numpy.typing import NDArray

from kbench.core.errors import UsageError
from kbench.core.plan import GUEST_NETWORKS
from kbench.core.scenarios import Family
from kbench.routes.stream import RandomStream
from kbench.routes.table import BITS, RouteTable, numbers, sorted_set

# Five times today's IPv4 table. Beyond it the short prefixes run out, and the mix with them.
MAX_SIZE = 5_000_000

_WIDTH = 48  # no generated prefix is longer, so addresses are worked out in their first 48 bits

# Weights for how many neighbouring prefixes a cluster spans, as a power of two.
_CLUSTER_BITS = {0: 30, 1: 20, 2: 18, 3: 14, 4: 9, 5: 5, 6: 3, 7: 1}


@dataclass(frozen=True)
class PrefixMix:
    range_length: int
    ranges: dict[int, int]  # weights, by the value of an address's first `range_length` bits
    area_length: int
    routes_per_area: int
    lengths: dict[int, int]  # weights
    fill_percent: int  # how many of a cluster's prefixes are announced
    crowding_bits: int  # holders number from the bottom: up to this many leading bits stay 0

    def cluster_lengths(self) -> dict[int, int]:
        """Weights clusters so that routes come out with `lengths`. Short ones cluster less."""
        weights = {}
        for length, weight in self.lengths.items():
            room = max(length - self.area_length, 0)
            size = sum(share << min(bits, room) for bits, share in _CLUSTER_BITS.items())
            weights[length] = weight * 1_000_000 // size
        return weights


# Lengths follow the Internet of 2024. The rest is fitted to the trie that its table makes;
# benchmarks/synthetic_table.py compares the two.
# fmt: off
PREFIX_MIXES: dict[Family, PrefixMix] = {
    4: PrefixMix(
        range_length=8,
        ranges=dict.fromkeys([*range(1, 10), *range(11, 127), *range(128, 176)], 1)
        | dict.fromkeys(range(176, 224), 2),
        area_length=16,
        routes_per_area=8,
        lengths={12: 2, 13: 6, 14: 13, 15: 24, 16: 160, 17: 90, 18: 150, 19: 280, 20: 470,
                 21: 560, 22: 1200, 23: 1070, 24: 5970},
        fill_percent=45,
        crowding_bits=0,
    ),
    6: PrefixMix(
        range_length=16,
        ranges={0x2001: 25, 0x2620: 4, 0x2C0F: 2}
        | dict.fromkeys(range(0x2400, 0x2410), 4)
        | dict.fromkeys(range(0x2600, 0x2608), 3)
        | dict.fromkeys(range(0x2800, 0x2807), 5)
        | dict.fromkeys(range(0x2A00, 0x2A10), 3),
        area_length=32,
        routes_per_area=4,
        lengths={29: 30, 32: 140, 33: 20, 34: 20, 36: 40, 38: 20, 40: 90, 42: 20, 44: 90,
                 46: 20, 47: 20, 48: 490},
        fill_percent=60,
        crowding_bits=12,
    ),
}
# fmt: on


def internet(family: Family, size: int, seed: int = 0) -> RouteTable:
    if size > MAX_SIZE:
        raise UsageError(
            f"a synthetic Internet table has at most {MAX_SIZE:,} routes, not {size:,}; "
            "give a larger one with --routes"
        )
    mix = PREFIX_MIXES[family]
    stream = RandomStream(f"internet {family}", seed)
    areas = _areas(mix, stream, size // mix.routes_per_area + 1)
    guest = int(ip_network(GUEST_NETWORKS[family])[0]) >> (BITS[family] - mix.area_length)
    keys = np.empty(0, dtype=np.int64)
    while len(keys) < size:
        more = _clusters(mix, stream, areas, size // 32 + 1)
        more = more[more >> 8 >> (_WIDTH - mix.area_length) != guest]
        keys = sorted_set(np.concatenate([keys, more]))
    leading = numbers(family, keys >> 8)
    addresses = leading >> (_WIDTH - 32) if family == 4 else leading << (128 - _WIDTH)
    return RouteTable.of(family, addresses, keys & 255).sample(size)


def _areas(mix: PrefixMix, stream: RandomStream, count: int) -> NDArray[np.int64]:
    inner = mix.area_length - mix.range_length
    areas = stream.weighted(mix.ranges, count) << inner | stream.below(1 << inner, count)
    return areas << (_WIDTH - mix.area_length)


def _clusters(
    mix: PrefixMix, stream: RandomStream, areas: NDArray[np.int64], count: int
) -> NDArray[np.int64]:
    """The keys of the prefixes in `count` clusters."""
    length = stream.weighted(mix.cluster_lengths(), count)
    # A draw below a draw makes the early areas the busy ones. Whoever announces a whole area
    # mostly has it alone.
    shared = areas[stream.below(stream.below(len(areas), count) + 1, count)]
    alone = (length <= mix.area_length) & (stream.below(4, count) > 0)
    area = np.where(alone, _areas(mix, stream, count), shared)
    offset = stream.below(1 << (_WIDTH - mix.area_length), count)
    start = area | offset >> stream.below(mix.crowding_bits + 1, count)

    room = np.maximum(length - mix.area_length, 0)  # a cluster stays inside its area
    bits = np.minimum(stream.weighted(_CLUSTER_BITS, count), room)
    spare = _WIDTH - length + bits
    start = start >> spare << spare

    cluster = np.repeat(np.arange(count), 1 << bits)
    position = np.arange(len(cluster)) - np.searchsorted(cluster, cluster)
    addresses = start[cluster] + (position << (_WIDTH - length[cluster]))
    announced = stream.below(100, len(cluster)) < mix.fill_percent
    keys: NDArray[np.int64] = addresses << 8 | length[cluster]
    return keys[announced]
