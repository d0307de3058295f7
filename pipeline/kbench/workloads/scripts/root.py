"""The guest's files for a scenario's scripts: the host's own tools, and what the scenario names."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path, PurePath, PurePosixPath

from kbench.core.errors import HostError, UsageError
from kbench.core.scenarios import Scenario
from kbench.guest.cpio import Link
from kbench.routes.identity import Tables
from kbench.system import process
from kbench.system.files import digest
from kbench.system.text import decode
from kbench.workloads.scripts.keys import WORK

TIMEOUT_S = 60
NEEDED = ("sh", "ip", "sysctl")  # on the host
# The guest gets those that the host has. BusyBox would run its own `ip` in place of iproute2's.
_TOOLS = """
    sh ip sysctl ss awk basename cat chmod cmp cp cut date dd diff dirname dmesg echo env expr false
    find getconf grep head id kill ln ls mkdir mkfifo mktemp mount mv nice nproc nsenter od paste
    pkill printf readlink realpath rm rmdir sed seq setsid sleep sort stat tail taskset tee test
    timeout touch tr true umount uname uniq unshare wc which xargs yes
"""
_LINKS = {
    **{"bin": "usr/bin", "sbin": "usr/bin", "usr/sbin": "usr/bin"},
    **{"lib": "usr/lib", "lib64": "usr/lib", "usr/lib64": "usr/lib"},
    **{"var/run": "run", "var/tmp": "tmp", "dev/fd": "proc/self/fd"},
    **{f"dev/std{name}": f"proc/self/fd/{fd}" for fd, name in enumerate(("in", "out", "err"))},
}
_OWN_FILES = {
    "etc/passwd": b"root:x:0:0::/work:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
    "etc/group": b"root:x:0:\nnogroup:x:65534:\n",
    "etc/hosts": b"127.0.0.1 localhost\n::1 localhost\n",
    # It stands for each program of the host that a script may call and the guest lacks.
    "kbench/stand-in": b'#!/bin/sh\necho "${0##*/}" >>/kbench/called\nexit 127\n',
}
_NAME_TABLES = ("/etc/protocols", "/etc/services")
_MOST_BYTES, _MOST_FILES = 512 << 20, 20_000
_ELF, _X86_64 = b"\x7fELF", re.compile(rb"\x7fELF\x02\x01.{12}\x3e\x00", re.S)
_LIBRARY = re.compile(r"^\t(?:(\S+) => )?(/.*) \(0x\w+\)$", re.M)
_LOADER = re.compile(rb"\0(/[\w/.+-]*/ld-[\w.-]+)\0")  # a program names it in its first page
# As ldd, which takes five times as long.
_LIST_LIBRARIES = 'while [ $# != 0 ]; do "$1" --list "$2" || exit; shift 2; done'


@dataclass(frozen=True)
class Root:
    files: Mapping[str, bytes]  # by path, relative to the guest's root
    absent: frozenset[str]  # words of the scripts that name other programs of the host

    @cached_property
    def digest(self) -> str:
        return digest(*(part for pair in sorted(self.files.items()) for part in pair))

    @property
    def recipe(self) -> str:
        return digest(self.digest, *sorted(self.absent))

    @property
    def memory_mb(self) -> int:
        """For the archive and the files, which may fill only half of the memory."""
        return (3 * sum(map(len, self.files.values())) >> 26) * 64 + 64

    def has_program(self, name: str) -> bool:
        places = WORK / name, PurePosixPath("/usr/bin", name)
        return any(_real(os.path.normpath(each)) in self.files for each in places)

    def members(self) -> dict[str, bytes | Link]:
        links = {name: Link(f"/{target}") for name, target in _LINKS.items()}
        links |= {f"kbench/absent/{name}": Link("../stand-in") for name in sorted(self.absent)}
        return {**self.files, **links, f"{WORK.name}/.keep": b""}


def find_program(name: str) -> Path | None:
    found = shutil.which(name, path=_search_path())
    return Path(found) if found else None


def gather(scenario: Scenario, tables: Tables) -> Root:
    host_files = tables.host_files.get(scenario.name, {})  # as keys.py has found them
    sources = tuple((place, path, _stamp(path)) for place, path in _expanded(host_files))
    return _gather(scenario, sources)


@cache
def _gather(scenario: Scenario, sources: tuple[tuple[str, Path, object], ...]) -> Root:
    keys, paths = scenario.options or {}, {place: path for place, path, _ in sources}
    scripts = {key: keys[key].replace("\r\n", "\n") for key in keys.keys() & {"setup", "command"}}
    files = (
        _tools() | _OWN_FILES | {f"kbench/{key}": text.encode() for key, text in scripts.items()}
    )
    files["kbench/timeout"] = b"%d" % keys.get("timeout", TIMEOUT_S)
    files |= {place: path.read_bytes() for place, path in paths.items()}

    first_words = (text.split()[0] for text in scripts.values())
    names = [*keys.get("programs", ()), *filter(_is_on_host, first_words)]
    wanted = {_real(WORK / name) for name in names if "/" in name}
    programs = {place: path for place, path in paths.items() if place in wanted}
    programs |= {f"usr/bin/{name}": _require(name) for name in names if "/" not in name}
    files |= _with_dependencies(programs)

    texts = [*scripts.values()]
    texts += (decode(files[at]) for at in paths if _is_script(files[at], at in programs, at))
    words = {word for text in texts for word in re.findall(r"\w[\w.+-]*", text, re.A)}
    absent = (each for each in words & _host_programs() if f"usr/bin/{each}" not in files)
    return Root(dict(sorted(files.items())), frozenset(absent))


def _is_script(content: bytes, is_program: bool, place: str) -> bool:
    return (is_program or place.endswith(".sh")) and b"\0" not in content


def _real(place: str | PurePath) -> str:
    """The path without its leading slash, and without the guest's links."""
    path = str(place).lstrip("/")
    link = next((name for name in _LINKS if path.startswith(f"{name}/")), None)
    return _LINKS[link] + path.removeprefix(link) if link else path


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_ctime_ns


def _expanded(host_files: Mapping[str, Path]) -> Iterator[tuple[str, Path]]:
    """Lists the files in folders too, and refuses too much before any is read."""
    count = size = 0
    for place, top in sorted(host_files.items()):
        if not (top.is_file() or top.is_dir()):
            raise UsageError(f"{top} is neither a regular file nor a folder")
        for path in filter(Path.is_file, top.rglob("*") if top.is_dir() else [top]):
            # A link in a folder could bring any file of the host along.
            if not path.resolve().is_relative_to(top.resolve()):
                raise UsageError(f"{path} is a link out of its folder: name that file by itself")
            count, size = count + 1, size + path.stat().st_size
            if count > _MOST_FILES or size > _MOST_BYTES:
                raise UsageError(
                    f"{top} is too large for the guest's memory: a scenario's files may be "
                    f"{_MOST_FILES:,} at most, with {_MOST_BYTES >> 20} MiB in all"
                )
            yield _real(PurePosixPath(place, path.relative_to(top))), path


def _search_path() -> str:
    return f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin"


@cache
def _host_programs() -> frozenset[str]:
    folders = (Path(each) for each in _search_path().split(":") if each.startswith("/"))
    return frozenset(path.name for folder in folders for path in folder.glob("*"))


def _is_on_host(name: str) -> bool:
    return "/" not in name and bool(find_program(name))


def _require(name: str) -> Path:
    if found := find_program(name):
        return found
    raise HostError(f"{process.not_installed(name)}, and the guest gets its programs from here")


@cache
def _tools() -> dict[str, bytes]:
    for name in NEEDED:
        _require(name)
    found = {f"usr/bin/{name}": path for name in _TOOLS.split() if (path := find_program(name))}
    tables = {name[1:]: Path(name).read_bytes() for name in _NAME_TABLES if Path(name).is_file()}
    return _with_dependencies(found) | tables


def _with_dependencies(programs: Mapping[str, Path]) -> dict[str, bytes]:
    """The programs, the interpreters of those that are scripts, and the libraries of the others."""
    files: dict[str, bytes] = {}
    pending, binaries = dict(programs), []
    while pending:
        place, path = pending.popitem()
        files[place] = _as_program(path)
        if files[place].startswith(_ELF) and (loader := _LOADER.search(files[place][:4096])):
            binaries += [Path(os.fsdecode(loader[1])), path.absolute()]
        pending |= {at: each for at, each in _interpreters(files[place]) if at not in files}
    return files | dict(_libraries(binaries))


def _as_program(path: Path) -> bytes:
    content = path.read_bytes()
    if content.startswith(_ELF):
        if not _X86_64.match(content):
            raise UsageError(f"{path} is for another architecture, and the guest is x86-64")
        return content
    if path.suffix in (".c", ".cc", ".cpp"):
        raise UsageError(f"{path} is source code: compile it, and give the program")
    # A script may end in packed data, so only one that starts as Windows saves text is converted.
    if content.startswith(b"#!") and not re.match(rb"[^\n]*\r\n", content):
        return content
    text = decode(content).replace("\r\n", "\n")
    if not text.strip() or "\0" in text:
        raise UsageError(f"{path} is {'empty' if not text.strip() else 'no script or ELF program'}")
    return text.encode()


def _interpreters(content: bytes) -> Iterator[tuple[str, Path]]:
    first_line = re.match(rb"#![ \t]*(\S+)(.*)", content)
    if not first_line:
        return
    path = Path(os.fsdecode(first_line[1]))
    yield _real(path), path if path.is_file() else _require(path.name)
    words = (each for each in os.fsdecode(first_line[2]).split() if not re.match(r"-|\w+=", each))
    if path.name == "env" and (name := next(words, None)):
        yield f"usr/bin/{name}", _require(name)


def _libraries(binaries: Sequence[Path]) -> Iterator[tuple[str, bytes]]:
    """`binaries` has each program after its loader. All but the loaders go into one folder."""
    listed = process.run(["/bin/sh", "-c", _LIST_LIBRARIES, "sh", *binaries])
    if listed.returncode:
        raise UsageError(f"a program lacks a library: {os.fsdecode(listed.stderr).strip()}")
    found: dict[str, Path] = {}
    for name, source in _LIBRARY.findall(os.fsdecode(listed.stdout)):
        place = f"usr/lib/{name}" if name and "/" not in name else _real(name or source)
        if not found.setdefault(place, Path(source)).samefile(source):
            raise UsageError(f"the programs need two libraries called {Path(place).name}")
    # The C library loads this one when a thread exits.
    if (libc := found.get("usr/lib/libc.so.6")) and libc.with_name("libgcc_s.so.1").exists():
        found.setdefault("usr/lib/libgcc_s.so.1", libc.with_name("libgcc_s.so.1"))
    yield from ((place, path.read_bytes()) for place, path in found.items())
