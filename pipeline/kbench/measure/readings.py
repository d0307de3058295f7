"""Pools the readings of several boots, and caches modelled readings."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import Generic, TypeVar

import msgspec
from msgspec import Struct

from kbench.core.errors import HostError
from kbench.core.faults import Rate
from kbench.core.figures import read_figures
from kbench.core.grouping import grouped
from kbench.core.metrics import TIME
from kbench.core.records import FunctionCost, Host, Reading, Workload
from kbench.system.files import digest, write_atomic

T = TypeVar("T")


class ScenarioReading(Struct, frozen=True):
    """One scenario's reading, with its workload and the host that booted it."""

    reading: Reading
    workload: Workload
    host: Host


def _medians(tables: Sequence[Mapping[str, float]]) -> dict[str, float]:
    return {key: median(table[key] for table in tables if key in table) for key in tables[0]}


def _mean_costs(readings: Sequence[Reading]) -> tuple[FunctionCost, ...]:
    costs = grouped((cost.name, cost) for reading in readings for cost in reading.functions)
    means = (
        FunctionCost(
            name=name,
            instructions=round(sum(each.instructions for each in own) / len(readings), 3),
            misses=round(sum(each.misses for each in own) / len(readings), 3),
            modelled_ns=round(sum(each.modelled_ns for each in own) / len(readings), 3),
        )
        for name, own in costs.items()
    )
    return tuple(sorted(means, key=lambda cost: (-cost.modelled_ns, cost.name)))


def pool(boots: Sequence[ScenarioReading]) -> ScenarioReading:
    if len({boot.host.cpu for boot in boots}) > 1:
        raise HostError("the boots of one measurement ran on different kinds of CPU")
    pooled = pool_readings([boot.reading for boot in boots])
    return ScenarioReading(pooled, boots[0].workload, boots[0].host)


def pool_readings(readings: Sequence[Reading]) -> Reading:
    """Merges several boots of one kernel into one reading, which is broken if any of them is."""
    worst = min(readings, key=lambda each: ("broken", "unavailable", "ok").index(each.status))
    figures = [read_figures(each) for each in readings if each.status == "ok"]
    lacking = {name for each in figures for name in (TIME, *worst.metrics) if name not in each}
    alike = Rate(sum(each.status == worst.status for each in readings), len(readings))
    bins: Counter[tuple[float, float]] = Counter()
    for reading in readings:
        for low, high, count in reading.histogram:
            bins[low, high] += count
    return Reading(
        status=worst.status,
        detail=worst.detail + (f" (in {alike} boots)" if alike.faulty < alike.boots else ""),
        intermittent=alike.faulty < alike.boots,
        rounds=() if TIME in lacking else tuple(each for r in readings for each in r.rounds),
        sample_mad_ns=median(reading.sample_mad_ns for reading in readings),
        percentiles=_medians([reading.percentiles for reading in readings]),
        histogram=tuple((low, high, count) for (low, high), count in sorted(bins.items())),
        shape=_medians([reading.shape for reading in readings]),
        warnings=tuple(w for w in worst.warnings if all(w in each.warnings for each in readings)),
        metrics={
            name: tuple(value for reading in readings for value in reading.metrics[name])
            for name in readings[0].metrics
            if name not in lacking and all(name in reading.metrics for reading in readings)
        },
        events=_medians([reading.events for reading in readings]),
        functions=_mean_costs(readings),
        own_metrics=tuple(dict.fromkeys(m for each in readings for m in each.own_metrics)),
        chance=readings[0].chance,
        fixed_time=readings[0].fixed_time,
        output=worst.output,
    )


class CheckedCache(Generic[T]):
    """Keeps values of one type with the cached readings. A damaged entry counts as absent."""

    def __init__(self, cache: Path, kind: type[T], version: str = "") -> None:
        self._folder = cache / "readings"
        self._kind = kind
        self._version = version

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
        return self._folder / digest(self._version, key)


class ReadingCache(CheckedCache[ScenarioReading]):
    """Holds `model` readings, by a digest of the kernel and the conditions."""

    def __init__(self, cache: Path) -> None:
        super().__init__(cache, ScenarioReading)
