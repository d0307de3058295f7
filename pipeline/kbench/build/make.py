"""Running the kernel's own make, reproducibly and through ccache."""

import os
import shlex
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO

from kbench.build.diagnosis import explain
from kbench.build.housekeeping import CCACHE_SHARE
from kbench.build.job import BuildJob
from kbench.build.recipe import Recipe
from kbench.build.remote_cache import GIVE_UP
from kbench.build.toolchain import PCH, knows
from kbench.core.errors import HostError
from kbench.core.machines import MACHINES, Machine
from kbench.source.worktree import WorkTree
from kbench.system import process
from kbench.system.files import digest, write_atomic, write_program

_CCACHE = Path(__file__).with_name("ccache.sh")
_MODULE_CCACHE_GB = 0.2

# On btrfs and XFS, cat and cp share a file's blocks without reading it, and set no access time.
_READ_FIRST = """\
#!/bin/sh
for file in "$@" /dev/stdin; do
	[ ! -f "$file" ] || head -c 1 -- "$file" >/dev/null 2>&1
done
"""

# A tree's Makefiles run as the user, so they get none of the user's secrets or make flags.
_KEPT = ("PATH", "HOME", "TMPDIR", "LD_LIBRARY_PATH")
_REPRODUCIBLE = {
    "LC_ALL": "C",
    "TZ": "UTC",
    "KBUILD_BUILD_TIMESTAMP": "Thu Jan  1 00:00:00 UTC 1970",
    "KBUILD_BUILD_USER": "kbench",
    "KBUILD_BUILD_HOST": "kbench",
    "KBUILD_BUILD_VERSION": "1",
    "KCONFIG_NOTIMESTAMP": "1",
    "LOCALVERSION": "",
}


@cache
def _nm() -> str:
    """Kbuild can run nm on every object. Plain nm first loads all linker plugins, even LLVM's."""
    works = shutil.which("gcc-nm") and process.run(["gcc-nm", "--version"]).returncode == 0
    return "gcc-nm" if works else "nm"


@dataclass(frozen=True)
class Make:
    recipe: Recipe
    job: BuildJob
    folder: Path  # holds the tree, the log and kbench's wrappers
    # The remote cache and the farm. Each adds variables to a make, and may write in the folder.
    remote_services: Sequence[Callable[[Path], AbstractContextManager[dict[str, str]]]] = ()
    recompile: bool = False  # take nothing from ccache
    plain_headers: bool = False  # whatever the recipe says
    own_ccache: bool = False  # use the small one in the folder, not the one that all trees share

    @property
    def tree(self) -> Path:
        return self.folder / "linux"

    @property
    def work_tree(self) -> WorkTree:
        return WorkTree(self.job.repo, self.folder)

    @property
    def machine(self) -> Machine:
        return MACHINES[self.recipe.arch]

    @property
    def pch(self) -> str:
        return "" if self.plain_headers else self.recipe.pch

    @property
    def ccache(self) -> Path:
        shared = self.recipe.settings.cache.absolute() / "kbench-ccache"
        return self.folder / "ccache" if self.own_ccache else shared

    @property
    def log(self) -> Path:
        return self.folder / "build.log"

    @property
    def recorded_tree(self) -> Path:
        """The tree's path in Kbuild's records."""
        return self.tree

    @property
    def flags(self) -> str:
        """All that kbench adds to the tree's own commands."""
        return repr((self._variables(), self.pch))

    def __call__(self, what: str, *arguments: str) -> None:
        # Old trees leave a half-written target behind, which the next make takes for finished.
        options = f"-j{self.recipe.settings.jobs}", "--eval=.DELETE_ON_ERROR:"
        argv = ["make", *options, *self._variables(), *arguments]
        with self.log.open("wb") as log, self._precompiling() as prefix, ExitStack() as stack:
            # Reserve room in the log, or a full disk would swallow the words "No space left".
            process.run(["fallocate", "--keep-size", "--length=256K", self.log])
            env = self._environment() | prefix
            for service in self.remote_services:
                env |= stack.enter_context(service(self.folder))
            status = self._run(argv, env, log)
        if status < 0:
            raise HostError(f"cannot build {what}: make was killed by signal {-status}")
        if status:
            # On a full disk a long log is cut short, and this raises the true cause.
            write_atomic(self.log.with_suffix(".room"), bytes(1 << 20))
            text = self._log_bytes().decode(errors="replace")
            text = text.replace(f"{self.tree}/", "").replace(f"{self.folder}/", "")
            raise explain(text, what, self.tree)

    def drop_cached_objects(self) -> None:
        evict = "--evict-namespace", self._namespace()
        process.run(["ccache", *evict], env={**os.environ, "CCACHE_DIR": str(self.ccache)})

    def steps_done(self) -> str:
        steps = self._log_bytes().count(b"\n  CC ") if self.log.exists() else 0
        return f"{steps} files compiled"

    def _run(self, argv: list[str], env: Mapping[str, str], log: IO[bytes]) -> int:
        with process.spawn(argv, stdout=log, cwd=self.tree, env=env) as make:
            return make.wait()

    def _log_bytes(self) -> bytes:
        return self.log.read_bytes()

    def _namespace(self) -> str:
        return self.pch + digest(self.recipe.tools, self.job.namespace)

    def _variables(self) -> list[str]:
        compiler, fixes = self.recipe.settings.cc, self.job.fixes
        # Flags go into CC because the boot code's Makefiles drop KCFLAGS.
        cc = ["ccache", compiler, *(flag for fix in fixes for flag in fix.cflags)]
        cc += [flag for fix in fixes for flag in fix.optional_cflags if knows(compiler, flag)]
        host = ["ccache", "gcc", *(flag for fix in fixes for flag in fix.hostcflags)]
        ld = ["ld", *(flag for fix in fixes for flag in fix.ldflags)]
        return [
            f"ARCH={self.recipe.arch}",
            *self.machine.make_variables,
            f"CC={shlex.join(cc)}",
            f"HOSTCC={shlex.join(host)}",
            f"LD={shlex.join(ld)}",
            f"NM={_nm()}",
            *(["KCFLAGS=-falign-functions=64"] if self.recipe.align else []),
            *(variable for fix in fixes for variable in fix.make),
        ]

    def _environment(self) -> dict[str, str]:
        env = {name: os.environ[name] for name in _KEPT if name in os.environ} | _REPRODUCIBLE
        if self.recompile:
            env["CCACHE_RECACHE"] = "1"
        if self.job.absent:  # a ccache hit would hide a search for absent files
            env["CCACHE_READONLY"] = "1"
        shared_gb = self.recipe.settings.cache_limit_gb * CCACHE_SHARE
        limit_gb = _MODULE_CCACHE_GB if self.own_ccache else shared_gb
        return env | {
            "PATH": f"{self._shims()}:{env.get('PATH', os.defpath)}",
            "GIT_CEILING_DIRECTORIES": str(self.folder),
            "CCACHE_DIR": str(self.ccache),
            "CCACHE_NAMESPACE": self._namespace(),
            "CCACHE_BASEDIR": str(self.folder),
            "CCACHE_MAXSIZE": f"{limit_gb * 1000:.0f}M",
            "CCACHE_COMPILERCHECK": "content",
            "CCACHE_NOHASHDIR": "1",
            # A hit must read the headers too, for their access times.
            "CCACHE_NOINODECACHE": "1",
            # A miss then costs no extra run of the preprocessor.
            "CCACHE_DEPEND": "1",
            # Nothing else writes the tree, so a header that was just generated is safe to hash.
            "CCACHE_SLOPPINESS": "include_file_ctime,include_file_mtime",
        }

    @contextmanager
    def _precompiling(self) -> Iterator[dict[str, str]]:
        """Yield the variable that makes ccache run pch.sh on a miss, in a fresh folder."""
        folder = self.folder / "pch"
        if folder.exists():
            shutil.rmtree(folder)
        write_program(folder / PCH.name, PCH.read_text())
        try:
            yield {"CCACHE_PREFIX": str(folder / PCH.name)} if self.pch else {}
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _shims(self) -> Path:
        """Write the wrappers that come first on make's PATH, and return their folder."""
        gzip = self.folder / "bin/gzip"
        ccache = shlex.quote(process.require("ccache"))
        start = f'#!/bin/sh\n{GIVE_UP}real_ccache() {{ {ccache} "$@"; }}\n'
        write_program(gzip.with_name("ccache"), start + _CCACHE.read_text())
        # Every kernel compresses its image with `gzip -9`; the last level given wins.
        write_program(gzip, f'#!/bin/sh\nexec {shlex.quote(process.require("gzip"))} "$@" -1\n')
        for name in "cat", "cp":
            real = shlex.quote(process.require(name))
            write_program(gzip.with_name(name), f'{_READ_FIRST}exec {real} "$@"\n')
        return gzip.parent
