"""The history as CSV."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from itertools import groupby

from msgspec.structs import replace

from kbench.core.figures import median_of
from kbench.core.releases import release_key
from kbench.core.rule import Rule
from kbench.core.runs import Run
from kbench.outputs import marks, progression, words
from kbench.outputs.blocks import one_line
from kbench.outputs.points import Result

_FORMULA_STARTS = ("=", "+", "-", "@")
_NO_BRANCH = -1
_COLUMNS = (
    *("series", "scenario", "kernel", "median_ns", "mad_ns", "sample_mad_ns", "unit", "status"),
    *("meter", "variant", "routes", "table", "commit", "subject", "committed", "compiler", "cpu"),
    *("created", "id", "in_history", "untrusted", "patched"),
)


def render(results: Iterable[Result], runs: Sequence[Run] = ()) -> str:
    """Series after series, each in release order, as `kbench detect` reads them."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    results = list(results)
    patched = marks.patched_commits(results, runs)
    rows = list(_rows(results, runs, patched))
    others = words.other_metrics(r for r, _, _ in rows)
    writer.writerow([*_COLUMNS, *(f"{metric.name}_{metric.unit}" for metric in others)])
    numbers: dict[tuple[tuple[str, ...], int], int] = {}
    for r, branch, in_history in rows:
        number = numbers.setdefault((r.series, branch), len(numbers) + 1)
        marked = in_history, r.kernel.untrusted, r.commit in patched
        row = (
            *(f"{r.meter}-{number}", r.scenario, r.label or words.short(r.commit)),
            *(r.median_ns, r.mad_ns, None if r.median_ns is None else r.sample_mad_ns),
            *(words.unit(r.meter), r.status, r.meter, r.variant, r.routes, r.workload.source),
            *(r.commit, r.subject, r.committed.isoformat(), r.kernel.compiler, r.host.cpu),
            *(r.created.isoformat(), r.id),
            *("yes" if is_so else "no" for is_so in marked),
            *(median_of(r, metric.name) for metric in others),
        )
        writer.writerow([_text(cell) if isinstance(cell, str) else cell for cell in row])
    return buffer.getvalue()


def _rows(
    results: Iterable[Result], runs: Sequence[Run], patched: Set[str]
) -> Iterator[tuple[Result, int, bool]]:
    """Each with its branch. The history is what the graph draws: no probe, revert or repeat."""
    ordered = sorted(results, key=lambda r: (r.series, release_key(r.label), r.committed))
    # The graph leaves out a host that was made for one job. Here it is a series of its own.
    lasting = (replace(r, host=replace(r.host, hosted=False)) for r in ordered)
    branches: dict[tuple[str, ...], list[list[Result]]] = defaultdict(list)
    for line in progression.trace(lasting, runs, Rule()).lines:
        branches[line.points[0].series].append(line.points)
    for series, own in groupby(ordered, key=lambda r: r.series):
        first, *others = branches[series] or [[]]
        ids, following = {r.id for r in first}, iter(first)
        elsewhere = {r.id for points in others for r in points}
        apart = []
        for r in own:
            if r.kernel.untrusted or r.commit in patched:
                apart.append(r)
            elif r.id in ids:
                yield next(following), 0, True
            elif r.id not in elsewhere:
                yield r, 0, False
        for branch, points in enumerate(others, 1):
            yield from ((r, branch, True) for r in points)
        yield from ((r, _NO_BRANCH, False) for r in apart)


def _text(cell: str) -> str:
    """A spreadsheet takes a leading apostrophe to mean that no formula follows."""
    text = one_line(cell).strip()
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text
