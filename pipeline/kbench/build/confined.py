"""Compiles an untrusted commit in a copy of the work tree, inside the sandbox."""

import os
import subprocess
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from kbench.build import kconfig
from kbench.build.leftovers import LimitBroken, sanitize
from kbench.build.make import Make
from kbench.build.toolchain import TOOLS
from kbench.core.breakage import TIMED_OUT
from kbench.source.worktree import WorkTree
from kbench.system import process, sandbox

_WRITABLE = ("linux", "kmod", "pch")
_LOG_END = 4 << 20  # only this many bytes at the end of a log are read
_LONGEST_LINE = 4000


class UntrustedTree(WorkTree):
    def check_out(self, tree: str, *git_options: str) -> None:
        super().check_out(tree, *git_options, *self._repo.without_filters())
        sanitize(self.path, "")  # a patch can add links too


@dataclass(frozen=True, kw_only=True)
class ConfinedMake(Make):
    """The sandbox mounts the copy at the original's path, so Kbuild's records stay valid."""

    original: Path  # the trusted build folder
    sandboxed: bool
    timeout: float  # seconds since `start`, for all calls together
    start: float

    @property
    def recorded_tree(self) -> Path:
        return self.original / self.tree.name

    def _environment(self) -> dict[str, str]:
        env = super()._environment()
        if self.sandboxed:
            env |= dict.fromkeys(("HOME", "TMPDIR", "CCACHE_TEMPDIR"), "/tmp")
        return env | dict.fromkeys(
            ("CCACHE_READONLY", "CCACHE_READONLY_DIRECT", "CCACHE_NOSTATS"), "1"
        )

    def _run(self, argv: list[str], env: Mapping[str, str], log: IO[bytes]) -> int:
        folder = self.tree.parent
        if self.sandboxed:

            def inside(text: str) -> str:
                return text.replace(str(folder), str(self.original))

            self.ccache.mkdir(exist_ok=True)
            sandbox.hand_over_tree(folder)
            view = sandbox.View(
                cwd=self.recorded_tree,
                read={self.original: folder},
                write={self.original / n: folder / n for n in _WRITABLE if (folder / n).exists()},
                tools=(self.cc, *TOOLS),
                jobs=self.jobs,
            )
            env = {name: inside(value) for name, value in env.items()}
            started = sandbox.spawn(list(map(inside, argv)), view, env=env, stdout=log)
        else:
            started = process.spawn(argv, stdout=log, cwd=self.tree, env=env)
        with started as make:
            try:
                status = make.wait(max(self.start + self.timeout - time.monotonic(), 0))
            except subprocess.TimeoutExpired:
                limit = f"{self.timeout:g} s {TIMED_OUT}"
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
            text = log.read(_LOG_END).replace(bytes(self.original), bytes(self.tree.parent))
        return b"\n".join(line[:_LONGEST_LINE] for line in text.split(b"\n"))
