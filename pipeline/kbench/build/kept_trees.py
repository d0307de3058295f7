"""Work trees that are set aside, so that a return to their commits rebuilds little.

Kbuild's records hold a tree's path. So there is one place to build in, and the others wait beside
it as NAME.1 and so on, under the same lock, which the caller holds.
"""

import math
import os
from pathlib import Path

from kbench.build.folder import TreeState
from kbench.build.job import BuildJob
from kbench.build.recipe import Recipe
from kbench.source.worktree import WorkTree
from kbench.system.process import remove_tree

_MOST = 3  # trees, including the one in use
_GB_EACH = 6  # one tree is kept for this much of the cache's limit
_NEARLY_ALL = 0.8  # if this share of the objects must be rebuilt, an empty tree is as good
_FEW = 20  # rebuilding this many objects is not worth a change of trees


def folders(in_use: Path) -> list[Path]:
    """The build folders that exist, starting with the one in use."""
    return [each for each in (in_use, *_places(in_use)) if each.is_dir()]


def _places(in_use: Path) -> list[Path]:
    return [in_use.with_suffix(f".{number}") for number in range(1, _MOST + 1)]


def take_nearest(recipe: Recipe, job: BuildJob, *, or_empty: bool = True) -> None:
    """Move into place the work tree that builds the job with the least work."""
    shares: dict[Path, float] = {}
    for each in folders(recipe.folder):
        shares[each] = _share_rebuilt(each, job)
        if not shares[each]:
            break
    if shares and min(shares.values()) < _NEARLY_ALL:
        _swap_in(recipe.folder, min(shares, key=lambda each: shares[each]))
    elif shares and or_empty:
        room = min(_MOST, recipe.settings.cache_limit_gb // _GB_EACH)
        unusable = [each for each in shares if shares[each] == math.inf]
        oldest = min(unusable or shares, key=lambda each: each.stat().st_mtime)
        _swap_in(recipe.folder, oldest if unusable or len(shares) >= room else None)


def _share_rebuilt(folder: Path, job: BuildJob) -> float:
    """The share of its objects that would be rebuilt; infinite if it holds no build."""
    state = TreeState.load(folder)
    if not (state.built and (inputs := state.inputs).read):
        return math.inf
    if not state.basis.startswith(job.release):
        return 1.0
    objects = inputs.objects_rebuilt(WorkTree(job.repo, folder).differences(job.tree))
    return objects / max(inputs.read.values()) if objects > _FEW else 0.0


def _swap_in(in_use: Path, chosen: Path | None) -> None:
    if chosen == in_use:
        return
    if in_use.is_dir():
        place = min(_places(in_use), key=lambda each: (each.exists(), each == chosen))
        remove_tree(place)
        in_use.rename(place)
    if chosen:
        chosen.rename(in_use)
        os.utime(in_use)
