"""Random numbers that are the same under every NumPy version.

NumPy promises a fixed stream from its bit generators only, not from `Generator`'s methods, so
everything here is integer arithmetic on raw words.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from kbench.system.files import digest


class RandomStream:
    def __init__(self, seed: str, draw: int = 0) -> None:
        """`seed` names what the numbers are for. Each `draw` gives different ones."""
        self._bits = np.random.PCG64(int(digest(seed), 16) + draw)

    def words(self, count: int) -> NDArray[np.uint64]:
        return self._bits.random_raw(count)

    def below(self, limit: int | NDArray[np.int64], count: int) -> NDArray[np.int64]:
        """Draw uniformly from [0, limit). The limit must be far below 2**63."""
        return (self.words(count) >> 1).astype(np.int64) % limit

    def weighted(self, weights: Mapping[int, int], count: int) -> NDArray[np.int64]:
        """Draw keys of `weights`, each with a chance in proportion to its value."""
        ends = np.cumsum(list(weights.values()))
        chosen = np.searchsorted(ends, self.below(int(ends[-1]), count), side="right")
        return np.array(list(weights), dtype=np.int64)[chosen]

    def order(self, count: int) -> NDArray[np.int64]:
        """Draw a permutation. Each word ends in its own index, so the sort has no ties."""
        bits = count.bit_length()
        words = self.words(count) << bits | np.arange(count, dtype=np.uint64)
        return (np.sort(words) & ((1 << bits) - 1)).astype(np.int64)
