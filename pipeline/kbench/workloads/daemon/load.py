"""One boot of the routing daemon: a script, and the scenarios that time its phases."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from kbench.core.grouping import grouped
from kbench.core.metrics import sleep_values
from kbench.core.records import Reading, Workload
from kbench.core.topology import router
from kbench.guest import steps
from kbench.guest.record import Cycles, RecordLines, ScenarioOutcome
from kbench.model.report import Simulation
from kbench.model.symbols import Symbols
from kbench.routes.identity import Tables
from kbench.routes.stream import RandomStream
from kbench.routes.table import BITS, gateway, numbers, pack
from kbench.workloads.daemon.phases import Phase, script_phases
from kbench.workloads.daemon.record import PhaseReport, faults, lacks_nexthops, only_adds
from kbench.workloads.daemon.scenario import LEAST_SIZE, PROBES, Action, DaemonScenario, Script
from kbench.workloads.interface import Window
from kbench.workloads.routing import BYTES_PER_ROUTE, RoutingLoad

_DAEMON_BYTES = 2048  # for a route's messages, its place in a dump, and its nexthop
# With one CPU these may return at once, so their calls are counted. Other waits call them.
_WAITS = {
    f"synchronize_{flavour}{speed}"
    for flavour in ("rcu", "sched", "rcu_bh")
    for speed in ("", "_expedited")
}


def loads(scenarios: Iterable[DaemonScenario], tables: Tables) -> Iterator["DaemonLoad"]:
    """One load for each distinct table and script."""
    sharing = grouped(((each.table_choice(tables), each.probe.script), each) for each in scenarios)
    for (choice, script), group in sharing.items():
        table = tables.build(choice, group[0].name, warn=False)  # its size is an upper limit
        # Routes come in random order, as from peers. Packed hosts stay in order, because a random
        # quarter of them would be a table of another shape.
        keys = table.keys
        if choice.kind != "host":
            keys = keys[RandomStream("control", choice.seed).order(len(table))]
        # The gateways take turns, so that each link has its share of the routes.
        gateways = numbers(table.family, gateway(np.arange(len(table))))
        routes = pack(keys << 8 | gateways, BITS[table.family] // 8 + 2)
        workloads = tuple(each.workload(choice, len(table), routes) for each in group)
        yield DaemonLoad(table.family, routes, script, workloads)


@dataclass(frozen=True)
class DaemonLoad(RoutingLoad):
    script: Script
    timed: tuple[Workload, ...]

    program = tuple(sorted(Path(__file__).with_name("init").glob("*.[ch]")))
    # A request runs about as much code as the first instruction cache holds.
    prices_code_misses = False

    @property
    def workloads(self) -> tuple[Workload, ...]:
        return self.timed

    @cached_property
    def phases(self) -> tuple[Phase, ...]:
        """Empty if the table is too small to be timed."""
        if self.route_count < LEAST_SIZE:
            return ()
        return script_phases(self.script, self.family, self.routes)

    @cached_property
    def windows(self) -> tuple[Window, ...]:
        """Each scenario has two: its action on a quarter of the table, and then on all of it."""
        return tuple(
            Window(names[-1] + ("" if phase.whole else ".quarter"), names, phase.operations)
            for phase in self.phases
            if (names := self._timed_by(phase.action))
        )

    def sysctls(self) -> dict[str, Mapping[str, str]]:
        return {each.name: router(self.family).sysctls for each in self.scenarios}

    def outcomes(self, lines: RecordLines) -> dict[str, ScenarioOutcome]:
        reports = [PhaseReport._make(row) for row in lines.numbers("phase") if len(row) == 7]
        if lack := self._lack(lines, reports):
            return {each.name: ScenarioOutcome("unavailable", lack) for each in self.scenarios}
        fault = next(faults(self.phases, reports), "")

        def outcome(action: Action) -> ScenarioOutcome:
            quarter, whole = (n for n, each in enumerate(self.phases) if each.action == action)
            before, cycles = (
                reports[n].cycles / self.phases[n].operations for n in (quarter, whole)
            )
            tick_ms = lines.numbers("tick_ns")[0][0] / 1e6
            metrics = {
                "growth": _growth(before, cycles),
                "sleep": sleep_values(reports[whole].asleep_us / 1e3, tick_ms),
            }
            if lines.numbers("sleeps") == [[1]]:  # on this kernel, a wait for RCU is a sleep
                metrics["waits"] = _waits(reports[whole].sleeps, self.phases[whole].operations)
            metrics |= lines.of_part(whole).metrics()
            return ScenarioOutcome(
                "broken" if fault else "ok", fault, Cycles.of_mean(cycles), metrics
            )

        return {each.name: outcome(PROBES[each.probe].action) for each in self.scenarios}

    def with_simulated_metrics(
        self,
        scenario: str,
        reading: Reading,
        simulations: Sequence[Simulation],
        symbols: Symbols,
        lines: RecordLines,
    ) -> Reading:
        quarter, whole = simulations
        calls = sum(
            runs
            for address, runs in whole.runs.items()
            if (name := symbols.function(address)) in _WAITS
            and symbols.function(address - 1) != name
        )
        # The guest has counted its sleeps, whatever their reason was.
        waits = max(_waits(calls, whole.operations), reading.metrics.get("waits", ()))
        growth = _growth(quarter.rounds[0].median_ns, whole.rounds[0].median_ns)
        return replace(reading, metrics=reading.metrics | {"growth": growth, "waits": waits})

    def _timed_by(self, action: Action | None) -> tuple[str, ...]:
        return tuple(each.name for each in self.scenarios if PROBES[each.probe].action == action)

    def _lack(self, lines: RecordLines, reports: Sequence[PhaseReport]) -> str:
        """Why the scenarios of this boot are unavailable. Empty if they are not."""
        if "lacks" in lines:
            return f"this kernel has no {lines['lacks'][0]}"
        if not self.phases:
            count = self.route_count
            return f"it needs at least {LEAST_SIZE:,} routes, and the table has {count:,}"
        if self.script.startswith("nexthop") and lacks_nexthops(self.phases[0], reports[0]):
            return "this kernel has no nexthop objects"
        if (self.script, self.family) == ("replace", 6) and only_adds(self.phases[2], reports[2]):
            return "this kernel cannot replace an IPv6 route"
        return ""

    def _bytes_per_route(self) -> int:
        return BYTES_PER_ROUTE[self.family] + _DAEMON_BYTES

    def _plan(self) -> tuple[int, bytes]:
        phases = (each.encode(self._timed_by(each.action)) for each in self.phases)
        return len(self.phases), b"".join((*steps.build(router(self.family)), *phases))


def _growth(quarter: float, whole: float) -> tuple[float, ...]:
    return (round(whole / quarter, 3),)


def _waits(count: int, operations: int) -> tuple[float, ...]:
    return (round(1000 * count / operations, 3),)
