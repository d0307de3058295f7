"""The spread of a scenario's modelled batches, in the terms that the guest uses for timed ones."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean, median

_STEPS_PER_NS = 10  # the resolution of the plugin's report
_BUCKET_BITS = 5  # 16 buckets to a doubling


def percentiles(times_ns: Sequence[float]) -> dict[str, float]:
    """`times_ns` must be sorted."""
    ranks = {f"p{p}": times_ns[(len(times_ns) - 1) * p // 100] for p in (90, 95, 99)}
    middle, mean = round(median(times_ns), 3), round(fmean(times_ns), 3)
    return {"min": times_ns[0], "p50": middle, **ranks, "max": times_ns[-1], "mean": mean}


def histogram(times_ns: Sequence[float]) -> tuple[tuple[float, float, int], ...]:
    """The edges are fixed, so two kernels' histograms line up."""
    buckets = Counter(_bucket(round(time * _STEPS_PER_NS)) for time in times_ns)
    return tuple(
        (low / _STEPS_PER_NS, high / _STEPS_PER_NS, count)
        for (low, high), count in sorted(buckets.items())
    )


def _bucket(steps: int) -> tuple[int, int]:
    width = 1 << max(steps.bit_length() - _BUCKET_BITS, 0)
    low = steps // width * width
    return low, low + width
