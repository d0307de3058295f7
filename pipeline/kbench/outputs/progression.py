"""The history as lines: which revisions, in which order, and where they change."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import accumulate, pairwise

from kbench.catalog.judged import as_judged, time_metric
from kbench.compare.rule import Direction, judge_figures
from kbench.core.figures import Figure, figures
from kbench.core.metrics import TIME, Metric, key
from kbench.core.records import SERIES_TRAITS, MeterName
from kbench.core.releases import preference, release_key
from kbench.core.rule import Rule
from kbench.core.runs import Culprit, Run
from kbench.outputs import marks, words
from kbench.outputs.blocks import one_line
from kbench.outputs.branches import Branches
from kbench.outputs.points import Result

# The first release did not record which commits are its reverts, so their subject tells them.
_PROOF_REVERT = re.compile(r"Revert [0-9a-f]{12}")
# What tells two series of one scenario apart, in the order of preference.
_TRAITS: tuple[Callable[[Result], str], ...] = (
    lambda r: r.variant,
    lambda r: f"{r.routes:,} routes",
    lambda r: r.workload.source,
    lambda r: r.append,
    lambda r: r.kernel.compiler,
    lambda r: "precompiled headers" * (r.kernel.headers == "precompiled"),
    lambda r: r.series[SERIES_TRAITS.index("compiler")],  # with the rest of the toolchain
    lambda r: "" if r.meter == "model" else f"host {r.host.id[:6]}",
    lambda r: f"config {r.kernel.requested_config[:6]}",
    lambda r: f"meter {r.meter_version[:16]}",
    lambda r: f"table {r.workload.digest[:6]}",
    lambda r: f"{r.workload.scenario.rules:,} rules",
    lambda r: f"workload {r.workload.version}",
    lambda r: f"{r.workload.scenario.function} {r.workload.probe_version}",
)


@dataclass(frozen=True, slots=True)
class Change:
    before: Result
    after: Result
    delta: float
    direction: Direction
    culprits: tuple[Culprit, ...] = ()


@dataclass(frozen=True)
class Line:
    name: str
    meter: MeterName
    points: list[Result]
    changes: list[Change]
    metric: Metric = field(default_factory=lambda: time_metric(Rule()))
    main: bool = True  # it is not a side branch of its series

    def figure(self, point: Result) -> Figure:
        return figures(point)[self.metric.name]


@dataclass(frozen=True)
class Progression:
    lines: list[Line]
    names: dict[str, str]  # of the commits, in the order of the axis; no two are equal
    labels: dict[str, str] = field(default_factory=dict)  # the tag of each commit that has one
    set_aside: int = 0  # results of untrusted builds, and of commits that kbench made


def trace(
    results: Iterable[Result], runs: Sequence[Run], rule: Rule, metrics: Sequence[Metric] = ()
) -> Progression:
    """A line for each series, branch and one of `metrics`; without any, for time."""
    metrics = metrics or [time_metric(rule)]
    by_id = {result.id: result for result in results}
    patched = marks.patched_commits(by_id.values(), runs)
    trusted = [r for r in by_id.values() if not (r.kernel.untrusted or r.commit in patched)]
    proofs = [run for run in runs if run.culprits and not marks.of_run(run, by_id.get)]
    lasting = (r for r in trusted if r.meter == "model" or not r.host.hosted)
    usable = [r for r in lasting if r.status == "ok" and r.median_ns is not None]
    named = {(c.commit, c.label) for run in runs for c in run.commits.values()}
    named |= {(r.commit, r.label) for r in usable}
    labels = dict(sorted((pair for pair in named if pair[1]), key=lambda p: (preference(p[1]), p)))
    branches = Branches(runs, labels)
    series: dict[tuple[str, ...], list[Result]] = defaultdict(list)
    for result in usable:
        series[result.series].append(result)
    asked = _asked_for(usable, runs)
    searched = {step.commit for run in runs for step in run.steps}
    searched |= {r.commit for r in usable if _PROOF_REVERT.fullmatch(r.subject)}
    groups = [_choose(series[each], labels, asked, searched) for each in sorted(series)]
    groups = [group for group in groups if group]
    names = axis({r.commit: r.committed for group in groups for r in group}, labels, branches)
    place = {commit: index for index, commit in enumerate(names)}
    lines = []
    for name, group in zip(line_names([group[0] for group in groups]), groups, strict=True):
        by_commit = {r.commit: r for r in group}
        split = branches.split(sorted(by_commit, key=place.__getitem__))
        main = branches.main(split)
        for commits in split:
            points = [by_commit[commit] for commit in commits]
            title = name if commits is main else f"{name}, branch to {names[commits[-1]]}"
            others = by_commit.keys() - commits
            searches = [run for run in proofs if run.head not in others]
            for metric in metrics:
                if own := [r for r in points if metric.name == TIME or r.metrics.get(metric.name)]:
                    changes = _blame(_changes(own, rule, metric), metric.name, searches, place)
                    lines.append(Line(title, own[0].meter, own, changes, metric, commits is main))
    return Progression(lines, names, labels, len(by_id) - len(trusted))


def _asked_for(results: Sequence[Result], runs: Sequence[Run]) -> set[str | None]:
    ids = {id for run in runs if run.verdict is None for id in run.measurement_ids}
    ends = {end for run in runs for end in (run.base, run.head)}
    return ends | {result.commit for result in results if result.id in ids}


def _choose(
    series: Sequence[Result], labels: dict[str, str], asked: set[str | None], searched: set[str]
) -> list[Result]:
    """One result for each commit. What a search met on its way is no part of the history."""
    commits: dict[str, list[Result]] = defaultdict(list)
    for result in series:
        commits[result.commit].append(result)
    tags_only = sum(commit in labels for commit in commits) > 1
    return [
        sorted(repeats, key=lambda r: r.median_ns or 0)[len(repeats) // 2]
        for commit, repeats in commits.items()
        if commit in labels or commit in asked or not (tags_only or commit in searched)
    ]


def axis(dates: dict[str, datetime], labels: dict[str, str], branches: Branches) -> dict[str, str]:
    """Tags in release order; any other commit before the first tag that is newer than it."""
    tags = sorted(dates.keys() & labels, key=lambda c: (release_key(labels[c]), dates[c], c))
    newest = list(accumulate((dates[commit] for commit in tags), max))
    rank = {commit: 2 * index + 1 for index, commit in enumerate(tags)}
    rank |= {c: 2 * bisect_right(newest, date) for c, date in dates.items() if c not in rank}
    names: dict[str, str] = {}
    for commit in sorted(dates, key=lambda c: (rank[c], dates[c], branches.depth(c), c)):
        name = one_line(labels.get(commit, words.short(commit)))
        names[f"{name} {words.short(commit)}" if name in names else name] = commit
    return {commit: name for name, commit in names.items()}


def line_names(samples: Sequence[Result]) -> list[str]:
    """The scenario, with as little more as tells it from the others of its meter."""
    names = [sample.scenario for sample in samples]
    for trait in _TRAITS:
        values: dict[tuple[str, str], set[str]] = defaultdict(set)
        for name, sample in zip(names, samples, strict=True):
            values[sample.meter, name].add(trait(sample))
        names = [
            f"{name}, {trait(s)}" if len(values[s.meter, name]) > 1 and trait(s) else name
            for name, s in zip(names, samples, strict=True)
        ]
    return [one_line(name) for name in names]


def _changes(points: Sequence[Result], rule: Rule, metric: Metric) -> list[Change]:
    changes = []
    needed = [metric] if metric.name == TIME else [metric, time_metric(rule)]  # time, for growth
    for (before, old), (after, new) in pairwise((point, figures(point)) for point in points):
        metrics = [as_judged(each, after.workload.scenario.function) for each in needed]
        change = judge_figures(rule, metrics, old, new, {})[0]
        if change.verdict in ("regression", "improvement"):
            changes.append(Change(before, after, change.head - change.base, change.verdict))
    return changes


def _blame(
    changes: list[Change], metric: str, runs: Sequence[Run], place: dict[str, int]
) -> list[Change]:
    """A culprit explains a change if it is the only one of its sign where the run searched."""
    if not changes:
        return changes
    name = key(changes[0].after.scenario, metric)
    arrivals = [place[change.after.commit] for change in changes]
    found: dict[int, dict[str, Culprit]] = defaultdict(dict)
    for run in runs:
        for culprit in (c for c in run.culprits if name in c.deltas):
            if culprit.commit in place:
                start, end = place[culprit.commit] - 1, place[culprit.commit]
            elif run.base in place and run.head in place:
                start, end = place[run.base], place[run.head]
            else:
                continue
            rose = culprit.deltas[name] > 0
            fits: list[int] = []
            for index in range(bisect_right(arrivals, start), len(changes)):
                if place[changes[index].before.commit] >= end or len(fits) > 1:
                    break
                if (changes[index].delta > 0) == rose:
                    fits.append(index)
            if len(fits) == 1:
                found[fits[0]][culprit.commit] = culprit
    return [
        replace(c, culprits=tuple(found[i].values())) if i in found else c
        for i, c in enumerate(changes)
    ]
