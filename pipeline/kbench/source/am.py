"""Mails become commits by `git am`, with no checkout and none of the user's settings."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from kbench.source.repository import Repository

SEARCHED = 2000  # commits, for a series' prerequisites

_HEADERS = re.compile(rb"(?:[!-9;-~]+:.*\n(?:[ \t].*\n)*)*")  # a bare diff has none
# A patch may bring a .gitattributes, which must find no filter of the user's to run.
_NO_SETTINGS = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_COUNT": "0",
    "GIT_CONFIG_PARAMETERS": "",
    "GIT_COMMITTER_NAME": "kbench",
    "GIT_COMMITTER_EMAIL": "kbench@invalid",
}


class DoesNotApply(Exception):
    """With all that git said."""


class Branch:
    """Its work tree starts empty: git checks out the files that a patch edits."""

    def __init__(self, repo: Repository, env: dict[str, str]) -> None:
        self._repo = repo
        self._env = env

    def am(self, mail: bytes, committed: int, headers: Collection[str] = ()) -> str:
        """The new commit. `headers` override the mail's."""
        own = _HEADERS.match(mail)
        assert own
        added = "".join(f"{each}\n" for each in headers).encode()
        mail = own[0] + added + b"\n" + mail[own.end() :].removeprefix(b"\n")
        options = "--patch-format=mbox", "--scissors", "--quoted-cr=strip", "--whitespace=nowarn"
        env = self._env | {"GIT_COMMITTER_DATE": f"@{committed} +0000"}
        done = self._repo.try_git("am", *options, data=mail, env=env)
        if done.returncode:
            raise DoesNotApply((done.stderr or done.stdout).decode(errors="replace"))
        return self._repo.git("rev-parse", "HEAD", env=env)


@contextmanager
def branch_at(repo: Repository, commit: str) -> Iterator[Branch]:
    """Only its objects outlast it, in the cache."""
    hashes = repo.git("rev-parse", "--show-object-format")
    with repo.scratch_index(commit) as index:
        git_dir = Path(index["GIT_INDEX_FILE"]).with_name("git")
        env = index | _NO_SETTINGS | {"GIT_DIR": str(git_dir)}
        repo.git("init", "--quiet", "--template=", f"--object-format={hashes}", env=env)
        repo.git("update-ref", "--no-deref", "HEAD", commit, env=env)
        yield Branch(repo, env)


def lacking(repo: Repository, patch_ids: Collection[str], tip: str, since: str | None) -> list[str]:
    """The ids that none of the latest commits of since..tip has."""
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
