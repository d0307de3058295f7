"""Choosing among the routes that a file has for one prefix."""

from array import array
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from kbench.core.scenarios import Family
from kbench.routes.hops import Group, Hop
from kbench.routes.table import Numbers, numbers


class Paths:
    """The next hops of one family's routes. A prefix may have several routes."""

    def __init__(self, family: Family) -> None:
        self._family = family
        self._keys: array[int] | list[int] = array("q") if family == 4 else []
        self._ranks = array("q")
        self._numbers = array("i")
        self._groups: dict[Group, int] = {(): 0}

    def add(self, key: int, rank: int, hops: Sequence[Hop]) -> None:
        group = tuple(sorted(set(hops)) if len(hops) > 1 else hops)
        self._keys.append(key)
        self._ranks.append(rank << 1 | (not hops))  # among equals, one with next hops comes first
        self._numbers.append(self._groups.setdefault(group, len(self._groups)))

    def best(self, keys: Numbers) -> tuple[tuple[Group, ...], NDArray[np.int64] | None]:
        """The distinct groups, and for each key that of its first route of the lowest rank."""
        if len(self._groups) == 1:
            return (), None
        order = np.argsort(self._ranks, kind="stable")
        rows = np.searchsorted(keys, numbers(self._family, self._keys))[order]
        rows, first = np.unique(rows, return_index=True)
        chosen = np.zeros(len(keys), dtype=np.int64)
        chosen[rows] = np.asarray(self._numbers)[order][first]
        return tuple(self._groups), chosen
