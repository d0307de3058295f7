"""Boots under the model that report every instruction."""

from collections.abc import Sequence
from pathlib import Path
from typing import Generic, TypeVar

import msgspec
from msgspec import Struct

from kbench.core.errors import HostError
from kbench.core.profiles import Cost
from kbench.core.records import MeterName
from kbench.core.scenarios import Scenario
from kbench.core.stacks import Address, Sample
from kbench.guest import phases
from kbench.measure.measurer import Measurer
from kbench.measure.meter import Readings, Trial
from kbench.measure.modelled import ModelMeter
from kbench.measure.readings import BootResult
from kbench.measure.targets import Target
from kbench.measure.trials import read_record
from kbench.model.profile import STALLS, Profile, load_profile
from kbench.model.report import Simulation, parse_report, split_report
from kbench.model.symbols import Symbols
from kbench.system import progress
from kbench.system.files import digest, digest_files, write_atomic

T = TypeVar("T")


class Recording(Struct, frozen=True):
    result: BootResult
    samples: tuple[Sample, ...]  # none if the scenario was not timed
    module_text: int


class Memo(Generic[T]):
    """Lies with the cached readings. No entry outlives an edit to this package."""

    def __init__(self, cache: Path, kind: type[T]) -> None:
        self._folder = cache / "readings"
        self._kind = kind
        self._code = digest_files(*sorted(Path(__file__).parent.glob("*.py")))

    def get(self, key: str) -> T | None:
        try:
            checksum, _, data = self._path(key).read_bytes().partition(b"\n")
            intact = checksum == digest(data).encode()
            return msgspec.msgpack.decode(data, type=self._kind) if intact else None
        except (FileNotFoundError, msgspec.DecodeError):
            return None

    def put(self, key: str, value: T) -> T:
        data = msgspec.msgpack.encode(value)
        write_atomic(self._path(key), digest(data).encode() + b"\n" + data)
        return value

    def _path(self, key: str) -> Path:
        return self._folder / digest(self._code, key)


def can_record(measurer: Measurer) -> bool:
    return isinstance(measurer.sampler.meter, ModelMeter)


def require_plugin(measurer: Measurer) -> ModelMeter:
    if not isinstance(measurer.sampler.meter, ModelMeter):
        raise HostError("a profile needs the model's plugin, which this QEMU does not load")
    return measurer.sampler.meter


def record(measurer: Measurer, targets: Sequence[Target], scenario: Scenario) -> list[Recording]:
    """A kernel is booted once, however many commits build it."""
    sampler, memo = measurer.sampler, Memo(measurer.settings.cache, Recording)
    model = require_plugin(measurer)
    sampler.prepare([scenario])
    keys = [
        digest(measurer.kernels.identity(each), sampler.conditions(each, scenario))
        for each in targets
    ]
    known = {key: found for key in keys if (found := memo.get(key))}
    if missing := {key: each for key, each in zip(keys, targets, strict=True) if key not in known}:
        meter = _ProfilingMeter(model, load_profile(measurer.settings.cpu_profile))
        names = " and ".join(map(measurer.resolver.name, missing.values()))
        with progress.task(f"profiling {scenario.name} on {names}"):
            boots = sampler.boot(list(missing.values()), [scenario], meter)
        for key, boot, seen in zip(missing, boots, meter.found, strict=True):
            known[key] = memo.put(key, Recording(boot[scenario.name], *seen))
    return [known[key] for key in keys]


class _ProfilingMeter:
    """For trials of one scenario each."""

    name: MeterName = "model"

    def __init__(self, meter: ModelMeter, cpu: Profile) -> None:
        self.version = meter.version
        self.found: list[tuple[tuple[Sample, ...], int]] = []  # and the module's address
        self._meter = meter
        self._cpu = cpu

    def read(self, trials: Sequence[Trial]) -> Readings:
        readings, outputs = self._meter.read_instructions(trials)
        self.found = list(map(self._samples, outputs, trials))
        return readings

    def _samples(self, output: bytes, trial: Trial) -> tuple[tuple[Sample, ...], int]:
        console, report = split_report(output)
        timed = [each for each in parse_report(report) if each.lookups]
        if not timed:
            return (), 0
        # A daemon's work is also timed on a part of the table.
        wholes = [phase.whole for _, phase in phases.windows(trial.load)] or [True]
        module_text = read_record(console, trial).module_text
        symbols = Symbols(trial.kernel, module_text)
        return samples_of(timed[wholes.index(True)], self._cpu, symbols), module_text


def samples_of(simulation: Simulation, cpu: Profile, symbols: Symbols) -> tuple[Sample, ...]:
    def place(address: int) -> Address:
        name, start = symbols.symbol(address)
        return Address(name, start, address - start)

    callers: dict[int, tuple[Address, ...]] = {0: ()}
    for frame, (caller, return_address) in sorted(simulation.frames.items()):
        callers[frame] = (*callers[caller], place(return_address - 1))
    return tuple(
        Sample(
            place(address),
            callers[frame],
            code,
            Cost(
                ns=cpu.nanoseconds(events | {STALLS: events["stall_ps"] / 1000}),
                instructions=events["instructions"],
                misses=events["l2_misses"],
                mispredicts=events["mispredicts"],
            ),
        )
        for frame, address, code, events in simulation.instructions
    )
