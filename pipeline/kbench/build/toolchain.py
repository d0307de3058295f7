"""The programs that turn a tree into a kernel, known by their contents and not by their names."""

import os
import re
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import msgspec

from kbench.core.errors import HostError, UsageError
from kbench.system import process
from kbench.system.files import digest, digest_files, load, write_atomic
from kbench.system.sandbox import behind_ccache

TOOLS = ("make", "gcc", "ld", "ccache", "flex", "bison", "bc", "perl", "gzip")
# Besides the compiler, these programs may change a kernel. The host need not have them all.
_PROGRAMS = (
    *("gcc", "as", "ld", "ar", "nm", "objcopy", "objdump", "readelf", "strip"),
    *("make", "flex", "bison", "bc", "perl", "awk", "gzip", "pahole", "rustc", "bindgen"),
)
PCH = Path(__file__).with_name("pch.sh")
_PCH_TOOLS = ("bash", "awk", "flock", "md5sum")

_FileStamp = tuple[str, int, int, int]  # a file's path, inode, size and ctime


@dataclass(frozen=True)
class Toolchain:
    compiler: str  # its name and version, for reports
    generators: str  # a digest of the compiler with its flags, the assembler and the linker
    digest: str  # covers those, the other programs, and all their libraries


def require() -> None:
    for tool in TOOLS:
        process.require(tool)


def identify(cc: str, folder: Path) -> Toolchain:
    """Identify the toolchain that is installed now. `folder` is the cache."""
    compiler = _compiler_version(cc)
    # The commands that the compiler would run show the programs and flags behind a wrapper.
    plan = _ask(cc, "-c", "-###", "-pipe", "-xc", "/dev/null", "-o", "/dev/null")
    commands = [line for line in plan.split("\n") if line.startswith(" ")]
    words = [word for line in commands for word in re.split(r"[\s\"=,]+", line)]
    named = [word for word in words if word.startswith("/")]
    generators = _files([behind_ccache(cc), *named, *map(shutil.which, ("as", "ld"))])
    # Take every match on PATH, since the first may be a wrapper around a later one.
    places = (shutil.which(name, path=each) for name in _PROGRAMS for each in os.get_exec_path())
    contents = _contents(tuple(dict.fromkeys((*generators, *_files(places)))), folder)
    versions = _ask("as", "--version"), _ask("ld", "--version")
    code = digest(*commands, *versions, *(contents[each] for each in generators))
    return Toolchain(compiler, code, digest(code, *contents.values()))


@cache
def knows(cc: str, flag: str) -> bool:
    return process.run([cc, flag, "-Werror", "-fsyntax-only", "-xc", "-"]).returncode == 0


def pch_version(cc: str) -> str:
    """A digest of the script that precompiles headers, or "" if this compiler cannot use it."""
    is_gcc = knows(cc, "-ftrack-macro-expansion=0")
    return digest_files(PCH) if is_gcc and all(map(shutil.which, _PCH_TOOLS)) else ""


def _ask(program: str, *arguments: str) -> str:
    argv = [os.path.abspath(process.require(program)), *arguments]  # noqa: PTH100 (keeps a link)
    done = process.run(argv, cwd=Path("/"), env={**os.environ, "LC_ALL": "C"})
    return (done.stdout + done.stderr).decode(errors="replace")


def _compiler_version(cc: str) -> str:
    done = process.run([cc, "--version"], env={**os.environ, "LC_ALL": "C"})
    if done.returncode:
        raise HostError(f"the compiler {cc} does not run: {done.stderr.decode(errors='replace')}")
    version = done.stdout.decode(errors="replace").partition("\n")[0]
    if not (version and _is_compiler(cc)):
        raise UsageError(f"--cc {cc} is not a C compiler that can build Linux")
    return Path(cc).name + " " + version.partition(" ")[2]


@cache
def _is_compiler(cc: str) -> bool:
    done = process.run([cc, "-E", "-P", "-xc", "-"], data=b"__GNUC__\n")
    if done.returncode not in (0, 1, 2):  # the compiler crashed
        raise HostError(f"the compiler {cc} does not run: {done.stderr.decode(errors='replace')}")
    return done.stdout.strip().isdigit()


def _files(paths: Iterable[str | Path | None]) -> tuple[_FileStamp, ...]:
    real = dict.fromkeys(Path(path).resolve() for path in paths if path)
    found = ((path, path.stat()) for path in real if path.is_file())
    return tuple((str(path), s.st_ino, s.st_size, s.st_ctime_ns) for path, s in found)


def _contents(programs: tuple[_FileStamp, ...], folder: Path) -> dict[_FileStamp, str]:
    """A digest of each program and library. They are read again only when one has changed."""
    loader = repr((os.environ.get("LD_LIBRARY_PATH"), _files(["/etc/ld.so.cache"])))
    note = folder / "probes" / f"toolchain-{digest(repr(programs), loader)}"
    known = load(note, dict[_FileStamp, str], msgpack=True)
    if known and tuple(known) == _files(each[0] for each in known):
        return known
    files = _files((*(each[0] for each in programs), *_libraries(programs, loader)))
    contents = {each: _content(each) for each in files}
    write_atomic(note, msgspec.msgpack.encode(contents))
    return contents


@cache
def _libraries(programs: tuple[_FileStamp, ...], loader: str) -> list[str]:
    listing = process.run(["ldd", *(each[0] for each in programs)]).stdout
    return re.findall(r"=> (/.*) \(", os.fsdecode(listing))


@cache
def _content(file: _FileStamp) -> str:
    return digest_files(Path(file[0]))
