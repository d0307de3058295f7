"""A whole bisection: compare the ends, then search each metric that moved."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from kbench import __version__
from kbench.bisection import history, result
from kbench.bisection.base import Bisection
from kbench.bisection.by_metric import MetricBisection
from kbench.bisection.by_outcome import OutcomeBisection
from kbench.bisection.evidence import Evidence
from kbench.bisection.faults import fault_of
from kbench.bisection.journal import Journal, OutOfTime, first_line
from kbench.bisection.result import BisectResult
from kbench.bisection.scouting import Scout
from kbench.bisection.search.graph import Floats, Graph
from kbench.bisection.search.strategy import Goal, Search
from kbench.bisection.search.yes_no import YesNoSearch
from kbench.bisection.suspects import Suspects, favour
from kbench.bisection.tester import Tester
from kbench.core.errors import CommitError
from kbench.core.records import FunctionCost
from kbench.core.runs import MetricResult, ScenarioResult
from kbench.core.scenarios import Scenario
from kbench.source.reverts import revert
from kbench.system import progress
from kbench.system.files import digest
from kbench.system.locks import locked

Find = Literal["regression", "improvement"]

_PATIENCE = 10  # for one step, in comparisons of --max-pairs pairs


@dataclass(frozen=True)
class BisectRequest:
    good: str
    bad: str
    find: Find = "regression"
    chase_small: bool = False
    time_limit: float | None = None  # in seconds; no step starts after it
    trusted: bool = True  # the bad end; what an untrusted search has found serves no trusted one


def find_culprits(
    tester: Tester, request: BisectRequest, results: Sequence[ScenarioResult] | None = None
) -> BisectResult:
    """`results` are the comparison of the ends, if it has been made."""
    start = time.monotonic()
    good, bad, settings = request.good, request.bad, tester.settings
    if tester.repo.is_ancestor(bad, good):
        results = results or tester.compare(good, bad, settings.scenarios, explain=True)
        note = "The good end contains the bad end, so there is no commit to search."
        return BisectResult(tuple(results), notes=(note,))

    graph = history.read_graph(tester.repo, good, bad)
    conditions = repr(
        (
            settings.scenarios,
            settings.rule,
            settings.metrics,
            settings.accept,
            settings.boot_timeout,
            request.trusted,
        )
    )
    kernels = map(tester.identity, _built_ends(request, results or ()))
    name = digest(__version__, good, bad, *kernels, conditions)
    path = settings.cache / "searches" / f"{name}.json"
    with locked(path.with_suffix(".lock"), "another kbench to finish the same search"):
        journal = Journal(path, tester.site)
        try:
            ends = journal.ask(
                "the ends",
                list[ScenarioResult],
                lambda: list(
                    results or tester.compare(good, bad, settings.scenarios, explain=True)
                ),
            )
        except CommitError:
            journal.discard()
            raise
        if request.time_limit is not None:
            journal.deadline = start + request.time_limit
        found = _Driver(tester, request, graph, journal).run(ends)
        if not found.unfinished:
            journal.discard()
    return found


def _built_ends(request: BisectRequest, ends: Sequence[ScenarioResult]) -> tuple[str, str]:
    """The good end stands in for a bad one that has no kernel to go by."""
    failed = any(each.breakage and not each.head_measurement for each in ends)
    return request.good, request.good if failed else request.bad


class _Driver:
    def __init__(
        self, tester: Tester, request: BisectRequest, graph: Graph, journal: Journal
    ) -> None:
        self._tester = tester
        self._request = request
        self._graph = graph
        self._journal = journal
        self._bisections: list[Bisection] = []
        self._finished: list[Bisection] = []
        self._notes: list[str] = []
        self._tried: set[int] = set()

    def run(self, ends: list[ScenarioResult]) -> BisectResult:
        find, repo, bisections = self._request.find, self._tester.repo, self._bisections
        self._built = _built_ends(self._request, ends)
        broken = [each for each in ends if each.verdict == "broken" or each.breakage]
        changes = [(each, metric) for each in ends for metric in each.metrics]
        moved = [(each, metric) for each, metric in changes if metric.verdict == find]
        if not (moved or broken) and any(metric.verdict == "improvement" for _, metric in changes):
            self._notes.append("To search for an improvement, give --find improvement.")
        unfinished = False
        try:
            # Scenarios that share a boot share its breakage, and one search serves them all.
            for each in {each.breakage or each.name: each for each in broken}.values():
                self._bisect_fault(each)
            # The clearest change first: its culprit is the first suspect for the others.
            moved.sort(key=lambda pair: -pair[1].in_thresholds)
            for turn, (each, metric) in enumerate(moved):
                self._try_together([later for later, _ in moved[turn:]])
                self._bisect_metric(each, metric, len(changes))
        except OutOfTime:
            unfinished = True
            leads = {commit for each in bisections for commit in each.leads()}
            self._journal.suspect([self._graph.ids[commit] for commit in sorted(leads)])
        finished = self._finished
        telling = [each for each in bisections if not each.all_luck]
        return BisectResult(
            scenarios=tuple(result.without_luck(each, finished) for each in ends),
            culprits=result.culprits(repo, bisections),
            candidates=result.candidates(bisections),
            sensitive=result.sensitive(repo, bisections),
            steps=result.steps(repo, bisections),
            small_steps=tuple(step for each in finished for step in each.small_steps()),
            unexplained=tuple(rest for each in bisections if (rest := each.unexplained())),
            bisect_log=result.bisect_log(telling) if telling else "",
            unfinished=unfinished,
            notes=(*self._notes, *(note for each in bisections for note in each.notes)),
        )

    def _bisect_fault(self, ends: ScenarioResult) -> None:
        scenario, good = self._scenario(ends), self._request.good
        fault = fault_of(self._tester, scenario, ends, good, self._request.bad)
        try:
            if fault.found_in(good, self._journal):
                self._notes.append(
                    f"{ends.name} is broken at the good end too: try an earlier one."
                )
                return
            # A search for what this test cannot see would end at the bad end, and accuse it.
            if not fault.found_in(self._request.bad, self._journal):
                self._notes.append(f"{ends.name}: no {fault.name} at the bad end on a second try.")
                return
        except CommitError as error:
            self._notes.append(f"Not searched, since at one end {first_line(error)}")
            return
        weights = self._weights(scenario, good, (), set())
        search = YesNoSearch(self._graph, weights, self._suspects.cost)
        self._start(OutcomeBisection(self._tester.repo, self._journal, fault, search))

    def _bisect_metric(self, ends: ScenarioResult, metric: MetricResult, tests: int) -> None:
        tester, scenario = self._tester, self._scenario(ends)
        evidence = Evidence(tester, self._journal, self._graph, scenario, ends, metric.name)
        self._graph.twins = self._twins
        accepted = self._accepted(ends.name, metric.name)
        goal = Goal(
            ends=evidence.between_ends(tests),
            threshold=metric.threshold,
            chase_small=self._request.chase_small,
            accepted=accepted,
            accepted_delta=metric.accepted,
            patience=_PATIENCE * tester.settings.rule.max_pairs,
        )
        functions = ends.functions if metric.modelled else ()
        weights = self._weights(scenario, self._request.bad, functions, accepted)
        far = self._suspects.builds_are_long
        if far and not (accepted or self._leads()):
            scout = Scout(tester, self._journal, self._graph, scenario, metric)
            weights = scout.by_files(weights, self._suspects.editors(scenario.function, functions))
            weights = (
                scout.by_builds(weights, self._suspects.cost) if tester.deterministic else weights
            )
        search = Search(self._graph, weights, goal, self._suspects.cost)
        found = (finding for each in self._bisections for finding in each.findings)
        proved = {finding.commit for finding in found if finding.layout == "agrees"}
        self._start(MetricBisection(tester.repo, self._journal, evidence, search, proved, far))

    def _try_together(self, waiting: Sequence[ScenarioResult]) -> None:
        """Model the proof of a new culprit in shared boots, which each search would make alone."""
        graph, bad = self._graph, self._request.bad
        found = {finding.commit for each in self._bisections for finding in each.findings}
        for number in sorted(found - self._tried) if self._tester.deterministic else ():
            self._tried.add(number)
            commit = graph.ids[number]
            moved = self._moved(graph.ids[graph.parents[number][0]], commit, waiting)
            if len(moved) > 1 and (reverted := revert(self._tester.repo, commit, bad)):
                self._moved(reverted, bad, moved)

    def _moved(self, base: str, head: str, among: Sequence[ScenarioResult]) -> list[ScenarioResult]:
        scenarios = list(dict.fromkeys(map(self._scenario, among)))
        if len(scenarios) < 2:
            return []
        try:
            results = self._journal.ask(
                f"{len(scenarios)} scenarios: {base} to {head}",
                list[ScenarioResult],
                lambda: self._tester.compare(base, head, scenarios),
            )
        except CommitError:  # a search that is affected finds that out
            return []
        return [each for each in results if each.verdict == self._request.find]

    def _start(self, bisection: Bisection) -> None:
        self._bisections.append(bisection)
        bisection.run()
        self._finished.append(bisection)

    def _scenario(self, ends: ScenarioResult) -> Scenario:
        return next(each for each in self._tester.settings.scenarios if each.name == ends.name)

    @cached_property
    def _suspects(self) -> Suspects:
        return Suspects(self._tester.repo, self._graph, *map(self._tester.build, self._built))

    @cached_property
    def _twins(self) -> dict[int, int]:
        return self._suspects.twins()

    def _weights(
        self, scenario: Scenario, end: str, moved: Sequence[FunctionCost], accepted: set[int]
    ) -> Floats:
        """`end` is the one whose functions to go by."""
        graph, profile = self._graph, self._tester.profile(end, scenario)
        with progress.task(f"weighing {graph.bad - graph.good:,} commits for {scenario.name}"):
            weights = self._suspects.weights(scenario.function, moved, profile)
        favoured = self._leads() | accepted
        return favour(weights, graph, sorted(commit for commit in favoured if commit > graph.good))

    def _leads(self) -> set[int]:
        """Where the searches before this one point."""
        known = {f.commit for each in self._bisections for f in each.findings + each.sensitive}
        hidden = {commit for each in self._bisections for commit in each.candidates}
        return known or hidden or {self._graph.number[commit] for commit in self._journal.hints}

    def _accepted(self, scenario: str, metric: str) -> set[int]:
        """An accepted merge stands for the whole branch that it brings in."""
        graph, found = self._graph, set()
        for accept in self._tester.settings.accept:
            if (accept.scenario, accept.metric) != (scenario, metric):
                continue
            number = graph.number.get(self._tester.repo.find(accept.commit) or "", graph.good)
            if number > graph.good and graph.parents[number]:
                own = graph.contained(number) & ~graph.contained(graph.parents[number][0])
                found.update(np.flatnonzero(own & graph.in_range).tolist())
        pairs = [pair for pair in graph.twins.items() if found.intersection(pair)]
        return found.union(*pairs)
