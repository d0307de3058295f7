"""The scenarios that there are to choose from, and the suites that they belong to."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from kbench.core.errors import UsageError
from kbench.core.scenarios import Scenario

DEFAULT_SUITES = ("lookup", "packet", "control", "smp")


@dataclass(frozen=True)
class ListedScenario:
    """A scenario and its suites. They are kept apart, since only the scenario is stored."""

    scenario: Scenario
    suites: tuple[str, ...] = ()
    folder: Path = Path()  # from which the names of its files start

    @property
    def name(self) -> str:
        return self.scenario.name

    @property
    def by_default(self) -> bool:
        return not self.suites or any(suite in DEFAULT_SUITES for suite in self.suites)


@dataclass
class Listing:
    entries: dict[str, ListedScenario] = field(default_factory=dict)
    replaceable: set[str] = field(default_factory=set)  # names that a later entry may take

    def add(self, entries: Iterable[ListedScenario], folder: Path = Path()) -> None:
        for entry in entries:
            if entry.name in self.entries and entry.name not in self.replaceable:
                raise ValueError(f"{entry.name} is defined twice; choose another name")
            self.replaceable.discard(entry.name)
            self.entries[entry.name] = replace(entry, folder=folder)

    def suites(self) -> dict[str, list[str]]:
        """The names of each suite's scenarios. The default suites come first."""
        found: dict[str, list[str]] = {suite: [] for suite in DEFAULT_SUITES}
        for entry in self.entries.values():
            for suite in dict.fromkeys(entry.suites):
                found.setdefault(suite, []).append(entry.name)
        return {suite: names for suite, names in found.items() if names}

    def choose(
        self, names: Collection[str] = (), suites: Collection[str] = ()
    ) -> tuple[Scenario, ...]:
        """The named scenarios and those of the named suites. With no names, the default ones."""
        for kind, given, known in (
            ("scenario", names, self.entries),
            ("suite", suites, self.suites()),
        ):
            for name in given:
                if name not in known:
                    raise UsageError(f"unknown {kind} {name!r}; choose from {', '.join(known)}")
        if not names and not suites:
            return tuple(entry.scenario for entry in self.entries.values() if entry.by_default)
        return tuple(
            entry.scenario
            for entry in self.entries.values()
            if entry.name in names or set(entry.suites) & set(suites)
        )
