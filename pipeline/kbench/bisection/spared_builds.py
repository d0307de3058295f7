"""What later edits of a culprit's lines cost, without the far builds of those commits.

Like a revert, this is measured in full on the bad end, which gets each version of the culprit's
C files in turn. It settles only that an edit changes little. Any other gets its true builds.
"""

from collections.abc import Sequence

from kbench.bisection.evidence import Evidence
from kbench.bisection.search.strategy import Search
from kbench.core.ledger import MOST_REWRITES, Amount, Gauge, Rewrite, amount_of, own_step
from kbench.source.repository import Repository
from kbench.source.transplants import transplant

_MOST_FILES = 3
_LITTLE = 0.1  # of the culprit's cost


def sparing(
    repo: Repository,
    evidence: Evidence,
    search: Search,
    number: int,
    cost: Amount,
    later: Sequence[Rewrite],
    true_gauge: Gauge,
) -> Gauge:
    graph = search.graph
    if not search.deterministic or len(graph.parents[number]) > 1:
        return true_gauge
    parent, commit, bad = (graph.ids[each] for each in (*graph.parents[number], number, graph.bad))
    files = [path for path in repo.changed_paths(parent, commit) if path.endswith(".c")]
    edits = [
        each
        for each in later[:MOST_REWRITES]
        if not commit.startswith(each.mends) and graph.number[each.commit] not in graph.twins
    ]
    if not (edits and 0 < len(files) <= _MOST_FILES):
        return true_gauge

    def on_bad_end(base: str, head: str) -> Amount | None:
        old, new = (transplant(repo, files, each, bad) for each in (base, head))
        if not (old and new):
            return None
        if old == new:
            return Amount(0.0, 0.0, cost.threshold)
        title = f"proof: the bad end with {', '.join(files)} of {base[:12]} and of {head[:12]}"
        return amount_of(evidence.change(old, new, title), search.sign)

    own = on_bad_end(parent, commit)
    if not own or own.size < cost.size - cost.threshold:
        return true_gauge
    settled: dict[tuple[str, str], Amount | None] = {}
    for each in edits:
        steps = {pair: on_bad_end(*pair) for pair in ((each.parent, each.commit), *each.branches)}
        step = own_step(each, lambda *pair: steps[pair])  # noqa: B023 (it is called at once)
        if step and abs(step.size) <= _LITTLE * cost.size:
            settled |= steps
    return lambda base, head: settled.get((base, head)) or true_gauge(base, head)
