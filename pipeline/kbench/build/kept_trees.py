"""Work trees that are set aside, so that a return to their commits rebuilds little.

Kbuild's records hold a tree's path. So there is one place to build in, and the others wait beside
it as NAME.1 and so on, under the same lock.
"""

import math
import os
from pathlib import Path

from kbench.build.folder import release_of
from kbench.build.state import TreeState
from kbench.source.repository import Repository
from kbench.source.worktree import WorkTree
from kbench.system.process import remove_tree

_MOST = 3  # trees, including the one in use
_GB_EACH = 6  # one tree is kept for this much of the cache's limit
_NEARLY_ALL = 0.8  # if this share of the objects must be rebuilt, an empty tree is as good
_FEW = 20  # rebuilding this many objects is not worth a change of trees


class KeptTrees:
    """The caller holds the lock of the build folder."""

    def __init__(self, repo: Repository, folder: Path, limit_gb: float) -> None:
        self._repo = repo
        self._folder = folder
        self._room = min(_MOST, int(limit_gb // _GB_EACH))

    @property
    def folders(self) -> list[Path]:
        """The folders that exist, starting with the one in use."""
        return [each for each in (self._folder, *self._places) if each.is_dir()]

    @property
    def _places(self) -> list[Path]:
        return [self._folder.with_suffix(f".{number}") for number in range(1, _MOST + 1)]

    def take_nearest(self, tree: str, *, or_empty: bool = True) -> None:
        """Move into place the work tree that builds git's `tree` with the least work."""
        release = release_of(self._repo, tree)
        shares: dict[Path, float] = {}
        for each in self.folders:
            shares[each] = self._share_rebuilt(each, tree, release)
            if not shares[each]:
                break
        if not shares:
            return
        nearest = min(shares, key=lambda each: shares[each])
        if shares[nearest] < _NEARLY_ALL:
            self._swap_in(nearest)
        elif or_empty:
            unusable = [each for each in shares if shares[each] == math.inf]
            oldest = min(unusable or shares, key=lambda each: each.stat().st_mtime)
            self._swap_in(oldest if unusable or len(shares) >= self._room else None)

    def _share_rebuilt(self, folder: Path, tree: str, release: str) -> float:
        """The share of its objects that would be rebuilt; infinite if it holds no build."""
        state = TreeState.load(folder)
        if not (state.built and (inputs := state.inputs).read):
            return math.inf
        if not state.basis.startswith(release):
            return 1.0
        objects = inputs.objects_rebuilt(WorkTree(self._repo, folder).differences(tree))
        return objects / max(inputs.read.values()) if objects > _FEW else 0.0

    def _swap_in(self, chosen: Path | None) -> None:
        if chosen == self._folder:
            return
        if self._folder.is_dir():
            place = min(self._places, key=lambda each: (each.exists(), each == chosen))
            remove_tree(place)
            self._folder.rename(place)
        if chosen:
            chosen.rename(self._folder)
            os.utime(self._folder)
