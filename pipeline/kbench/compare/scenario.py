"""The verdict on one scenario, from its measurements on two kernels.

    broken         The head gives wrong answers, or prints a warning that the base does not.
    inconclusive   Under the model, a script fails with only some seeds.
    unavailable    A side cannot run the scenario, the base gives wrong answers, or no metric has
                   a figure on both sides. A run can still pass only if a kernel lacks the feature.

Otherwise rule.py judges each metric, and the worst of these verdicts counts:

    regression     The figure got worse by more than its threshold. That is the metric's floor,
                   or the figures' median absolute deviation (MAD) if that is larger.
    inconclusive   A side lacks a metric, the change is one that seeds make by chance, or a later
                   step took the verdict back with `in_doubt`.
    improvement    The figure got better by more than its threshold.
    unchanged      It stayed within its threshold.

Where figures are noisy, pairs.py starts from this result, and judges each metric again.
"""

from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import replace

from kbench.compare.details import function_changes, shared_line_changes
from kbench.compare.rule import judge_figures
from kbench.compare.run import overall
from kbench.core.breakage import Breakage
from kbench.core.faults import FaultCount
from kbench.core.figures import figures
from kbench.core.metrics import SHARED_READS, SHARED_WRITES, TIME, Metric, with_own
from kbench.core.records import NEEDS_PORTING, Measurement
from kbench.core.releases import release_key
from kbench.core.rule import Rule
from kbench.core.runs import MetricResult, ScenarioResult, Verdict
from kbench.core.warnings import new_warnings

FLAKY = "it fails with only some seeds"


def judge_scenario(
    rule: Rule,
    metrics: Sequence[Metric],
    base: Measurement,
    head: Measurement,
    accepted: Mapping[str, float],
    expected: Collection[str] = (),
) -> ScenarioResult:
    """Judge the scenario's `metrics`. `accepted` has the change that the user agreed to in each.

    A metric must have a figure on both sides if either has one, if it is time, if the scenario
    names it, or if it is `expected`. Otherwise it is missing, and the scenario cannot pass.
    """
    breakage = _breakage(base, head)
    result = ScenarioResult(
        name=head.scenario,
        verdict="broken" if breakage else "unavailable",
        base_ns=base.median_ns,
        head_ns=head.median_ns,
        breakage=breakage,
        shape={key: (was, head.shape[key]) for key, was in base.shape.items() if key in head.shape},
        base_measurement=base.id,
        head_measurement=head.id,
    )
    if special := _without_figures(base, head):
        output = next((each.output for each in (head, base) if each.status != "ok"), "")
        result = replace(result, verdict=special[0], note=special[1], output=output)
        excused = _is_excused(base, head) and _is_excused(head, base)
        return result if excused else as_required(result)

    old, new = figures(base), figures(head)
    metrics = with_own(metrics, (*base.own_metrics, *head.own_metrics))
    judged = judge_figures(rule, metrics, old, new, accepted)
    # Only the model counts shared lines.
    named = set(head.workload.scenario.metrics) - {SHARED_WRITES, SHARED_READS}
    wanted = {TIME, *old, *new, *named, *expected} - {each.name for each in judged}
    missing = tuple(each.name for each in metrics if each.name in wanted or not judged)
    if missing:
        note = f"a side has no figure for {', '.join(missing)}"
        result = replace(result, missing=missing, note=note)
    elif unclear := ", ".join(each.name for each in judged if each.verdict == "inconclusive"):
        result = replace(result, note=f"other seeds alone could move {unclear} as far")
    if breakage:
        result = replace(result, note=breakage.detail)
    if not judged:
        return result
    return replace(
        with_metrics(result, judged),
        functions=function_changes(base.functions, head.functions),
        shared_writes=shared_line_changes(base.shared_writes, head.shared_writes),
        shared_reads=shared_line_changes(base.shared_reads, head.shared_reads),
    )


def with_metrics(result: ScenarioResult, metrics: Sequence[MetricResult]) -> ScenarioResult:
    """Replace the metrics, and work out the verdict and the fields of time from them."""
    if not metrics:
        return result
    verdicts: list[Verdict] = [each.verdict for each in metrics]
    if result.missing:
        verdicts.append("inconclusive")
    verdict = result.verdict if result.breakage else overall(verdicts)
    result = replace(result, metrics=tuple(metrics), verdict=verdict)
    if (time := result.metric(TIME)) is None:
        return result
    fields = "base", "head", "delta", "threshold", "interval", "missable", "accepted"
    return replace(result, **{f"{name}_ns": getattr(time, name) for name in fields})


def as_required(result: ScenarioResult) -> ScenarioResult:
    """Keep the run from passing if this scenario has no figures, whatever the reason is."""
    lacks_all = result.verdict == "unavailable" and not result.missing
    return replace(result, missing=(TIME,)) if lacks_all else result


def in_doubt(result: ScenarioResult, names: Collection[str], why: str = "") -> ScenarioResult:
    """Take back the verdicts of the named metrics. Their figures stay."""
    if not names:
        return result
    metrics = [
        replace(each, verdict="inconclusive", missable=None) if each.name in names else each
        for each in result.metrics
    ]
    return replace(with_metrics(result, metrics), note="; ".join(filter(None, (result.note, why))))


def with_doubtful_acceptance(result: ScenarioResult, most: Mapping[str, float]) -> ScenarioResult:
    """`most` is what accepted commits may cost, for each metric where that is not known exactly."""
    doubtful = [
        each.name
        for each in result.metrics
        if each.verdict == "regression"
        and each.name in most
        and abs(each.delta) - most[each.name] <= each.threshold
    ]
    why = (
        "it got worse, but it cannot be measured how much of that is accepted: "
        "compare with a later base, or without the [[accept]]"
    )
    return in_doubt(result, doubtful, why)


def head_failed(scenario: str, breakage: Breakage, *faults: FaultCount) -> ScenarioResult:
    """Return the result of a scenario for which only the head does not build or boot."""
    return ScenarioResult(name=scenario, verdict="unavailable", breakage=breakage, faults=faults)


def _without_figures(base: Measurement, head: Measurement) -> tuple[Verdict, str] | None:
    if head.workload.scripted and base.status == head.status == "broken":
        return "unavailable", f"it fails on the base too: {base.detail}"
    for side, measurement in (("head", head), ("base", base)):
        if is_flaky(measurement):
            return "inconclusive", f"in the {side}, {FLAKY}: {measurement.detail}"
    if head.status == "broken":
        also = " (the base is broken too)" if base.status == "broken" else ""
        return "broken", head.detail + also
    if base.status == "broken":
        return "unavailable", f"the base gives wrong answers, so it is no baseline: {base.detail}"
    for side, measurement in (("head", head), ("base", base)):
        if measurement.status == "unavailable":
            return "unavailable", f"in the {side}: {measurement.detail}"
    return None


def is_flaky(measurement: Measurement) -> bool:
    """Each kernel has its own luck with the seeds, so the model cannot tell whose fault that is."""
    return measurement.deterministic and measurement.intermittent


def _is_excused(side: Measurement, other: Measurement) -> bool:
    """Whether the side works, or may well lack the feature, which it then does in every boot."""
    if side.status != "unavailable":
        return side.status == "ok"
    return lacks_feature(side) and not _has_lost(side, other)


def lacks_feature(unavailable: Measurement) -> bool:
    """Otherwise the scenario ran in some boots, or it is kbench that lacks something."""
    return not (unavailable.rounds or unavailable.detail.startswith(NEEDS_PORTING))


def _breakage(base: Measurement, head: Measurement) -> Breakage | None:
    if _has_lost(head, base) and not is_flaky(head):
        return Breakage(kind="module", detail=f"{head.scenario} is lost: {head.detail}")
    if base.status == head.status == "ok" and (news := new_warnings(base.warnings, head.warnings)):
        return Breakage(kind="warning", detail=f"the kernel warns: {', '.join(news)}")
    return None


def _has_lost(side: Measurement, other: Measurement) -> bool:
    """An older release, or one that is built or booted otherwise, may well lack a feature."""
    if side.status != "unavailable" or other.status == "unavailable":
        return False
    own, its = ((m.variant, m.append, m.kernel.requested_config) for m in (side, other))
    release, its_release = (release_key(m.kernel.release)[0] for m in (side, other))
    return own == its and release >= its_release
