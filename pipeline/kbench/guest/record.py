"""The record that a guest prints at the end of its boot, and the readings that follow from it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

from kbench.core.metrics import MEAN, Metric
from kbench.core.records import Reading, Round, Status
from kbench.core.scenarios import BATCH
from kbench.core.warnings import warnings_in
from kbench.guest.console import failure, record_lines

# An idle kernel's timers and threads take up to this much while deferred work is awaited.
_IDLE_NS = 50_000


class RecordLines(dict[str, list[str]]):
    """The record's lines by their first word, which is called the tag."""

    def numbers(self, tag: str) -> list[list[int]]:
        rows = [[int(word) for word in line.split()] for line in self.get(tag, ())]
        if any(not 0 <= number < 1 << 64 for row in rows for number in row):
            raise ValueError(f"a number of '{tag}' is out of range")
        return rows

    def of_part(self, index: int) -> Self:
        """The lines "TAG INDEX ..." about one part of the plan, without the index."""
        start = f"{index} "
        return type(self)(
            (tag, [line.removeprefix(start) for line in lines if line.startswith(start)])
            for tag, lines in self.items()
        )

    def metrics(self) -> dict[str, tuple[float, ...]]:
        """What init gave to record_metric(). Call this on the lines of one part."""
        metrics: dict[str, tuple[float, ...]] = {}
        for name, value in map(str.split, self.get("metric", ())):
            if not math.isfinite(float(value)):
                raise ValueError(f"the metric {name} is {value}")
            metrics[name] = (float(value),)
        return metrics


@dataclass(frozen=True)
class WholeCost:
    """What all the operations took, in any unit of time."""

    operations: int
    direct: float
    deferred: float  # with whatever an idle kernel does meanwhile

    def mean(self, ns_per_unit: float = 1.0) -> dict[str, tuple[float, ...]]:
        deferred = max(self.deferred * ns_per_unit - _IDLE_NS, 0)
        return {MEAN: (round((self.direct * ns_per_unit + deferred) / self.operations, 3),)}


@dataclass(frozen=True)
class Cycles:
    """A scenario's time by the guest's TSC, in cycles for a batch of `BATCH` operations."""

    whole: tuple[float, float]  # the median and the MAD of all batches
    rounds: tuple[tuple[float, float], ...]  # the same for each round
    percentiles: dict[str, float]
    buckets: tuple[tuple[int, int, int], ...] = ()  # from, to, batches
    whole_cost: WholeCost | None = None  # if the median leaves rare and deferred work out

    @classmethod
    def of_mean(cls, per_operation: float) -> Self:
        """For work that was timed as a whole."""
        batch = per_operation * BATCH
        return cls((batch, 0), ((batch, 0),), {"mean": batch})


@dataclass(frozen=True)
class ScenarioOutcome:
    """One scenario's result, before a meter turns its cycles into nanoseconds."""

    status: Status
    detail: str = ""
    cycles: Cycles | None = None
    metrics: dict[str, tuple[float, ...]] = field(default_factory=dict)
    shape: dict[str, float] = field(default_factory=dict)
    own_metrics: tuple[Metric, ...] = ()
    output: str = ""


@dataclass(frozen=True)
class GuestRecord:
    tsc_khz: int  # as the KVM host knows it, or else against the guest's CLOCK_MONOTONIC
    module_text: int  # the address of the module's .text; 0 if nothing could be timed
    outcomes: dict[str, ScenarioOutcome]
    lines: RecordLines
    warnings: tuple[str, ...] = ()  # the kernel's

    @property
    def under_kvm(self) -> bool:
        return "host_tsc" in self.lines

    def readings(self, ns_per_cycle: float, rounds: int) -> dict[str, Reading]:
        """By scenario, with times for one operation. `rounds` is 1 or `ROUNDS`."""
        return {
            name: self._reading(outcome, ns_per_cycle / BATCH, rounds)
            for name, outcome in self.outcomes.items()
        }

    def _reading(self, outcome: ScenarioOutcome, scale: float, rounds: int) -> Reading:
        cycles = outcome.cycles
        if cycles is None:
            return Reading(status=outcome.status, detail=outcome.detail, output=outcome.output)

        def ns(count: float) -> float:
            return round(count * scale, 3)

        return Reading(
            status=outcome.status,
            detail=outcome.detail,
            rounds=tuple(
                Round(median_ns=ns(median), sample_mad_ns=ns(mad))
                for median, mad in ((cycles.whole,) if rounds == 1 else cycles.rounds)
            ),
            sample_mad_ns=ns(cycles.whole[1]),
            percentiles={name: ns(count) for name, count in cycles.percentiles.items()},
            histogram=tuple((ns(low), ns(high), count) for low, high, count in cycles.buckets),
            shape=dict(outcome.shape),
            metrics=outcome.metrics
            | (cycles.whole_cost.mean(scale * BATCH) if cycles.whole_cost else {}),
            warnings=self.warnings,
            own_metrics=outcome.own_metrics,
            output=outcome.output,
        )


def parse_console(
    console: bytes, load_id: str, outcomes: Callable[[RecordLines], dict[str, ScenarioOutcome]]
) -> GuestRecord:
    """Raises `BootError`, with the console's end, unless it holds a whole record of that load."""
    lines = RecordLines()
    for line in record_lines(console, load_id):
        tag, _, rest = line.partition(" ")
        lines.setdefault(tag, []).append(rest)
    warnings = warnings_in(console.decode(errors="replace"))
    try:
        ((cycles, ns),) = lines.numbers("clock")
        ((tsc_khz,),) = lines.numbers("host_tsc") or [[round(cycles * 1e6 / ns)]]
        if not tsc_khz:
            raise ValueError("the TSC stood still")
        ((text,),) = lines.numbers("text") or [[0]]
        return GuestRecord(tsc_khz, text, outcomes(lines), lines, warnings)
    except (ValueError, LookupError, ArithmeticError) as error:
        raise failure(console, f"the guest's record makes no sense ({error})") from error
