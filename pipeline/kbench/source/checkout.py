"""Lists the files that a commit holds, or that git tracks in a user's checkout.

Unlike `Repository.listing`, this keeps names that are not UTF-8 intact, so they match those on
disk.
"""

import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

from kbench.source.repository import LANDMARK, Repository, as_lines


class Blob(NamedTuple):
    mode: str
    id: str


def is_top(folder: Path) -> bool:
    """Whether a work tree starts here. Git lets no commit hold a file called .git."""
    return os.path.lexists(folder / ".git")


class CommitFiles:
    """The files of a commit, or no files. Only the folders that are asked about are listed."""

    def __init__(self, repo: Repository, commit: str | None) -> None:
        self.repo = repo
        self.commit = commit
        self._listing = cache(self._list)

    def at(self, path: Path) -> Blob | None:
        return self._listing(path.parts[0]).get(path) if path.parts else None

    def under(self, path: Path) -> dict[Path, Blob]:
        """The file at this path, or all the files in this folder."""
        depth, listing = len(path.parts), self._listing(*path.parts[:1])
        return {name: blob for name, blob in listing.items() if name.parts[:depth] == path.parts}

    def read(self, blob: Blob) -> bytes:
        return self.repo.output("cat-file", "blob", blob.id)

    def _list(self, *paths: str) -> dict[Path, Blob]:
        if not self.commit:
            return {}
        rows = self._rows("ls-tree", "-r", "-z", "--full-tree", self.commit, "--", *paths)
        return {name: Blob(mode, id) for name, (mode, _, id) in rows}

    def _rows(self, *args: str) -> list[tuple[Path, list[str]]]:
        env = {"GIT_WORK_TREE": str(self.repo.work_tree or "/"), "GIT_LITERAL_PATHSPECS": "1"}
        rows = os.fsdecode(self.repo.output(*args, env=env)).split("\0")[:-1]
        return [(Path(name), entry.split()) for entry, _, name in (r.partition("\t") for r in rows)]


class Checkout(CommitFiles):
    """The files that git tracks in a work tree: those of HEAD and of the index."""

    def __init__(self, repo: Repository, top: Path) -> None:
        super().__init__(repo, repo.find("HEAD"))
        self.top = top

    def is_kernel(self, *, thorough: bool) -> bool:
        """Whether it is a kernel's checkout, even if a patch has deleted the files that show it.

        A `thorough` search of all history can take long in another project's repository.
        """
        if (self.top / LANDMARK).exists():
            return True
        tips = self.repo.git("rev-list", "--no-walk", "--all", "--reflog").split()
        names = as_lines(f"{tip}:{LANDMARK}" for tip in tips)
        if "blob" in self.repo.git("cat-file", "--batch-check=%(objecttype)", data=names).split():
            return True
        search = "rev-list", "-1", "--all", "--full-history", "--", LANDMARK
        return thorough and bool(self.repo.git(*search))

    def tracks(self, path: Path) -> bool:
        """Whether a commit decides any of what is found at this path."""
        return not path.parts or self.tracks_a_parent(path) or bool(self.under(path))

    def tracks_a_parent(self, path: Path) -> bool:
        """Whether the path leads through a tracked link or a submodule."""
        return any(map(self.at, path.parents[:-1]))

    def _list(self, *paths: str) -> dict[Path, Blob]:
        rows = self._rows("ls-files", "--stage", "-z", "--", *paths)
        return super()._list(*paths) | {name: Blob(mode, id) for name, (mode, id, _) in rows}
