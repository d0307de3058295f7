"""The first step: from what the user typed to a kernel to measure."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from kbench.build import kconfig
from kbench.build.job import is_kernel_tree
from kbench.core.errors import HostError, UsageError
from kbench.source.edits import edited_files, snapshot
from kbench.source.repository import Repository
from kbench.system import progress
from kbench.system.settings import BuildSettings


@dataclass(frozen=True)
class Target:
    """A kernel to measure."""

    commit: str
    variant: str = "default"
    align: bool = False  # built with another function alignment, as a check
    config: Path | None = None  # in place of that of --config


class Resolver:
    def __init__(
        self, repo: Repository, settings: BuildSettings, results: Path | None = None
    ) -> None:
        self.notes: list[str] = []  # for the report
        self._ours = [settings.cache, *([results] if results else [])]
        self._repo = repo
        self._settings = settings

    def target(
        self, revision: str, variant: str | None = None, config: Path | None = None
    ) -> Target:
        """Resolve what the user named, and refuse a bad revision, variant or config."""
        commit = self._repo.resolve(revision)
        if revision in ("HEAD", "@") and not self.notes and (edited := self._edited):
            more = f" and {len(edited) - 1:,} more" if edited[1:] else ""
            self.notes.append(
                f"HEAD was measured as committed: the edits to {edited[0]}{more} were left out. "
                "To measure them, give kbench compare one revision or none."
            )
            progress.say(self.notes[0])
        if not is_kernel_tree(self._repo, commit):
            raise UsageError(f"{revision} in {self._repo.name} is not a Linux kernel tree")
        variant = variant or self._settings.variant
        kconfig.find_variant(self._settings, variant)
        if config:
            kconfig.read_whole(config)  # refuses a bad one before the other side is built
        return Target(commit, variant, config=config)

    def work_tree(self, variant: str | None = None, config: Path | None = None) -> Target:
        """Make a commit of what is on disk now. Without edits, that is HEAD."""
        commit = snapshot(self._repo, self._ours)
        if not is_kernel_tree(self._repo, commit):
            raise UsageError(f"the work tree {self._repo.work_tree} is not a Linux kernel tree")
        return self.target(commit, variant, config)

    @cached_property
    def _edited(self) -> list[str]:
        try:
            return edited_files(self._repo, self._ours)
        except HostError as error:  # a commit can be measured without the work tree
            progress.say(f"cannot say whether HEAD has edits: {error}")
            return []

    def spelling(self, commit: str) -> str:
        """Return a name that means the same commit tomorrow, for the command that repeats a run."""
        label = self._repo.describe(commit).label
        return self._repo.spell_tag(label) if label else commit[:12]

    def name(self, target: Target) -> str:
        name = self._repo.describe(target.commit).name
        traits = [target.variant] if target.variant != "default" else []
        traits += [target.config.name] if target.config else []
        return f"{name} ({', '.join(traits)})" if traits else name
