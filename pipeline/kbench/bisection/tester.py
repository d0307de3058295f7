"""What a bisection asks of the bench, in terms of commit ids."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

from kbench.build import kconfig
from kbench.build.inputs import Inputs
from kbench.core.errors import CommitError, HostError
from kbench.core.records import FunctionCost, Reading
from kbench.core.runs import MetricResult, ScenarioResult
from kbench.core.scenarios import Scenario
from kbench.measure import versions
from kbench.measure.bench import Bench
from kbench.measure.second_meter import Timing, time_change
from kbench.measure.targets import Target
from kbench.measure.variations import VARIATIONS, Variation, Variations, Varied
from kbench.routes.identity import recipe
from kbench.source.repository import Repository
from kbench.system.files import digest
from kbench.system.settings import Settings


@dataclass(frozen=True)
class Build:
    """What a finished build says about its source."""

    inputs: Inputs
    options: Mapping[str, str] = field(default_factory=dict)  # of the final .config
    symbols: frozenset[str] = frozenset()  # a function that is always inlined has none


class Tester(Protocol):
    """Each method raises `CommitError` if a kernel is at fault, and `HostError` if not."""

    @property
    def repo(self) -> Repository: ...

    @property
    def settings(self) -> Settings: ...

    @property
    def deterministic(self) -> bool: ...

    @property
    def variations(self) -> Sequence[Variation]:
        """The other conditions under which a change must hold. A measured meter has none."""

    @property
    def site(self) -> str:
        """Figures may be judged together only while this stays the same."""

    def identity(self, commit: str) -> str:
        """Build the commit. The result changes with whatever could change its figures."""

    def build(self, commit: str) -> Build: ...

    def read(self, commit: str, scenario: Scenario) -> Reading: ...

    def boot(self, commit: str, scenario: Scenario) -> Reading:
        """From a new boot with all the scenarios that share its table, as the ends had."""

    def profile(self, commit: str, scenario: Scenario) -> Sequence[FunctionCost]:
        """The functions that the lookup runs, if they can be had."""

    def read_pairs(
        self, base: str, head: str, scenario: Scenario, count: int
    ) -> list[tuple[Reading, Reading]]: ...

    def compare(
        self,
        base: str,
        head: str,
        scenarios: Sequence[Scenario],
        *,
        align: bool = False,
        explain: bool = False,
    ) -> list[ScenarioResult]: ...

    def vary(self, base: str, head: str, scenario: Scenario, variation: Variation) -> Varied: ...

    def sketch(self, commit: str, scenario: Scenario, routes: int | None) -> Reading:
        """A short boot under the model, with at most this many routes. It is not stored."""

    def time_change(
        self, base: str, head: str, scenario: Scenario, modelled: MetricResult
    ) -> Timing | None:
        """By a measured meter, unless none is wanted. A failure is part of the answer."""


class BenchTester:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self.repo = bench.repo
        self.settings = bench.settings
        self.deterministic = bench.sampler.deterministic
        self.site = bench.sampler.site
        self.variations = VARIATIONS if self.deterministic else ()

    @cached_property
    def _variations(self) -> Variations:
        model = self._bench.model
        return Variations(model.sampler, model.kernels, model.settings)

    def _target(self, commit: str, align: bool = False) -> Target:
        return Target(commit, self.settings.variant, align)

    def identity(self, commit: str) -> str:
        bench, settings, target = self._bench, self.settings, self._target(commit)
        tables = (
            recipe(s, settings.routes, settings.route_count, settings.routes_format)
            for s in settings.scenarios
        )
        kernel = bench.kernels.identity(target)
        return digest(
            kernel,
            bench.kernels.append(target),
            bench.sampler.meter.version,
            versions.source_digest(),
            settings.runner,
            *tables,
        )

    def build(self, commit: str) -> Build:
        target = self._target(commit)
        kernel = self._bench.kernels.get(target)
        rows = kernel.symbols.read_text(errors="replace").splitlines()
        return Build(
            self._bench.kernels.inputs(target),
            {name.removeprefix("CONFIG_"): v for name, v in kconfig.read(kernel.config).items()},
            frozenset(row.rpartition(" ")[2].partition(".")[0] for row in rows),
        )

    def read(self, commit: str, scenario: Scenario) -> Reading:
        return self._bench.measurer.measure(self._target(commit), [scenario])[0]

    def boot(self, commit: str, scenario: Scenario) -> Reading:
        sampler = self._bench.sampler
        groups = sampler.groups(self.settings.scenarios)
        sharing = next(group for group in groups if scenario in group)
        return sampler.boot([self._target(commit)], sharing)[0][scenario.name].reading

    def profile(self, commit: str, scenario: Scenario) -> Sequence[FunctionCost]:
        try:
            return self._bench.model.measurer.measure(self._target(commit), [scenario])[0].functions
        except (CommitError, HostError):
            return ()  # it only orders the work

    def read_pairs(
        self, base: str, head: str, scenario: Scenario, count: int
    ) -> list[tuple[Reading, Reading]]:
        sides = self._target(base), self._target(head)
        return self._bench.sampler.read_pairs(*sides, [scenario], count)[scenario.name]

    def compare(
        self,
        base: str,
        head: str,
        scenarios: Sequence[Scenario],
        *,
        align: bool = False,
        explain: bool = False,
    ) -> list[ScenarioResult]:
        sides = self._target(base, align), self._target(head, align)
        return self._bench.comparer.compare(*sides, scenarios, explain=explain)

    def vary(self, base: str, head: str, scenario: Scenario, variation: Variation) -> Varied:
        sides = self._target(base), self._target(head)
        return self._variations.compare(sides, scenario, variation)

    def sketch(self, commit: str, scenario: Scenario, routes: int | None) -> Reading:
        try:
            return self._variations.short_boot(self._target(commit), scenario, routes)
        finally:  # a report lists no failure of a kernel that never existed
            self._bench.logs.kept.pop(commit, None)

    def time_change(
        self, base: str, head: str, scenario: Scenario, modelled: MetricResult
    ) -> Timing | None:
        sides = self._target(base), self._target(head)
        return time_change(self._bench, sides, scenario, modelled)
