"""The measurements of one metric, and how likely they make it that each commit holds a step."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kbench.bisection.search.graph import CommitGraph, Floats, Mask
from kbench.bisection.search.posterior import Posterior, explain

_FURTHER_STEPS = 0.2  # prior odds of one more real step in the range
_DRIFT_OF_WHOLE = 0.08  # the part of the whole change that all minor commits add up to
_DRIFT_OF_THRESHOLD = 0.15  # how far a figure moves when code only changes its address
_CHERRY_PICK = 0.1  # scales its weight, since its step is only what it costs beyond the original
_LEAST_NOISE = 0.01  # in thresholds; keeps the covariance invertible


@dataclass(frozen=True)
class Difference:
    """The head's figure minus the base's. `pairs` of boots is 0 under a deterministic meter."""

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
    """Commits that no measurement tells apart form a group. Each new commit splits the groups."""

    def __init__(self, graph: CommitGraph, weights: Floats, ends: Difference, threshold: float):
        """`weights` has a positive number for each commit of the range."""
        self.graph = graph
        old = graph.good + 1
        self.prior: Floats = np.concatenate(
            [np.full(old, 1 / max(old / 4, len(weights))), weights / weights.sum()]
        )
        self.prior[list(graph.cherry_picks)] *= _CHERRY_PICK
        self.group = np.zeros(len(graph), dtype=np.int64)  # the group of each commit
        self.contents: dict[int, Mask] = {}  # the patches that each measured commit has
        self._whole = max(abs(ends.delta), threshold)  # a gain can offset an accepted cost
        self._threshold = threshold
        self.differences: dict[tuple[int, int], Difference] = {}  # by base and head
        self.add(ends)

    def add(self, difference: Difference) -> None:
        for commit in (difference.base, difference.head):
            if commit not in self.contents:
                self.contents[commit] = self.graph.carried(commit)
                split = 2 * self.group + self.contents[commit]
                self.group = (np.cumsum(np.bincount(split) > 0) - 1)[split]
                self.group_prior: Floats = np.bincount(self.group, self.prior).astype(np.float64)
                self.member = np.empty(
                    len(self.group_prior), dtype=np.int64
                )  # a commit of each group
                self.member[self.group] = np.arange(len(self.group))
        key = difference.base, difference.head
        earlier = self.differences.get(key)
        self.differences[key] = _pooled(earlier, difference) if earlier else difference
        self.__dict__.pop("posterior", None)

    def discount(self, commits: list[int]) -> bool:
        """Cap their weights at that of the likeliest other commit. Return whether any fell."""
        others = self.graph.in_range.copy()
        others[commits] = False
        most = self.prior[others].max(initial=0)
        if not 0 < most < self.prior[commits].max():
            return False
        total = self.prior[self.graph.in_range].sum()
        self.prior[commits] = np.minimum(self.prior[commits], most)
        self.prior[self.graph.in_range] *= total / self.prior[self.graph.in_range].sum()
        self.group_prior = np.bincount(self.group, self.prior).astype(np.float64)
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
        design = np.array([self.groups_in(head) - self.groups_in(base) for base, head in read])
        noise = self.spread**2 / counts + (_LEAST_NOISE * self._scale) ** 2
        drift = (_DRIFT_OF_WHOLE * self._whole) ** 2 * self.group_prior
        drift += (_DRIFT_OF_THRESHOLD * self._scale) ** 2 * (1 if not self.spread else 0.1)
        size = max(self._whole, float(np.max(np.abs(differences) - 2 * np.sqrt(noise))))
        return explain(design, differences, noise, drift, _FURTHER_STEPS * self.group_prior, size)

    def level(self, measured: int) -> float:
        """The mean difference between a measured commit and the good end."""
        good = self.graph.good
        return 0.0 if measured == good else self.differences[good, measured].delta

    def uncertainty(self, measured: int) -> float:
        """The standard deviation of a measured commit's level, over all explanations."""
        levels = self.posterior.steps @ (self.groups_in(measured) - self.groups_in(self.graph.good))
        chances = self.posterior.chances
        return math.sqrt(chances @ (levels - chances @ levels) ** 2)

    def groups_in(self, measured: int) -> Floats:
        """1 for each group that a measured commit contains, else 0."""
        return self.contents[measured][self.member].astype(np.float64)

    def spread_over_commits(self, by_group: Floats) -> Floats:
        """Split each group's chance among its commits, by their weights."""
        chances: Floats = (by_group / self.group_prior)[self.group] * self.prior
        return chances

    @property
    def _scale(self) -> float:
        return max(self._threshold, self._whole / 1000)  # the threshold may be set to 0
