"""What has been measured in one scenario, and what follows from it for each commit."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kbench.bisection.search.graph import Floats, Graph, Mask
from kbench.bisection.search.posterior import Posterior, explain

_FURTHER_STEPS = 0.2  # prior odds of one more real step in the range
_DRIFT_OF_WHOLE = 0.08  # what all the minor commits of a range add up to, of the whole change
_DRIFT_OF_THRESHOLD = 0.15  # what merely moving code does to a figure
_COPY = 0.1  # of its weight: the step of a copy is only what it costs beyond the original
_LEAST_NOISE = 0.01  # in thresholds; keeps the covariance invertible


@dataclass(frozen=True)
class Difference:
    """Head less base. A deterministic meter needs no pairs."""

    base: int
    head: int
    delta: float
    pairs: int = 0
    spread: float = 0.0  # the standard deviation of one pair's difference


def _pooled(one: Difference, other: Difference) -> Difference:
    pairs = one.pairs + other.pairs
    if not pairs:
        return other
    delta = (one.pairs * one.delta + other.pairs * other.delta) / pairs
    squares = sum(d.pairs * (d.spread**2 + (d.delta - delta) ** 2) for d in (one, other))
    return Difference(one.base, one.head, delta, pairs, math.sqrt(squares / pairs))


class Belief:
    def __init__(self, graph: Graph, weights: Floats, ends: Difference, threshold: float):
        """`weights` are positive, one for each commit of the range."""
        self.graph = graph
        old = graph.good + 1
        self.prior: Floats = np.concatenate(
            [np.full(old, 1 / max(old / 4, len(weights))), weights / weights.sum()]
        )
        self.prior[list(graph.twins)] *= _COPY
        self.cell = np.zeros(len(graph), dtype=np.int64)  # of each commit
        self.contents: dict[int, Mask] = {}  # of each measured commit, in the order measured
        self._whole = max(abs(ends.delta), threshold)  # a gain can offset an accepted cost
        self._threshold = threshold
        self.differences: dict[tuple[int, int], Difference] = {}  # by base and head
        self.add(ends)

    def add(self, difference: Difference) -> None:
        for commit in (difference.base, difference.head):
            if commit not in self.contents:
                self.contents[commit] = self.graph.carried(commit)
                split = 2 * self.cell + self.contents[commit]
                self.cell = (np.cumsum(np.bincount(split) > 0) - 1)[split]
                self.mass: Floats = np.bincount(self.cell, self.prior).astype(np.float64)
                self.member = np.empty(len(self.mass), dtype=np.int64)  # any one of each cell
                self.member[self.cell] = np.arange(len(self.cell))
        key = difference.base, difference.head
        earlier = self.differences.get(key)
        self.differences[key] = _pooled(earlier, difference) if earlier else difference
        self.__dict__.pop("posterior", None)

    def discount(self, commits: list[int]) -> bool:
        """Let none of them outweigh the likeliest other commit. Returns whether one did."""
        others = self.graph.in_range.copy()
        others[commits] = False
        most = self.prior[others].max(initial=0)
        if not 0 < most < self.prior[commits].max():
            return False
        total = self.prior[self.graph.in_range].sum()
        self.prior[commits] = np.minimum(self.prior[commits], most)
        self.prior[self.graph.in_range] *= total / self.prior[self.graph.in_range].sum()
        self.mass = np.bincount(self.cell, self.prior).astype(np.float64)
        self.__dict__.pop("posterior", None)
        return True

    @property
    def spread(self) -> float:
        """The noise of one pair of boots, pooled over all that were made."""
        noisy = [each for each in self.differences.values() if each.pairs > 1]
        squares = sum(each.pairs * each.spread**2 for each in noisy)
        return math.sqrt(squares / max(sum(each.pairs - 1 for each in noisy), 1))

    @cached_property
    def posterior(self) -> Posterior:
        read = self.differences
        differences = np.array([each.delta for each in read.values()])
        counts = np.array([max(each.pairs, 1) for each in read.values()])
        design = np.array([self.cells_in(head) - self.cells_in(base) for base, head in read])
        noise = self.spread**2 / counts + (_LEAST_NOISE * self._scale) ** 2
        drift = (_DRIFT_OF_WHOLE * self._whole) ** 2 * self.mass
        drift += (_DRIFT_OF_THRESHOLD * self._scale) ** 2 * (1 if not self.spread else 0.1)
        size = max(self._whole, float(np.max(np.abs(differences) - 2 * np.sqrt(noise))))
        return explain(design, differences, noise, drift, _FURTHER_STEPS * self.mass, size)

    def level(self, measured: int) -> float:
        """What was read of a commit against the good end, on average."""
        return self.differences[self.graph.good, measured].delta

    def doubt(self, measured: int) -> float:
        """How far the explanations disagree on a measured commit's level: a standard deviation."""
        levels = self.posterior.steps @ (self.cells_in(measured) - self.cells_in(self.graph.good))
        chances = self.posterior.chances
        return math.sqrt(chances @ (levels - chances @ levels) ** 2)

    def cells_in(self, measured: int) -> Floats:
        """1 for each cell that a measured commit contains, else 0."""
        return self.contents[measured][self.member].astype(np.float64)

    def spread_over_commits(self, by_cell: Floats) -> Floats:
        """Share out each cell's chance among its commits, by their weights."""
        chances: Floats = (by_cell / self.mass)[self.cell] * self.prior
        return chances

    @property
    def _scale(self) -> float:
        return max(self._threshold, self._whole / 1000)  # the threshold may be set to 0
