"""Runs untrusted code in bubblewrap, where it sees only the toolchain and what it is given."""

import json
import os
import select
import shutil
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from kbench.core.errors import HostError
from kbench.system import process

NOBODY = 65534  # the sandbox's user, if kbench runs as root
MOST_PROCESSES = 1024
LARGEST_FILE = 4 << 30

_SYSTEM = tuple(map(Path, ("/", "/usr", "/usr/local")))
_TOOLCHAIN = ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "*-linux-*")
_SYSTEM_FILES = ("/usr/share", "/usr/local/share", "/etc/alternatives", "/etc/ld.so.cache")
_APPARMOR = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")


@dataclass(frozen=True, kw_only=True)
class View:
    """What a command sees. `read` and `write` map paths inside to paths of this host."""

    cwd: Path = Path("/")
    read: Mapping[Path, Path] = field(default_factory=dict)
    write: Mapping[Path, Path] = field(default_factory=dict)
    tools: Sequence[str] = ()  # programs that may be installed outside /usr
    jobs: int = 1
    largest_file: int = 0  # bytes; 0 stands for LARGEST_FILE


@contextmanager
def spawn(
    argv: process.Argv,
    view: View,
    *,
    env: Mapping[str, str],
    stdout: int | IO[bytes] = subprocess.PIPE,
) -> Iterator[subprocess.Popen[bytes]]:
    """Like `process.spawn`. Once the block is left, every process of the sandbox has ended."""
    bwrap, *words = _command(argv, view)
    with ExitStack() as stack:
        reading, writing = os.pipe()
        with os.fdopen(reading, "rb") as info:
            with os.fdopen(writing, "wb"):
                words = [process.require(bwrap), "--info-fd", str(writing), *words]
                child = stack.enter_context(
                    process.spawn(words, stdout=stdout, env=env, inherit=[writing])
                )
            said = info.read()
        if said:
            with suppress(ProcessLookupError):
                stack.callback(_end, os.pidfd_open(json.loads(said)["child-pid"]))
        yield child


def _end(first_process: int) -> None:
    """Kill the first process of a PID namespace and wait for it, since it is the last to end."""
    with suppress(ProcessLookupError):
        signal.pidfd_send_signal(first_process, signal.SIGKILL)
    ended = select.poll()
    ended.register(first_process)
    ended.poll()
    os.close(first_process)


def hand_over(path: bytes | Path) -> None:
    """Give a file to the user that the sandbox runs as."""
    if not os.geteuid():
        os.lchown(path, NOBODY, NOBODY)


def hand_over_tree(folder: Path) -> None:
    """Give all files to the sandbox's user. Those that it already owns keep their ctime."""
    if not os.geteuid():
        chown = ["-exec", "chown", "-h", f"{NOBODY}:{NOBODY}", "{}", "+"]
        done = process.run(["find", folder, "!", "-uid", str(NOBODY), *chown])
        if done.returncode:
            raise HostError(f"cannot hand {folder} to the sandbox: {_first_line(done.stderr)}")


def _first_line(output: bytes) -> str:
    return output.decode(errors="replace").strip().partition("\n")[0]


def _command(argv: process.Argv, view: View) -> list[str]:
    words = ["bwrap", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    words += [f"--unshare-{kind}" for kind in ("pid", "net", "ipc", "uts", "cgroup-try")]
    words += ["--hostname", "kbench", "--proc", "/proc", "--dev", "/dev"]
    words += [word for at in ("/tmp", "/dev/shm") for word in ("--perms", "1777", "--tmpfs", at)]
    mounts = [("--ro-bind", path, path) for path in _toolchain(view.tools)]
    mounts += [("--ro-bind", *pair) for pair in view.read.items()]
    mounts += [("--bind", *pair) for pair in view.write.items()]
    # bubblewrap would otherwise make these folders readable by their owner alone.
    for folder in sorted({folder for _, inside, _ in mounts for folder in inside.parents}):
        words += ["--dir", str(folder)]
    words += [word for how, inside, outside in mounts for word in (how, str(outside), str(inside))]
    words += ["--remount-ro", "/", "--chdir", "/"]
    if os.geteuid():
        words += ["--unshare-user", "--"]
    else:
        # Even without capabilities root owns the devices, and no limit on processes binds it.
        words += ["--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID", "--", "setpriv"]
        words += [f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", "--inh-caps=-all"]
    limits = [
        f"--nproc={MOST_PROCESSES + 8 * view.jobs}",
        f"--fsize={view.largest_file or LARGEST_FILE}",
    ]
    return [*words, "prlimit", *limits, "--core=0", "env", "-C", *map(str, [view.cwd, *argv])]


def _toolchain(tools: Sequence[str]) -> list[Path]:
    """The system's programs and libraries, and the installations that `tools` come from."""
    paths = [path for prefix in _SYSTEM for path in _parts(prefix)]
    paths += filter(Path.exists, map(Path, _SYSTEM_FILES))
    for found in filter(None, map(behind_ccache, tools)):
        for program in dict.fromkeys((found.absolute(), found.resolve())):
            if any(map(program.is_relative_to, paths)):
                continue
            prefix = program.parent.parent
            personal = prefix in (Path.home(), Path.home() / ".local")
            installed = program.parent.name == "bin" and not personal
            paths += _parts(prefix) if installed else [program]
    return paths


def behind_ccache(tool: str) -> Path | None:
    """The real program of this name. A link to ccache runs the next one on PATH."""
    for folder in os.get_exec_path():
        found = shutil.which(tool, path=folder)
        if found and (tool == "ccache" or Path(found).resolve().name != "ccache"):
            return Path(found)
    return None


def _parts(prefix: Path) -> Iterator[Path]:
    return (path for part in _TOOLCHAIN for path in prefix.glob(part) if path.is_dir())


def problem(cc: str = "gcc") -> tuple[str, str] | None:
    """Why the compiler does not run in the sandbox on this host, and the remedy."""
    if not shutil.which("bwrap"):
        return "bubblewrap is not installed", "apt install bubblewrap"
    # As in a build, there is a home: the compiler may be a link to ccache, which needs one.
    env = {"PATH": os.environ.get("PATH", os.defpath), "HOME": "/tmp", "LC_ALL": "C"}
    done = process.run(_command(["true"], View()), env=env)
    if done.returncode:
        remedy = "allow user namespaces; in a container, allow them and run as an ordinary user"
        if _APPARMOR.exists() and _APPARMOR.read_text().strip() == "1":
            remedy = f"sudo sysctl kernel.{_APPARMOR.name}=0, or give bwrap an AppArmor profile"
    elif shutil.which(cc):
        done = process.run(_command([cc, "-E", "-xc", "-"], View(tools=[cc])), env=env)
        remedy = f"install {cc} where every user can run it, with its bin/ and lib/ side by side"
    said = _first_line(done.stderr)
    return (said or f"exit code {done.returncode}", remedy) if done.returncode else None


def require(cc: str = "gcc") -> None:
    if found := problem(cc):
        raise HostError(
            f"untrusted code needs the sandbox, which cannot start: {found[0]}\n"
            f"to mend: {found[1]}\nor, if you trust this code: --sandbox off"
        )
