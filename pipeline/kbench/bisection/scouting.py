"""Where to look first, learnt from sketches: short modelled boots, mostly with a small table.

The first are of the bad end with one file of another commit, and the later ones of true builds.
They order the search, and neither accuse nor clear a commit.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from kbench.bisection.base import step_title
from kbench.bisection.journal import Journal
from kbench.bisection.search.belief import Difference
from kbench.bisection.search.choice import Cost
from kbench.bisection.search.graph import Floats, Graph
from kbench.bisection.search.strategy import Goal, Search, Test
from kbench.bisection.search.versions import VersionSearch
from kbench.bisection.tester import Tester
from kbench.core.errors import CommitError
from kbench.core.figures import read_figures
from kbench.core.metrics import label
from kbench.core.runs import MetricResult
from kbench.core.scenarios import Scenario
from kbench.measure.variations import SMALL_TABLE
from kbench.source.transplants import transplant, versions
from kbench.system import progress

_FILES = 3
_LEAST_WEIGHT = 0.1  # of all, on the commits that edit a file
_PART = 1 / 3  # of the whole change: a version that takes away as much lacks the cost
_SHOWN = 1 / 4  # of the whole change: a small table that shows less may show another


class _Ends(NamedTuple):
    routes: int | None
    good: float
    bad: float


def concentrate(weights: Floats, places: Sequence[int]) -> Floats:
    """Give these places 95% of the weight, or more."""
    sharper = weights.copy()
    sharper[places] *= 1 + 19 * weights.sum() / weights[places].sum()
    return sharper


class Scout:
    def __init__(
        self,
        tester: Tester,
        journal: Journal,
        graph: Graph,
        scenario: Scenario,
        change: MetricResult,
    ) -> None:
        self._tester = tester
        self._journal = journal
        self._graph = graph
        self._scenario = scenario
        self._change = change

    def by_files(self, weights: Floats, editors: Mapping[str, Sequence[int]]) -> Floats:
        """Put most of the weight on the suspects, given who edits each file whose cost moved."""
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

    def by_builds(self, weights: Floats, cost: Cost) -> Floats:
        """Likewise, by a search up to its first proof. Its builds serve the real one."""
        graph, ends = self._graph, self._ends
        if not ends:
            return weights
        whole = Difference(graph.good, graph.bad, ends.bad - ends.good)
        search = Search(graph, weights, Goal(whole, self._change.threshold), cost)
        name = f"{label(self._scenario.name, self._change.name)}, scouting"
        while isinstance(action := search.next(), Test):
            commit = graph.ids[action.commit]
            left = search.suspects_left(), search.steps_left()
            title = step_title(name, self._tester.repo.describe(commit), *left, self._journal)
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
        found = versions(repo, path, [graph.ids[commit] for commit in commits])
        blobs = {commit: blob for commit, blob in zip(commits, found, strict=True) if blob}
        if graph.bad not in blobs:
            return []
        search = VersionSearch(graph, weights, editors, blobs)
        while (commit := search.next()) is not None:
            mixed = transplant(repo, [path], graph.ids[commit], graph.ids[graph.bad])
            assert mixed
            progress.say(f"scouting: the bad end with {path} of {graph.ids[commit][:12]}")
            if (figure := self._figure(mixed, routes)) is None:
                search.skip(commit)
            else:
                search.record(commit, (bad - figure) / (bad - good) < _PART)
        return search.suspects

    @cached_property
    def _ends(self) -> _Ends | None:
        """The smaller table if it shows the change under the model, and the ends' figures in it."""
        graph, change = self._graph, self._change
        for routes, least in (SMALL_TABLE, _SHOWN), (None, 0):
            good, bad = (self._figure(graph.ids[end], routes) for end in (graph.good, graph.bad))
            if good is None or bad is None:
                continue
            if (bad - good) / change.delta > least and abs(bad - good) > change.threshold:
                return _Ends(routes, good, bad)
        return None

    def _figure(self, commit: str, routes: int | None, title: str = "") -> float | None:
        def measure() -> tuple[float | None]:
            reading = self._tester.sketch(commit, self._scenario, routes)
            figure = read_figures(reading).get(self._change.name)
            return (figure.median if figure else None,)

        question = f"{self._scenario.name}/{self._change.name}: sketch of {commit} with {routes}"
        try:
            return self._journal.ask(question, tuple[float | None], measure, title)[0]
        except CommitError:
            return None
