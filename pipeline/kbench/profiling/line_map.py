"""Maps each line of the base to the line of the head that it has become."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from kbench.core.profiles import Edit
from kbench.source.hunks import Hunk, read_hunks
from kbench.source.repository import Repository

_MOVED_LETTERS = 20  # equal lines with this many letters in all are not equal by chance
_ALIKE = 0.6  # a line that is this similar to a removed one is a rewording of it
_MOST_PAIRS = 2500  # a hunk with more pairs of an old and a new line counts as a rewrite


class LinePosition(NamedTuple):
    """A line of the head, or a line of the base that the diff removes."""

    file: str
    line: int
    edit: Edit = ""


_Spot = tuple[str, int]  # a file and a line


class LineMap:
    """A moved or re-indented line does not count as edited. A reworded line counts as added."""

    def __init__(self, hunks: Mapping[str, Sequence[Hunk]]) -> None:
        self.hunks = hunks
        self._removed: dict[_Spot, str] = {}
        self._added: dict[_Spot, str] = {}
        blocks = []
        for file, own in hunks.items():
            for hunk in own:
                start = self.shifted(file, hunk.start, before=hunk)
                old = {(file, n): _squeezed(t) for n, t in enumerate(hunk.removed, hunk.start)}
                new = {(file, n): _squeezed(t) for n, t in enumerate(hunk.added, start)}
                self._removed |= old
                self._added |= new
                blocks.append((old, new))
        self._became = _moves(self._removed, self._added)
        self._moved = set(self._became.values())
        for old, new in blocks:
            self._became |= _rewordings(
                {spot: text for spot, text in old.items() if spot not in self._became},
                {spot: text for spot, text in new.items() if spot not in self._moved},
            )

    @classmethod
    def between(cls, repo: Repository, base: str, head: str, files: Collection[str]) -> "LineMap":
        """Map the lines of these files. Either side may be a commit or a tree."""
        changed = [path for path in repo.changed_paths(base, head) if path in files]
        if changed:  # read_hunks takes commits
            base, head = (repo.commit_tree(f"{side}^{{tree}}", [], "") for side in (base, head))
        return cls({path: read_hunks(repo, [(base, head)], [path])[0] for path in changed})

    def shifted(self, file: str, line: int, before: Hunk | None = None) -> int:
        """Return the number of a base's line after the hunks above it, except `before`, apply."""
        earlier = (h for h in self.hunks.get(file, ()) if h.end <= line and h is not before)
        return line + sum(len(each.added) - len(each.removed) for each in earlier)

    def in_head(self, file: str, line: int) -> LinePosition:
        """Return what a line of the base has become."""
        if (file, line) in self._became:
            return self.of_head(*self._became[file, line])
        if (file, line) in self._removed:
            return LinePosition(file, line, "removed")
        return LinePosition(file, self.shifted(file, line))

    def of_head(self, file: str, line: int) -> LinePosition:
        edited = (file, line) in self._added and (file, line) not in self._moved
        return LinePosition(file, line, "added" if edited else "")


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _letters(text: str) -> int:
    return len(re.findall(r"\w", text))


def _moves(removed: Mapping[_Spot, str], added: Mapping[_Spot, str]) -> dict[_Spot, _Spot]:
    """Match runs of equal lines, the longest first. A short run counts only if it is unique."""
    spots = defaultdict(list)
    for spot, text in added.items():
        spots[text].append(spot)
    often = Counter(removed.values())
    runs = []
    for (file, line), text in removed.items():
        for to_file, to_line in spots[text] if _letters(text) else ():
            before = removed.get((file, line - 1), "")
            if _letters(before) and before == added.get((to_file, to_line - 1)):
                continue  # an earlier run covers it
            run: list[tuple[_Spot, _Spot]] = []
            while (old := (file, line + len(run))) in removed:
                if removed[old] != added.get(new := (to_file, to_line + len(run))):
                    break
                run.append((old, new))
            alone = often[text] == len(spots[text]) == 1
            if alone or sum(_letters(removed[old]) for old, _ in run) >= _MOVED_LETTERS:
                runs.append(run)
    moves: dict[_Spot, _Spot] = {}
    taken = set()
    for old, new in (pair for run in sorted(runs, key=len, reverse=True) for pair in run):
        if old not in moves and new not in taken:
            moves[old] = new
            taken.add(new)
    return moves


def _rewordings(old: Mapping[_Spot, str], new: Mapping[_Spot, str]) -> dict[_Spot, _Spot]:
    """Match one hunk's removed lines with its added lines, the most similar pair first."""
    if len(old) * len(new) > _MOST_PAIRS:
        return {}
    alike = [(-SequenceMatcher(None, old[a], new[b]).ratio(), a, b) for a in old for b in new]
    pairs: dict[_Spot, _Spot] = {}
    for likeness, a, b in sorted(alike):
        if -likeness >= _ALIKE and a not in pairs and b not in pairs.values():
            pairs[a] = b
    return pairs
