"""Gives a bisection the steps that it needs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from kbench.core.runs import ScenarioResult
from kbench.measure.bench import Bench

if TYPE_CHECKING:
    from kbench.bisection.result import BisectResult


def search(
    bench: Bench,
    good: str,
    bad: str,
    ends: Sequence[ScenarioResult],
    find: Literal["regression", "improvement"] = "regression",
    chase_small: bool = False,
    time_limit: float | None = None,
) -> "BisectResult":
    """`ends` is the comparison of the two commits. If it is empty, the search makes it."""
    # The search needs NumPy, which a `ci` that finds no regression should not wait for.
    from kbench.bisection.driver import BisectRequest, find_culprits
    from kbench.bisection.tester import BenchTester

    request = BisectRequest(good, bad, find, chase_small, time_limit, bench.trust.trusts(bad))
    return find_culprits(BenchTester(bench), request, ends or None)
