"""Searches for the commit that brought in a fault, where a test says only yes or no."""

import math
from collections.abc import Callable

import numpy as np

from kbench.bisection.search.choice import EstimateSeconds, choose, failure_risk
from kbench.bisection.search.graph import CommitGraph, Floats, Mask

_HOPELESS = 24  # the search stops once this many of the suspects have given no answer


class YesNoSearch:
    """Ask `next()` for a commit, test it, and call `record` or `skip`."""

    def __init__(self, graph: CommitGraph, weights: Floats, seconds: EstimateSeconds) -> None:
        self.graph = graph
        self.answers = {graph.good: False, graph.bad: True}  # whether each has the fault
        self.failed: set[int] = set()
        self.candidates: list[int] = []  # the caller sets this if no culprit is found
        self._weights = np.concatenate([np.zeros(graph.good + 1), weights])
        self._seconds = seconds

    def record(self, commit: int, faulty: bool) -> None:
        self.answers[commit] = faulty

    def skip(self, commit: int) -> None:
        """Record that the commit gives no answer."""
        self.failed.add(commit)

    def next(self) -> int | None:
        """The commit to test now, or None when the search is over."""
        graph, left = self.graph, self._left()
        first = self._first_faulty()
        # A branch that starts before the good end may have the fault from its start.
        if self.untested(fork := int(graph.fork[first])):
            return fork
        if self.inherited:
            return None
        if left.sum() == 1:
            return next(filter(self.untested, graph.parents[first]), None)
        useless = [
            *self.failed,
            *(c for c, faulty in self.answers.items() if faulty and c != first),
        ]
        if left[useless].sum() >= _HOPELESS:
            return None
        testable = (1 - failure_risk(len(graph), list(self.answers), self.failed)) * left
        testable[[*self.answers, *self.failed]] = 0
        faulty_starts = [c for c, faulty in self.answers.items() if faulty and c <= graph.good]
        testable[np.isin(graph.fork, faulty_starts)] = 0
        known = dict.fromkeys(self.answers, 0.0)
        # A low weight clears no commit, so those that are left are tried with equal weights.
        for chances in self._weights * left, left * 1.0:
            commit = choose(graph, chances / chances.sum(), testable, 0, known, self._seconds)
            if commit is not None:
                return commit
        return int(np.argmax(testable)) if testable.any() else None

    @property
    def inherited(self) -> bool:
        """Whether the merge base of the two ends has the fault already."""
        return bool(self.answers.get(int(self.graph.fork[self.graph.bad])))

    def suspects(self) -> list[int]:
        """The commits among which the fault came in."""
        return [int(commit) for commit in np.flatnonzero(self._left())]

    def steps_left(self) -> int:
        return 1 + round(math.log2(len(self.suspects())))

    def is_bad(self, tested: int) -> bool | None:
        return self.answers.get(tested)

    @property
    def culprit(self) -> int | None:
        """The commit that has the fault while each of its parents is known not to."""
        first = self._first_faulty()
        parents = [self.answers.get(each) for each in self.graph.parents[first]]
        return first if parents and all(each is False for each in parents) else None

    def _first_faulty(self) -> int:
        """The oldest faulty commit, unless its fault predates the good end or was fixed since."""
        graph = self.graph
        faulty = sorted(
            commit
            for commit, answer in self.answers.items()
            if answer and commit > graph.good and not self.answers.get(int(graph.fork[commit]))
        )
        healthy = {c: graph.contained(c) for c, answer in self.answers.items() if not answer}
        fixed_by = {commit: [c for c, has in healthy.items() if has[commit]] for commit in faulty}
        for commit in faulty:
            has = graph.contained(commit)
            stale = any(has[old] and by and not has[by].any() for old, by in fixed_by.items())
            if not (stale or fixed_by[commit]):
                return commit
        return graph.bad

    def _left(self) -> Mask:
        first = self._first_faulty()
        left: Mask = self.graph.contained(first) & self.graph.in_range
        for commit, faulty in self.answers.items():
            if not faulty and not (cleared := self.graph.contained(commit))[first]:
                left &= ~cleared
        return left

    def untested(self, commit: int) -> bool:
        return commit not in self.answers and commit not in self.failed


def first_after(graph: CommitGraph, start: int, holds: Callable[[int], bool | None]) -> int | None:
    """The first descendant of `start` for which `holds` is true, as it is for the bad end.

    `holds` returns None for a commit that gives no answer.
    """
    after = graph.containing(start)
    search = YesNoSearch(graph, np.where(after, 1.0, 1e-9)[graph.in_range], lambda *_: 1.0)
    search.record(start, False)
    while (commit := search.next()) is not None:
        answer = holds(commit) if after[commit] else False
        if answer is None:
            search.skip(commit)
        else:
            search.record(commit, answer)
    return search.culprit
