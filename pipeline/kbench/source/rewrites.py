"""Which other commits work on the lines that one commit wrote."""

import re
from collections.abc import Callable, Sequence

from kbench.core.ledger import Rewrite
from kbench.source.hunks import Hunk, literally, patch_ids, read_hunks
from kbench.source.ranges import between
from kbench.source.repository import Repository
from kbench.source.reverts import without

_MENDS = re.compile(r"(?:^\s*fixes:|reverts commit)\s+([0-9a-f]{7,64})\b", re.I | re.M)
_MOST_FILES = 300  # a wider change is not followed

_Commits = dict[str, tuple[list[str], str]]  # each one's parents and message, oldest first


class Lines:
    """Those in which `commit` differs from `before`, in `paths` if they are given."""

    def __init__(
        self, repo: Repository, before: str, commit: str, paths: Sequence[str] = ()
    ) -> None:
        self._repo = repo
        self._before = before
        self._commit = commit
        self.paths = list(paths) or repo.changed_paths(before, commit)
        self.traceable = len(self.paths) <= _MOST_FILES

    def later(self, head: str) -> list[Rewrite]:
        """The rewrites between the commit and `head`, oldest first."""
        if head == self._commit:
            return []
        span = ["--ancestry-path", head, f"^{self._commit}"]
        commits = self._list(*span)
        inside = {self._commit, *commits}
        found, moves = self._rewrites(self._touching(*span), inside.__contains__)
        for move in moves:  # the lines may live on in another file
            if found[move].direct and len(commits[move][0]) == 1:
                moved = Lines(self._repo, found[move].parent, move)
                found = {each.commit: each for each in moved.later(head)} | found
        for commit, (parents, message) in commits.items():
            if commit not in found and len(parents) == 1:
                found[commit] = Rewrite(commit, parents[0], direct=False, mends=_mended(message))
                if not self._commit.startswith(found[commit].mends):
                    del found[commit]
        return [found[commit] for commit in commits if commit in found]

    def earlier(self, base: str, head: str) -> list[Rewrite]:
        """The rewrites of base..head that come before the commit or beside it, oldest first."""
        after = {self._commit, *self._list("--ancestry-path", head, f"^{self._commit}")}
        commits = self._patches(base, head)
        commits = {commit: each for commit, each in commits.items() if commit not in after}
        return list(self._rewrites(commits, lambda _: True)[0].values())

    def copies(self, other: str) -> list[tuple[str, str]]:
        """The parent and id of each commit of `other` that is the same patch under another id."""
        commits = self._patches(self._commit, other)
        pairs = [(parents[0], commit) for commit, (parents, _) in commits.items() if parents]
        if not pairs:
            return []
        own, *ids = patch_ids(self._repo, [(self._before, self._commit), *pairs])
        subject = self._repo.describe(self._commit).subject
        return [
            pair
            for pair, patch in zip(pairs, ids, strict=True)
            if patch == own or commits[pair[1]][1].partition("\n")[0] == subject
        ]

    def are_all_since(self, older: str) -> bool:
        """Whether the commit differs from `older` in no line but its own."""
        own, whole = read_hunks(self._repo, [(self._commit, self._before), (self._commit, older)])
        return all(
            any(o.file == each.file and o.start <= each.start and each.end <= o.end for o in own)
            for each in whole
        )

    def _list(self, *arguments: str) -> _Commits:
        options = ["--topo-order", "--reverse", "--no-commit-header", "--format=%x00%H %P%n%B"]
        commits = {}
        for entry in self._repo.git("rev-list", *options, *arguments).split("\0")[1:]:
            ids, _, message = entry.partition("\n")
            commit, *parents = ids.split()
            commits[commit] = parents, message
        return commits

    def _touching(self, *span: str) -> _Commits:
        if not (self.paths and self.traceable):
            return {}
        return self._list("--full-history", *span, "--", *literally(self.paths))

    def _patches(self, base: str, head: str) -> _Commits:
        """Those of base..head that edit the files, and are no merges."""
        listed = self._touching("--no-merges", head, f"^{base}")
        inside = between(self._repo, base, head) if listed else {}
        return {commit: each for commit, each in listed.items() if commit in inside}

    def _rewrites(
        self, commits: _Commits, counts: Callable[[str], bool]
    ) -> tuple[dict[str, Rewrite], list[str]]:
        """Those in which the lines read otherwise than in any parent that `counts`.

        Then those among them that delete one of the files.
        """
        if not commits:
            return {}, []
        parents_of = {c: list(filter(counts, parents)) for c, (parents, _) in commits.items()}
        trees = list({*commits, *(each for parents in parents_of.values() for each in parents)})
        pairs = [(self._commit, each) for each in (self._before, *trees)]
        own, *diffs = read_hunks(self._repo, pairs, self.paths)
        near, on = (
            {tree: _meeting(own, diff, reach) for tree, diff in zip(trees, diffs, strict=True)}
            for reach in (1, 0)
        )
        found, moves = {}, []
        for commit, parents in parents_of.items():
            if not parents or any(near[commit] == near[each] for each in parents):
                continue
            parent, (everyone, message) = parents[0], commits[commit]
            starts = {tip: self._repo.merge_base(parent, tip) for tip in everyone if tip != parent}
            branches = tuple((start, tip) for tip, start in starts.items() if start)
            direct = all(on[commit] != on[each] for each in parents)
            found[commit] = Rewrite(commit, parent, direct, _mended(message), branches)
            if any(hunk.deletes_file and hunk not in on[parent] for hunk in on[commit]):
                moves.append(commit)
        return found, moves


def own_lines(repo: Repository, commit: str) -> Lines:
    """Of a merge, its own resolution, or if it has none, what it brings in."""
    lines = Lines(repo, without(repo, commit), commit)
    return lines if lines.paths else Lines(repo, repo.parents(commit)[0], commit)


def why_in_doubt(lines: Lines, unmeasured: Sequence[Rewrite], *, reverted: bool) -> str:
    """Why the end may no longer have what the lines brought, or nothing.

    `reverted` says that a revert on the end was measured. That is no evidence where another commit
    may have written the same lines again.
    """
    if not (lines.traceable or reverted):
        return "it edits too many files to follow, and its revert gave no figure"
    if hidden := [each.commit[:12] for each in unmeasured if each.direct or not reverted]:
        more = f" and {len(hidden) - 1} more" * (len(hidden) > 1)
        return f"it may have been undone by {hidden[0]}{more}: that could not be measured"
    return ""


def _meeting(own: Sequence[Hunk], diff: Sequence[Hunk], reach: int) -> list[Hunk]:
    """The hunks of `diff` that come within `reach` lines of `own`, or fill a gap that it left."""
    return [
        hunk
        for hunk in diff
        if any(
            each.file == hunk.file
            and hunk.start < each.end + (slack := reach or each.start == each.end)
            and each.start < hunk.end + slack
            for each in own
        )
    ]


def _mended(message: str) -> tuple[str, ...]:
    return tuple(each.lower() for each in _MENDS.findall(message))
