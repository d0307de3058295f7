"""Keeps the commit under test from choosing the settings by which it is tested."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import platformdirs

from kbench.cli.options import Request
from kbench.cli.settings_file import read_early
from kbench.core.errors import UsageError
from kbench.source.checkout import Checkout, Version
from kbench.source.repository import LANDMARK, Repository, is_url
from kbench.source.strangers import Strangers
from kbench.source.trusted_files import Doubt, Place, TrustedFiles
from kbench.system import progress

DEFAULT_FILE = Path("kbench.toml")


class Guard:
    """Gives each path of the settings as the operator or a trusted commit has it.

    Which commits are trusted follows only from flags, variables, and a settings file that no
    kernel's checkout tracks.
    """

    def __init__(
        self, given: Mapping[str, Any], path: Path | None, request: Request | None, scratch: Path
    ) -> None:
        self.notes: list[str] = []
        self._request = request
        self._scratch = scratch
        self._is_wary = bool(request) or given.get("sandbox") == "on"
        self._checkouts: dict[Path, Checkout | None] = {}
        self._doubts: dict[Path, Doubt | None] = {}
        self._unreadable: UsageError | None = None
        self._files = TrustedFiles(self._doubt)

        untracked = TrustedFiles(self._doubt_all)
        file = untracked.locate(path or DEFAULT_FILE)
        early = read_early(path or DEFAULT_FILE) if not file.doubt and file.path.is_file() else {}
        early |= {name: value for name, value in given.items() if value not in (None, ())}
        cache = untracked.locate(early["cache"]) if "cache" in early else None
        usual = platformdirs.user_cache_path("kbench")
        self._cache = cache.path if cache and not cache.is_tracked else usual
        self._location: str = early.get("repo", ".")
        self._trusted_refs: tuple[str, ...] = early.get("trusted_ref", ())
        self._trusts_nothing = early.get("sandbox") == "on"
        if request and request.head:  # before anything can fail
            repo = self._repo
            base, head = map(repo.resolve, (request.base, request.head))
            self._strangers(repo).add([head], base, request.base)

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
        """A file or folder that is read."""
        if found := self._version_of(path, program):
            return found
        raise UsageError(
            f"{path} comes with an untrusted commit, and no trusted base has it. If it is yours, "
            "copy it out of the checkout, or name a branch that has it with --trusted-ref"
        )

    def output(self, path: Path) -> Path | None:
        """A folder that kbench fills and reads back. None if a stranger has put files there."""
        place = self._locate(path)
        if not place.is_changed:
            return path if place.path == path.resolve() else place.path
        self._set_aside(place, f"The checkout is untrusted, so its {place.inside} is not used.")
        return None

    def _repository(self, location: str) -> str:
        """A commit can hold what git takes for a repository, or a link to another."""
        if is_url(location):
            return location
        place = self._locate(Path(location))
        if not (place.doubt and place.inside.parts and place.is_tracked):
            return location if place.path == Path(location).resolve() else str(place.path)
        if place.path.resolve() != place.path:
            raise UsageError(f"--repo {location} is a link that comes with an untrusted commit")
        return str(place.doubt.checkout.top)

    def _version_of(self, path: Path, program: bool = False) -> Path | None:
        place = self._locate(path)
        if not place.is_committed:
            return path if place.path == path.resolve() else place.path
        assert place.doubt
        found = self._files.copy(place, self._cache / "settings", siblings=program)
        checkout, trusted = place.doubt.checkout, place.doubt.trusted
        if checkout.under(place.inside) != trusted.under(place.inside):
            fate = f"is used as {(trusted.commit or '')[:12]} has it" if found else "is not used"
            self._set_aside(place, f"The checkout is untrusted, so its {place.inside} {fate}.")
        return found

    def _set_aside(self, place: Place, message: str) -> None:
        assert place.doubt
        if message not in self.notes:
            self.notes.append(message)
            progress.say(message)
        # `--sandbox on` is given for trusted commits too. This one is off the default branch and
        # brings settings, so the next command must not take them either.
        checkout = place.doubt.checkout
        if self._trusts_nothing and not self._request and (head := checkout.commit):
            strangers = self._strangers(checkout.repo)
            tips = list(strangers.main_lines().values())
            if tips and not any(checkout.repo.is_ancestor(head, tip) for tip in tips):
                strangers.add([head], tips[-1], given=False)

    def _locate(self, path: Path) -> Place:
        place = self._files.locate(path)
        if self._unreadable and (self._request or self._trusts_nothing):
            raise self._unreadable
        return place

    def _checkout(self, top: Path) -> Checkout | None:
        """None unless it is a kernel's."""
        if top not in self._checkouts:
            self._checkouts[top] = None
            try:
                checkout = Checkout(Repository.open(str(top), self._scratch), top)
            except UsageError as error:
                self._unreadable = error if (top / LANDMARK).exists() else self._unreadable
            else:
                is_kernel = checkout.is_kernel(thorough=self._is_wary)
                self._checkouts[top] = checkout if is_kernel else None
        return self._checkouts[top]

    def _doubt_all(self, top: Path) -> Doubt | None:
        checkout = self._checkout(top)
        return Doubt(checkout, Version(checkout.repo, None)) if checkout else None

    def _doubt(self, top: Path) -> Doubt | None:
        if top not in self._doubts:
            checkout = self._checkout(top)
            trusted = self._trusted_version(checkout) if checkout else None
            self._doubts[top] = Doubt(checkout, trusted) if checkout and trusted else None
        return self._doubts[top]

    def _trusted_version(self, checkout: Checkout) -> Version | None:
        """None if the checkout is trusted as it is."""
        own, head = checkout.repo, checkout.commit
        strangers = self._strangers(own)
        stranger = head and strangers.newest_in(head)
        if self._request:
            repo = self._repo
            base = self._strangers(repo).start_of(repo.resolve(self._request.base))
            tips = [base] if base else []
            if not (self._request.head or self._trusts_nothing):
                tips += self._strangers(repo).main_lines().values()
            return None if not stranger and _holds(repo, tips, head) else Version(repo, base)
        if not (stranger or self._trusts_nothing):
            return None
        tips = list(filter(None, map(own.find, self._trusted_refs)))
        if _holds(own, tips, head):
            return None
        base = (stranger and strangers.base_of(stranger)) or next(iter(tips), None)
        if stranger and not (base or self._trusts_nothing or strangers.is_noted(stranger)):
            base = strangers.start_of(stranger)  # it was tested in another clone, or by its URL
        return Version(own, base)

    @cached_property
    def _repo(self) -> Repository:
        """The one in which the base is named."""
        if is_url(self._location):
            return Repository.open(self._location, self._cache)
        place = TrustedFiles(self._doubt_all).locate(Path(self._location))
        top = place.doubt.checkout.top if place.doubt and place.is_tracked else None
        return Repository.open(str(top or self._location), self._cache)

    def _strangers(self, repo: Repository) -> Strangers:
        """A trusted ref may be one that only the repository under test has."""
        refs = [ref for ref in self._trusted_refs if repo.obtain(ref)]
        return Strangers(repo, self._cache, refs)


def _holds(repo: Repository, tips: list[str], commit: str | None) -> bool:
    found = commit and repo.find(commit)
    return bool(found and any(repo.is_ancestor(found, tip) for tip in tips))


@contextmanager
def guarding(
    given: Mapping[str, Any], path: Path | None, request: Request | None
) -> Iterator[Guard]:
    """The cache is not known yet, so checkouts are opened with a scratch folder in its place."""
    with tempfile.TemporaryDirectory(prefix="kbench-") as scratch:
        yield Guard(given, path, request, Path(scratch))
