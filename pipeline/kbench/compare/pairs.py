"""The verdicts on noisy figures, from two kernels that are booted in turn until each is settled."""

from collections.abc import Mapping, Sequence
from typing import TypeGuard

from msgspec.structs import replace

from kbench.compare import rates
from kbench.compare.rule import least_change, with_real_growth
from kbench.compare.scenario import as_required, in_doubt, judge_scenario, with_metrics
from kbench.compare.sequential import Judgement, judge
from kbench.core.faults import FaultCount
from kbench.core.figures import Figure, read_figures
from kbench.core.metrics import Metric, with_own
from kbench.core.records import Measurement, Reading
from kbench.core.rule import Rule
from kbench.core.runs import MetricResult, ScenarioResult

_MOST_NOTES = 3  # on faults; the record has them all


class Pairs:
    """One scenario's boots so far. Only pairs in which both kernels worked give figures."""

    def __init__(self, metrics: Sequence[Metric], accepted: Mapping[str, float]) -> None:
        self.faults: list[FaultCount] = []
        self._count = 0
        self._sides: tuple[list[rates.Outcome], list[rates.Outcome]] = [], []
        self._figures: list[tuple[dict[str, Figure], dict[str, Figure]]] = []
        self._metrics = metrics
        self._accepted = accepted
        self._judged: dict[str, Judgement] = {}

    def add(self, base: rates.Outcome | None, head: rates.Outcome | None) -> None:
        """None stands for a side that was not booted."""
        self._count += 1
        for side, outcome in zip(self._sides, (base, head), strict=True):
            side.extend([] if outcome is None else [outcome])
        if _is_sound(base) and _is_sound(head):
            self._metrics = with_own(self._metrics, (*base.own_metrics, *head.own_metrics))
            self._figures.append((read_figures(base), read_figures(head)))

    def usable(self) -> list[Metric]:
        """Return the metrics for which every boot that worked gave a figure."""
        if not self._figures:
            return []
        figures = [read_figures(each) for side in self._sides for each in side if _is_sound(each)]
        return [metric for metric in self._metrics if all(metric.name in f for f in figures)]

    def settle(self, rule: Rule, tests: int, pooled: Sequence[Reading]) -> bool:
        """Judge the pairs so far, and return whether the boots can stop.

        `tests` metrics share the comparison's error rate. `pooled` has each side's sound boots.
        """
        self.faults, self._judged = rates.count_faults(*self._sides), {}
        for metric in self.usable():
            name, accepted = metric.name, self._accepted.get(metric.name, 0.0)
            pairs = [(old[name].median + accepted, new[name].median) for old, new in self._figures]
            threshold = least_change(rule, metric, *(read_figures(side)[name] for side in pooled))
            self._judged[name] = judge(pairs, rule, tests, threshold, metric.better)

        grave = [each for each in self.faults if each.kind != "warning"]
        if self._count >= rule.max_pairs or any(map(rates.is_worse, grave)):
            return True
        if any(rates.is_open(each, spent=False) for each in self.faults):
            return False
        if not self._figures:
            return any(map(rates.is_steady, grave))
        # A pass waits for more pairs than its interval needs. A head that is worse does not.
        verdicts = {each.verdict for each in self._judged.values()}
        if "regression" in verdicts or any(map(rates.is_worse, self.faults)):
            return "inconclusive" not in verdicts
        return all(each.done for each in self._judged.values())

    def result(
        self, rule: Rule, base: Measurement, head: Measurement, *, same_kernel: bool
    ) -> ScenarioResult:
        """`base` and `head` are the pooled boots, which lack a metric if any one boot did."""
        readings = (each for side in self._sides for each in side if isinstance(each, Reading))
        seen = {name for each in readings for name in read_figures(each)}
        result = judge_scenario(rule, self._metrics, base, head, self._accepted, seen)
        result = replace(result, pairs=self._count)
        if not self._judged:  # figures that were not taken in pairs say nothing
            result = in_doubt(result, [each.name for each in result.metrics])
        elif same_kernel:
            result = _identical(result)
        else:
            result = self._with_judgements(result)
        faults = [each for each in self.faults if not (same_kernel and each.kind == "warning")]
        return _with_faults(result, faults)

    def _with_judgements(self, result: ScenarioResult) -> ScenarioResult:
        metrics = [_by_pairs(each, self._judged[each.name]) for each in result.metrics]
        result = with_metrics(result, with_real_growth(metrics))
        judged = {each.name: self._judged[each.name] for each in metrics}
        notes = [
            f"the changes in {name} fall into two groups: {abs(each.apart)} of "
            f"{len(self._figures)} pairs of boots lie far "
            f"{'above' if each.apart > 0 else 'below'} the rest"
            for name, each in judged.items()
            if each.apart
        ]
        needed = [each.pairs_needed for each in judged.values() if each.verdict == "inconclusive"]
        if needed:
            notes.append(
                f"at this noise a verdict would take about {max(needed)} pairs of boots: "
                "raise --max-pairs, or see kbench doctor"
            )
        return _with_notes(result, notes)


def _is_sound(boot: rates.Outcome | None) -> TypeGuard[Reading]:
    return isinstance(boot, Reading) and boot.status == "ok"


def _with_notes(result: ScenarioResult, notes: Sequence[str]) -> ScenarioResult:
    return replace(result, note="; ".join(filter(None, (result.note, *notes))))


def _with_faults(result: ScenarioResult, faults: Sequence[FaultCount]) -> ScenarioResult:
    """A fault that the head is not shown to be worse in still keeps it from passing.

    The exceptions are a warning that the base gives as often, and a crash of the base alone.
    """
    notes, doubtful = [], False
    for fault in faults:
        if rates.is_worse(fault):
            notes.append(str(fault))
        elif not rates.is_steady(fault):
            unsettled = rates.is_open(fault, spent=True)
            advice = ": raise --max-pairs" if unsettled else ""
            notes.append(f"intermittent: {fault} ({fault.detail}){advice}")
            harmless = fault.kind == "warning" or (fault.kind == "boot" and not fault.head.faulty)
            doubtful |= unsettled or not harmless
    result = _with_notes(replace(result, faults=tuple(faults)), notes[:_MOST_NOTES])
    if not doubtful:
        return result
    names = [each.name for each in result.metrics if each.verdict != "regression"]
    return as_required(in_doubt(result, names))


def _identical(result: ScenarioResult) -> ScenarioResult:
    metrics = [replace(m, verdict="unchanged", delta=0.0, missable=0.0) for m in result.metrics]
    note = "both sides are the same kernel, byte for byte"
    return with_metrics(replace(result, breakage=None, missing=(), note=note), metrics)


def _by_pairs(plain: MetricResult, judgement: Judgement) -> MetricResult:
    shift, interval = plain.accepted, judgement.interval
    return replace(
        plain,
        verdict=judgement.verdict,
        delta=round(judgement.delta + shift, 3),
        interval=interval and (round(interval[0] + shift, 3), round(interval[1] + shift, 3)),
        error=round(judgement.error, 3),
        missable=judgement.missable and round(judgement.missable, 3),
    )
