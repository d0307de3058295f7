"""Turns mails into commits with `git am`, without a checkout or the user's git settings."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from kbench.source.repository import Repository, as_lines

SEARCHED = 2000  # how many commits are searched for a series' prerequisites

_HEADERS = re.compile(rb"(?:[!-9;-~]+:.*\n(?:[ \t].*\n)*)*")  # a bare diff has none
# A patch may add a .gitattributes, and that must not run any of the user's filters.
_NO_SETTINGS = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_COUNT": "0",
    "GIT_CONFIG_PARAMETERS": "",
    "GIT_COMMITTER_NAME": "kbench",
    "GIT_COMMITTER_EMAIL": "kbench@invalid",
}


class DoesNotApply(Exception):
    """The message is all that git printed."""


class ScratchBranch:
    """A temporary branch. Its work tree starts empty, and git checks out what a patch edits."""

    def __init__(self, repo: Repository, env: dict[str, str]) -> None:
        self._repo = repo
        self._env = env

    def am(self, mail: bytes, committed: int, headers: Collection[str] = ()) -> str:
        """Apply the mail, and return the new commit. `headers` override the mail's own."""
        own = _HEADERS.match(mail)
        assert own
        added = as_lines(headers)
        mail = own[0] + added + b"\n" + mail[own.end() :].removeprefix(b"\n")
        options = "--patch-format=mbox", "--scissors", "--quoted-cr=strip", "--whitespace=nowarn"
        env = self._env | {"GIT_COMMITTER_DATE": f"@{committed} +0000"}
        done = self._repo.try_git("am", *options, data=mail, env=env)
        if done.returncode:
            raise DoesNotApply((done.stderr or done.stdout).decode(errors="replace"))
        return self._repo.git("rev-parse", "HEAD", env=env)


@contextmanager
def branch_at(repo: Repository, commit: str) -> Iterator[ScratchBranch]:
    """Start a branch at the commit. Only its objects outlast the block, in the cache."""
    hashes = repo.git("rev-parse", "--show-object-format")
    with repo.scratch_index(commit) as index:
        git_dir = Path(index["GIT_INDEX_FILE"]).with_name("git")
        env = index | _NO_SETTINGS | {"GIT_DIR": str(git_dir)}
        repo.git("init", "--quiet", "--template=", f"--object-format={hashes}", env=env)
        repo.git("update-ref", "--no-deref", "HEAD", commit, env=env)
        yield ScratchBranch(repo, env)


def lacking(repo: Repository, patch_ids: Collection[str], tip: str, since: str | None) -> list[str]:
    """The patch ids that are not among the latest commits of since..tip."""
    if not patch_ids:
        return []
    if since:
        repo.need_range(since, tip)
    span = [tip, f"^{since}"] if since else [tip]
    options = "--no-merges", "--min-parents=1", f"--max-count={SEARCHED}"
    commits = repo.git("rev-list", *options, *span, "--")
    diffs = repo.try_git("diff-tree", "--stdin", "--patch", data=f"{commits}\n".encode()).stdout
    found = {row.split()[0] for row in repo.git("patch-id", "--stable", data=diffs).splitlines()}
    return [each for each in patch_ids if each not in found]
