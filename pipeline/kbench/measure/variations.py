"""Models a scenario under other conditions, to be quick or to see if a change depends on layout.

Nothing that is read here is stored: these figures belong to no series.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from msgspec.structs import replace

from kbench import workloads
from kbench.catalog.judged import as_judged, judged_metrics
from kbench.compare.rule import judge_figures
from kbench.core.errors import CommitError
from kbench.core.figures import read_figures
from kbench.core.metrics import with_own
from kbench.core.records import Reading
from kbench.core.runs import MetricResult
from kbench.core.scenarios import Scenario
from kbench.measure.kernels import Kernels
from kbench.measure.readings import ReadingCache
from kbench.measure.sampler import Sampler
from kbench.measure.targets import Target
from kbench.model.profile import CpuProfile
from kbench.system import progress
from kbench.system.files import digest
from kbench.system.settings import Settings

_MOST_WAYS = 256  # that a profile may have
SMALL_TABLE = 4_000  # routes
_BRIEF = 2_000  # operations on a small table
_BRIEF_ON_WHOLE = 10_000


@dataclass(frozen=True)
class Variation:
    seed: int  # added to the scenario's seed; the next three fields are factors
    routes: float  # under 1, since a user's table has no more routes to give
    entries: float  # of each cache and TLB
    sets: float  # a power of two
    short: bool = False  # with a small table at most, and few operations

    def reshape(self, profile: CpuProfile) -> CpuProfile:
        geometry = {}
        for level, (entries, ways) in profile.geometry.items():
            # A fully associative cache stays so.
            sets = 1 if entries == ways else int(entries // ways * self.sets)
            other_ways = min(max(round(entries * self.entries / sets), 1), _MOST_WAYS)
            geometry[level] = sets * other_ways, other_ways
        return replace(profile, geometry=geometry)


# The table fits the caches better in one and worse in the other, but by so little that a
# slowdown which needs a large table still shows.
VARIATIONS = (
    Variation(seed=1, routes=7 / 8, entries=9 / 8, sets=1 / 2),
    Variation(seed=2, routes=15 / 16, entries=3 / 4, sets=2),
)
SHORT_BOOT = dataclasses.replace(VARIATIONS[0], short=True)


@dataclass(frozen=True)
class Varied:
    conditions: str  # in words
    metrics: tuple[MetricResult, ...]


class Variations:
    def __init__(self, sampler: Sampler, kernels: Kernels, settings: Settings) -> None:
        """`sampler` is the model's."""
        self._sampler = sampler
        self._kernels = kernels
        self._settings = settings
        # The short boots share their tables.
        self._short = cache(lambda operations: sampler.with_meter(sampler.meter, operations))

    def compare(
        self, ends: tuple[Target, Target], scenario: Scenario, variation: Variation
    ) -> Varied:
        settings, simulator = self._settings, self._sampler.simulator
        changes = ["another seed"]
        if size := self._size(scenario):
            size = max(int(size * variation.routes), workloads.kind_of(scenario.probe).least_size)
            scenario = replace(scenario, size=min(size, SMALL_TABLE) if variation.short else size)
            changes.append(f"{scenario.size:,} routes")
        scenario = replace(scenario, seed=scenario.seed + variation.seed)
        if simulator:
            changes.append("larger caches" if variation.entries > 1 else "smaller caches")
        conditions = " and ".join(filter(None, (", ".join(changes[:-1]), changes[-1])))

        meter = simulator.with_profile(variation.reshape) if simulator else self._sampler.meter
        sampler = self._sampler.with_meter(meter, _BRIEF if variation.short else None)
        with progress.task(f"modelling {scenario.name} with {conditions}"):
            readings = self._read(sampler, ends, scenario)
        old, new = map(read_figures, readings)
        known = [as_judged(each, scenario.probe) for each in judged_metrics(settings)]
        known = with_own(known, (each for side in readings for each in side.own_metrics))
        return Varied(conditions, tuple(judge_figures(settings.rule, known, old, new, {})))

    def short_boot(self, target: Target, scenario: Scenario, routes: int | None) -> Reading:
        """Time only a few operations, in a table of at most this many routes."""
        if size := self._size(scenario):
            scenario = replace(scenario, size=min(size, routes or size))
        sampler = self._short(_BRIEF if routes else _BRIEF_ON_WHOLE)
        return self._read(sampler, [target], scenario)[0]

    def _size(self, scenario: Scenario) -> int:
        """The number of routes in the scenario's table, or 0 if it has no table."""
        known = workloads.size(scenario, self._settings)
        return known or self._sampler.prepare([scenario])[0].workloads[0].routes

    def _read(self, sampler: Sampler, ends: Sequence[Target], scenario: Scenario) -> list[Reading]:
        cache, identity = ReadingCache(self._settings.cache), self._kernels.identity
        keys = {end: digest(identity(end), sampler.conditions(end, scenario)) for end in ends}
        known = {end: found for end in ends if (found := cache.get(keys[end]))}
        if missing := [end for end in ends if end not in known]:
            for end, boot in zip(missing, sampler.boot(missing, [scenario]), strict=True):
                known[end] = boot[scenario.name]
                cache.put(keys[end], known[end])
        readings = [known[end].reading for end in ends]
        for reading in readings:
            if reading.status != "ok":
                raise CommitError(
                    f"under other conditions it is {reading.status}: {reading.detail}"
                )
        return readings
