"""kbench's own checkout, which it builds in place. Unchanged files keep their timestamps."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from kbench.core.errors import CommitError
from kbench.source.repository import Repository
from kbench.system import process, progress


class FileChange(NamedTuple):
    """If the file is added or removed, the strings of its missing side are empty."""

    old_mode: str
    new_mode: str
    old_blob: str
    new_blob: str


class WorkTree:
    """The caller holds a lock on `folder`. Any repository may use it next."""

    def __init__(self, repo: Repository, folder: Path) -> None:
        self.path = folder / "linux"
        self._repo = repo
        self._index = folder / "index"
        self._busy = folder / "busy"
        self._env = {"GIT_INDEX_FILE": str(self._index), "GIT_WORK_TREE": str(self.path)}

    @contextmanager
    def in_use(self) -> Iterator[bool]:
        """Mark the tree as busy, after removing what an interrupted build wrote.

        Yields whether the tree is as the last build left it.
        """
        self.path.mkdir(parents=True, exist_ok=True)
        intact = not self._busy.exists()
        if not intact:
            self._drop_files_since(self._busy.stat().st_mtime_ns)
            self._index.with_suffix(".lock").unlink(missing_ok=True)
        self._busy.touch()
        # make would take a file from the future for newer than any that is checked out now.
        newer: process.Argv = ["-newer", self._busy, "!", "-type", "d", "-print", "-quit"]
        if process.run(["find", self.path, *newer]).stdout:
            progress.say("the work tree is ahead of the clock; building it afresh")
            self._drop_files_since(self._busy.stat().st_mtime_ns)
            self.clean()
            intact = False
        try:
            yield intact
        except CommitError:
            self._busy.unlink()  # make stopped by itself, and left no half-written file
            raise
        self._busy.unlink()

    def _drop_files_since(self, start_ns: int) -> None:
        # A killed compiler leaves a cut-off object that make would take for up to date.
        for folder, _, names in os.walk(self.path):
            for name in names:
                path = Path(folder, name)
                if path.lstat().st_mtime_ns >= start_ns:
                    path.unlink()

    def differences(self, tree: str) -> dict[str, FileChange]:
        """The files that a checkout of `tree` would change."""
        compare = ["diff-index", "-R", "--cached", "-z", "--raw", "--no-renames", tree]
        if self._repo.try_git("ls-files", "--", "Makefile", env=self._env).returncode:
            self._index.unlink(missing_ok=True)  # damaged; without it every file counts as changed
        fields = self._repo.git(*compare, env=self._env).split("\0")[:-1]
        return {
            path: FileChange(*(word if word.strip("0") else "" for word in row[1:].split()[:4]))
            for row, path in zip(fields[::2], fields[1::2], strict=True)
        }

    def check_out(self, tree: str, *git_options: str) -> None:
        """Write the files that differ from `tree`."""
        # In a copy of the work tree, only a file's size and mtime still match git's index.
        copied = "-c", "core.checkStat=minimal", "-c", "core.trustctime=false"
        options = "-c", "checkout.workers=0", *copied, *git_options
        self._repo.git(*options, "read-tree", "--reset", "-u", tree, env=self._env)

    def clean(self, *, sources_too: bool = False) -> None:
        """Remove all that was built."""
        if sources_too:
            self._index.unlink(missing_ok=True)
        self._repo.git("clean", "-ffdxq", env=self._env)
