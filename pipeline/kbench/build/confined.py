"""Compiles an untrusted commit in a copy of the work tree, inside the sandbox.

What its checkout or its make leaves in the copy is then made safe for kbench to read.
"""

import os
import posixpath
import subprocess
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from kbench.build import kconfig
from kbench.build.make import Make
from kbench.build.toolchain import TOOLS
from kbench.core.breakage import TIMED_OUT
from kbench.core.errors import CommitError
from kbench.source.worktree import WorkTree
from kbench.system import process, sandbox

_WRITABLE = ("linux", "kmod", "pch")
_LOG_END = 4 << 20  # only this many bytes at the end of a log are read
_LONGEST_LINE = 4000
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


class UntrustedTree(WorkTree):
    def check_out(self, tree: str, *git_options: str) -> None:
        super().check_out(tree, *git_options, *self._repo.without_filters())
        sanitize(self.path, "")  # a patch can add links too


@dataclass(frozen=True, kw_only=True)
class ConfinedMake(Make):
    """The sandbox mounts the copy at the original's path, so Kbuild's records stay valid."""

    original: Path  # the trusted build folder
    own_ccache: bool = True  # it gets only the objects that were copied with the tree
    start: float = field(default_factory=time.monotonic)  # the timeout is for all calls together

    @property
    def recorded_tree(self) -> Path:
        return self.original / self.tree.name

    @property
    def work_tree(self) -> WorkTree:
        return UntrustedTree(self.job.repo, self.folder)

    def _environment(self) -> dict[str, str]:
        env = super()._environment()
        if self.recipe.settings.sandbox != "off":
            env |= dict.fromkeys(("HOME", "TMPDIR", "CCACHE_TEMPDIR"), "/tmp")
        return env | dict.fromkeys(
            ("CCACHE_READONLY", "CCACHE_READONLY_DIRECT", "CCACHE_NOSTATS"), "1"
        )

    def _run(self, argv: list[str], env: Mapping[str, str], log: IO[bytes]) -> int:
        folder, settings = self.folder, self.recipe.settings
        if settings.sandbox != "off":

            def inside(text: str) -> str:
                return text.replace(str(folder), str(self.original))

            self.ccache.mkdir(exist_ok=True)
            sandbox.hand_over_tree(folder)
            view = sandbox.View(
                cwd=self.recorded_tree,
                read={self.original: folder},
                write={self.original / n: folder / n for n in _WRITABLE if (folder / n).exists()},
                tools=(settings.cc, *TOOLS),
                jobs=settings.jobs,
            )
            env = {name: inside(value) for name, value in env.items()}
            started = sandbox.spawn(list(map(inside, argv)), view, env=env, stdout=log)
        else:
            started = process.spawn(argv, stdout=log, cwd=self.tree, env=env)
        with started as make:
            try:
                status = make.wait(max(self.start + settings.build_timeout - time.monotonic(), 0))
            except subprocess.TimeoutExpired:
                limit = f"{settings.build_timeout:g} s {TIMED_OUT}"
                raise LimitBroken(f"it did not end in {limit}", log=self._log_bytes()) from None
        for name in _WRITABLE:
            sanitize(folder / name, Path(self.machine.image).name)
        config = self.tree / ".config"
        if config.exists() and kconfig.is_compressed(config.read_bytes()):
            raise LimitBroken("its .config is not text")
        return status

    def _log_bytes(self) -> bytes:
        with self.log.open("rb") as log:
            log.seek(max(log.seek(0, os.SEEK_END) - _LOG_END, 0))
            text = log.read(_LOG_END).replace(bytes(self.original), bytes(self.folder))
        return b"\n".join(line[:_LONGEST_LINE] for line in text.split(b"\n"))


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
