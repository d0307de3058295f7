"""Which files of a tree a build reads, whatever program reads them.

A file's access time is set to zero beforehand. Reading it, running it or following it as a link
sets that time again, also under the usual mount option `relatime`. This costs the build nothing.
"""

import os
import tempfile
from collections.abc import Container
from pathlib import Path

from kbench.core.errors import HostError
from kbench.system import process


def are_kept(folder: Path) -> bool:
    """Whether reading sets access times here. It does not on a `noatime` mount."""
    with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
        file.write(b"0")
        os.utime(file.fileno(), (0, 1))
        os.pread(file.fileno(), 1, 0)
        return os.fstat(file.fileno()).st_atime > 1


def reset(tree: Path, tracked: Container[str], known: Container[str]) -> None:
    """Zero the access times of the tracked files, except those already `known` to be read."""
    for name in _find(tree, "-newerat", "@1", "-printf", r"%P\0"):
        if (path := name.decode(errors="replace")) in tracked and path not in known:
            file = bytes(tree) + b"/" + name
            os.utime(file, ns=(0, os.lstat(file).st_mtime_ns), follow_symlinks=False)


def read_and_written(tree: Path, since: Path) -> tuple[set[str], set[str]]:
    """The files that were read since `reset`, and those that are newer than the file `since`."""
    read, written = ("-newerat", "@1", "-printf", r"r%P\0"), ("-newer", since, "-printf", r"w%P\0")
    found = [each.decode(errors="replace") for each in _find(tree, "(", *read, ",", *written, ")")]
    return {e[1:] for e in found if e[0] == "r"}, {e[1:] for e in found if e[0] == "w"}


def _find(tree: Path, *expression: str | Path) -> list[bytes]:
    done = process.run(["find", tree, "!", "-type", "d", *expression])
    if done.returncode:
        raise HostError(f"cannot list the work tree: {done.stderr.decode(errors='replace')}")
    return done.stdout.split(b"\0")[:-1]
