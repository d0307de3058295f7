"""Remembers the commits that came as a pull request or by mail, until a trusted ref holds them.

The records are in the user's state folder and not in the cache: they decide whose kbench.toml is
read, and that file may name the cache. The cache has an empty file for each commit too, which warns
the other clones that share it.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import msgspec
import platformdirs
from msgspec import Struct

from kbench.core.errors import HostError, UsageError
from kbench.source.repository import Repository, as_lines
from kbench.source.urls import is_url
from kbench.system.files import digest, write_atomic

_BRANCHES = ("refs/heads/", "refs/remotes/")
_MOST_ARGUMENTS = 10_000


class _Submission(Struct, frozen=True):
    """One pull request or series."""

    commits: tuple[str, ...]  # the head first
    refs: tuple[str, ...]  # a commit is trusted once one of these holds it
    base: str  # the branch or commit that the operator gave as its base, if any


class UntrustedCommits:
    def __init__(self, repo: Repository, cache: Path, trusted_refs: Sequence[str] = ()) -> None:
        self._repo = repo
        self._marks = cache / "mailed"
        self._trusted_refs = trusted_refs

    def add(self, heads: Sequence[str], base: str, name: str = "", *, given: bool = True) -> None:
        """Remember what `heads` hold and `base` does not.

        `name` is what the operator called the base. `given` says that the operator chose it.
        """
        start = self.start_of(base)
        forks = [start, self._repo.merge_base(start, heads[-1])] if start else []
        revisions = as_lines([*heads, *(f"^{each}" for each in forks if each)])
        commits = self._repo.git("rev-list", "--topo-order", "--stdin", data=revisions).split()
        if not commits:
            return
        head, branch = commits[0], self._branch(name) if start == base else ""
        refs = [*map(self._full_name, self._trusted_refs), *self._bases(base, branch, head)]
        trusted_base = (branch or start or "") if given else ""
        if earlier := self._records.pop(head, None):
            commits, refs = [*commits, *earlier.commits], [*refs, *earlier.refs]
            trusted_base = trusted_base or earlier.base
        refs = sorted(set(filter(None, refs)))
        self._records[head] = _Submission(tuple(dict.fromkeys(commits)), tuple(refs), trusted_base)
        try:
            write_atomic(self._folder / f"{head}.json", msgspec.json.encode(self._records[head]))
        except OSError as error:
            raise HostError(
                f"cannot note the untrusted commits in {self._folder}: {error.strerror}; "
                "XDG_STATE_HOME names another place"
            ) from error
        self._marks.mkdir(parents=True, exist_ok=True)
        for commit in commits:
            (self._marks / commit).touch()
        vars(self).pop("_parents", None)

    def is_noted(self, commit: str) -> bool:
        return any(commit in record.commits for record in self._records.values())

    def newest_in(self, commit: str) -> str | None:
        """The newest untrusted commit among this one and its ancestors."""
        return next((each for each in self._among(commit) if not self._is_merged(each)), None)

    def start_of(self, commit: str) -> str | None:
        """The nearest commit with no untrusted history: this one, or one of its ancestors."""
        while newest := self.newest_in(commit):
            if not (parents := self._parents[newest]):
                return None
            commit = parents[0]
        return commit

    def base_of(self, untrusted: str) -> str | None:
        """The base that the operator last gave for this commit. For a branch, its present tip."""
        for record in reversed(self._records.values()):
            if untrusted in record.commits and record.base:
                is_ref = record.base.startswith("refs/")
                tip = self._tip(record.base) if is_ref else self._repo.find(record.base)
                return tip and self.start_of(tip)
        return None

    def default_branches(self) -> dict[str, str]:
        """The tips of the repository's default branch, here and at `origin`."""
        if is_url(self._repo.name):
            refs = ["HEAD"]
        else:
            own = (ref for ref in ("refs/heads/main", "refs/heads/master") if self._tip(ref))
            refs = [next(own, ""), self._branch("refs/remotes/origin/HEAD")]
        return {ref: tip for ref in refs if ref and (tip := self._tip(ref))}

    @cached_property
    def _folder(self) -> Path:
        # Linked work trees share their commits, so they share the records too.
        name = self._repo.name if is_url(self._repo.name) else str(self._repo.common_dir)
        return platformdirs.user_state_path("kbench") / "untrusted" / digest(name)

    @cached_property
    def _records(self) -> dict[str, _Submission]:
        """The submissions by their heads, oldest first."""
        records = {}
        for path in sorted(self._folder.glob("*.json"), key=lambda path: path.stat().st_mtime_ns):
            try:
                records[path.stem] = msgspec.json.decode(path.read_bytes(), type=_Submission)
            except (msgspec.DecodeError, UnicodeError) as error:
                raise UsageError(
                    f"{path} is damaged ({error}); delete it, and test {path.stem[:12]} "
                    "as a pull request again"
                ) from error
        return records

    @cached_property
    def _parents(self) -> dict[str, list[str]]:
        """The parents of each remembered commit that this repository has, newest first."""
        commits = {path.name for path in self._marks.glob("[0-9a-f]*")}
        commits.update(*(record.commits for record in self._records.values()))
        if not commits:
            return {}
        # With --missing, a partial clone does not ask its server for those of other repositories.
        options = "--no-walk", "--parents", "--ignore-missing", "--missing=allow-any", "--stdin"
        rows = self._repo.git("rev-list", *options, data=as_lines(commits)).splitlines()
        return {commit: parents for commit, *parents in map(str.split, rows)}

    def _among(self, commit: str) -> Iterator[str]:
        """The newest of the remembered commits that this one holds."""
        if commit in self._parents:
            yield commit
            return
        inner = {parent for parents in self._parents.values() for parent in parents}
        heads = [each for each in self._parents if each not in inner]
        if heads:
            self._repo.need_range(heads[0], commit)
        # The sender sets the dates, which can make rev-list stop early but cannot fool merge-base.
        for at in range(0, len(heads), _MOST_ARGUMENTS):
            done = self._repo.try_git(
                "merge-base", "--all", commit, *heads[at : at + _MOST_ARGUMENTS]
            )
            if done.returncode > 1:
                raise HostError(f"cannot tell whether {commit[:12]} holds an untrusted commit")
            yield from (each for each in done.stdout.decode().split() if each in self._parents)

    def _is_merged(self, untrusted: str) -> bool:
        """Whether a trusted ref holds the commit. If so, other clones are no longer warned."""
        records = [record for record in self._records.values() if untrusted in record.commits]
        tips = [self._repo.resolve(ref) for ref in self._trusted_refs]
        refs = {ref for record in records for ref in record.refs}
        tips += filter(None, map(self._tip, refs))
        if not self._repo.is_in_any(untrusted, tips):
            return False
        for commit in self._records[untrusted].commits if untrusted in self._records else ():
            (self._marks / commit).unlink(missing_ok=True)
        return True

    def _bases(self, base: str, branch: str, head: str) -> Iterator[str]:
        """The branches that a submission against this base is to be merged into.

        A branch that already holds this head, or another untrusted commit, is a sender's own.
        """
        tips = self.default_branches()
        if not branch:
            options = "--format=%(refname)", f"--points-at={base}", "refs/heads"
            at_base = self._repo.git("for-each-ref", *options).split()
            branch = at_base[0] if len(at_base) == 1 else ""
        upstream = branch and self._branch(f"{branch.removeprefix('refs/heads/')}@{{upstream}}")
        tips |= {ref: tip for ref in (branch, upstream) if ref and (tip := self._repo.find(ref))}
        for ref, tip in tips.items():
            if not (self._repo.is_ancestor(head, tip) or self.newest_in(tip)):
                yield ref

    def _tip(self, ref: str) -> str | None:
        """The commit of exactly this ref. As a revision, refs/heads/main may also mean a tag."""
        tip = self._repo.obtain(ref)
        return tip if tip and self._repo.ask("show-ref", "--verify", ref) else None

    def _full_name(self, revision: str) -> str:
        """The ref's full name, or "" if the revision is not a ref."""
        self._repo.obtain(revision)  # a mirror has only the refs that were asked for
        options = "--verify", "--quiet", "--symbolic-full-name", "--end-of-options"
        name = self._repo.ask("rev-parse", *options, revision)
        return name if name.startswith("refs/") else ""

    def _branch(self, revision: str) -> str:
        name = revision and self._full_name(revision)
        return name if name.startswith(_BRANCHES) else ""
