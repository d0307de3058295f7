"""The routing daemon: the guest's init changes and dumps the table over netlink, and times that."""

from collections.abc import Collection, Sequence

from kbench.core.metrics import SLEEP, Metric
from kbench.core.scenarios import Scenario
from kbench.routes.identity import Tables
from kbench.workloads.daemon.scenario import LEAST_SIZE, PROBES, DaemonScenario
from kbench.workloads.interface import Load
from kbench.workloads.routing import MEMORY, RoutingWorkload


class RoutingDaemon(RoutingWorkload):
    record = DaemonScenario
    metrics = (
        MEMORY,
        # RCU grace periods for 1,000 routes or nexthops.
        Metric(name="waits", unit="waits", floor=1.0, relative_floor=0.1),
        SLEEP,
        # The time for each route or nexthop in the whole table, over that in a quarter of it.
        Metric(name="growth", unit="times", floor=0.25, relative_floor=0.25, modelled=True),
    )
    relative_floor = 0.03  # a change to the table takes microseconds, so 5 ns would be noise
    least_size = LEAST_SIZE

    def probes(self) -> Collection[str]:
        return PROBES

    def prepare(self, scenarios: Sequence[Scenario], tables: Tables) -> list[Load]:
        from kbench.workloads.daemon.load import loads  # it needs NumPy

        return list(loads(map(DaemonScenario.of, scenarios), tables))
