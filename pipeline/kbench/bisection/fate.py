"""What became of a commit's cost on the way to the bad end."""

from dataclasses import dataclass
from functools import cache

from msgspec.structs import replace

from kbench.bisection import proof
from kbench.bisection.evidence import Evidence
from kbench.bisection.search.strategy import Search
from kbench.bisection.search.yes_no import first_after
from kbench.bisection.spared_builds import sparing
from kbench.core.ledger import Amount, Gauge, Rewrite, amount_of, balance
from kbench.core.runs import Check
from kbench.source.repository import Repository
from kbench.source.reverts import revert, undo
from kbench.source.rewrites import Lines, own_lines, why_in_doubt


@dataclass(frozen=True)
class Fate:
    left: float  # of the cost
    check: Check  # by its revert
    mender: str = ""  # the last commit that took from it
    doubt: str = ""  # why `left` may be too much


def follow(
    repo: Repository,
    evidence: Evidence,
    search: Search,
    number: int,
    cost: Amount,
    gauge: Gauge,
    far: bool = False,
) -> Fate:
    """A revert alone can mislead: a commit that wrote the same lines again is undone by it too."""
    graph = search.graph
    commit, good, bad = (graph.ids[each] for each in (number, graph.good, graph.bad))
    if fate := _by_c_files(repo, evidence, search, number, cost):
        return fate
    lines = own_lines(repo, commit)
    later, earlier = lines.later(bad), cache(lambda: lines.earlier(good, bad))
    if far:
        gauge = sparing(repo, evidence, search, number, cost, later, gauge)
    rest = balance(commit, cost, later, earlier, gauge)
    if not rest.left:
        return Fate(0.0, proof.by_revert(evidence, None, bad), rest.menders[-1])

    reverted = revert(repo, commit, bad)
    check, change = proof.revert_and_change(evidence, None if reverted == bad else reverted, bad)
    if reverted == bad and len(graph.parents[number]) == 1:
        return Fate(0.0, check)
    if later and not change and not rest.unmeasured:
        detail = f"{check.detail}; its cost outlasts each later commit that edits at its lines"
        check = replace(check, detail=detail)

    # It costs the bad end less than its lines account for, so it was mended somewhere else.
    at_end = amount_of(change, search.sign)
    less = at_end and search.deterministic and at_end.size < rest.left - cost.threshold
    if at_end and (less or check.outcome == "disagrees"):
        mender = _mender(repo, evidence, search, number, (rest.left + at_end.size) / 2)
        if mender is not None:
            name, parent = graph.ids[mender], graph.ids[graph.parents[mender][0]]
            later = [each for each in later if each.commit != name]
            later.append(Rewrite(name, parent, direct=False, mends=(commit,)))
            later.sort(key=lambda each: graph.number[each.commit])
            rest = balance(commit, cost, later, earlier, gauge)
    left = (
        min(rest.left, at_end.size) if at_end and less and check.outcome == "agrees" else rest.left
    )
    doubt = "" if commit == bad else why_in_doubt(lines, rest.unmeasured, reverted=bool(change))
    return Fate(left, check, rest.menders[-1] if rest.menders else "", doubt)


def _by_c_files(
    repo: Repository, evidence: Evidence, search: Search, number: int, cost: Amount
) -> Fate | None:
    """Spares the rebuilds of a commit that edits a header, if its cost is all in its C files.

    Their lines must stand as it wrote them, and cost the bad end what they did then.
    """
    graph = search.graph
    if not search.deterministic or len(graph.parents[number]) > 1 or number == graph.bad:
        return None
    parent, commit, bad = (graph.ids[each] for each in (*graph.parents[number], number, graph.bad))
    paths = repo.changed_paths(parent, commit)
    files = [path for path in paths if path.endswith(".c")]
    if not (files and any(path.endswith(".h") for path in paths)):
        return None
    later = Lines(repo, parent, commit, files).later(bad)
    if any(each.direct or commit.startswith(each.mends) for each in later):
        return None
    if (reverted := undo(repo, parent, commit, bad, files, context=False)) in (None, bad):
        return None
    check, change = proof.revert_and_change(evidence, reverted, bad)
    gain = amount_of(change, search.sign)
    if check.outcome != "agrees" or not gain or abs(gain.size - cost.size) > cost.threshold:
        return None
    return Fate(cost.size, replace(check, detail=f"{check.detail}, by its C files alone"))


def _mender(
    repo: Repository, evidence: Evidence, search: Search, number: int, limit: float
) -> int | None:
    """The commit from which on a revert of this one gains less than `limit`."""
    ids = search.graph.ids

    def mended(later: int) -> bool | None:
        reverted = revert(repo, ids[number], ids[later])
        if reverted is None:
            return None
        title = f"proof: reverting it on {ids[later][:12]}, to see where its cost went"
        cost = amount_of(evidence.change(reverted, ids[later], title), search.sign)
        return cost.size < limit if cost else None

    return first_after(search.graph, number, mended)
