"""Weighs how suspect each commit is before any is measured. This only orders the tests.

Each heuristic's weight is split among the commits that match it. So a heuristic that few commits
match says much about them, and one that many match says little.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from kbench.bisection.search.graph import Floats

SHARES = {
    "edits a function whose cost moved": 0.40,
    "edits a file with such a function": 0.12,
    "edits a function of the lookup": 0.14,
    "edits a file with a function of the lookup": 0.08,
    "edits the routing code": 0.07,
    "edits the network stack": 0.04,
    "edits an option in which the ends differ": 0.06,
    "changes a default or a compiler flag": 0.04,
    "edits another input of the build": 0.06,
    "is a merge": 0.005,
    "is a commit": 0.005,
}
# When the cost of most functions moved, it says little that a commit edits one of them.
_WIDESPREAD = {
    "edits a function whose cost moved": 0.1,
    "edits an option in which the ends differ": 0.6,
    "changes a default or a compiler flag": 0.3,
}
_OUTSIDE_NETWORK = 0.4  # an edit to an allocator or a lock is less likely to bear on lookups

_ROUTING = re.compile(r"(net|include/net)/.*(fib|route|dst|nexthop|neighbour|inetpeer|flow)")
_NETWORK = ("net/", "include/net/")


@dataclass
class CommitEdits:
    """What a commit edits. For a merge, this is only its own resolution."""

    paths: list[str] = field(default_factory=list)  # only those that the build reads
    functions: set[str] = field(default_factory=set)  # in the files that were looked into
    settings: list[str] = field(default_factory=list)  # files where it changes a default or flag
    options: set[str] = field(default_factory=set)  # the Kconfig options that it edits or selects
    merge: bool = False


@dataclass(frozen=True)
class Clues:
    """What the builds and the profiles of the two ends say about the change."""

    moved: Mapping[str, float]  # functions, by how far their cost moved
    lookup: Mapping[str, float]  # functions that the lookup runs, by their cost
    files: Mapping[str, Sequence[str]]  # where each of them is defined
    folders: frozenset[str] = frozenset()  # that hold compiled sources
    options: Mapping[str, float] = field(default_factory=dict)  # by how far the ends differ
    widespread: bool = False  # the cost of most functions moved


def weigh(edits: Sequence[CommitEdits], clues: Clues) -> Floats:
    """A positive weight for each edit."""
    moved_files, lookup_files = (_by_file(each, clues) for each in (clues.moved, clues.lookup))

    def strengths(edit: CommitEdits) -> Iterator[float]:
        """How well the commit matches each heuristic, in the order of `SHARES`."""
        network = any(path.startswith(_NETWORK) for path in edit.paths)
        nearness = 1.0 if network else _OUTSIDE_NETWORK
        for functions, files in ((clues.moved, moved_files), (clues.lookup, lookup_files)):
            # The roots lift cheap functions, which decide how often the costly ones are called.
            yield nearness * sum(functions.get(name, 0) for name in sorted(edit.functions)) ** 0.33
            yield nearness * sum(files.get(path, 0.0) for path in edit.paths) ** 0.25
        yield any(_ROUTING.match(path) for path in edit.paths)
        yield network
        reach = max((_reach(path, clues) for path in edit.settings), default=0.0)
        yield max((clues.options.get(name, 0.0) for name in edit.options), default=0) * (
            0.1 + reach
        )
        yield reach
        yield max(
            (1.0 if path.endswith((".c", ".h", ".S")) else 0.2 for path in edit.paths), default=0
        )
        yield edit.merge
        yield 1.0

    table = np.array([tuple(strengths(edit)) for edit in edits], dtype=np.float64)
    shares = SHARES | (_WIDESPREAD if clues.widespread else {})
    weights: Floats = table / np.maximum(table.sum(axis=0), 1e-9) @ np.array([*shares.values()])
    return weights


def _by_file(functions: Mapping[str, float], clues: Clues) -> dict[str, float]:
    files: dict[str, float] = defaultdict(float)
    for name, strength in functions.items():
        for path in clues.files.get(name, ()):
            files[path] += strength
    return files


def _reach(path: str, clues: Clues) -> float:
    """How likely a default or a flag in this file is to bear on the lookup."""
    folder = path.rpartition("/")[0]
    if folder in ("", "init", "arch", "arch/x86", "net", "net/core", "net/ipv4", "net/ipv6"):
        return 1.0
    return 0.1 if folder in clues.folders else 0.005
