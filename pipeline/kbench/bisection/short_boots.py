"""Uses short modelled boots, mostly with a small table, to guess which commit to test first.

The first boots are of the bad end with one file of another commit, which rebuilds little. The
later ones are of real commits. They only change the weights, and neither accuse nor clear a commit.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from kbench.bisection.journal import Journal
from kbench.bisection.metric import median_of
from kbench.bisection.search.belief import Difference
from kbench.bisection.search.choice import EstimateSeconds
from kbench.bisection.search.graph import CommitGraph, Floats
from kbench.bisection.search.strategy import Goal, Measure, StepSearch
from kbench.bisection.search.versions import VersionSearch
from kbench.bisection.tester import Tester, step_title
from kbench.core.errors import CommitError
from kbench.core.metrics import label
from kbench.core.runs import MetricResult
from kbench.core.scenarios import Scenario
from kbench.measure.variations import SMALL_TABLE
from kbench.source.reverts import file_versions, with_files_of
from kbench.system import progress

_FILES = 3  # that are tried
_LEAST_WEIGHT = 0.1  # a file is tried only if its commits have this part of all the weight
_PART = 1 / 3  # a version of a file lacks the cost if it saves this part of the whole change
_SHOWN = 1 / 4  # a small table that shows less than this part of the change may show another one


class _Ends(NamedTuple):
    routes: int | None
    good: float
    bad: float


def concentrate(weights: Floats, places: Sequence[int]) -> Floats:
    """Give the commits at these indices at least 95% of the weight."""
    sharper = weights.copy()
    sharper[places] *= 1 + 19 * weights.sum() / weights[places].sum()
    return sharper


class ShortBoots:
    def __init__(
        self,
        tester: Tester,
        journal: Journal,
        graph: CommitGraph,
        scenario: Scenario,
        change: MetricResult,
    ) -> None:
        self._tester = tester
        self._journal = journal
        self._graph = graph
        self._scenario = scenario
        self._change = change

    def narrow(
        self, weights: Floats, editors: Mapping[str, Sequence[int]], seconds: EstimateSeconds
    ) -> Floats:
        """Move most weight to the likely culprit. `editors` has each changed file's commits."""
        weights = self._by_file(weights, editors)
        return self._by_commit(weights, seconds) if self._tester.deterministic else weights

    def _by_file(self, weights: Floats, editors: Mapping[str, Sequence[int]]) -> Floats:
        """Search the versions of each file whose cost moved."""
        first = self._graph.good + 1
        shares = {
            path: weights[[commit - first for commit in commits]].sum() / weights.sum()
            for path, commits in editors.items()
        }
        for path in sorted(shares, key=lambda path: -shares[path])[:_FILES]:
            if shares[path] < _LEAST_WEIGHT or not self._ends:
                break
            if suspects := self._search(path, weights, editors[path]):
                return concentrate(weights, [commit - first for commit in suspects])
        return weights

    def _by_commit(self, weights: Floats, seconds: EstimateSeconds) -> Floats:
        """Search real commits until one stands out. The real search reuses these builds."""
        graph, ends = self._graph, self._ends
        if not ends:
            return weights
        whole = Difference(graph.good, graph.bad, ends.bad - ends.good)
        search = StepSearch(graph, weights, Goal(whole, self._change.threshold), seconds)
        name = f"{label(self._scenario.name, self._change.name)}, short boots"
        while isinstance(action := search.next(), Measure):
            commit = graph.ids[action.commit]
            title = step_title(name, self._tester.repo.describe(commit), search, self._journal)
            if (figure := self._figure(commit, ends.routes, title)) is None:
                search.skip(action.commit)
            else:
                search.record(Difference(graph.good, action.commit, figure - ends.good))
        suspects = [action.commit] if action else search.candidates
        places = [each - graph.good - 1 for each in suspects if each > graph.good]
        return concentrate(weights, places) if places else weights

    def _search(self, path: str, weights: Floats, editors: Sequence[int]) -> list[int]:
        graph, repo = self._graph, self._tester.repo
        assert self._ends
        routes, good, bad = self._ends
        parents = (parent for commit in editors for parent in graph.parents[commit])
        commits = sorted({graph.good, graph.bad, *editors, *parents})
        found = file_versions(repo, path, [graph.ids[commit] for commit in commits])
        blobs = {commit: blob for commit, blob in zip(commits, found, strict=True) if blob}
        if graph.bad not in blobs:
            return []
        search = VersionSearch(graph, weights, editors, blobs)
        while (commit := search.next()) is not None:
            mixed = with_files_of(repo, [path], graph.ids[commit], graph.ids[graph.bad])
            assert mixed
            progress.say(f"short boot: the bad end with {path} of {graph.ids[commit][:12]}")
            if (figure := self._figure(mixed, routes)) is None:
                search.skip(commit)
            else:
                search.record(commit, (bad - figure) / (bad - good) < _PART)
        return search.suspects

    @cached_property
    def _ends(self) -> _Ends | None:
        """The size of table that shows the change, the small one if it does, and both figures."""
        graph, change = self._graph, self._change
        for routes, least in (SMALL_TABLE, _SHOWN), (None, 0):
            good, bad = (self._figure(graph.ids[end], routes) for end in (graph.good, graph.bad))
            if good is None or bad is None:
                continue
            if (bad - good) / change.delta > least and abs(bad - good) > change.threshold:
                return _Ends(routes, good, bad)
        return None

    def _figure(self, commit: str, routes: int | None, title: str = "") -> float | None:
        scenario, metric = self._scenario, self._change.name

        def measure() -> float:
            return median_of(
                self._tester.short_boot(commit, scenario, routes), scenario.name, metric
            )

        question = f"{scenario.name}/{metric}: short boot of {commit} with {routes}"
        try:
            return self._journal.ask(question, float, measure, title)
        except CommitError:
            return None
