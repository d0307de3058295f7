"""Cuts out the source around the most expensive lines, and merges the diff into it."""

from collections.abc import Iterator, Mapping, Sequence

from kbench.core.profiles import Excerpt, LineCost, SourceLine
from kbench.profiling.line_map import LineMap, LinePosition

WIDEST = 200  # a longer line is cut to this many characters
_CONTEXT = 3
_SMALL_DIFF = 40  # a diff of up to this many lines is shown whole


def excerpts(
    texts: Mapping[str, Sequence[str]], diff: LineMap, lines: Sequence[LineCost], shown: int
) -> tuple[Excerpt, ...]:
    """Show the first `shown` lines in `texts`, the head's files. The costliest comes first."""
    costs = {(each.file, each.line, each.edit == "removed"): each.ns for each in lines}
    hottest = [LinePosition(each.file, each.line, each.edit) for each in lines[:shown] if each.file]
    size = sum(len(h.added) + len(h.removed) for hunks in diff.hunks.values() for h in hunks)
    whole = size <= _SMALL_DIFF
    found = []
    for file in dict.fromkeys([*(each.file for each in hottest), *(diff.hunks if whole else ())]):
        rows = [
            SourceLine(
                line=line,
                text=text[:WIDEST],
                edit=edit,
                ns=costs.get((file, line, edit == "removed")),
            )
            for (_, line, edit), text in _full_diff(file, texts.get(file, ()), diff)
        ]
        centres = {(each.line, each.edit == "removed") for each in hottest if each.file == file}
        kept = {
            near
            for index, row in enumerate(rows)
            if (row.line, row.edit == "removed") in centres or (whole and row.edit)
            for near in range(max(index - _CONTEXT, 0), min(index + _CONTEXT + 1, len(rows)))
        }
        for start in sorted(index for index in kept if index - 1 not in kept):
            end = next(index for index in range(start, len(rows) + 1) if index not in kept)
            found.append(Excerpt(file=file, lines=tuple(rows[start:end])))
    return tuple(sorted(found, key=lambda each: -max(abs(row.ns or 0) for row in each.lines)))


def _full_diff(file: str, text: Sequence[str], diff: LineMap) -> Iterator[tuple[LinePosition, str]]:
    """Yield every line of the head's file, with the removed lines in their places."""
    line = 1
    for hunk in diff.hunks.get(file, ()):
        start = diff.shifted(file, hunk.start, before=hunk)
        yield from (
            (LinePosition(file, n), t) for n, t in enumerate(text[line - 1 : start - 1], line)
        )
        yield from (
            (LinePosition(file, n, "removed"), t) for n, t in enumerate(hunk.removed, hunk.start)
        )
        yield from ((LinePosition(file, n, "added"), t) for n, t in enumerate(hunk.added, start))
        line = start + len(hunk.added)
    yield from ((LinePosition(file, n), t) for n, t in enumerate(text[line - 1 :], line))
