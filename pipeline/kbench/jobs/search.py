"""Gives a bisection the steps that it needs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from kbench.core.runs import ScenarioResult
from kbench.measure.bench import Bench
from kbench.measure.second_meter import SecondMeter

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
    from kbench.bisection.tester import Tester

    request = BisectRequest(good, bad, find, chase_small, time_limit, bench.trust.trusts(bad))
    second_meter = SecondMeter(
        bench.settings, lambda: bench.under("uml").kernels, lambda name: bench.under(name).measurer
    )
    tester = Tester(bench.settings, bench.comparer, second_meter, bench.logs)
    return find_culprits(tester, request, ends)
