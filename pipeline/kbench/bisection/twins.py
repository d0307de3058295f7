"""Patches that a history carries under two ids: rebased, backported or cherry-picked."""

import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from kbench.bisection.search.graph import Graph
from kbench.source.hunks import patch_ids
from kbench.source.repository import Repository


def find_twins(
    repo: Repository, graph: Graph, paths: Mapping[int, Sequence[str]]
) -> dict[int, int]:
    """For each commit of the range that repeats a patch which it lacks, that patch's commit.

    `paths` holds the build inputs that each commit with one parent edits.
    """
    edited = {commit: tuple(files) for commit, files in sorted(paths.items()) if files}
    counts = Counter(edited.values())
    commits = _of_equal_size(repo, graph, {c: f for c, f in edited.items() if counts[f] > 1})
    pairs = [(graph.ids[graph.parents[each][0]], graph.ids[each]) for each in commits]
    by_patch: dict[str, list[int]] = defaultdict(list)
    undoing: dict[str, list[int]] = defaultdict(list)
    for commit, patch in zip(commits, patch_ids(repo, pairs), strict=True):
        if patch:
            by_patch[patch.forward].append(commit)
            undoing[patch.backward].append(commit)

    # A patch that had to be adapted keeps its subject.
    groups = [(group, undoing[patch]) for patch, group in by_patch.items()]
    matched = {commit for group, _ in groups if len(group) > 1 for commit in group}
    for one, other in _namesakes(repo, graph):
        shared = set(edited.get(one, ())) & set(edited.get(other, ()))
        if one <= graph.good and shared and not matched.issuperset((one, other)):
            groups.append(([one, other], []))

    twins: dict[int, int] = {}
    for group, reverts in groups:
        for copy in (each for each in group[1:] if each > graph.good):
            has = graph.contained(copy)
            taken = {original for each, original in twins.items() if has[each]}
            for original in group[: group.index(copy)]:
                lacked = not has[original] and original not in taken and original not in twins
                if lacked and not _reverted_alone(graph, original, copy, reverts):
                    twins[copy] = original
                    break
    return twins


def _of_equal_size(
    repo: Repository, graph: Graph, edited: Mapping[int, Sequence[str]]
) -> list[int]:
    """Those that change a file by as many bytes as another does, which needs no diff."""
    sides = ((side, edited[c][0]) for c in edited for side in (graph.parents[c][0], c))
    names = "".join(f"{graph.ids[side]}:{path}\n" for side, path in sides)
    rows = repo.git("cat-file", "--batch-check=%(objectsize)", data=os.fsencode(names)).split("\n")
    sizes = [int(row) if row.isdigit() else 0 for row in rows]
    kinds = {c: (edited[c], abs(sizes[2 * n] - sizes[2 * n + 1])) for n, c in enumerate(edited)}
    counts = Counter(kinds.values())
    return [commit for commit, kind in kinds.items() if counts[kind] > 1]


def _namesakes(repo: Repository, graph: Graph) -> list[list[int]]:
    """The pairs of commits that have an author and a subject to themselves."""
    options = "--no-walk=unsorted", "--no-commit-header", "--format=%H %ae %s", "--stdin"
    listing = repo.git("rev-list", *options, data="\n".join(graph.ids).encode() + b"\n")
    named = defaultdict(list)
    for row in listing.split("\n"):
        commit, _, name = row.partition(" ")
        named[name].append(graph.number[commit])
    return [sorted(group) for group in named.values() if len(group) == 2]


def _reverted_alone(graph: Graph, one: int, other: int, reverts: Sequence[int]) -> bool:
    """Then the one that stands is a change after all, if the bad end has it."""
    sides = [(bool(has[one]), bool(has[other])) for has in map(graph.contained, reverts)]
    first, second = (True, False) in sides, (False, True) in sides
    return first != second and (first or bool(graph.contained(graph.bad)[one]))
