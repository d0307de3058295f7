"""Boots a scenario with one seed after another, until its modelled figures are free of luck.

Two kernels draw other hash keys, ports and addresses from the same seed. So a difference between
them counts only if it is beyond the differences between seeds.
"""

from collections.abc import Sequence

from kbench.core.figures import read_figures
from kbench.core.metrics import Metric
from kbench.core.records import Reading
from kbench.workloads.interface import BootWithSeeds

# So many boots are enough if each metric's figures lie within this part of its floor.
_STEPS = ((2, 0.25), (5, 1.0), (15, 0.0))
_FAILURES = 5  # in a row. A script that fails now and then will hardly fail so often.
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
    return readings


def _agree(readings: Sequence[Reading], metrics: Sequence[Metric], part: float) -> bool:
    figures = list(map(read_figures, readings))
    for metric in (*metrics, *readings[0].own_metrics):
        own = [each[metric.name] for each in figures if metric.name in each]
        if not own:
            continue
        low, high = min(each.median for each in own), max(each.median for each in own)
        floor = max(metric.floor, metric.relative_floor * abs(low))
        if high - low > max(part * floor, *(each.mad for each in own)):
            return False
    return True
