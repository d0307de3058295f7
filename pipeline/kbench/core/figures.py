"""Gets each metric's figure out of a result, in which time has fields of its own."""

import math
from collections.abc import Mapping, Sequence
from statistics import median
from typing import NamedTuple, Protocol

from kbench.core.metrics import TIME
from kbench.core.records import Reading
from kbench.core.rule import mad


class Figure(NamedTuple):
    median: float
    mad: float  # between rounds
    sample_mad: float  # within a round; 0 for a metric that has one value in each
    chance: float = 0.0  # as in `Reading`


class HasFigures(Protocol):
    @property
    def median_ns(self) -> float | None: ...

    @property
    def mad_ns(self) -> float | None: ...

    @property
    def sample_mad_ns(self) -> float: ...

    @property
    def metrics(self) -> Mapping[str, Sequence[float]]: ...

    @property
    def chance(self) -> Mapping[str, float]: ...

    @property
    def fixed_time(self) -> bool: ...


def figure_of(values: Sequence[float], sample_mad: float = 0.0) -> Figure:
    return Figure(round(median(values), 3), round(mad(values), 3), sample_mad)


def _others(metrics: Mapping[str, Sequence[float]]) -> dict[str, Figure]:
    sound = (name for name, values in metrics.items() if values and math.isfinite(sum(values)))
    return {name: figure_of(metrics[name]) for name in sound}


def _with_doubts(found: dict[str, Figure], of: Reading | HasFigures) -> dict[str, Figure]:
    for name in of.chance.keys() & found.keys():
        found[name] = found[name]._replace(chance=of.chance[name])
    if of.fixed_time and (time := found.get(TIME)):
        found[TIME] = Figure(time.median, time.median, time.median)
    return found


def read_figures(reading: Reading) -> dict[str, Figure]:
    """Return the figures of a reading, by metric. Work that took no time was not timed."""
    times = [each.median_ns for each in reading.rounds]
    is_timed = times and all(0 < each < math.inf for each in times)
    time = {TIME: figure_of(times, reading.sample_mad_ns)} if is_timed else {}
    return _with_doubts(time | _others(reading.metrics), reading)


def figures(result: HasFigures) -> dict[str, Figure]:
    """Return the figures of a stored result, by metric."""
    if result.median_ns is None:
        return _others(result.metrics)
    time = Figure(result.median_ns, result.mad_ns or 0.0, result.sample_mad_ns)
    return _with_doubts({TIME: time} | _others(result.metrics), result)


def median_of(result: HasFigures, metric: str) -> float | None:
    figure = figures(result).get(metric)
    return figure.median if figure else None
