"""Estimates the smallest change that pairs.py can detect, from pairs of boots of one kernel."""

from collections.abc import Sequence
from statistics import median, stdev

from msgspec import Struct

from kbench.compare import sequential
from kbench.compare.rule import least_change
from kbench.core.figures import figure_of
from kbench.core.metrics import Metric
from kbench.core.rule import Rule, mad


class ScenarioNoise(Struct, frozen=True, kw_only=True):
    name: str
    median_ns: float
    mad_ns: float  # between boots
    pair_deviation_ns: float  # the standard deviation of a pair's difference
    smallest_change_ns: float  # that a comparison detects with at most --max-pairs pairs
    can_confirm_unchanged: bool


def scenario_noise(
    name: str, pairs: Sequence[tuple[float, float]], metric: Metric, rule: Rule, tests: int
) -> ScenarioNoise:
    """`pairs` holds the times of the boots. `tests` scenarios share a comparison's error rate."""
    times = [value for pair in pairs for value in pair]
    threshold = least_change(rule, metric, figure_of(times), figure_of(times))
    deviation = stdev(sequential.clip_outliers([two - one for one, two in pairs], threshold))
    half = deviation * sequential.half_width(rule.max_pairs, sequential.ALPHA / tests)
    return ScenarioNoise(
        name=name,
        median_ns=round(median(times), 2),
        mad_ns=round(mad(times), 2),
        pair_deviation_ns=round(deviation, 2),
        smallest_change_ns=round(max(threshold, half), 2),
        can_confirm_unchanged=half < rule.resolution * threshold,
    )
