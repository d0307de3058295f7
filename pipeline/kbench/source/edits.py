"""Commits the edits in a user's work tree to the cache. The user's index is only copied."""

import os
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from kbench.core.errors import UsageError
from kbench.source.repository import WORK_TREE_COMMITTER, Repository
from kbench.system import progress

_SOURCE = (b".c", b".h", b".S")
_UNMERGED = (b"DD", b"AU", b"UD", b"UA", b"DU", b"AA", b"UU")
# These settings say how the files on disk differ from git's, so the user's own values apply.
_OF_THE_CHECKOUT = r"^core\.(filemode|symlinks|autocrlf)$"
_ERROR_AT = re.compile(r"(?:^|(?<= ))(?:\./)?(\w[\w./+-]*)(?=:\d+[:,])", re.M)


def _index(repo: Repository) -> Path:
    return Path(repo.git("rev-parse", "--path-format=absolute", "--git-path", "index"))


class _UserFiles:
    """Runs git on the user's files. A copy of their index tells it which are unchanged."""

    def __init__(self, repo: Repository, top: Path, scratch: str) -> None:
        index = Path(scratch, "index")
        self._repo = repo
        self._top = top
        self._env: Mapping[str, str] = {"GIT_WORK_TREE": str(top), "GIT_INDEX_FILE": str(index)}
        with suppress(FileNotFoundError):
            shutil.copy2(_index(repo), index)  # git distrusts files no older than the index
        found = repo.try_git("config", "--show-scope", "--get-regexp", _OF_THE_CHECKOUT).stdout
        self._options = ["-c", "core.safecrlf=false"]
        for scope, _, setting in (row.partition("\t") for row in os.fsdecode(found).splitlines()):
            self._options += ["-c", setting.replace(" ", "=", 1)] if scope != "command" else []

    def git(self, *args: str, paths: Sequence[bytes] = ()) -> bytes:
        data = b"".join(path + b"\0" for path in paths)
        return self._repo.output(*self._options, *args, data=data, env=self._env)

    def update(self, paths: Sequence[bytes], *options: str) -> None:
        if paths:
            self.git("update-index", *options, "-z", "--stdin", paths=paths)

    def status(self, leave_out: Sequence[Path]) -> list[tuple[bytes, bytes]]:
        """Each changed path with its `git status` letters, even if git was told to skip it."""
        listed = self.git("ls-files", "-v", "-z").split(b"\0")[:-1]
        marked = [(row[:1], row[2:]) for row in listed if row[:1] in b"hsS"]
        self.update([path for tag, path in marked if tag.islower()], "--no-assume-unchanged")
        # A sparse checkout lacks files that are still part of its tree.
        skipped = (path for tag, path in marked if tag != b"h")
        present = [path for path in skipped if os.path.lexists(self._top / os.fsdecode(path))]
        self.update(present, "--no-skip-worktree")

        options = "--porcelain", "-z", "--untracked-files=all", "--no-renames"
        rows = self.git("status", *options, "--ignore-submodules=all").split(b"\0")[:-1]
        inside = (path.resolve() for path in leave_out if self._top in path.resolve().parents)
        ours = tuple(os.fsencode(f"{path.relative_to(self._top)}/") for path in inside)
        return [(row[:2], row[3:]) for row in rows if not row[3:].startswith(ours)]


def edited_files(repo: Repository, leave_out: Sequence[Path] = ()) -> list[str]:
    """Tracked files that differ from HEAD, and new source files."""
    if repo.work_tree is None or not _index(repo).exists():  # as after git clone --no-checkout
        return []
    with tempfile.TemporaryDirectory(prefix="kbench-index-") as scratch:
        status = _UserFiles(repo, repo.work_tree, scratch).status(leave_out)
    paths = (path for state, path in status if state != b"??" or path.endswith(_SOURCE))
    return [path.decode(errors="replace") for path in dict.fromkeys(paths)]


def snapshot(repo: Repository, leave_out: Sequence[Path] = ()) -> str:
    """Commit all files that are not ignored on top of HEAD. Without edits, return HEAD.

    The same files give the same commit. `leave_out` are kbench's own folders.
    """
    if repo.work_tree is None:
        raise UsageError(f"{repo.name} has no work tree to measure: give two revisions")
    head = repo.resolve("HEAD")
    with tempfile.TemporaryDirectory(prefix="kbench-index-") as scratch:
        checkout = _UserFiles(repo, repo.work_tree, scratch)
        status = checkout.status(leave_out)
        if unmerged := [path for state, path in status if state in _UNMERGED]:
            more = f" and {len(unmerged) - 1} more" if unmerged[1:] else ""
            raise UsageError(
                f"the work tree has a conflict in {unmerged[0].decode(errors='replace')}{more}: "
                "resolve it and git add the file, or abort the merge or rebase"
            )
        for nested in (path for _, path in status if path.endswith(b"/")):
            progress.say(f"leaving out {nested.decode(errors='replace')}, a repository of its own")
        files = [(state[1:], path) for state, path in status if not path.endswith(b"/")]
        if not files:
            return head
        checkout.update([path for state, path in files if state == b"D"], "--force-remove")
        written = [path for state, path in files if state not in b"D "]
        checkout.update(written, "--add", "--remove", "--replace")
        tree = checkout.git("write-tree").decode().strip()
    if tree == repo.tree_of(head):
        return head
    date = f"@{int(repo.committed(head).timestamp())} +0000"
    identity = {"GIT_COMMITTER_NAME": WORK_TREE_COMMITTER, "GIT_COMMITTER_DATE": date}
    return repo.commit_tree(tree, [head], "Uncommitted edits\n", identity)


def at_own_paths(repo: Repository, commit: str, message: str) -> str:
    """If the commit is a `snapshot`, make a compiler's errors name the user's own files."""
    if not ((top := repo.work_tree) and repo.describe(commit).work_tree):
        return message
    return _ERROR_AT.sub(lambda at: str(top / at[1]) if (top / at[1]).is_file() else at[0], message)
