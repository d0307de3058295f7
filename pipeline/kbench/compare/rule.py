"""The rule: a difference is a change if it is beyond both the metric's floor and the MAD."""

from collections.abc import Mapping, Sequence
from typing import Literal

from msgspec.structs import replace

from kbench.core.figures import Figure
from kbench.core.metrics import TIME, Better, Metric
from kbench.core.rule import Rule
from kbench.core.runs import MetricResult, Verdict

Direction = Literal["regression", "improvement", "unchanged"]


def direction(delta: float, threshold: float, better: Better = "lower") -> Direction:
    # Without the rounding, 20.1 - 15.1 would be beyond 5.
    if round(abs(delta) - threshold, 6) <= 0:
        return "unchanged"
    return "regression" if (delta > 0) == (better == "lower") else "improvement"


def least_change(rule: Rule, metric: Metric, base: Figure, head: Figure) -> float:
    """Return the threshold that the difference between two figures must exceed."""
    mads = (each.sample_mad if rule.mad_of == "samples" else each.mad for each in (base, head))
    floor = max(metric.floor, metric.relative_floor * abs(base.median))
    return round(max(floor, rule.mad_factor * max(mads)), 6)


def judge_metric(
    rule: Rule, metric: Metric, base: Figure, head: Figure, accepted: float = 0.0
) -> MetricResult:
    """Apply the rule to what is left of the change after the part that the user accepted."""
    least, delta = least_change(rule, metric, base, head), head.median - base.median
    verdict: Verdict = direction(delta - accepted, least, metric.better)
    chance = max(base.chance, head.chance)
    if verdict != "unchanged" and abs(delta - accepted) <= chance:
        verdict = "inconclusive"
    return MetricResult(
        name=metric.name,
        unit=metric.unit,
        modelled=metric.modelled,
        verdict=verdict,
        base=base.median,
        head=head.median,
        delta=round(delta, 3),
        threshold=least,
        missable=least + chance if verdict == "unchanged" else None,
        accepted=accepted,
    )


def judge_figures(
    rule: Rule,
    metrics: Sequence[Metric],
    base: Mapping[str, Figure],
    head: Mapping[str, Figure],
    accepted: Mapping[str, float],
) -> list[MetricResult]:
    """Judge the metrics that both sides have. `judge_scenario` accounts for the others."""
    judged = [
        judge_metric(rule, each, base[each.name], head[each.name], accepted.get(each.name, 0.0))
        for each in metrics
        if each.name in base and each.name in head
    ]
    return with_real_growth(judged)


def with_real_growth(judged: Sequence[MetricResult]) -> list[MetricResult]:
    """Growth is a ratio, so it also rises when a steady cost is saved.

    It has changed only if the time that the larger table adds to an operation has, the same way.
    """
    named = {each.name: each for each in judged}
    time, growth = named.get(TIME), named.get("growth")
    if not time or not growth or growth.verdict not in ("regression", "improvement"):
        return list(judged)
    old = time.base * (1 - 1 / max(growth.base, 1))
    new = time.head * (1 - 1 / max(growth.head, 1))
    if direction(new - old, time.threshold) == growth.verdict:
        return list(judged)
    same = replace(growth, verdict="unchanged", missable=abs(growth.delta))
    return [same if each is growth else each for each in judged]
