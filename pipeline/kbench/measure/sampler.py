"""The third step: boot kernels under a meter, and read their scenarios."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import replace

import msgspec

from kbench.build.module import uncompiled
from kbench.core.breakage import MODULE_OF
from kbench.core.errors import BuildError, KernelError
from kbench.core.plan import Load
from kbench.core.records import Reading
from kbench.core.scenarios import Scenario
from kbench.measure import versions
from kbench.measure.kernels import Kernels
from kbench.measure.meter import Meter, Trial
from kbench.measure.readings import BootResult
from kbench.measure.targets import Target
from kbench.routes.identity import recipe
from kbench.runners.host import boot_id, this_host
from kbench.store.logs import FailureLogs
from kbench.system.files import digest
from kbench.system.locks import host_lock
from kbench.system.settings import WorkloadSettings

Boot = dict[str, BootResult]  # by scenario name

_PRIMER = "ip6_route_output"  # see `Load.primer`


class Sampler:
    def __init__(
        self,
        meter: Meter,
        runner: str,
        kernels: Kernels,
        workload: WorkloadSettings,
        logs: FailureLogs,
        brief: int | None = None,
    ) -> None:
        """A `brief` sampler times at most that many operations. Its figures are of no series."""
        self.meter = meter
        self.deterministic = meter.name == "model"  # the same kernel always reads the same
        self._runner = runner
        self._kernels = kernels
        self._workload = workload
        self._logs = logs
        self._brief = brief
        self._loads: dict[tuple[Scenario, ...], list[Load]] = {}

    @property
    def site(self) -> str:
        """Figures may be judged together only while this stays the same."""
        return "" if self.deterministic else digest(this_host("").id, boot_id())

    def conditions(self, target: Target, scenario: Scenario) -> str:
        """All that decides a figure, but for the kernel and the host."""
        routes = self._workload.routes
        return digest(
            self.meter.version,
            versions.source_digest(),
            self._runner,
            self._kernels.append(target),
            msgspec.json.encode(scenario),
            recipe(scenario, routes, self._workload.route_count, self._workload.routes_format),
            routes.name if routes and scenario.table == "internet" else "",
            *([str(self._brief)] if self._brief else []),
        )

    def prepare(self, scenarios: Sequence[Scenario]) -> list[Load]:
        """The tables and destinations. Call it early to refuse a bad table before a long build."""
        from kbench.routes.loads import prepare

        key = tuple(scenarios)
        if key not in self._loads:
            loads = prepare(
                key, self._workload.routes, self._workload.route_count, self._workload.routes_format
            )
            self._loads[key] = [each.brief(self._brief) if self._brief else each for each in loads]
        return self._loads[key]

    def groups(self, scenarios: Sequence[Scenario]) -> list[list[Scenario]]:
        """Return the scenarios that share each boot."""
        loads = self.prepare(scenarios)
        return [[each.workload.scenario for each in load.lookups] for load in loads]

    def boot(
        self, targets: Sequence[Target], scenarios: Sequence[Scenario], meter: Meter | None = None
    ) -> list[Boot]:
        """Boot the targets in turn on one host, once for each table. All is built first."""
        loads = self.prepare(scenarios)
        kernels = [(self._kernels.get(each), self._kernels.append(each)) for each in targets]
        left_out = [self._uncompiled(each, scenarios) for each in targets]
        # All or none, so that the sandbox is no difference between the sides.
        confined = any(map(self._kernels.is_confined, targets))
        # Table by table, so that the boots to be compared are neighbours in time.
        trials = [
            Trial(kernel, load, append, confined) for load in loads for kernel, append in kernels
        ]
        try:
            with host_lock(alone=not self.deterministic):
                readings = (meter or self.meter).read(trials)
        except KernelError as error:
            for target in dict.fromkeys(targets):
                if self._kernels.get(target).image == error.kernel:
                    self._logs.keep(target.commit, "console", error)
            raise
        boots: list[Boot] = [{} for _ in targets]
        for index, (trial, by_name) in enumerate(zip(trials, readings.trials, strict=True)):
            side = index % len(targets)
            read = by_name | _unavailable(trial.load, left_out[side])
            for lookups in trial.load.lookups:
                name = lookups.workload.scenario.name
                boots[side][name] = BootResult(read[name], lookups.workload, readings.host)
        return boots

    def _uncompiled(self, target: Target, scenarios: Sequence[Scenario]) -> dict[str, str]:
        """A user's own probe that is asked for must compile, or a typo in it would pass."""
        errors = uncompiled(self._kernels.get(target).module)
        for each in scenarios:
            if each.own_probe and (said := errors.get(each.probe)):
                message = f"{MODULE_OF}{target.commit[:12]} does not build: {said}"
                error = BuildError(message, log=said.encode())
                self._logs.keep(target.commit, "build", error)
                raise error
        return errors

    def with_meter(self, meter: Meter, brief: int | None) -> "Sampler":
        """Return a sampler that goes by a scenario's own size, whatever --route-count says."""
        workload = replace(self._workload, route_count=None)
        return Sampler(meter, self._runner, self._kernels, workload, self._logs, brief)

    def boot_pairs(
        self, base: Target, head: Target, scenarios: Sequence[Scenario], pairs: int
    ) -> list[tuple[Boot, Boot]]:
        """Pairs of neighbouring boots, each pair in random order so that drift favours neither."""
        orders = [random.choice((1, -1)) for _ in range(pairs)]
        boots = self.boot([each for order in orders for each in (base, head)[::order]], scenarios)
        return [
            (first, second) if order == 1 else (second, first)
            for order, first, second in zip(orders, boots[::2], boots[1::2], strict=True)
        ]

    def read_pairs(
        self, base: Target, head: Target, scenarios: Sequence[Scenario], pairs: int
    ) -> dict[str, list[tuple[Reading, Reading]]]:
        """The readings of `boot_pairs`, by scenario."""
        boots = self.boot_pairs(base, head, scenarios, pairs)
        return {
            each.name: [(one[each.name].reading, two[each.name].reading) for one, two in boots]
            for each in scenarios
        }


def _unavailable(load: Load, errors: Mapping[str, str]) -> dict[str, Reading]:
    """The scenarios that lack a probe, which did not compile.

    The first lookup of an IPv6 route leaves a copy, so a scenario that expects to find those made
    would have other figures without them.
    """
    readings, needs_primer = {}, bool(load.primer)
    for scenario in (each.workload.scenario for each in load.lookups):
        needed = [scenario.probe, *([_PRIMER] if needs_primer else [])]
        if probe := next(filter(errors.__contains__, needed), None):
            first = errors[probe].partition("\n")[0]
            detail = f"the probe {probe} does not compile for this kernel: {first}"
            readings[scenario.name] = Reading(status="unavailable", detail=detail)
        needs_primer |= scenario.probe == _PRIMER
    return readings
