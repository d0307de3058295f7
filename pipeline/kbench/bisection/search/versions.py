"""Searches the edits of one file for a cost, where a test says whether a version has it."""

from collections.abc import Mapping, Sequence

import numpy as np

from kbench.bisection.search.choice import failure_risk, information
from kbench.bisection.search.graph import CommitGraph, Floats

_MOST_ANSWERS = 8
_MOST_FAILURES = 6  # these are cheap, since a version that does not compile fails at once
_DOUBT_AFTER = 3  # once this many versions all have the cost, the good end's version is tried


class VersionSearch:
    """Ask `next()` for a commit, test its version of the file, and call `record` or `skip`."""

    def __init__(
        self,
        graph: CommitGraph,
        weights: Floats,
        editors: Sequence[int],
        versions: Mapping[int, str],
    ) -> None:
        """`versions` has the file's blob in the ends, the editors and their parents."""
        self._graph = graph
        self._versions = versions
        self._weights: Floats = np.zeros(len(graph))
        self._weights[editors] = weights[np.array(editors) - graph.good - 1]
        self._answers = {versions[graph.bad]: True}
        self._failed: set[str] = set()

    def record(self, commit: int, costly: bool) -> None:
        self._answers[self._versions[commit]] = costly

    def skip(self, commit: int) -> None:
        self._failed.add(self._versions[commit])

    def next(self) -> int | None:
        graph, left = self._graph, self._left()
        if not left or len(self._answers) > _MOST_ANSWERS or len(self._failed) >= _MOST_FAILURES:
            return None
        in_doubt = all(self._answers.values()) and len(self._answers) >= _DOUBT_AFTER
        if in_doubt and self._untried(graph.good):
            return graph.good
        near = {*left, *(parent for commit in left for parent in graph.parents[commit])}
        if not (tests := sorted(filter(self._untried, near))):
            return None
        chances = np.zeros(len(graph))
        chances[left] = self._weights[left]
        answered, failed = (
            [commit for commit, version in self._versions.items() if version in known]
            for known in (self._answers, self._failed)
        )
        testable = 1 - failure_risk(len(graph), answered, failed)
        worth = information(graph.shares(chances / chances.sum()), 0) * testable
        return max(tests, key=lambda commit: (float(worth[commit]), commit))

    @property
    def suspects(self) -> list[int]:
        """Empty unless some version lacks the cost, since the cost may lie in another file."""
        return [] if all(self._answers.values()) else self._left()

    def _left(self) -> list[int]:
        graph, left = self._graph, self._weights > 0
        for commit, version in self._versions.items():
            if version in self._answers:
                has = graph.contained(commit)
                left &= has if self._answers[version] else ~has
        return [int(commit) for commit in np.flatnonzero(left)]

    def _untried(self, commit: int) -> bool:
        version = self._versions.get(commit)
        return not (version is None or version in self._answers or version in self._failed)
