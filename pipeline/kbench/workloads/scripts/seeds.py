"""Boots a scenario with one seed after another, until its modelled figures are free of luck.

Two kernels draw other hash keys, ports and addresses from the same seed. So a difference between
them counts only if it is beyond the differences between seeds.
"""

import math
from collections.abc import Sequence
from statistics import stdev

from msgspec.structs import replace

from kbench.core.figures import read_figures
from kbench.core.grouping import grouped
from kbench.core.metrics import Metric
from kbench.core.records import Reading
from kbench.workloads.interface import BootWithSeeds

# So many boots are enough if each metric's figures lie within this part of its threshold.
_STEPS = ((2, 0.25), (5, 1.0), (15, 0.0))
_FAILURES = 5  # in a row. A script that fails now and then will hardly fail so often.
_ERRORS = 3.5  # standard errors of the difference between two kernels that chance may give
_OF_MEDIAN = 1.25  # its standard error, over that of the mean
_PER_SEED = 100  # of the boots' seeds, for each value of a scenario's own


def until_steady(
    boot: BootWithSeeds, seed: int, metrics: Sequence[Metric], most: int | None = None
) -> list[Reading]:
    readings: list[Reading] = []
    for count, part in _STEPS:
        seeds = range(len(readings), min(count, most or count))
        readings += boot([seed * _PER_SEED + each for each in seeds], slowed=False)
        statuses = {each.status for each in readings}
        if statuses == {"broken"} and len(readings) < _FAILURES and not most:
            continue
        if statuses != {"ok"} or len(readings) == most or _agree(readings, metrics, part):
            break
    chance = _chance(readings) if len(readings) > _STEPS[0][0] else {}
    return [replace(each, chance=chance) for each in readings]


def _chance(readings: Sequence[Reading]) -> dict[str, float]:
    """Two medians differ by more than the MAD in one case of ten, if the seeds move them."""
    found = grouped((name, f.median) for each in readings for name, f in read_figures(each).items())
    return {
        name: round(_ERRORS * _OF_MEDIAN * stdev(values) * math.sqrt(2 / len(values)), 3)
        for name, values in found.items()
        if values[1:]
    }


def _agree(readings: Sequence[Reading], metrics: Sequence[Metric], part: float) -> bool:
    figures = list(map(read_figures, readings))
    for metric in (*metrics, *readings[0].own_metrics):
        own = [each[metric.name] for each in figures if metric.name in each]
        if not own:
            continue
        low, high = min(each.median for each in own), max(each.median for each in own)
        floor = max(metric.floor, metric.relative_floor * abs(low))
        if high - low > part * max(floor, *(each.mad for each in own)):
            return False
    return True
