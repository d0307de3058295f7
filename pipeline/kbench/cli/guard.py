"""Keeps the commit under test from choosing the settings by which it is tested."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import platformdirs

from kbench.cli.options import UntrustedChange
from kbench.cli.settings_file import read_early
from kbench.core.errors import UsageError
from kbench.source.checkout import Checkout, CommitFiles
from kbench.source.mirror import open_repository
from kbench.source.repository import LANDMARK, Repository
from kbench.source.trusted_files import TrustedFiles, UntrustedPath
from kbench.source.untrusted_commits import UntrustedCommits
from kbench.source.urls import is_url
from kbench.system import progress

DEFAULT_FILE = Path("kbench.toml")


class Guard:
    """Gives each file that the settings name as the operator or a trusted commit has it.

    Only flags, variables and a settings file that no kernel's checkout tracks decide which commits
    are trusted.
    """

    def __init__(
        self,
        given: Mapping[str, Any],
        path: Path | None,
        request: UntrustedChange | None,
        scratch: Path,
    ) -> None:
        self.notes: list[str] = []
        self._request = request
        self._scratch = scratch
        self._expects_untrusted = bool(request) or given.get("sandbox") == "on"
        self._unreadable: UsageError | None = None
        checkout_at = cache(self._open_checkout)
        self._files = TrustedFiles(checkout_at, self._trusted_version)
        self._untracked_files = TrustedFiles(checkout_at, lambda each: CommitFiles(each.repo, None))

        file, in_checkout = self._untracked_files.locate(path or DEFAULT_FILE)
        early = read_early(path or DEFAULT_FILE) if not in_checkout and file.is_file() else {}
        early |= {name: value for name, value in given.items() if value not in (None, ())}
        self._cache = platformdirs.user_cache_path("kbench")
        if "cache" in early:
            folder, in_checkout = self._untracked_files.locate(early["cache"])
            if not (in_checkout and in_checkout.is_tracked):
                self._cache = folder
        self._location: str = early.get("repo", ".")
        self._trusted_refs: tuple[str, ...] = early.get("trusted_ref", ())
        self._trusts_nothing = early.get("sandbox") == "on"
        if request and request.head:  # remember the request before anything can fail
            repo = self._repo
            base, head = map(repo.resolve, (request.base, request.head))
            self._untrusted_commits(repo).add([head], base, request.base)

    def settings_file(self, path: Path | None) -> Path | None:
        if path:
            return self.input(path)
        found = self._version_of(DEFAULT_FILE)
        return found if found and found.exists() else None

    def vet(self, option: str, value: Any) -> Any:
        """The value to use for an option. None leaves it to the default."""
        if option in ("results", "cache"):
            return self.output(value)
        if option == "repo":
            return self._repository(value)
        if option == "cc" and "/" in value:
            return str(self.input(Path(value), program=True).absolute())
        return self.input(value) if isinstance(value, Path) else value

    def input(self, path: Path, *, program: bool = False) -> Path:
        """The trusted version of a file or folder that kbench reads."""
        if found := self._version_of(path, program):
            return found
        raise UsageError(
            f"{path} comes with an untrusted commit, and no trusted base has it. If it is yours, "
            "copy it out of the checkout, or name a branch that has it with --trusted-ref"
        )

    def output(self, path: Path) -> Path | None:
        """Vet a folder that kbench fills and reads. None if an untrusted commit wrote in it."""
        real, found = self._locate(path)
        if not (found and found.is_changed):
            return path if real == path.resolve() else real
        self._set_aside(found, "is not used")
        return None

    def _repository(self, location: str) -> str:
        """A commit can hold what git takes for a repository, or a link to another."""
        if is_url(location):
            return location
        real, found = self._locate(Path(location))
        if not (found and found.inside.parts and found.is_tracked):
            return location if real == Path(location).resolve() else str(real)
        if real.resolve() != real:
            raise UsageError(f"--repo {location} is a link that comes with an untrusted commit")
        return str(found.tracked.top)

    def _version_of(self, path: Path, program: bool = False) -> Path | None:
        real, found = self._locate(path)
        if not (found and found.is_committed):
            return path if real == path.resolve() else real
        copy = self._files.copy(found, self._cache / "settings", siblings=program)
        if found.tracked.under(found.inside) != found.trusted.under(found.inside):
            base = (found.trusted.commit or "")[:12]
            self._set_aside(found, f"is used as {base} has it" if copy else "is not used")
        return copy

    def _set_aside(self, path: UntrustedPath, outcome: str) -> None:
        message = f"The checkout is untrusted, so its {path.inside} {outcome}."
        if message not in self.notes:
            self.notes.append(message)
            progress.say(message)
        # Users give `--sandbox on` for trusted commits too. But if this one is off the default
        # branch and brings settings, the next command must not take those either.
        repo, head = path.tracked.repo, path.tracked.commit
        if self._trusts_nothing and not self._request and head:
            untrusted = self._untrusted_commits(repo)
            tips = list(untrusted.default_branches().values())
            if tips and not repo.is_in_any(head, tips):
                untrusted.add([head], tips[-1], given=False)

    def _locate(self, path: Path) -> tuple[Path, UntrustedPath | None]:
        located = self._files.locate(path)
        if self._unreadable and (self._request or self._trusts_nothing):
            raise self._unreadable
        return located

    def _open_checkout(self, top: Path) -> Checkout | None:
        """Returns None unless the work tree is a kernel's."""
        try:
            checkout = Checkout(open_repository(str(top), self._scratch), top)
        except UsageError as error:
            if (top / LANDMARK).exists():
                self._unreadable = error
            return None
        return checkout if checkout.is_kernel(thorough=self._expects_untrusted) else None

    def _trusted_version(self, checkout: Checkout) -> CommitFiles | None:
        """The files to use instead of the checkout's, or None if the checkout is trusted."""
        own, head = checkout.repo, checkout.commit
        commits = self._untrusted_commits(own)
        untrusted = head and commits.newest_in(head)
        if self._request:
            repo = self._repo
            base = self._untrusted_commits(repo).start_of(repo.resolve(self._request.base))
            tips = [base] if base else []
            if not (self._request.head or self._trusts_nothing):
                tips += self._untrusted_commits(repo).default_branches().values()
            return None if not untrusted and _holds(repo, tips, head) else CommitFiles(repo, base)
        if not (untrusted or self._trusts_nothing):
            return None
        tips = list(filter(None, map(own.find, self._trusted_refs)))
        if _holds(own, tips, head):
            return None
        base = (untrusted and commits.base_of(untrusted)) or next(iter(tips), None)
        if untrusted and not (base or self._trusts_nothing or commits.is_noted(untrusted)):
            base = commits.start_of(untrusted)  # it was tested in another clone, or by its URL
        return CommitFiles(own, base)

    @cached_property
    def _repo(self) -> Repository:
        """The repository in which the base is named."""
        if is_url(self._location):
            return open_repository(self._location, self._cache)
        _, found = self._untracked_files.locate(Path(self._location))
        top = found.tracked.top if found and found.is_tracked else None
        return open_repository(str(top or self._location), self._cache)

    def _untrusted_commits(self, repo: Repository) -> UntrustedCommits:
        """Skips trusted refs that `repo` lacks: only the tested repository need have them."""
        refs = [ref for ref in self._trusted_refs if repo.obtain(ref)]
        return UntrustedCommits(repo, self._cache, refs)


def _holds(repo: Repository, tips: list[str], commit: str | None) -> bool:
    found = commit and repo.find(commit)
    return bool(found and repo.is_in_any(found, tips))


@contextmanager
def guarding(
    given: Mapping[str, Any], path: Path | None, request: UntrustedChange | None
) -> Iterator[Guard]:
    """The cache is not known yet, so checkouts are opened with a scratch folder in its place."""
    with tempfile.TemporaryDirectory(prefix="kbench-") as scratch:
        yield Guard(given, path, request, Path(scratch))
