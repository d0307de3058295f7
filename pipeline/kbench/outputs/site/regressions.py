"""The regressions of a branch that no later commit on it has undone."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import copysign
from typing import NamedTuple

from kbench.catalog.judged import as_judged
from kbench.compare.rule import direction, judge_metric
from kbench.core.metrics import key, label
from kbench.core.records import MeterName
from kbench.core.rule import Rule
from kbench.core.runs import Culprit, MetricResult, Run
from kbench.outputs.points import Result
from kbench.outputs.progression import Line
from kbench.outputs.site.links import Explanations

_Series = tuple[str, ...]


@dataclass(frozen=True)
class Loss:
    """One metric of one scenario that got worse between two commits."""

    base: str
    head: str
    scenario: str
    meter: MeterName
    change: MetricResult
    series: _Series
    run: Run | None
    culprits: tuple[Culprit, ...]
    seen: str = ""  # the last commit of the branch that is known to have it

    @property
    def name(self) -> str:
        return label(self.scenario, self.change.name)


@dataclass(frozen=True)
class Regression:
    base: str
    head: str
    losses: list[Loss]  # the clearest first

    @property
    def run(self) -> Run | None:
        runs = (loss.run for loss in sorted(self.losses, key=lambda loss: not loss.culprits))
        return next(filter(None, runs), None)

    @property
    def culprits(self) -> list[Culprit]:
        return list({c.commit: c for loss in self.losses for c in loss.culprits}.values())


class _Judged(NamedTuple):
    base: str
    head: str
    meter: MeterName
    change: MetricResult


def is_across(run: Run, branch: set[str]) -> bool:
    """Whether its base is of another branch. Other commands than `compare` go by ancestry."""
    return run.kind == "compare" and run.base not in branch


class Regressions:
    """They come from the verdicts of runs, and from modelled steps that no run has judged.

    `place` orders the commits, and has both ends of each run.
    """

    def __init__(
        self,
        lines: Sequence[Line],
        runs: Sequence[Run],
        results: Mapping[str, Result],
        place: Mapping[str, int],
        rule: Rule,
        explanations: Explanations,
    ) -> None:
        self._place = place
        self._judged: dict[str, list[_Judged]] = defaultdict(list)
        self._medians: dict[tuple[_Series, str], dict[str, float]] = defaultdict(dict)
        self._losses: list[Loss] = []
        self._take_runs(runs, results)
        for line in (line for line in lines if line.meter == "model"):
            self._take_steps(line, rule, explanations)

    def open_on(self, branch: set[str]) -> list[Regression]:
        """Newest first."""
        by_name: dict[str, list[Loss]] = defaultdict(list)
        for loss in self._losses:
            if loss.head in branch and not (loss.run and is_across(loss.run, branch)):
                by_name[loss.name].append(loss)
        by_ends: dict[tuple[str, str], list[Loss]] = defaultdict(list)
        for losses in by_name.values():
            for loss in self._narrowest(list(self._lasting(losses, branch))):
                by_ends[loss.base, loss.head].append(loss)
        found = [
            Regression(*ends, sorted(losses, key=lambda loss: -loss.change.in_thresholds))
            for ends, losses in by_ends.items()
        ]
        return sorted(found, key=lambda each: -self._place[each.head])

    def _take_runs(self, runs: Sequence[Run], results: Mapping[str, Result]) -> None:
        """Of runs between the same two commits the last counts, and a culprit is not forgotten."""
        last: dict[tuple[str, str, str], Loss] = {}
        for run in runs:
            base, head = run.base or "", run.head or ""
            for scenario in run.scenarios:
                result = results.get(scenario.head_measurement)
                for change in scenario.metrics:
                    name = key(scenario.name, change.name)
                    earlier = last.get((base, head, name))
                    culprits = tuple(c for c in run.culprits if name in c.deltas)
                    alike = earlier and earlier.change.verdict == change.verdict
                    if not (earlier and alike and earlier.culprits and not culprits):
                        series = result.series if result else ()
                        last[base, head, name] = Loss(
                            base, head, scenario.name, run.meter, change, series, run, culprits
                        )
        for each in sorted(last.values(), key=lambda each: self._place[each.head]):
            self._judged[each.name].append(_Judged(each.base, each.head, each.meter, each.change))
            if each.change.verdict == "regression":
                self._losses.append(each)

    def _take_steps(self, line: Line, rule: Rule, explanations: Explanations) -> None:
        first = line.points[0]
        medians = self._medians[first.series, line.metric.name]
        medians.update((point.commit, line.figure(point).median) for point in line.points)
        metric = as_judged(line.metric, first.workload.scenario.function)
        for step in (step for step in line.changes if step.direction == "regression"):
            change = judge_metric(rule, metric, line.figure(step.before), line.figure(step.after))
            ends, run = (step.before.commit, step.after.commit), explanations.run(step)
            loss = Loss(*ends, first.scenario, "model", change, first.series, run, step.culprits)
            if not any(self._overrules(each, loss) for each in self._judged[loss.name]):
                self._losses.append(loss)

    def _overrules(self, judged: _Judged, step: Loss) -> bool:
        """A run knows of accepted slowdowns and of luck, and the figures alone do not."""
        if judged.change.verdict == "regression" or not self._covers(judged, step):
            return False
        excused = judged.change.accepted or judged.change.verdict == "inconclusive"
        return bool(excused and judged.meter == "model") or (
            self._covers(step, judged) and judged.change.verdict != "inconclusive"
        )

    def _covers(self, wide: Loss | _Judged, narrow: Loss | _Judged) -> bool:
        at = self._place
        return at[wide.base] <= at[narrow.base] and at[narrow.head] <= at[wide.head]

    def _lasting(self, losses: Sequence[Loss], branch: set[str]) -> Iterator[Loss]:
        """Where several series have one loss, the one that was measured furthest decides."""
        fates: dict[tuple[str, str], list[tuple[int, bool, Loss]]] = defaultdict(list)
        for loss in losses:
            left = [(loss.head, loss.change.delta - loss.change.accepted)]
            left += [*self._left_by_figures(loss, branch), *self._left_by_runs(loss, branch)]
            sign = copysign(1, left[0][1])
            best = min(sign * amount for _, amount in left)
            lasts = direction(best, loss.change.threshold) == "regression"
            seen = max((commit for commit, _ in left), key=self._place.__getitem__)
            fates[loss.base, loss.head].append((self._place[seen], lasts, replace(loss, seen=seen)))
        for each in fates.values():
            _, lasts, furthest = max(each, key=lambda fate: fate[:2])
            if lasts:
                told = max((f[2] for f in each), key=lambda x: (bool(x.culprits), bool(x.run)))
                yield replace(told, seen=furthest.seen)

    def _left_by_figures(self, loss: Loss, branch: set[str]) -> Iterator[tuple[str, float]]:
        start, level = self._place[loss.head], loss.change.base + loss.change.accepted
        for commit, median in self._medians.get((loss.series, loss.change.name), {}).items():
            if commit in branch and self._place[commit] > start:
                yield commit, median - level

    def _left_by_runs(self, loss: Loss, branch: set[str]) -> Iterator[tuple[str, float]]:
        """Times of different days cannot be compared, so the changes that runs saw are added up."""
        reached, left = loss.head, loss.change.delta - loss.change.accepted
        for base, head, meter, change in self._judged[loss.name]:
            onward = head in branch and self._place[head] > self._place[reached]
            if not onward or meter != loss.meter or change.verdict == "inconclusive":
                continue
            moved = 0.0 if change.verdict == "unchanged" else change.delta - change.accepted
            if base == loss.base:
                reached, left = head, moved
            elif base in branch and self._place[base] >= self._place[reached]:
                reached, left = head, left + moved
            else:
                continue
            yield reached, left

    def _narrowest(self, losses: Sequence[Loss]) -> list[Loss]:
        """A range around a narrower one tells of the same loss, unless it names more commits."""
        kept: list[Loss] = []
        for loss in sorted(losses, key=lambda x: self._place[x.head] - self._place[x.base]):
            within = [each for each in kept if self._covers(loss, each)]
            named = {culprit.commit for each in within for culprit in each.culprits}
            if not within or any(culprit.commit not in named for culprit in loss.culprits):
                kept.append(loss)
        return kept
