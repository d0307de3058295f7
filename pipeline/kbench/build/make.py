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
from kbench.build.patches import Fix
from kbench.build.remote_cache import GIVE_UP
from kbench.core.errors import HostError
from kbench.core.machines import MACHINES, Machine
from kbench.system import process
from kbench.system.files import digest_files, write_atomic, write_program

_CCACHE = Path(__file__).with_name("ccache.sh")
_PCH = Path(__file__).with_name("pch.sh")
_PCH_TOOLS = ("bash", "awk", "flock", "md5sum")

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
def _knows(cc: str, flag: str) -> bool:
    return process.run([cc, flag, "-Werror", "-fsyntax-only", "-xc", "-"]).returncode == 0


@cache
def _nm() -> str:
    """Kbuild can run nm on every object. Plain nm first loads all linker plugins, even LLVM's."""
    works = shutil.which("gcc-nm") and process.run(["gcc-nm", "--version"]).returncode == 0
    return "gcc-nm" if works else "nm"


def pch_version(cc: str) -> str:
    """A digest of the script that precompiles headers, or "" if this compiler cannot use it."""
    is_gcc = _knows(cc, "-ftrack-macro-expansion=0")
    return digest_files(_PCH) if is_gcc and all(map(shutil.which, _PCH_TOOLS)) else ""


@dataclass(frozen=True)
class Make:
    tree: Path
    arch: str
    cc: str
    jobs: int
    ccache: Path
    ccache_limit_gb: float
    fixes: Sequence[Fix] = ()
    align: bool = False
    pch: str = ""  # a `pch_version`
    ccache_namespace: str = ""
    recompile: bool = False  # take nothing from ccache
    keep_objects: bool = True  # add new objects to ccache
    has_toolchain: Callable[[], bool] = lambda: True  # whether the toolchain is still the same
    # The remote cache and the farm. Each adds variables to a make, and may write in the folder.
    remote_services: Sequence[Callable[[Path], AbstractContextManager[dict[str, str]]]] = ()

    @property
    def machine(self) -> Machine:
        return MACHINES[self.arch]

    @property
    def log(self) -> Path:
        return self.tree.parent / "build.log"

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
        argv = [
            "make",
            f"-j{self.jobs}",
            "--eval=.DELETE_ON_ERROR:",
            *self._variables(),
            *arguments,
        ]
        with self.log.open("wb") as log, self._precompiling() as prefix, ExitStack() as stack:
            # Reserve room in the log, or a full disk would swallow the words "No space left".
            process.run(["fallocate", "--keep-size", "--length=256K", self.log])
            env = self._environment() | prefix
            for service in self.remote_services:
                env |= stack.enter_context(service(self.tree.parent))
            status = self._run(argv, env, log)
        if status < 0:
            raise HostError(f"cannot build {what}: make was killed by signal {-status}")
        if status:
            # On a full disk a long log is cut short, and this raises the true cause.
            write_atomic(self.log.with_suffix(".room"), bytes(1 << 20))
            text = self._log_bytes().decode(errors="replace")
            text = text.replace(f"{self.tree}/", "").replace(f"{self.tree.parent}/", "")
            raise explain(text, what, self.tree)

    def drop_cached_objects(self) -> None:
        evict = "--evict-namespace", self.pch + self.ccache_namespace
        process.run(["ccache", *evict], env={**os.environ, "CCACHE_DIR": str(self.ccache)})

    def steps_done(self) -> str:
        steps = self._log_bytes().count(b"\n  CC ") if self.log.exists() else 0
        return f"{steps} files compiled"

    def _run(self, argv: list[str], env: Mapping[str, str], log: IO[bytes]) -> int:
        with process.spawn(argv, stdout=log, cwd=self.tree, env=env) as make:
            return make.wait()

    def _log_bytes(self) -> bytes:
        return self.log.read_bytes()

    def _variables(self) -> list[str]:
        # Flags go into CC because the boot code's Makefiles drop KCFLAGS.
        cc = ["ccache", self.cc, *(flag for fix in self.fixes for flag in fix.cflags)]
        cc += [flag for fix in self.fixes for flag in fix.optional_cflags if _knows(self.cc, flag)]
        host = ["ccache", "gcc", *(flag for fix in self.fixes for flag in fix.hostcflags)]
        ld = ["ld", *(flag for fix in self.fixes for flag in fix.ldflags)]
        return [
            f"ARCH={self.arch}",
            *self.machine.make_variables,
            f"CC={shlex.join(cc)}",
            f"HOSTCC={shlex.join(host)}",
            f"LD={shlex.join(ld)}",
            f"NM={_nm()}",
            *(["KCFLAGS=-falign-functions=64"] if self.align else []),
            *(variable for fix in self.fixes for variable in fix.make),
        ]

    def _environment(self) -> dict[str, str]:
        env = {name: os.environ[name] for name in _KEPT if name in os.environ} | _REPRODUCIBLE
        if self.recompile:
            env["CCACHE_RECACHE"] = "1"
        if not self.keep_objects:
            env["CCACHE_READONLY"] = "1"
        if namespace := self.pch + self.ccache_namespace:
            env["CCACHE_NAMESPACE"] = namespace
        return env | {
            "PATH": f"{self._shims()}:{env.get('PATH', os.defpath)}",
            "GIT_CEILING_DIRECTORIES": str(self.tree.parent),
            "CCACHE_DIR": str(self.ccache),
            "CCACHE_BASEDIR": str(self.tree.parent),
            "CCACHE_MAXSIZE": f"{self.ccache_limit_gb * 1000:.0f}M",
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
        folder = self.tree.parent / "pch"
        if folder.exists():
            shutil.rmtree(folder)
        write_program(folder / _PCH.name, _PCH.read_text())
        try:
            yield {"CCACHE_PREFIX": str(folder / _PCH.name)} if self.pch else {}
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _shims(self) -> Path:
        """Write the wrappers that come first on make's PATH, and return their folder."""
        gzip = self.tree.parent / "bin/gzip"
        ccache = shlex.quote(process.require("ccache"))
        start = f'#!/bin/sh\n{GIVE_UP}real_ccache() {{ {ccache} "$@"; }}\n'
        write_program(gzip.with_name("ccache"), start + _CCACHE.read_text())
        # Every kernel compresses its image with `gzip -9`; the last level given wins.
        write_program(gzip, f'#!/bin/sh\nexec {shlex.quote(process.require("gzip"))} "$@" -1\n')
        for name in "cat", "cp":
            real = shlex.quote(process.require(name))
            write_program(gzip.with_name(name), f'{_READ_FIRST}exec {real} "$@"\n')
        return gzip.parent
