"""The `model` meter: an emulated guest, whose work a plugin runs through a simulated CPU."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from kbench.core.errors import BootError
from kbench.core.figures import read_figures
from kbench.core.metrics import TIME
from kbench.core.records import Host, MeterName, Reading
from kbench.core.rule import mad
from kbench.core.scenarios import ROUNDS
from kbench.measure import versions
from kbench.measure.meter import Readings, Trial
from kbench.measure.readings import pool_readings
from kbench.measure.trials import Booter, read_record
from kbench.model import report
from kbench.model.attribution import events_per_operation, function_costs
from kbench.model.distribution import histogram, percentiles
from kbench.model.library import plugin_arguments
from kbench.model.profile import CpuProfile
from kbench.model.symbols import Symbols
from kbench.runners.runner import Boot, Plugin
from kbench.workloads import Load

_PROFILE_BYTES = 1 << 28

# Gets a trial, the simulation that gave a scenario's time, and the names of its addresses.
Observer = Callable[[Trial, report.Simulation, Symbols], None]


@dataclass(frozen=True)
class ModelMeter:
    booter: Booter
    library: Path
    profile: CpuProfile
    observer: Observer | None = None  # with one, the plugin reports every instruction
    name: MeterName = "model"

    @property
    def version(self) -> str:
        return versions.model(self.profile)

    def with_profile(self, change: Callable[[CpuProfile], CpuProfile]) -> "ModelMeter":
        return replace(self, profile=change(self.profile))

    def read(self, trials: Sequence[Trial]) -> Readings:
        plain = [each for each in trials if not each.load.is_seeded]
        once = self._boot(plain) if plain else None
        hosts, in_order = [once.host] if once else [], iter(once.trials if once else ())
        found = [self._over_seeds(t, hosts) if t.load.is_seeded else next(in_order) for t in trials]
        return Readings(hosts[0], found)

    def _boot(self, trials: Sequence[Trial]) -> Readings:
        batch = self.booter.boot(trials, timed=False, adapt=self._with_plugin)
        return Readings(batch.host, list(map(self._readings, batch.consoles, trials)))

    def _over_seeds(self, trial: Trial, hosts: list[Host]) -> dict[str, Reading]:
        """Pools the boots of several seeds. An observer sees the one with the middle time."""
        (scenario,), times = trial.load.scenarios, list[tuple[float, int]]()

        def boot(numbers: list[int], *, slowed: bool) -> list[Reading]:
            trials = [replace(trial, seed=each, slowed=slowed) for each in numbers]
            batch = replace(self, observer=None)._boot(trials)
            hosts.append(batch.host)
            readings = [each[scenario.name] for each in batch.trials]
            for seed, reading in zip(numbers, readings, strict=True):
                if not slowed and (time := read_figures(reading).get(TIME)):
                    times.append((time.median, seed))
            return readings

        pooled = pool_readings(trial.load.with_seeds(boot))
        if self.observer and times:
            self._boot([replace(trial, seed=sorted(times)[len(times) // 2][1])])
        return {scenario.name: pooled}

    def _with_plugin(self, boot: Boot, trial: Trial) -> Boot:
        profile, windows = self.profile, trial.load.windows
        if not trial.load.prices_code_misses:
            profile = msgspec.structs.replace(profile, costs=profile.costs | {"l1i_misses": 0.0})
        arguments = plugin_arguments(
            profile,
            [window.name for window in windows],
            [window.operations for window in windows],
        )
        if trial.load.cpus > 1:
            arguments += ("all_cpus=1" if trial.load.prices_all_cpus else "sharing=1",)
        if self.observer:
            arguments += ("profile=1",)
            boot = replace(boot, console_limit=boot.console_limit + _PROFILE_BYTES)
        return replace(
            boot,
            plugin=Plugin(self.library.absolute(), arguments),
            end_pattern=report.END_PATTERN,
            figure_pattern=report.FIGURE_PATTERN,
        )

    def _readings(self, output: bytes, trial: Trial) -> dict[str, Reading]:
        console, text = report.split_report(output)
        record = read_record(console, trial)
        readings = record.readings(1.0, ROUNDS)
        symbols = Symbols(trial.kernel, record.module_text)
        for name, simulations in _by_scenario(trial.load, readings, text).items():
            if self.observer:
                self.observer(trial, simulations[-1], symbols)
            reading = self._with_time(readings[name], simulations[-1], symbols)
            readings[name] = trial.load.with_simulated_metrics(
                name, reading, simulations, symbols, record.lines
            )
        return readings

    def _with_time(
        self, reading: Reading, simulation: report.Simulation, symbols: Symbols
    ) -> Reading:
        """Puts the modelled time in the place of what the guest's clock counted."""
        reading = msgspec.structs.replace(
            reading,
            rounds=tuple(simulation.rounds),
            percentiles={"mean": simulation.rounds[0].median_ns},
            events=events_per_operation(simulation),
            functions=function_costs(simulation, self.profile, symbols.function),
        )
        if len(simulation.times_ns) == 1:  # one long batch has no spread
            return reading
        return msgspec.structs.replace(
            reading,
            sample_mad_ns=round(mad(simulation.times_ns), 3),
            percentiles=percentiles(simulation.times_ns),
            histogram=histogram(simulation.times_ns),
        )


def _by_scenario(
    load: Load, readings: dict[str, Reading], text: bytes
) -> dict[str, list[report.Simulation]]:
    """Matches the plugin's report with the windows of the scenarios that the guest has timed."""
    simulations = [each for each in report.parse_report(text) if each.operations]
    windows = [each for each in load.windows if readings[each.scenarios[0]].rounds]
    if windows and len(simulations) != len(windows):
        raise BootError(f"the guest timed {len(windows)} windows but marked {len(simulations)}")
    found: dict[str, list[report.Simulation]] = {}
    for window, simulation in zip(windows, simulations, strict=False):
        for name in window.scenarios:
            found.setdefault(name, []).append(simulation)
    return found
