"""The one reader of a store's history, for the graph, the tables, the CSV, the trend and the site.

It chooses the results that count, has branches.py put their commits in order, and asks compare/
about each step between neighbours. An untrusted build can forge its figures, a commit that
kbench made is in nobody's tree, and a stale figure may be another commit's. All three are marked
and left out.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from kbench.catalog.judged import as_judged, time_metric
from kbench.compare.history import MetricChange
from kbench.compare.rule import judge_figures
from kbench.compare.stale import as_it_stands
from kbench.core.figures import Figure, figures, median_of
from kbench.core.grouping import grouped
from kbench.core.metrics import TIME, Metric, key, with_own
from kbench.core.records import MeterName
from kbench.core.releases import preference
from kbench.core.rule import Rule
from kbench.core.runs import Culprit, MetricResult, Run
from kbench.outputs.branches import Branches
from kbench.outputs.points import Result, series_names

MAILED = "mailed patch"
PATCHED = "patched by kbench"
SET_ASIDE = "set aside"
UNTRUSTED = "untrusted"

# The first release did not record which commits are its reverts, so their subject tells them.
_PROOF_REVERT = re.compile(r"Revert [0-9a-f]{12}")
_PULL_REQUEST_OPTION = re.compile(r" --(merge-base|sandbox on)\b")


@dataclass(frozen=True)
class Curve:
    """One metric of one series along one branch."""

    name: str
    metric: Metric
    points: list[Result]
    steps: list[MetricChange]  # the regressions and improvements between neighbouring points
    main: bool  # it is not a side branch of its series

    @property
    def meter(self) -> MeterName:
        return self.points[0].meter

    def figure(self, point: Result) -> Figure:
        return figures(point)[self.metric.name]


class History:
    def __init__(
        self,
        results: Iterable[Result],
        runs: Sequence[Run],
        rule: Rule,
        metrics: Sequence[Metric] = (),
        *,
        load: Callable[[str], Result | None] = lambda _: None,
        hosted: bool = False,
    ) -> None:
        """Without `metrics`, only time is judged. `load` finds a result that `results` lacks.

        Timings of a host that was made for one job count only with `hosted`.
        """
        self.results = {result.id: result for result in results}

        def find(id: str) -> Result | None:
            return self.results.get(id) or load(id)

        self.runs = runs = [as_it_stands(run, find) for run in runs]
        self.rule = rule
        own = (m for each in self.results.values() for m in each.own_metrics)
        self.metrics = with_own(metrics, own) if metrics else [time_metric(rule)]
        # Mailed patches and reverts. The first release noted only the patches, and only in runs.
        self.patched = {patch.commit for run in runs for patch in run.patches if patch.mailed}
        self.patched |= {r.commit for r in self.results.values() if r.provenance.base}
        self.marks = {run.id: _mark(run, find) for run in runs}
        self.trusted_runs = [run for run in runs if not self.marks[run.id]]
        self._run_of_culprit = {id(c): run for run in self.trusted_runs for c in run.culprits}
        self._run_of_ends = {
            (run.base, run.head, s.name): run for run in self.trusted_runs for s in run.scenarios
        }

        trusted = [result for result in self.results.values() if self.is_trusted(result)]
        self.set_aside = sum(result.stale for result in self.results.values())
        self.left_out = len(self.results) - len(trusted) - self.set_aside
        lasting = (r for r in trusted if hosted or r.deterministic or not r.host.hosted)
        self._usable = [result for result in lasting if result.status == "ok"]
        tagged = {(c.commit, c.label) for run in runs for c in run.commits.values() if c.label}
        tagged |= {(r.commit, r.label) for r in self._usable if r.label}
        self.tags = dict(sorted(tagged, key=lambda pair: (preference(pair[1]), pair)))
        homes = {r.commit: r.provenance.branch for r in trusted if r.provenance.branch}
        self.branches = Branches(runs, self.tags, homes)

    def is_trusted(self, result: Result) -> bool:
        return not (result.kernel.untrusted or result.stale or result.commit in self.patched)

    def run_of(self, culprit: Culprit) -> Run:
        return self._run_of_culprit[id(culprit)]

    @cached_property
    def names(self) -> dict[str, str]:
        """The commits of the curves in order, each with a name of its own."""
        return self.branches.order({r.commit: r.committed for each in self._series for r in each})

    @cached_property
    def position(self) -> dict[str, int]:
        return {commit: index for index, commit in enumerate(self.names)}

    @cached_property
    def curves(self) -> list[Curve]:
        names = series_names([results[0] for results in self._series])
        pairs = zip(names, self._series, strict=True)
        return [curve for name, results in pairs for curve in self._curves(name, results)]

    def medians_before(self, base: Result, metric: str) -> list[tuple[str, float]]:
        """Return the tagged commits that lead up to `base`, each with its latest figure."""
        series, medians, dates = base.series, {}, {base.commit: base.committed}
        for result in sorted(self._usable, key=lambda each: each.created):
            if result.series == series and (median := median_of(result, metric)) is not None:
                medians[result.commit], dates[result.commit] = median, result.committed
        return [(each, medians[each]) for each in self.branches.tags_before(base.commit, dates)]

    def changes_of(self, runs: Iterable[Run]) -> Iterable[MetricChange]:
        """Of runs between the same two commits the last counts, unless it only loses a culprit."""
        last: dict[tuple[str, str, str], MetricChange] = {}
        for run in runs:
            ends = run.base or "", run.head or ""
            for scenario in run.scenarios:
                head = self.results.get(scenario.head_measurement)
                series = head.series if head else ()
                for result in scenario.metrics:
                    name = key(scenario.name, result.name)
                    culprits = tuple(c for c in run.culprits if name in c.deltas)
                    old = last.get((*ends, name))
                    if culprits or not (
                        old and old.culprits and old.result.verdict == result.verdict
                    ):
                        last[*ends, name] = MetricChange(
                            *ends, scenario.name, run.meter, series, result, run, culprits
                        )
        return last.values()

    @cached_property
    def _series(self) -> list[list[Result]]:
        """Each series, with one result for each commit. What a search only passed is left out."""
        timed = [result for result in self._usable if result.median_ns is not None]
        ids = {id for run in self.runs if run.verdict is None for id in run.measurement_ids}
        wanted = {end for run in self.runs for end in (run.base, run.head)} | self.tags.keys()
        wanted |= {result.commit for result in timed if result.id in ids}
        searched = {step.commit for run in self.runs for step in run.steps}
        searched |= {result.commit for result in timed if _PROOF_REVERT.fullmatch(result.subject)}

        found = []
        for _, results in sorted(grouped((r.series, r) for r in timed).items()):
            commits = grouped((r.commit, r) for r in results)
            has_tags = sum(commit in self.tags for commit in commits) > 1
            chosen = [
                sorted(repeats, key=lambda each: each.median_ns or 0)[len(repeats) // 2]
                for commit, repeats in commits.items()
                if commit in wanted or not (has_tags or commit in searched)
            ]
            if chosen:
                found.append(chosen)
        return found

    def _curves(self, name: str, results: Sequence[Result]) -> Iterator[Curve]:
        by_commit = {result.commit: result for result in results}
        branches = self.branches.split(sorted(by_commit, key=self.position.__getitem__))
        main = self.branches.main(branches)
        for commits in branches:
            title = name if commits is main else f"{name}, branch to {self.names[commits[-1]]}"
            points, elsewhere = [by_commit[each] for each in commits], by_commit.keys() - commits
            for metric in self.metrics:
                if own := [r for r in points if metric.name == TIME or r.metrics.get(metric.name)]:
                    steps = list(self._steps(own, metric, elsewhere))
                    yield Curve(title, metric, own, steps, commits is main)

    def _steps(
        self, points: Sequence[Result], metric: Metric, elsewhere: Set[str]
    ) -> Iterator[MetricChange]:
        """`elsewhere` has the commits of the series' other branches, whose runs explain nothing."""
        first = points[0]
        # The verdict on growth also depends on time.
        needed = [metric] if metric.name == TIME else [metric, time_metric(self.rule)]
        metrics = [as_judged(each, first.workload.scenario.function) for each in needed]
        moved: list[tuple[str, str, MetricResult]] = []
        for (base, old), (head, new) in pairwise((r.commit, figures(r)) for r in points):
            result = judge_figures(self.rule, metrics, old, new, {})[0]
            if result.verdict in ("regression", "improvement"):
                moved.append((base, head, result))
        blamed = self._blame(moved, key(first.scenario, metric.name), elsewhere) if moved else {}
        for index, (base, head, result) in enumerate(moved):
            culprits = tuple(blamed.get(index, {}).values())
            run = self._run_of_ends.get((base, head, first.scenario))
            run = self.run_of(culprits[0]) if culprits else run
            yield MetricChange(
                base, head, first.scenario, first.meter, first.series, result, run, culprits
            )

    def _blame(
        self, steps: Sequence[tuple[str, str, MetricResult]], name: str, elsewhere: Set[str]
    ) -> dict[int, dict[str, Culprit]]:
        """A culprit explains a step if that is the only one of its sign where the run searched."""
        at = self.position
        heads = [at[head] for _, head, _ in steps]
        found: dict[int, dict[str, Culprit]] = defaultdict(dict)
        for run in (run for run in self.trusted_runs if run.culprits and run.head not in elsewhere):
            for culprit in (each for each in run.culprits if name in each.deltas):
                if culprit.commit in at:
                    start, end = at[culprit.commit] - 1, at[culprit.commit]
                elif run.base in at and run.head in at:
                    start, end = at[run.base], at[run.head]
                else:
                    continue
                fits: list[int] = []
                for index in range(bisect_right(heads, start), len(steps)):
                    base, _, result = steps[index]
                    if at[base] >= end or len(fits) > 1:
                        break
                    if (result.delta > 0) == (culprit.deltas[name] > 0):
                        fits.append(index)
                if len(fits) == 1:
                    found[fits[0]][culprit.commit] = culprit
        return found


def _mark(run: Run, load: Callable[[str], Result | None]) -> str:
    """Return why the run says nothing about a branch, or "" if it is on trusted commits."""
    if run.set_aside:
        return SET_ASIDE
    if any(patch.mailed for patch in run.patches):
        return MAILED
    ids = [id for each in run.scenarios for id in (each.base_measurement, each.head_measurement)]
    results = [result for id in ids or run.measurement_ids if (result := load(id))]
    if any(result.kernel.untrusted or result.provenance.base for result in results):
        return UNTRUSTED
    if any(result.commit == run.head for result in results):
        return ""
    # A head that does not build has no measurement to go by.
    untrusted = _was_pull_request(run) if run.untrusted is None else run.untrusted
    return UNTRUSTED if untrusted else ""


def _was_pull_request(run: Run) -> bool:
    """Earlier releases did not record `untrusted`, so the way the run was asked for must tell."""
    has_option = bool(_PULL_REQUEST_OPTION.search(run.command))
    return has_option or run.baseline.startswith("where it left ")
