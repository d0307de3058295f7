"""The cache folder's size, and eviction of what was used longest ago.

The user may keep files in the same folder, so only what has one of kbench's own names is counted
or removed.
"""

import os
import re
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from kbench.core.errors import HostError
from kbench.system import process
from kbench.system.files import digest
from kbench.system.locks import lock

CCACHE_SHARE = 0.25  # of the limit; ccache keeps to it by itself
_PLAIN_PATH = re.compile(r"[\w/.+-]+", re.ASCII)

_ID = "[0-9a-f]{24}"
# The names that kbench gives to the entries of each part of the cache.
_NAMES = {
    "calibration": rf"results|{_ID}\.(json|toml)",
    "ccache": rf"[0-9a-f]|tmp|lock|{_ID}\.(inputs|hiders)",  # where earlier releases kept it
    "commits": _ID,
    "demo": r"linux\.git|results",
    "kbench-ccache": ".*",
    "kernels": f"{_ID}-{_ID}",
    "mailed": "[0-9a-f]{40}|[0-9a-f]{64}",
    "modules": f"{_ID}-{_ID}",
    "probes": rf"last-meter|[\w-]+-{_ID}",
    "programs": f"{_ID}-.+",
    "readings": rf"{_ID}|\.{_ID}\.\w+\.partial",
    "repos": rf"{_ID}(\.git)?",
    "routes": rf"{_ID}\.json",
    "searches": rf"{_ID}\.json",
    "settings": _ID,
    "sources": rf"{_ID}(\.partial)?",
    "trees": rf"{_ID}(\.\d+|-untrusted)?",
}
# The files that mark a kernel, a module or a work tree as complete.
_MARKERS = ("entry.json", "index", "record.json", "progress")


def trees_folder(cache: Path) -> Path:
    """Where kernels are compiled. Kbuild cannot work under a path with a space or the like."""
    trees = cache.resolve() / "trees"
    if _PLAIN_PATH.fullmatch(str(trees)):
        return trees
    home = Path(f"/var/tmp/kbench-{os.getuid()}")
    home.mkdir(mode=0o700, exist_ok=True)
    status = home.lstat()
    if status.st_uid != os.getuid() or not stat.S_ISDIR(status.st_mode) or status.st_mode & 0o022:
        raise HostError(f"{home} is not yours alone; choose a --cache whose path has no spaces")
    return home / digest(str(trees))


def _entries(cache: Path, part: str) -> list[Path]:
    """What kbench has made in one part of the cache. It makes no links there."""
    folder = trees_folder(cache) if part == "trees" else cache / part
    if part.endswith("ccache") and folder.is_symlink():  # it may lead to a shared cache
        return []
    paths = [
        path
        for path in folder.glob("*")
        if re.fullmatch(_NAMES[part], path.name) and not path.is_symlink()
    ]
    # The user's own ccache looks the same, except that it has none of kbench's .inputs files.
    if part == "ccache" and not any(path.suffix == ".inputs" for path in paths):
        return []
    return paths


def _size(paths: Iterable[Path]) -> int:
    names = b"".join(os.fsencode(path) + b"\0" for path in paths)
    listing = process.run(["du", "-scB1", "--files0-from=-"], data=names).stdout
    return int(listing.split()[-2]) if listing else 0


def sizes(cache: Path) -> dict[str, int]:
    """Bytes on disk, for each part of the cache."""
    parts = [part for part in _NAMES if part == "trees" or (cache / part).is_dir()]
    return {part: _size(_entries(cache, part)) for part in parts}


def _evict(folder: Path) -> int:
    """Remove a work tree, kernel or module unless some kbench uses it."""
    tree_lock = folder.with_suffix(".lock")
    try:
        with lock(tree_lock if tree_lock.exists() else folder, wait=False):
            size = _size([folder])
            for marker in _MARKERS:  # first, in case this is interrupted
                with suppress(FileNotFoundError, IsADirectoryError):
                    (folder / marker).unlink()
            process.remove_tree(folder)
            return size
    except (FileNotFoundError, BlockingIOError):
        return 0


def _empty(cache: Path, part: str) -> int:
    """Remove what kbench has made in a part that has no locks, and return the bytes freed."""
    paths = _entries(cache, part)
    size = _size(paths)
    # The .inputs files go last, since they show that the rest is kbench's.
    for path in sorted(paths, key=lambda path: path.suffix == ".inputs"):
        if path.is_dir():
            process.remove_tree(path)
        else:
            path.unlink(missing_ok=True)
    return size


def _last_use(folder: Path) -> float:
    try:
        return folder.stat().st_mtime
    except FileNotFoundError:
        return 0.0


def _evictable(cache: Path) -> list[Path]:
    paths = (path for part in ("trees", "kernels", "modules") for path in _entries(cache, part))
    return sorted(filter(Path.is_dir, paths), key=_last_use)


def trim(cache: Path, limit_gb: float) -> None:
    """Evict work trees and builds down to the limit. What is in use stays, and so do clones."""
    folders = _evictable(cache)
    # Measuring takes a second, so it is skipped while a generous guess is within the limit.
    trees = len(_entries(cache, "trees"))
    if trees * 3.0 + len(folders) * 0.05 < limit_gb * (1 - CCACHE_SHARE) / 2:
        return
    excess = sum(sizes(cache).values()) - limit_gb * 1e9
    if excess > 0 and (cache / "kbench-ccache").exists():  # no build reads the old ccache
        excess -= _empty(cache, "ccache")
    for folder in folders:
        if excess <= 0:
            break
        excess -= _evict(folder)


def clean(cache: Path) -> int:
    """Remove all builds that no running kbench uses, and return the bytes freed."""
    freed = sum(map(_evict, _evictable(cache)))
    if not _evictable(cache):
        parts = "kbench-ccache", "ccache", "commits", "readings"
        freed += sum(_empty(cache, part) for part in parts)
    return freed
