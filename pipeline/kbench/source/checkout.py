"""What a commit holds, and what git tracks in a user's checkout."""

import os
from pathlib import Path
from typing import NamedTuple

from kbench.core.errors import HostError
from kbench.source.repository import LANDMARK, Repository, complaint


class Blob(NamedTuple):
    mode: str
    id: str


def is_top(folder: Path) -> bool:
    """Whether a work tree starts here. No commit can hold a file of this name."""
    return os.path.lexists(folder / ".git")


class Version:
    """The files of one commit, or of none. Only the folders that are asked about are listed."""

    def __init__(self, repo: Repository, commit: str | None) -> None:
        self.repo = repo
        self.commit = commit
        self._listed: dict[str, dict[Path, Blob]] = {}

    def at(self, path: Path) -> Blob | None:
        return self._listing(path).get(path) if path.parts else None

    def under(self, path: Path) -> dict[Path, Blob]:
        """The file of this path, or all the files in the folder."""
        if not path.parts:
            return self._list()
        depth, listing = len(path.parts), self._listing(path)
        return {name: blob for name, blob in listing.items() if name.parts[:depth] == path.parts}

    def read(self, blob: Blob) -> bytes:
        return self._git("cat-file", "blob", blob.id)

    def _listing(self, path: Path) -> dict[Path, Blob]:
        first = path.parts[0]
        if first not in self._listed:
            self._listed[first] = self._list(first)
        return self._listed[first]

    def _list(self, *paths: str) -> dict[Path, Blob]:
        if not self.commit:
            return {}
        rows = self._rows("ls-tree", "-r", "-z", "--full-tree", self.commit, "--", *paths)
        return {name: Blob(mode, id) for name, (mode, _, id) in rows}

    def _rows(self, *args: str) -> list[tuple[Path, list[str]]]:
        rows = (row.partition("\t") for row in os.fsdecode(self._git(*args)).split("\0")[:-1])
        return [(Path(name), entry.split()) for entry, _, name in rows]

    def _git(self, *args: str) -> bytes:
        env = {"GIT_WORK_TREE": str(self.repo.work_tree or "/"), "GIT_LITERAL_PATHSPECS": "1"}
        done = self.repo.try_git(*args, env=env)
        if done.returncode:
            raise HostError(f"git {args[0]} failed in {self.repo.name}: {complaint(done)}")
        return done.stdout


class Checkout(Version):
    """The files that git tracks in a work tree: those of HEAD and of the index."""

    def __init__(self, repo: Repository, top: Path) -> None:
        super().__init__(repo, repo.find("HEAD"))
        self.top = top

    def is_kernel(self, *, thorough: bool) -> bool:
        """A patch cannot hide this by deleting files. To be `thorough` can take long elsewhere."""
        if (self.top / LANDMARK).exists():
            return True
        tips = self._git("rev-list", "--no-walk", "--all", "--reflog").decode().split()
        names = "".join(f"{tip}:{LANDMARK}\n" for tip in tips).encode()
        if "blob" in self.repo.git("cat-file", "--batch-check=%(objecttype)", data=names).split():
            return True
        search = "rev-list", "-1", "--all", "--full-history", "--", LANDMARK
        return thorough and bool(self._git(*search))

    def tracks(self, path: Path) -> bool:
        """Whether a commit has a part in what is found at this path."""
        return not path.parts or self.tracks_a_parent(path) or bool(self.under(path))

    def tracks_a_parent(self, path: Path) -> bool:
        """Whether the way to this path leads through a tracked link or a submodule."""
        return any(map(self.at, path.parents[:-1]))

    def _list(self, *paths: str) -> dict[Path, Blob]:
        rows = self._rows("ls-files", "--stage", "-z", "--", *paths)
        return super()._list(*paths) | {name: Blob(mode, id) for name, (mode, id, _) in rows}
