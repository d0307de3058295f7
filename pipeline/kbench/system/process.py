"""Child processes that never outlive kbench, even when kbench gets SIGKILL."""

import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from kbench.core.errors import HostError
from kbench.system.files import digest, digest_files

Argv = Sequence[str | Path]

# The guard leads the child's process group. Its standard input is a pipe that only kbench
# holds open, so the read ends when kbench does, however that happens.
_GUARD = ["/bin/sh", "-c", "read -r _; kill -KILL 0"]

_PACKAGES = {"qemu-system-x86_64": "qemu-system-x86", "lava-run": "lava-dispatcher"}
_PACKAGES |= {"ld": "binutils", "sysctl": "procps", "ping": "iputils-ping"}
_PACKAGES |= {"nft": "nftables", "wg": "wireguard-tools"}
_PACKAGES |= dict.fromkeys(("ip", "tc", "bridge"), "iproute2")
_groups: set[int] = set()


def package_of(program: str) -> str:
    """Debian's and Ubuntu's."""
    return _PACKAGES.get(program, Path(program).name)


def not_installed(program: str) -> str:
    return f"{program} is not installed (on Debian and Ubuntu: apt install {package_of(program)})"


def require(program: str) -> str:
    """The path of a program that kbench cannot go on without."""
    found = shutil.which(program)
    if found is None:
        raise HostError(not_installed(program))
    return found


@contextmanager
def spawn(
    argv: Argv,
    *,
    stdin: int | IO[bytes] = subprocess.DEVNULL,
    stdout: int | IO[bytes] = subprocess.PIPE,
    stderr: int | IO[bytes] = subprocess.STDOUT,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    inherit: Sequence[int] = (),
) -> Iterator[subprocess.Popen[bytes]]:
    """Start a program. Leaving the block kills it and all that it started.

    It gets no open file but its three streams and those in `inherit`.
    """
    require(str(argv[0]))
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        _GUARD, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, process_group=0
    ) as guard:
        _groups.add(guard.pid)
        try:
            with subprocess.Popen(
                argv,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                cwd=cwd,
                env=env,
                pass_fds=inherit,
                process_group=guard.pid,
            ) as child:
                try:
                    yield child
                finally:
                    _kill(guard.pid)
        finally:
            _groups.discard(guard.pid)


def _kill(group: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)


def kill_children() -> None:
    """End every running child, so that threads that wait for one return at an interruption."""
    for group in tuple(_groups):
        _kill(group)


def run(
    argv: Argv,
    *,
    data: bytes = b"",
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
) -> subprocess.CompletedProcess[bytes]:
    """Run a program to its end, with `data` as its input. The caller judges the exit code."""
    with tempfile.TemporaryFile() as source:
        source.write(data)
        source.seek(0)
        with spawn(argv, stdin=source, stderr=subprocess.PIPE, cwd=cwd, env=env) as child:
            out, err = child.communicate()
    return subprocess.CompletedProcess(argv, child.returncode, out, err)


def remove_tree(path: Path) -> None:
    """Remove a folder, however deep it is and whatever its modes. No link is followed."""
    if run(["rm", "-rf", "--", path]).returncode:
        run(["chmod", "-R", "u+rwX", "--", path])
        run(["rm", "-rf", "--", path])


def compile_program(source: Sequence[Path], flags: Sequence[str], folder: Path, name: str) -> Path:
    """Compile C that ships with kbench, once for each content. `source` may hold headers."""
    target = folder / f"{digest(digest_files(*source), *flags)}-{name}"
    if not target.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            output = Path(scratch) / name
            units = [path for path in source if path.suffix == ".c"]
            done = run(["gcc", "-o", output, *units, *flags])
            if done.returncode:
                raise HostError(f"cannot compile {name}:\n{done.stderr.decode(errors='replace')}")
            output.replace(target)
    return target
