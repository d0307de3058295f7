"""Finds the patches that a history has under two ids: rebased, backported or cherry-picked."""

import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from kbench.bisection.search.graph import CommitGraph
from kbench.source.hunks import patch_ids
from kbench.source.repository import Repository


def find_cherry_picks(
    repo: Repository, graph: CommitGraph, paths: Mapping[int, Sequence[str]]
) -> dict[int, int]:
    """Map each cherry-pick in the range to its original, which is not among its ancestors.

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
    for one, other in _same_subject(repo, graph):
        shared = set(edited.get(one, ())) & set(edited.get(other, ()))
        if one <= graph.good and shared and not matched.issuperset((one, other)):
            groups.append(([one, other], []))

    originals: dict[int, int] = {}
    for group, reverts in groups:
        for copy in (each for each in group[1:] if each > graph.good):
            has = graph.contained(copy)
            taken = {original for each, original in originals.items() if has[each]}
            for original in group[: group.index(copy)]:
                lacked = not has[original] and original not in taken and original not in originals
                if lacked and not _reverted_alone(graph, original, copy, reverts):
                    originals[copy] = original
                    break
    return originals


def _of_equal_size(
    repo: Repository, graph: CommitGraph, edited: Mapping[int, Sequence[str]]
) -> list[int]:
    """Keep the commits that change a file's size by as much as another. This needs no diff."""
    sides = ((side, edited[c][0]) for c in edited for side in (graph.parents[c][0], c))
    names = "".join(f"{graph.ids[side]}:{path}\n" for side, path in sides)
    rows = repo.git("cat-file", "--batch-check=%(objectsize)", data=os.fsencode(names)).split("\n")
    sizes = [int(row) if row.isdigit() else 0 for row in rows]
    kinds = {c: (edited[c], abs(sizes[2 * n] - sizes[2 * n + 1])) for n, c in enumerate(edited)}
    counts = Counter(kinds.values())
    return [commit for commit, kind in kinds.items() if counts[kind] > 1]


def _same_subject(repo: Repository, graph: CommitGraph) -> list[list[int]]:
    """The pairs of commits that share an author and a subject which no third commit has."""
    options = "--no-walk=unsorted", "--no-commit-header", "--format=%H %ae %s", "--stdin"
    listing = repo.git("rev-list", *options, data="\n".join(graph.ids).encode() + b"\n")
    named = defaultdict(list)
    for row in listing.split("\n"):
        commit, _, name = row.partition(" ")
        named[name].append(graph.number[commit])
    return [sorted(group) for group in named.values() if len(group) == 2]


def _reverted_alone(graph: CommitGraph, one: int, other: int, reverts: Sequence[int]) -> bool:
    """Whether only one of the two was reverted, and the bad end has the other as a change."""
    sides = [(bool(has[one]), bool(has[other])) for has in map(graph.contained, reverts)]
    first, second = (True, False) in sides, (False, True) in sides
    return first != second and (first or bool(graph.contained(graph.bad)[one]))
