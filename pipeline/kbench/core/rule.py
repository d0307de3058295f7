"""The settings of the rule that compare/ applies, and the MAD."""

from collections.abc import Sequence
from statistics import median
from typing import Literal

from msgspec import Struct


def mad(values: Sequence[float]) -> float:
    """The median absolute deviation, unscaled."""
    centre = median(values)
    return median(abs(value - centre) for value in values)


class Rule(Struct, frozen=True, kw_only=True):
    threshold_ns: float = 5.0  # the floor of time: about one L2 cache hit
    mad_factor: float = 1.0
    mad_of: Literal["rounds", "samples"] = "rounds"
    resolution: float = 2.5  # in thresholds: how tight an interval must be for `unchanged`
    max_pairs: int = 60
