"""What kbench knows of the objects in a work tree, and whether make can bring them up to date."""

import posixpath
import re
from collections.abc import Mapping
from pathlib import Path

import msgspec
from msgspec import Struct

from kbench.build.dependencies import is_makefile, rules
from kbench.build.inputs import Inputs, is_empty
from kbench.source.repository import LINK, Repository
from kbench.source.worktree import FileChange
from kbench.system.files import load, write_atomic

RECORD = "record.json"
# Kbuild does not declare every generated file to depend on the host tool that generates it.
_TOOL_SOURCE = re.compile(r"(^|/)(scripts|tools)/.*\.[chS]$")


class TreeState(Struct, frozen=True):
    """Every field but `built` describes the builds since the tree was last cleaned."""

    basis: str = ""  # the release and kbench's flags; empty if the objects are of no use
    commits: tuple[str, ...] = ()  # all that were checked out, oldest first
    inputs: Inputs = Inputs()
    tracks_commands: bool = False  # the .cmd files hold commands, so make notices new flags
    configured: bool = False  # .config fits the Makefiles and Kconfig files that are checked out
    built: str = ""  # the last commit whose whole kernel was built

    @classmethod
    def load(cls, folder: Path) -> "TreeState":
        return load(folder / RECORD, cls) or cls()

    def save(self, folder: Path) -> None:
        write_atomic(folder / RECORD, msgspec.json.encode(self))

    def make_follows(self, repo: Repository, changes: Mapping[str, FileChange]) -> bool:
        """Whether make gives what a clean build would, after these changes."""
        return not self.inputs.host_has_changed and all(
            self._follows(repo, path, change) for path, change in changes.items()
        )

    def _follows(self, repo: Repository, path: str, change: FileChange) -> bool:
        if posixpath.basename(path) == ".gitattributes":
            return False
        if all(change) and is_empty(change.old_blob) != is_empty(change.new_blob):
            return False  # a build can see that a file is empty without reading it
        if change.old_mode != change.new_mode and not self.tracks_commands:
            return False
        if not self.inputs.may_read(path):
            return True
        if _TOOL_SOURCE.search(path):
            return False
        if path in self.inputs.read:
            return True
        # Nothing says which targets depend on this file.
        if LINK in change or not (self.tracks_commands and is_makefile(path)):
            return False
        old, new = (_rules(repo, blob) for blob in (change.old_blob, change.new_blob))
        return old is not None and old == new


def _rules(repo: Repository, blob: str) -> list[str] | None:
    """The rules of a makefile, or None if the blob belongs to another repository."""
    if not blob:
        return []
    done = repo.try_git("cat-file", "blob", blob)
    return None if done.returncode else rules(done.stdout.decode(errors="replace"))
