"""Reads what commits change, line by line and without context."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from kbench.source.repository import Repository
from kbench.system.files import digest

_RANGE = re.compile(r"@@ -(\d+)(?:,(\d+))? ")


@dataclass(frozen=True)
class Hunk:
    file: str  # the rest of git's `diff --git` line, which has the path
    start: int  # the old lines start..end-1 are removed; none if the two are equal
    end: int
    removed: tuple[str, ...]
    added: tuple[str, ...]
    deletes_file: bool


@dataclass(frozen=True)
class PatchId:
    """Equal for commits that add and remove the same lines, wherever in the file those stand."""

    forward: str
    backward: str  # the `forward` of its revert


def literally(paths: Iterable[str]) -> list[str]:
    return [f":(literal){path}" for path in paths]


def read_hunks(
    repo: Repository, pairs: Sequence[tuple[str, str]], paths: Sequence[str] = ()
) -> list[list[Hunk]]:
    """The hunks of each pair of commits, from the first to the second."""
    if not pairs:
        return []
    options = ["--stdin", "--always", "-r", "-U0", "--text", "--no-renames", "--format=%x01"]
    rows = "".join(f"{new} {old}\n" for old, new in pairs).encode()
    output = repo.git("diff-tree", *options, "--", *literally(paths), data=rows)
    return [_parse(diff) for diff in f"\n{output}".split("\n\x01")[1:]]


def _parse(diff: str) -> list[Hunk]:
    hunks = []
    for section in diff.split("\ndiff --git ")[1:]:
        heading, *parts = re.split(r"\n(?=@@ )", section)
        file, deleted = heading.partition("\n")[0], "\ndeleted file " in heading
        for part in parts:
            place = _RANGE.match(part)
            assert place
            count = int(place[2] or 1)
            start = int(place[1]) + (count == 0)
            lines = part.split("\n")[1:]
            removed, added = (tuple(each[1:] for each in lines if each[:1] == s) for s in "-+")
            hunks.append(Hunk(file, start, start + count, removed, added, deleted))
    return hunks


def patch_ids(repo: Repository, pairs: Sequence[tuple[str, str]]) -> list[PatchId | None]:
    """The id for each pair of a parent and its commit, or None if no line changes."""
    return [
        PatchId(
            digest(repr([(each.file, each.removed, each.added) for each in hunks])),
            digest(repr([(each.file, each.added, each.removed) for each in hunks])),
        )
        if hunks
        else None
        for hunks in read_hunks(repo, pairs)
    ]
