"""One boot of the module's probes: a table to load, and the lookups to time in it."""

import math
import re
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Self

from msgspec import structs

from kbench.core.errors import BuildError
from kbench.core.kernel import Kernel
from kbench.core.metrics import MEAN, TIME, Metric
from kbench.core.plan import INTERFACES, NextHop
from kbench.core.records import Reading, Status, Workload
from kbench.core.scenarios import BATCH
from kbench.core.topology import Topology, TopologyKind, router
from kbench.guest import plan, steps
from kbench.guest.cpio import Link
from kbench.guest.record import RecordLines, ScenarioOutcome, WholeCost
from kbench.model.report import Simulation
from kbench.model.sharing import with_sharing
from kbench.model.symbols import Symbols
from kbench.workloads.interface import BootWithSeeds, Window
from kbench.workloads.probes import refusal_cases, refusals, transmitted
from kbench.workloads.probes.lookups import Lookups
from kbench.workloads.probes.record import SelfCheck, batch_cycles
from kbench.workloads.probes.scenario import ProbeScenario
from kbench.workloads.probes.shape import table_shape
from kbench.workloads.routing import BYTES_PER_ROUTE, RoutingLoad
from kbench.workloads.scripts import result, seeds
from kbench.workloads.scripts.root import Root

_SCENARIO = struct.Struct("<43sx47sx15sx16s13I")  # struct scenario, in guest/init/guest.h
_TRAFFIC: dict[object, int] = {"flows": 1, "tcp": 2, "expired": 3}  # as in kmod/uapi.h; 0 is UDP
_PRIMER = "ip6_route_output"  # the probe that looks up `ProbeLoad.primer`
_SETUP_MB = 256  # for rules, sets and tracked flows
_STEADY = (
    Metric(name=TIME, unit="ns", floor=5.0),
    Metric(name=MEAN, unit="ns", floor=5.0, relative_floor=0.02),
)
_UNCOMPILED = re.compile(rb"uncompiled=(\w+)\n([ -~\n]+)")  # as kmod/probe.sh writes it


@dataclass(frozen=True)
class ProbeLoad(RoutingLoad):
    lookups: tuple[Lookups, ...]  # in the order to run them: by rising number of rules
    # For each route that longer ones do not hide: an address that it serves, and its next hop.
    check: bytes = b""
    # The first lookup of an IPv6 route makes a copy of it, which stays. These addresses are looked
    # up before any scenario, so that the copies lie in the same places whichever share the boot.
    primer: bytes = b""
    next_hops: tuple[NextHop, ...] = ()  # those of the user's file, in place of the topology's
    root: Root | None = None  # for the setup of its only scenario

    program = (Path(__file__).with_name("init.c"),)

    @property
    def workloads(self) -> tuple[Workload, ...]:
        return tuple(each.workload for each in self.lookups)

    @property
    def windows(self) -> tuple[Window, ...]:
        scenarios = (each.scenario for each in self.lookups)
        return tuple(Window(each.name, (each.name,), each.batch) for each in scenarios)

    @property
    def cpus(self) -> int:
        return max((each.cpus for each in self.scenarios), default=1)

    @property
    def topology(self) -> TopologyKind:
        return self.lookups[0].scenario.topology if self.lookups else "plain"

    @property
    def deadline_s(self) -> float:
        return super().deadline_s + sum(each.rules for each in self.scenarios) / 2

    @property
    def memory_mb(self) -> int:
        return super().memory_mb + (self.root.memory_mb + _SETUP_MB if self.root else 0)

    @property
    def is_seeded(self) -> bool:
        return bool(self.root)

    def with_seeds(self, boot: BootWithSeeds) -> list[Reading]:
        return seeds.until_steady(boot, self.lookups[0].scenario.seed, _STEADY)

    def files(self, kernel: Kernel, *, poweroff: bool) -> Mapping[str, bytes | Link]:
        own = super().files(kernel, poweroff=poweroff)
        return {**own, **(self.root.members() if self.root else {})}

    def router_for(self, scenario: ProbeScenario, *, bare: bool = False) -> Topology:
        """The router while the scenario runs. A `bare` one is as it was when the table came."""
        return router(
            self.family,
            0 if bare else scenario.rules,
            self.topology,
            self.next_hops,
            packets=not bare and (scenario.probe.forwards or scenario.probe.kind == "input"),
            links=scenario.gateways or INTERFACES,
            forwarding=scenario.forwarding,
            neighbours=scenario.neighbours,
            attacked=scenario.attacked,
            own_sysctls=scenario.sysctls or {},
        )

    @cached_property
    def _forwarder(self) -> Topology | None:
        """The router of the scenarios that forward. They differ only in unmatched rules."""
        return next(
            (self.router_for(each.scenario) for each in self.lookups if each.followed), None
        )

    @cached_property
    def refusal_cases(self) -> tuple[refusals.Case, ...]:
        """They are sent once, after the last scenario, and count for each one that forwards."""
        # What a router of the user's must answer to them is not known.
        return refusal_cases.cases(self._forwarder) if self._forwarder and not self.root else ()

    def sysctls(self) -> dict[str, Mapping[str, str]]:
        return {each.scenario.name: self.router_for(each.scenario).sysctls for each in self.lookups}

    def shortened(self, operations: int) -> Self:
        """It also leaves out the check of every route."""
        width = self.address_size
        # The first lookup of an IPv6 route makes its per-CPU copy, which is not to be timed.
        first_lookups = math.ceil(self.route_count / BATCH) * BATCH if self.family == 6 else 0
        lookups = (
            replace(
                each,
                warmup=each.warmup[: max(operations, first_lookups) * width],
                timed=each.timed[: count * width],
                leads=each.leads[: count * width],
                followed=each.followed[:count],
            )
            for each in self.lookups
            for count in [operations + -operations % each.scenario.batch]
        )
        return replace(self, lookups=tuple(lookups), check=b"")

    def unavailable(self, kernel: Kernel) -> dict[str, str]:
        """The scenarios that need a probe which did not compile.

        The first lookup of an IPv6 route leaves a copy. A scenario that expects to find those
        copies would have other figures without them, so it needs the probe that makes them too.
        """
        errors = uncompiled(kernel.module)
        reasons, needs_primer = {}, bool(self.primer)
        for scenario in self.scenarios:
            if scenario.own_probe and scenario.probe in errors:  # or a typo in it would pass
                raise BuildError(errors[scenario.probe])
            needed = [scenario.probe, *([_PRIMER] if needs_primer else [])]
            if probe := next((each for each in needed if each in errors), None):
                said = errors[probe].partition("\n")[0]
                reasons[scenario.name] = (
                    f"the probe {probe} does not compile for this kernel: {said}"
                )
            needs_primer |= scenario.probe == _PRIMER
        return reasons

    def outcomes(self, lines: RecordLines) -> dict[str, ScenarioOutcome]:
        check = SelfCheck(self.address_size, self.next_hops)
        table_faults = check.of_table(lines, self.routes, self.check)
        shape = table_shape(lines, self.family, self.topology == "vrf")

        def outcome(lookups: Lookups, own: RecordLines) -> ScenarioOutcome:
            scenario = lookups.scenario
            if self.root and (failed := result.failure(scenario.name, lines, self.root)):
                return failed
            if lack := own.get("unavailable"):
                return ScenarioOutcome("unavailable", _lack(lack[0], scenario))
            if lookups.followed:
                tallies = [transmitted.Tally.read(line) for line in own.get("left", ())]
                faults = transmitted.faults(tallies, lookups, self.router_for(scenario))
                faults += transmitted.faults_of_others(own)
                faults += refusals.faults(self.refusal_cases, lines)
            else:
                faults = check.of_lookups(own, lookups)
            detail = "; ".join([*table_faults, *faults])
            cycles = batch_cycles(own)
            status: Status = "broken" if detail else "ok"
            return ScenarioOutcome(
                status, detail, cycles, own.metrics(), shape, output=result.output(lines)
            )

        return {
            each.scenario.name: outcome(each, lines.of_part(index))
            for index, each in enumerate(self.lookups)
        }

    def with_simulated_metrics(
        self,
        scenario: str,
        reading: Reading,
        simulations: Sequence[Simulation],
        symbols: Symbols,
        lines: RecordLines,
    ) -> Reading:
        (simulation,) = simulations
        direct = simulation.batches_ns + simulation.release_ns
        mean = WholeCost(simulation.operations, direct, simulation.deferred_ns).mean()
        reading = structs.replace(reading, metrics=reading.metrics | mean)
        if self.cpus == 1:
            return reading
        own = lines.of_part([each.name for each in self.scenarios].index(scenario))
        rows = (line.split(" ", 2) for line in own.get("object", ()))
        objects = [(int(address), int(size), name) for address, size, name in rows]
        return with_sharing(reading, simulation, symbols, objects)

    def _bytes_per_route(self) -> int:
        if self.family == 4:
            return BYTES_PER_ROUTE[4]
        # IPv6 keeps a route for each path of a multipath route, and a copy for each CPU.
        paths = 8 if self.topology == "multipath" else 1
        if self.next_hops:
            paths = math.ceil(fmean(len(self.next_hops[n].gateways) for n in self.routes[17::18]))
        return paths * self.cpus * BYTES_PER_ROUTE[6]

    def _route_checks(self) -> bytes:
        return self.check

    def _plan(self) -> tuple[int, bytes]:
        """The router's steps, the scenarios, the untimed frames, the primer, the destinations."""
        bare = self.router_for(self.lookups[0].scenario, bare=True)
        routers = [self.router_for(each.scenario) for each in self.lookups]
        earlier: list[Topology | None] = [
            replace(bare, attacker=None) if self.primer else None,
            *routers,
        ]
        setup = b"".join(steps.build(bare))
        changes = [b"".join(steps.prepare(*pair)) for pair in zip(routers, earlier, strict=False)]
        untimed = b""
        if forwarder := self._forwarder:
            untimed = refusals.plan(self.refusal_cases, forwarder.interface(forwarder.ingress))

        end = plan.HEADER_SIZE + len(setup) + sum(_SCENARIO.size + len(each) for each in changes)
        end += len(untimed)
        parts, width = [setup], self.address_size
        offsets: dict[bytes, int] = {}
        primer = len(self.primer) // width, end
        end += len(self.primer)
        for lookups, topology, change in zip(self.lookups, routers, changes, strict=True):
            scenario, destinations = lookups.scenario, lookups.packed()
            if not (seen := destinations in offsets):
                offsets[destinations] = end
                end += len(destinations)
            header = _SCENARIO.pack(
                scenario.name.encode(),
                scenario.function.encode(),
                topology.ingress.encode(),
                topology.sender.packed,
                seen,
                *(len(each) // width for each in (lookups.warmup, lookups.timed, lookups.check)),
                len(lookups.followed),
                offsets[destinations],
                *primer,
                scenario.cpus,
                len(lookups.leads) // width,
                scenario.batch,
                _TRAFFIC.get(scenario.traffic, 0),
                len(lookups.changes) // (width + 2),
            )
            primer = 0, 0
            parts += [header, change]
        return len(self.lookups), b"".join((*parts, untimed, self.primer, *offsets))


def _lack(word: str, scenario: ProbeScenario) -> str:
    if word == "function":
        return f"this kernel does not offer {scenario.function} to modules"
    if word == "cpus":
        return f"the guest has fewer than {scenario.cpus} CPUs"
    return f"this kernel has no {word}"


def uncompiled(module: Path) -> dict[str, str]:
    """The probes that were left out of a built module, each with the compiler's first errors."""
    found = _UNCOMPILED.findall(module.read_bytes())
    return {name.decode(): errors[:2000].decode() for name, errors in found}
