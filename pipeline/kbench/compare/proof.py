"""Decides whether each check against a suspect agrees, and whether the suspect is verified."""

from collections.abc import Sequence
from statistics import pstdev
from typing import Literal

from kbench.compare.costs import MeasuredCost
from kbench.compare.rates import is_open
from kbench.compare.sequential import ALPHA, Judgement, clip_outliers, half_width
from kbench.core.runs import Check, MetricResult, Outcome, ScenarioResult

_KEPT = 2 / 3  # a change near the threshold holds if this much of it recurs
_BEYOND_CHANCE = 4  # in thresholds; a smaller change could recur by chance, so it is tried again
_HUGE = 20  # in thresholds; far more than layout explains, if a short boot shows it too


def is_verified(checks: Sequence[Check], doubts: Sequence[str]) -> bool:
    """It must differ from its parent, and the bad end must be shown to have that difference."""
    agree = {check.name for check in checks if check.outcome == "agrees"}
    is_shown = "parent" in agree and not agree.isdisjoint(("revert", "later"))
    return is_shown and not doubts and all(check.outcome != "disagrees" for check in checks)


def judge_repeat(change: MetricResult, again: MetricResult | None) -> Outcome:
    """Whether another comparison, such as that of a revert, shows the same kind of change."""
    if again is None or again.verdict == "inconclusive":
        return "not run"
    return "agrees" if again.verdict == change.verdict else "disagrees"


def judge_bounds(cost: MeasuredCost, least: float, most: float) -> Outcome:
    """Whether the bad end still has a part of a cost, given the bounds of that part."""
    if cost.counts(least):
        return "agrees"
    return "not run" if cost.counts(most) else "disagrees"


def judge_other_layout(change: MetricResult, again: MetricResult) -> Outcome | None:
    """Whether a change recurs under another layout. None if it does, but may do so by chance."""
    kept = again.delta / change.delta
    if kept <= 0 or (again.verdict in ("unchanged", "inconclusive") and kept < _KEPT):
        return "disagrees"
    return "agrees" if kept >= _KEPT and again.in_thresholds >= _BEYOND_CHANCE else None


def is_huge(change: MetricResult) -> bool:
    return change.in_thresholds >= _HUGE


def is_whole_change(change: MetricResult, cost: float) -> bool:
    """Whether no more than the threshold is left of a change without this cost."""
    return abs(change.delta - change.accepted) - cost <= change.threshold


def is_too_noisy(pairs: Sequence[tuple[float, float]], modelled: MetricResult, budget: int) -> bool:
    """Whether `budget` pairs of boots like these would not show a change of the modelled size."""
    noise = pstdev(clip_outliers([new - old for old, new in pairs], modelled.threshold))
    return noise * half_width(budget, ALPHA) > abs(modelled.delta)


def is_settled(found: Judgement, threshold: float) -> bool:
    """Whether the second meter has seen a change, or ruled out one beyond the threshold."""
    within = found.interval is not None and max(map(abs, found.interval)) < threshold
    return within or found.verdict in ("regression", "improvement")


def judge_second_meter(modelled: MetricResult, interval: tuple[float, float]) -> Outcome:
    """The measured interval disagrees if it rules out a change beyond the threshold."""
    low, high = interval
    least, most = (low, high) if modelled.delta > 0 else (-high, -low)
    if most < modelled.threshold:
        return "disagrees"
    return "agrees" if least > 0 else "not run"


def good_or_bad(whole: ScenarioResult, step: ScenarioResult) -> Literal["good", "bad", "skip"]:
    """The answer for `git bisect`: a commit is bad if it is nearer to the bad end.

    `whole` compares the two ends, in the one metric to follow unless it is broken. `step`
    compares the commit with the good end.
    """
    if whole.verdict == "broken":
        is_unsettled = any(is_open(each, spent=True) for each in step.faults)
        if step.verdict == "unavailable" or (is_unsettled and step.verdict != "broken"):
            return "skip"
        return "bad" if step.verdict == "broken" else "good"
    (followed,) = whole.metrics
    change = step.metric(followed.name)
    if change is None or change.verdict == "inconclusive":
        return "skip"
    nearer = abs(change.delta - change.accepted) > abs(followed.delta - followed.accepted) / 2
    return "bad" if change.verdict == followed.verdict and nearer else "good"
