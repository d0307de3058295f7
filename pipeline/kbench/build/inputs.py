"""Which files of a tree a build depends on. When in doubt, a file counts."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Container, Iterable, Mapping
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from kbench.core.machines import MACHINES
from kbench.system.files import digest

_SOURCE = (".c", ".h", ".S")
_MACHINE_CODE = {
    f"{folder}/"
    for machine in MACHINES.values()
    for folder in (machine.source_folder, f"arch/{machine.arch}")
}
# Scripts and host tools read these in ways that leave no trace in Kbuild's .cmd files.
_ALWAYS = (
    "scripts/",
    "usr/",
    *(f"tools/{name}/" for name in ("objtool", "lib", "include", "build", "scripts")),
    *(path for folder in _MACHINE_CODE for path in (f"{folder}tools/", f"tools/{folder}")),
)
_OUR_CODE = ("include/", *_MACHINE_CODE)
_PROSE = re.compile(
    r"MAINTAINERS|CREDITS|COPYING|REPORTING-BUGS|README.*|\.mailmap|\.gitignore|.*\.(rst|md)"
)
_INCLUDES_MAKEFILE = re.compile(rb"^-?include\s(?!.*scripts/)", re.M)


def _stem(name: str) -> str:
    return name.rpartition(".")[0]


class Inputs(Struct, frozen=True, dict=True):
    read: dict[str, int]  # files named in .cmd files, and how many targets name each
    entered: frozenset[str]  # folders that make worked in
    wide: tuple[str, ...]  # folders whose Makefile includes others from below

    @property
    def sources(self) -> list[str]:
        return [path for path in self.read if path.endswith(_SOURCE)]

    @cached_property
    def _stems(self) -> frozenset[str]:
        return frozenset(_stem(posixpath.basename(path)) for path in self.sources)

    def may_read(self, path: str) -> bool:
        """False only if adding, changing or removing this file cannot change the kernel."""
        if path in self.read:
            return True
        folder, _, name = path.rpartition("/")
        if path.startswith("Documentation/") or _PROSE.fullmatch(name):
            return False
        if path.startswith(_ALWAYS):
            return True
        near = folder in self.entered or path.startswith(_OUR_CODE)
        if name.endswith(_SOURCE):
            # It was not read, but a new file can take the place of one with the same name.
            return near and _stem(name) in self._stems
        return near or path.startswith(self.wide)

    def objects_rebuilt(self, paths: Iterable[str]) -> int:
        """About how many objects a change to these files compiles again."""
        counts = [self.read.get(path, 0) for path in paths]
        shared = max((count for count in counts if count > 1), default=0)
        return min(shared + counts.count(1), max(self.read.values(), default=0))

    def quick_digest(self, listing: Mapping[str, str]) -> str:
        """Equal for trees whose `digest` is equal, and far cheaper."""
        return digest("".join(listing.get(path, "-") for path in self.read))

    def digest(self, listing: Mapping[str, str]) -> str:
        """Trees with equal digests build the same kernel."""
        return digest("".join(path + blob for path, blob in listing.items() if self.may_read(path)))


def collect(
    tree: Path, others: Iterable[Path], tracked: Container[str], recorded: Path | None = None
) -> Inputs:
    """Read the dependency records of a finished build, in `tree` and in the `others`.

    They may know the tree by the path `recorded`.
    """
    words: Counter[bytes] = Counter()
    entered = {""}
    for root in (tree, *others):
        for folder, _, names in os.walk(root):
            records = [name for name in names if name.endswith(".cmd")]
            for name in records:
                words.update(set(Path(folder, name).read_bytes().split()))
            below = os.path.relpath(folder, tree) if records and root == tree else ""
            while below not in entered:
                entered.add(below)
                below = posixpath.dirname(below)

    wide = [
        f"{folder}/"
        for folder in sorted(entered - {"", "."})
        for makefile in (tree / folder / "Makefile", tree / folder / "Kbuild")
        if makefile.is_file() and _INCLUDES_MAKEFILE.search(makefile.read_bytes())
    ]
    read = _files(words, tree, tracked)
    if recorded and recorded != tree:
        read |= _files(words, recorded, tracked)
    return Inputs(read, frozenset(entered), tuple(wide))


def with_module(kernel: Inputs, tree: Path, module: Path, tracked: Container[str]) -> Inputs:
    """A kernel's inputs, and those of a module that was built for it later."""
    records = module.rglob("*.cmd")
    words = Counter(word for record in records for word in set(record.read_bytes().split()))
    return Inputs(_files(words, tree, tracked) | kernel.read, kernel.entered, kernel.wide)


def _files(words: Counter[bytes], tree: Path, tracked: Container[str]) -> dict[str, int]:
    """The tracked files among the words of dependency records."""
    read: dict[str, int] = {}
    for word, count in words.items():
        path = posixpath.normpath(os.fsdecode(word).removeprefix(f"{tree}/"))
        path = path.removeprefix(f"../{tree.name}/")
        if path in tracked:
            read[path] = read.get(path, 0) + count
    return dict(sorted(read.items()))
