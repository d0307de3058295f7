"""The module's probes: kbench's kernel module times lookups or packets in a full routing table."""

from collections.abc import Collection, Sequence

from kbench.core.metrics import MEAN, SHARED_READS, SHARED_WRITES, Metric
from kbench.core.scenarios import Scenario
from kbench.routes.identity import Tables
from kbench.system.files import digest
from kbench.workloads.interface import Load
from kbench.workloads.probes.scenario import ProbeScenario, built_in_probes, root_of
from kbench.workloads.routing import MEMORY, RoutingWorkload


class ModuleProbes(RoutingWorkload):
    record = ProbeScenario
    metrics = (
        # All the CPU time of an operation, with its rare and its deferred parts.
        Metric(name=MEAN, unit="ns", floor=5.0, relative_floor=0.02, modelled=True),
        MEMORY,
        # The cache lines that an operation writes and another CPU writes too.
        Metric(name=SHARED_WRITES, unit="lines", floor=0.25),
        # Those of which it only reads a field.
        Metric(name=SHARED_READS, unit="lines", floor=0.25),
    )

    def probes(self) -> Collection[str]:
        return built_in_probes()

    def times_packets(self, probe: str) -> bool:
        return probe in built_in_probes() and built_in_probes()[probe].forwards

    def recipe(self, scenario: Scenario, tables: Tables) -> str:
        table = super().recipe(scenario, tables)
        root = root_of(ProbeScenario.of(scenario), tables)
        return digest(table, root.recipe) if root else table

    def prepare(self, scenarios: Sequence[Scenario], tables: Tables) -> list[Load]:
        from kbench.workloads.probes.preparation import loads  # it needs NumPy

        return list(loads(map(ProbeScenario.of, scenarios), tables))
