"""Keeps the copy of a work tree that untrusted builds use, and resets it to the original.

Only files that have changed on either side are copied again. A build can forge a file's size and
mtime, but not its ctime. This needs no overlay, which older bubblewraps and containers lack.
"""

import mmap
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from kbench.system import sandbox
from kbench.system.files import load, write_atomic
from kbench.system.process import remove_tree

# For each path: the inode and mtime of the original, then the inode and ctime of the copy.
_Stamps = dict[bytes, tuple[int, int, int, int]]


def restore(original: Path, parts: Sequence[str], copy: Path, record: Path) -> None:
    """Leave in `copy` these `parts` of `original` and nothing else. No build may write `record`."""
    stamps = load(record, _Stamps, msgpack=True) or {}
    try:
        stamps = _restore(original, parts, copy, stamps if _ctime_works(record.parent) else {})
    except (OSError, RecursionError):  # the last build may have done anything to its folders
        remove_tree(copy)
        stamps = _restore(original, parts, copy, {})
    write_atomic(record, msgspec.msgpack.encode(stamps))


def _ctime_works(folder: Path) -> bool:
    """Whether every write changes the ctime. On tmpfs, a write through mmap does not."""
    with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
        file.write(b"0")
        before = os.fstat(file.fileno()).st_ctime_ns
        time.sleep(0.02)  # a tick of the clock that stamps files
        with mmap.mmap(file.fileno(), 1) as mapping:
            mapping[0] += 1
        return os.fstat(file.fileno()).st_ctime_ns != before


def _restore(original: Path, parts: Sequence[str], copy: Path, old: _Stamps) -> _Stamps:
    new: _Stamps = {}

    def folder(sources: Iterator[os.DirEntry[bytes]], path: bytes) -> None:
        present = {entry.name: entry for entry in os.scandir(path)}
        for source in sources:
            entry, target = present.pop(source.name, None), path + b"/" + source.name
            if source.is_dir(follow_symlinks=False):
                _make_folder(entry, target)
                folder(os.scandir(source), target)
                continue
            status = source.stat(follow_symlinks=False)
            theirs = status.st_ino, status.st_mtime_ns
            stamp = entry and theirs + _stamp(entry.stat(follow_symlinks=False))
            if not stamp or stamp != old.get(target):
                _remove(entry)
                shutil.copy2(source.path, target, follow_symlinks=False)
                # Mark it as unread now, since doing that later would change its ctime.
                os.utime(target, ns=(0, status.st_mtime_ns), follow_symlinks=False)
                sandbox.hand_over(target)
                stamp = theirs + _stamp(os.lstat(target))
            new[target] = stamp
        for entry in present.values():
            _remove(entry)

    copy.mkdir(exist_ok=True)
    top = os.scandir(os.fsencode(original)) if original.exists() else ()
    folder((entry for entry in top if os.fsdecode(entry.name) in parts), os.fsencode(copy))
    return new


def _stamp(status: os.stat_result) -> tuple[int, int]:
    return status.st_ino, status.st_ctime_ns


def _make_folder(entry: os.DirEntry[bytes] | None, path: bytes) -> None:
    if entry and entry.is_dir(follow_symlinks=False):
        if stat.S_IMODE(entry.stat().st_mode) != 0o755:
            os.chmod(path, 0o755)  # noqa: PTH101 (a Path for each of 100,000 files is slow)
        if "system.posix_acl_default" in os.listxattr(path):  # new files would inherit it
            os.removexattr(path, "system.posix_acl_default")
    else:
        _remove(entry)
        os.mkdir(path, 0o755)  # noqa: PTH102


def _remove(entry: os.DirEntry[bytes] | None) -> None:
    if entry and entry.is_dir(follow_symlinks=False):
        shutil.rmtree(entry.path)
    elif entry:
        os.unlink(entry.path)  # noqa: PTH108
