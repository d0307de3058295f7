"""Makes what an untrusted checkout or make has left in a folder safe for kbench to read."""

import os
import posixpath
from pathlib import Path

from kbench.core.errors import CommitError

LARGEST_TEXT = 64 << 20
LARGEST_IMAGE = 1 << 30
_ALL_RECORDS = 1 << 30  # Kbuild's .cmd files together
_MOST_FILES = 1_000_000
_DEEPEST = 64

# kbench reads or writes the image, and the files whose names end like this.
_OPENED = (
    *(".cmd", "Makefile", "Kbuild", ".config", "kernel.release", "System.map", ".symvers"),
    "kbench.ko",
)


class LimitBroken(CommitError):
    """A build broke a limit. Unlike after a `BuildError`, there is no second try."""


def sanitize(folder: Path, image: str) -> None:
    """Remove special files, links that leave the folder, and links that kbench would open.

    Raises `LimitBroken` if the rest is out of bounds. The build must have ended.
    """
    files = records = 0
    waiting = [(str(folder), 0)] if folder.exists() else []
    while waiting:
        path, depth = waiting.pop()
        if depth > _DEEPEST:
            raise LimitBroken(f"it has folders more than {_DEEPEST} deep")
        for entry in os.scandir(path):
            if (files := files + 1) > _MOST_FILES:
                raise LimitBroken(f"it has more than {_MOST_FILES:,} files")
            opened = entry.name.endswith(_OPENED) or entry.name == image
            if entry.name == ".git":
                raise LimitBroken("it made a git repository in its tree")
            if entry.is_dir(follow_symlinks=False):
                waiting.append((entry.path, depth + 1))
            elif not entry.is_file(follow_symlinks=False):
                if opened or not (entry.is_symlink() and _stays_inside(entry.path, depth)):
                    Path(entry).unlink()
            elif opened:
                size = entry.stat().st_size
                records += size if entry.name.endswith(".cmd") else 0
                limit = LARGEST_IMAGE if entry.name == image else LARGEST_TEXT
                if size > limit or records > _ALL_RECORDS:
                    name = Path(entry).relative_to(folder)
                    raise LimitBroken(f"it left {name}, of {size:,} bytes, which is too large")


def _stays_inside(link: str, depth: int) -> bool:
    """Only leading `..` parts are allowed: a later one could climb out through another link."""
    status, target = os.lstat(link), str(Path(link).readlink())
    # Reading the link set its access time, which must show only whether the build followed it.
    os.utime(link, ns=(status.st_atime_ns, status.st_mtime_ns), follow_symlinks=False)
    plain = posixpath.normpath(target) == target and not posixpath.isabs(target)
    return plain and target.split("/").count("..") <= depth
