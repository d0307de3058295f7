"""Compiles a few objects of a kernel again, with debug information.

It runs the commands that Kbuild recorded in the work tree, on a copy of the sources beside it. So
the work tree stays as it is, at whichever commit it built last. If that is too far off, an object
does not compile or its code differs, which the caller must check.
"""

import filecmp
import re
import shlex
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from kbench.build.folder import write_files
from kbench.build.inputs import Inputs
from kbench.build.make import Make
from kbench.system import process

# What the debug information calls the folders of the sources.
TREE = "/kbench/linux/"
MODULE = "/kbench/kmod/"

_GENERATED = (
    *("linux/include/generated/**/*", "linux/arch/*/include/generated/**/*"),
    *("linux/tools/objtool/objtool", "kmod/features.inc"),
)
_PLAIN_SOURCE = re.compile(r"[\w/.+-]+\.[cS]", re.ASCII)  # a name that is safe in a shell command
_LARGEST = 256 << 20  # larger objects are ignored
_COMMAND = re.compile(r"^(?:saved)?cmd_\S+ := (.* -c -o .*)", re.M)
# The addr2line of some binutils names the wrong file under DWARF 5.
_FLAGS = "-g -gdwarf-4"


@dataclass(frozen=True)
class DebugObjects:
    tree: str  # git's id of the sources, with the build's fixes
    by_symbol: dict[str, list[Path]]  # static functions of several files can share a name
    make: Make

    def output(self, *argv: str | Path) -> str:
        """What a program prints. It reads the objects, so it is confined as the compiler was."""
        command = shlex.join(map(str, argv)).replace("$", "$$").replace("\n", " ")
        _run(self.make, f"all: ; -@{command} 2>/dev/null\n")
        return self.make.log.read_text(errors="replace")


@contextmanager
def compile_for_debugging(
    make: Make, inputs: Inputs, symbols: Collection[str]
) -> Iterator[DebugObjects]:
    """The objects that may define the symbols.

    The caller holds the lock of the recipe's build folder. `make` is for the copy of it.
    """
    built, copy = make.recipe.folder, make.folder
    shutil.rmtree(copy, ignore_errors=True)
    try:
        _copy_generated(built, copy)
        files_of = _defining_files(built, copy, _copy_sources(make, inputs), symbols)
        needed = sorted({source for found in files_of.values() for source in found})
        commands = [command for each in needed if (command := _command(built, copy, each))]
        if commands:
            _run(make, _makefile(commands))
        objects = {each: (copy / each).with_suffix(".o") for each in needed}
        made = {
            e for e, path in objects.items() if path.is_file() and path.stat().st_size < _LARGEST
        }
        by_symbol = {
            s: [objects[each] for each in sorted(found & made)] for s, found in files_of.items()
        }
        yield DebugObjects(make.job.tree, by_symbol, make)
    finally:
        shutil.rmtree(copy, ignore_errors=True)


def _run(make: Make, makefile: str) -> None:
    path = make.tree.with_name("Makefile")
    path.write_text(makefile)
    make("debug information", "-s", "-f", str(path))


def _copy_generated(built: Path, copy: Path) -> None:
    for path in (path for pattern in _GENERATED for path in built.glob(pattern) if path.is_file()):
        target = copy / path.relative_to(built)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, target)


def _copy_sources(make: Make, inputs: Inputs) -> list[str]:
    """Write the sources, and return those that make an object each, relative to the copy."""
    repo, copy, module = make.job.repo, make.folder, make.recipe.module
    write_files(copy / "kmod", module)
    with repo.scratch_index(make.job.tree) as env:
        into, paths = f"--prefix={copy}/linux/", "\0".join(inputs.sources).encode()
        command = "checkout-index", "--force", into, "-z", "--stdin"
        repo.git(*repo.without_filters(), *command, data=paths, env=env)
    files = [f"linux/{path}" for path in inputs.sources] + [f"kmod/{path}" for path in module]
    return [path for path in files if _PLAIN_SOURCE.fullmatch(path)]


def _defining_files(
    built: Path, copy: Path, sources: list[str], symbols: Collection[str]
) -> dict[str, set[str]]:
    """The files that may define each symbol, by the built objects or a changed file's text."""
    files_of: dict[str, set[str]] = {symbol: set() for symbol in symbols}
    objects = {f"{each[:-2]}.o": each for each in sources if (built / f"{each[:-2]}.o").is_file()}
    if objects:
        listing = process.run(["nm", "-A", "--defined-only", *objects], cwd=built).stdout
        for path, name in re.findall(r"^(\S+):\w+ [tTW] (\S+)$", listing.decode("latin-1"), re.M):
            if name in files_of and path in objects:
                files_of[name].add(objects[path])
    for source in sources:
        old, new = built / source, copy / source
        if not new.is_symlink() and not (old.is_file() and filecmp.cmp(old, new)):
            text = new.read_text(errors="replace")
            defined = set(re.findall(r"^(?:\w[^(\n]*?)?\b(\w+)\(", text, re.M))
            for symbol in (each for each in symbols if each.partition(".")[0] in defined):
                files_of[symbol].add(source)
    return files_of


def _command(built: Path, copy: Path, source: str) -> str | None:
    """Kbuild's command for the source. A new file borrows that of another in its folder."""
    path = built / source
    own = path.with_name(f".{path.stem}.o.cmd")
    for record in [own] if own.is_file() else sorted(path.parent.glob(".*.o.cmd")):
        found = _COMMAND.search(record.read_text(errors="replace"))
        stem = record.name[1:].removesuffix(".o.cmd")
        if found and f"{stem}{path.suffix}" in found[1]:
            command = re.sub(
                rf"(?<=[/. ]){re.escape(stem)}(?=\.[coS]\b)", lambda _: path.stem, found[1]
            )
            flags = f"{_FLAGS} -fdebug-prefix-map={copy}={Path(TREE).parent}"
            command = command.replace(f"{built}/", f"{copy}/")
            # From Linux 6.13 on, a module is compiled in its own folder.
            in_module = source.startswith("kmod/") and f"-o {copy}/" not in command
            folder = copy / ("kmod" if in_module else "linux")
            return f"cd {folder} && {command.replace(' -c -o ', f' {flags} -c -o ', 1)}"
    return None


def _makefile(commands: list[str]) -> str:
    """A makefile that runs every command, even if some fail. Kbuild has quoted them for make."""
    lines = [r"pound := \#", "all:"]
    for number, command in enumerate(commands):
        name = f"object{number}"
        lines += [f"{name} := {command}", f".PHONY: {name}", f"all: {name}"]
        lines += [f"{name}: ; -@$({name})"]
    return "\n".join(lines) + "\n"
