"""The verdict on figures that earlier runs stored. The picker's script must give the same."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from kbench.compare.scenario import in_doubt, judge_scenario
from kbench.core.metrics import TIME, Metric
from kbench.core.records import Measurement
from kbench.core.rule import Rule
from kbench.core.runs import ScenarioResult


def judge_stored(
    rule: Rule,
    metrics: Sequence[Metric],
    base: Measurement,
    head: Measurement,
    earlier: Iterable[ScenarioResult],
) -> ScenarioResult:
    """`earlier` has the results of the stored runs, the newest first."""
    result = judge_scenario(rule, metrics, base, head, {})
    hint = in_doubt(result, [each.name for each in result.metrics])
    if not head.kernel.toolchain and result.verdict != "unavailable":
        return replace(hint, verdict="inconclusive", breakage=None)
    if head.deterministic or not result.metrics:
        return result
    for each in earlier:
        if (each.base_measurement, each.head_measurement) == (base.id, head.id) and each.pairs:
            return replace(each, note="as judged when the two were booted in turn")
    # Timings of different days differ by more than their MADs say, whichever way they point.
    return hint


def not_stored(scenario: str, why: str) -> ScenarioResult:
    """Return the result of a scenario that was asked for, and has no two figures to compare."""
    return ScenarioResult(name=scenario, verdict="unavailable", note=why, missing=(TIME,))
