"""A new header can hide one that objects were compiled with. Neither make nor ccache sees that."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec

from kbench.build.inputs import Inputs
from kbench.core.machines import MACHINES
from kbench.system.files import digest, write_atomic

_KEPT_INPUTS = "inputs.json"  # in the folder of a tree that is set aside


def _spelling(path: str) -> str:
    """How an #include would name the file. asm/ falls back on asm-generic/."""
    below = re.fullmatch(r"(?:.*/)?include/(?:uapi/)?(.*)", path)
    return below[1].replace("asm-generic/", "asm/") if below else posixpath.basename(path)


def possible_hiders(paths: Iterable[str]) -> list[str]:
    """The headers that go by the same name as another, of which one is in the include path."""
    folders = (
        f"{each}/include/"
        for m in MACHINES.values()
        for each in (m.source_folder, f"arch/{m.arch}")
    )
    searched = ("include/", *folders)
    headers = {
        path: _spelling(path)
        for path in paths
        if path.endswith(".h") and (path.startswith(searched) or "/include/" not in path)
    }
    counts = Counter(headers.values())
    names = {
        name for path, name in headers.items() if path.startswith(searched) and counts[name] > 1
    }
    return sorted(path for path, name in headers.items() if name in names)


class HiddenHeaders:
    """Follows one work tree from build to build. Its notes lie with ccache, and last as long."""

    def __init__(self, tree: Path, ccache: Path) -> None:
        self._tree = tree
        self._inputs = ccache / f"{tree.parent.name}.inputs"
        self._hiders = ccache / f"{tree.parent.name}.hiders"
        self.notes = self._inputs, self._hiders

    def last_inputs(self) -> Inputs | None:
        return _read(self._inputs)

    def inputs_of(self, folder: Path) -> Inputs | None:
        """Of the last build in this tree's folder, or in one that is set aside."""
        return _read(self._inputs if folder == self._tree.parent else folder / _KEPT_INPUTS)

    def namespace(self) -> str:
        """For ccache: trees share objects only if they have the same hiding headers."""
        present = [path for path in self._known() if (self._tree / path).exists()]
        return digest(*present) if present else ""

    def notice(self, added: Sequence[str]) -> None:
        """Have make compile again whatever read a header that one of the new files may hide."""
        for path in self._hidden_by(added):
            if (self._tree / path).exists():
                (self._tree / path).touch()

    def set_aside(self, added: Sequence[str]) -> None:
        """Another tree builds next, with these files more. ccache serves both."""
        self._hidden_by(added)
        _copy(self._inputs, self._tree.parent / _KEPT_INPUTS)

    def take_up(self, folder: Path | None) -> None:
        """Follow the tree that was set aside in this folder, or an empty one."""
        self._inputs.unlink(missing_ok=True)
        if folder:
            _copy(folder / _KEPT_INPUTS, self._inputs)

    def _hidden_by(self, added: Sequence[str]) -> list[str]:
        """The files that hide one join those of the `namespace`."""
        headers = [path for path in added if path.endswith(".h")]
        if not headers or (before := self.last_inputs()) is None:
            return []
        read = {path: _spelling(path) for path in before.sources}
        names = set(read.values())
        new = {h for h in headers if h not in read and _spelling(h) in names and before.may_read(h)}
        if new:
            write_atomic(self._hiders, "\n".join(sorted(new.union(self._known()))))
        hidden = set(map(_spelling, new))
        return [path for path, name in read.items() if name in hidden]

    def built(self, inputs: Inputs) -> None:
        write_atomic(self._inputs, msgspec.json.encode(inputs))

    def _known(self) -> list[str]:
        return (
            self._hiders.read_text(errors="replace").splitlines() if self._hiders.exists() else []
        )


def _read(note: Path) -> Inputs | None:
    try:
        return msgspec.json.decode(note.read_bytes(), type=Inputs)
    except (FileNotFoundError, msgspec.DecodeError, UnicodeError):
        return None


def _copy(note: Path, target: Path) -> None:
    target.unlink(missing_ok=True)
    if note.exists():
        write_atomic(target, note.read_bytes())
