"""A new header can hide one that objects were compiled with. Neither make nor ccache sees that."""

import posixpath
import re
from collections.abc import Sequence
from pathlib import Path

import msgspec

from kbench.build.inputs import Inputs
from kbench.system.files import write_atomic


def _spelling(path: str) -> str:
    """How an #include would name the file. asm/ falls back on asm-generic/."""
    below = re.fullmatch(r"(?:.*/)?include/(?:uapi/)?(.*)", path)
    return below[1].replace("asm-generic/", "asm/") if below else posixpath.basename(path)


class Shadows:
    """Follows one work tree from build to build."""

    def __init__(self, tree: Path) -> None:
        self._tree = tree
        self._inputs = tree.parent / "inputs.json"
        self._mark = tree.parent / "shadowed"

    @property
    def pending(self) -> bool:
        """Whether ccache may hold objects that are wrong for the tree as it is."""
        return self._mark.exists()

    def notice(self, added: Sequence[str]) -> None:
        """Have make compile again whatever read a header that one of the new files may hide."""
        headers = [path for path in added if path.endswith(".h")]
        if not headers:
            return
        try:
            before = msgspec.json.decode(self._inputs.read_bytes(), type=Inputs)
        except (FileNotFoundError, msgspec.DecodeError, UnicodeError):
            return
        names = {_spelling(path) for path in headers if before.may_read(path)}
        for path in before.sources:
            if _spelling(path) in names and (self._tree / path).exists():
                self._mark.touch()
                (self._tree / path).touch()

    def built(self, inputs: Inputs) -> None:
        write_atomic(self._inputs, msgspec.json.encode(inputs))
        self._mark.unlink(missing_ok=True)
