"""One boot that runs a scenario's setup, and then times its command."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from msgspec import structs

from kbench.core.errors import UsageError
from kbench.core.kernel import Kernel
from kbench.core.metrics import SLEEP, TIME, Metric, sleep_values
from kbench.core.records import Reading, Workload
from kbench.guest import plan
from kbench.guest.cpio import Link
from kbench.guest.record import Cycles, RecordLines, ScenarioOutcome
from kbench.model.report import Simulation
from kbench.model.symbols import Symbols
from kbench.system.files import digest
from kbench.system.progress import printable
from kbench.workloads.command.printed import read_metrics
from kbench.workloads.command.scenario import RELATIVE_FLOOR, VERSION, CommandScenario
from kbench.workloads.interface import BootWithSeeds, Load, Window
from kbench.workloads.scripts import result, seeds
from kbench.workloads.scripts.root import TIMEOUT_S, Root

_COMMAND = struct.Struct("<47sx2I")  # struct command, in init.c
_MEMORY_MB = 448
_TIME = Metric(name=TIME, unit="ns", floor=5.0, relative_floor=RELATIVE_FLOOR)
_RUNNING = "guest_ns"  # an event: the time for which tasks ran, by the guest's own clock
_LONG_NS = 0.4e9  # a command that runs for less hardly runs against the clock
_SLOWED = 1.4  # on a CPU of half the speed, a fixed amount of work takes more than this much longer


@dataclass(frozen=True)
class CommandLoad(Load):
    scenario: CommandScenario
    root: Root
    most_seeds: int | None = None

    program = (Path(__file__).with_name("init.c"),)
    prices_code_misses = False
    prices_all_cpus = True

    @property
    def id(self) -> str:
        own = self.scenario
        return digest(self.root.digest, repr((own.seed, own.operations, own.cpus, self.memory_mb)))

    @property
    def workloads(self) -> tuple[Workload, ...]:
        stored = self.scenario.stored()
        return (
            Workload(
                scenario=stored, source="", routes=0, digest=self.id, version=VERSION, scripted=True
            ),
        )

    @property
    def windows(self) -> tuple[Window, ...]:
        name = self.scenario.name
        return (Window(name, (name,), self.scenario.operations),)

    @property
    def memory_mb(self) -> int:
        return (self.scenario.memory_mb or _MEMORY_MB) + self.root.memory_mb

    @property
    def cpus(self) -> int:
        return self.scenario.cpus

    @property
    def deadline_s(self) -> float:
        return 10 * (self.scenario.timeout or TIMEOUT_S) * (2 if self.scenario.setup else 1)

    @property
    def is_seeded(self) -> bool:
        return True

    def files(self, kernel: Kernel, *, poweroff: bool) -> dict[str, bytes | Link]:
        own = self.scenario
        body = _COMMAND.pack(own.name.encode(), own.operations, own.cpus)
        header = plan.header(self.id, poweroff=poweroff)
        return self.root.members() | {
            "kbench.ko": kernel.module.read_bytes(),
            "plan": header + body,
        }

    def shortened(self, operations: int) -> Self:
        return replace(self, most_seeds=1)

    def outcomes(self, lines: RecordLines) -> dict[str, ScenarioOutcome]:
        name = self.scenario.name
        if lines.get("lacks") == ["cpus"]:
            return {
                name: ScenarioOutcome("unavailable", f"the guest has fewer than {self.cpus} CPUs")
            }
        if "lacks" in lines:
            return {name: ScenarioOutcome("unavailable", "this kernel has no CONFIG_SCHEDSTATS")}
        return {name: result.failure(name, lines, self.root) or self._figures(lines)}

    def _figures(self, lines: RecordLines) -> ScenarioOutcome:
        own, output = self.scenario, result.output(lines)
        ((cycles, elapsed_ns, running_ns, tick_ns),) = lines.numbers("timed")
        text = result.text_of(lines, "metrics")
        try:
            printed = read_metrics(own.name, text)
        except ValueError as error:
            detail = f"its command prints a metric that cannot be read: {printable(str(error))}"
            return ScenarioOutcome("broken", detail, output=output)
        printed = {m: value for m, value in printed.items() if m.name in (own.metrics or [m.name])}
        # Whether another task fills a wait is chance, so a small part of the whole does not count.
        idle_ms, least = max(elapsed_ns - running_ns, 0) / 1e6, RELATIVE_FLOOR * elapsed_ns / 1e6
        sleep = sleep_values(idle_ms, tick_ns / 1e6, least)
        return ScenarioOutcome(
            "ok",
            cycles=Cycles.of_mean(cycles / own.operations),
            metrics={SLEEP.name: sleep} | {m.name: (value,) for m, value in printed.items()},
            own_metrics=tuple(printed),
            output=output,
        )

    def with_simulated_metrics(
        self,
        scenario: str,
        reading: Reading,
        simulations: Sequence[Simulation],
        symbols: Symbols,
        lines: RecordLines,
    ) -> Reading:
        running = round(lines.numbers("timed")[0][2] / self.scenario.operations, 3)
        return structs.replace(reading, events=reading.events | {_RUNNING: running})

    def with_seeds(self, boot: BootWithSeeds) -> list[Reading]:
        fixed_time: bool | None = None  # the first boot tells

        def checked(numbers: list[int], *, slowed: bool) -> list[Reading]:
            nonlocal fixed_time
            readings = boot(numbers, slowed=slowed)
            if fixed_time is None:
                fixed_time = self._runs_against_the_clock(readings[0], boot)
            return [self._without_time(each) for each in readings] if fixed_time else readings

        return seeds.until_steady(checked, self.scenario.seed, (_TIME, SLEEP), self.most_seeds)

    def _runs_against_the_clock(self, usual: Reading, boot: BootWithSeeds) -> bool:
        """Such a command, like `iperf3 -t 1`, takes no longer on a slower kernel."""
        running = usual.events.get(_RUNNING, 0)
        if running * self.scenario.operations < _LONG_NS or self.most_seeds:
            return False
        (slowed,) = boot([0], slowed=True)
        return slowed.status == "ok" and slowed.events[_RUNNING] < _SLOWED * running

    def _without_time(self, reading: Reading) -> Reading:
        """Leaves the verdict to the command's own metrics."""
        if reading.status == "ok" and not reading.own_metrics:
            raise UsageError(
                f"the scenario {self.scenario.name} runs for a fixed time, which a slower kernel "
                "would not change: give it a fixed amount of work, or have it print a metric"
            )
        return structs.replace(reading, fixed_time=True)
