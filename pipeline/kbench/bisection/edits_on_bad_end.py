"""Measures the later edits of a suspect's lines without building each of those commits.

The bad end is built with each version of the suspect's C files, which works even where those
commits do not build. That can only show that an edit changes little. Any other is built itself.
"""

from collections.abc import Sequence
from functools import cache

from kbench.bisection.metric import MetricBisection
from kbench.compare.costs import MeasuredCost
from kbench.measure.remaining_cost import MOST_EDITS, MeasureCost, own_step
from kbench.source.reverts import with_files_of
from kbench.source.rewrites import RelatedEdit

_MOST_FILES = 3
_LITTLE = 0.1  # of the suspect's cost


def measure_on_bad_end(
    bisection: MetricBisection,
    number: int,
    cost: MeasuredCost,
    later: Sequence[RelatedEdit],
    measure: MeasureCost,
) -> MeasureCost:
    """Return a `measure` that knows the small edits already."""
    graph, repo = bisection.graph, bisection.repo
    if not bisection.search.deterministic or len(graph.parents[number]) > 1:
        return measure
    parent, commit, bad = (graph.ids[each] for each in (*graph.parents[number], number, graph.bad))
    files = [path for path in repo.changed_paths(parent, commit) if path.endswith(".c")]
    edits = [
        each
        for each in later[:MOST_EDITS]
        if not each.fixes(commit) and graph.number[each.commit] not in graph.cherry_picks
    ]
    if not (edits and 0 < len(files) <= _MOST_FILES):
        return measure

    @cache
    def on_bad_end(base: str, head: str) -> MeasuredCost | None:
        old, new = (with_files_of(repo, files, each, bad) for each in (base, head))
        if not (old and new):
            return None
        if old == new:
            return MeasuredCost(0.0, 0.0, cost.threshold)
        title = f"proof: the bad end with {', '.join(files)} of {base[:12]} and of {head[:12]}"
        return bisection.cost(old, new, title)

    own = on_bad_end(parent, commit)
    if not own or cost.counts(cost.size - own.size):
        return measure
    small: set[tuple[str, str]] = set()
    for each in edits:
        step = own_step(each, on_bad_end)
        if step and abs(step.size) <= _LITTLE * cost.size:
            small.update([(each.parent, each.commit), *each.branches])
    return lambda base, head: (on_bad_end if (base, head) in small else measure)(base, head)
