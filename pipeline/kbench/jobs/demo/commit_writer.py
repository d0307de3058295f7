"""Writes made-up commits on top of real kernel source, without a checkout."""

import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

from kbench.core.errors import UsageError
from kbench.source.repository import Repository

FileEdit = Callable[[str], str]  # returns a file's new text; a new file starts empty

_START = 1_700_000_000


class CommitWriter:
    def __init__(self, repo: Repository) -> None:
        self.repo = repo
        self._count = 0

    @classmethod
    def fork(cls, origin: Path, path: Path) -> "CommitWriter":
        """A new bare repository at `path` that borrows the objects and `base` of a bare one."""
        # Each repository that this has made borrows objects, unless it has none yet.
        if not (path / "objects/info/alternates").exists() and any(path.glob("objects/*/*")):
            raise UsageError(f"{path} is not kbench's; move it away, or choose another --cache")
        shutil.rmtree(path, ignore_errors=True)
        repo = Repository.borrow(origin, path)
        repo.git("update-ref", "refs/heads/main", repo.resolve("base"))
        return cls(repo)

    def tag(self, name: str, commit: str) -> None:
        self.repo.git("update-ref", f"refs/tags/{name}", commit)

    def commit(
        self, parent: str, subject: str, edits: Mapping[str, FileEdit], merge: str | None = None
    ) -> str:
        """Commit on `parent`, and move the branch main there.

        A merge takes the files that the side branch changed, and then the edits.
        """
        repo = self.repo
        parent = repo.resolve(parent)
        texts: dict[str, str] = {}
        if merge:
            fork = repo.git("merge-base", parent, merge)
            texts = {path: repo.read(merge, path) or "" for path in repo.changed_paths(fork, merge)}
        for path, edit in edits.items():
            old = texts.get(path) or repo.read(parent, path) or ""
            texts[path] = edit(old)
            if texts[path] == old:
                raise UsageError(f"{path} is not as expected, so {subject!r} changes nothing")

        self._count += 1
        stream = [
            b"commit refs/heads/main\n",
            f"committer kbench demo <demo@example.invalid> {_START + self._count} +0000\n".encode(),
            _data(subject),
            f"from {parent}\n".encode(),
            f"merge {repo.resolve(merge)}\n".encode() if merge else b"",
            *(f"M 100644 inline {path}\n".encode() + _data(text) for path, text in texts.items()),
        ]
        repo.git("fast-import", "--quiet", "--force", data=b"".join(stream))
        return repo.resolve("refs/heads/main")


def _data(text: str) -> bytes:
    content = text.encode()
    return b"data %d\n%s\n" % (len(content), content)
