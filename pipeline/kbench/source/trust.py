"""Decides which commits are untrusted. Their builds are confined, and serve no other commit."""

from collections.abc import Iterable

from kbench.source.repository import Repository
from kbench.source.untrusted_commits import UntrustedCommits
from kbench.system import progress, sandbox
from kbench.system.settings import BuildSettings


class Trust:
    """Until `only` is called, every commit is trusted except earlier pull requests and mail.

    With `--sandbox on`, no commit is.
    """

    def __init__(self, repo: Repository, settings: BuildSettings) -> None:
        self._repo = repo
        self._settings = settings
        self._untrusted = UntrustedCommits(repo, settings.cache, settings.trusted_ref)
        self._base: str | None = None
        self._only_base = settings.sandbox == "on"
        self._met_untrusted = False
        self._known: dict[str, bool] = {}

    def only(self, base: str, mailed: Iterable[str] = (), *, senders_base: bool = False) -> None:
        """From now on trust the commit `base` and its ancestors, and nothing else.

        The `mailed` commits, and all others that are found untrusted from now on, stay so in later
        commands. With `senders_base`, the sender chose the base, so it is trusted only if a branch
        or tag holds it. Raises `HostError` if the sandbox is wanted and cannot start.
        """
        if heads := list(mailed):
            self._untrusted.add(heads, base, given=not senders_base)
            self._met_untrusted = True
        if self._settings.sandbox != "off":
            sandbox.require(self._settings.cc)
        self._only_base, self._base, self._known = True, base, {}
        if senders_base and not self._is_published(base):
            progress.say(f"no branch or tag holds the base {base[:12]}, so it is not trusted")
            self._base = None

    def trusts(self, commit: str) -> bool:
        if commit not in self._known:
            self._known[commit] = self._decide(commit)
        return self._known[commit]

    def start_of(self, commit: str) -> str | None:
        """The trusted commit that an untrusted one was made from."""
        if self._base:
            commit = self._repo.merge_base(self._base, commit) or commit
        start = self._untrusted.start_of(commit)
        return start if start and self.trusts(start) else None

    def _decide(self, commit: str) -> bool:
        if self._only_base and not self._base:
            return False
        if self._base and not self._repo.is_ancestor(commit, self._base):
            if not (self._may_be_a_copy(commit) or self._untrusted.is_noted(commit)):
                self._untrusted.add([commit], self._base)
            self._met_untrusted = True
            return False
        if newest := self._untrusted.newest_in(commit):
            if not self._met_untrusted:
                progress.say(
                    f"{newest[:12]} came as a pull request or by mail, so it and its descendants "
                    "are untrusted; if it has been merged, name that branch with --trusted-ref"
                )
            self._met_untrusted = True
            return False
        return self._only_base or not self._may_be_a_copy(commit)

    def _may_be_a_copy(self, commit: str) -> bool:
        """A search makes commits of its own, and may have put untrusted code in them."""
        return self._met_untrusted and self._repo.is_ours(commit)

    def _is_published(self, commit: str) -> bool:
        all_refs = "--branches", "--tags", "--remotes"
        if not self._repo.git("rev-list", "-1", commit, "--not", *all_refs):
            return True
        head = self._repo.obtain("HEAD")  # a mirror has only the branches that were asked for
        return bool(head and self._repo.is_ancestor(commit, head))
