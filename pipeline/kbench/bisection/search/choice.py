"""Chooses the commit whose test gives the most information per second."""

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np

from kbench.bisection.search.graph import CommitGraph, Floats

# Estimates the seconds that it takes to test a commit, given the commits measured so far.
EstimateSeconds = Callable[[int, Sequence[int]], float]

_LEAST_BITS = 0.04  # a test that tells less is not worth a boot
_SHORTLIST = 6  # commits whose time is estimated; each estimate calls git
_STRETCH = 8.0  # a failure to build makes another likely within about this many commits


def information(shares: Floats, error: float) -> Floats:
    """The bits that a test gives if it is bad with chance `shares`, and misread with `error`."""
    return _entropy(error + shares * (1 - 2 * error)) - _entropy(np.array(error))


def _entropy(chance: Floats) -> Floats:
    chance = np.clip(chance, 1e-12, 1 - 1e-12)
    bits: Floats = -(chance * np.log2(chance) + (1 - chance) * np.log2(1 - chance))
    return bits


def failure_risk(size: int, measured: Collection[int], failed: Collection[int]) -> Floats:
    """How likely each commit is not to build. Broken commits tend to be neighbours."""
    if not failed:
        return np.zeros(size)
    numbers = np.arange(size)
    tried = sorted({*measured, *failed})
    risk = np.interp(numbers, tried, [0.95 if commit in failed else 0.0 for commit in tried])
    failures = np.array(sorted(failed))
    after = np.minimum(np.searchsorted(failures, numbers), len(failures) - 1)
    distance = np.minimum(abs(failures[after] - numbers), abs(failures[after - 1] - numbers))
    near: Floats = risk * (0.7 + 0.3 * np.exp(-distance / _STRETCH))
    return near


def choose(
    graph: CommitGraph,
    chances: Floats,
    testable: Floats,
    error: float,
    measured: Mapping[int, float],
    seconds: EstimateSeconds,
) -> int | None:
    """The best test for a step that lies on each commit with these `chances`, if any is of use.

    `testable` is the chance that each commit builds and boots; 0 rules its test out.
    `measured` holds the most bits that another test of each measured commit can tell.
    """
    shares = graph.shares(chances)
    bits = np.where(testable > 0, information(shares, error), 0.0)
    for commit, most in measured.items():
        bits[commit] = min(bits[commit], most)
    if bits.max() < _LEAST_BITS * (1 - float(_entropy(np.array(error)))):
        return None
    # The proof needs the culprit and its parent anyway, so testing either costs nothing extra.
    for_proof = chances.copy()
    for suspect in _largest(chances, 4 * _SHORTLIST, 0.01):
        for_proof[list(graph.parents[suspect])] += chances[suspect]
    worth = bits * testable / (1 - 0.8 * np.minimum(for_proof, 1))

    by_share: dict[float, int] = {}
    for commit in _largest(worth, 50 * _SHORTLIST, 0.7 * worth.max()):
        if len(by_share) < _SHORTLIST:
            by_share.setdefault(round(float(shares[commit]), 2), commit)
    repeats = [commit for commit in measured if worth[commit] >= 0.3 * worth.max()]
    shortlist = [*by_share.values(), *repeats]
    return max(shortlist, key=lambda commit: float(worth[commit]) / seconds(commit, [*measured]))


def _largest(values: Floats, count: int, least: float) -> list[int]:
    """The indices of the largest values that reach `least`, the largest first."""
    places = np.flatnonzero(values >= least)
    return [int(place) for place in places[np.argsort(-values[places], kind="stable")[:count]]]
