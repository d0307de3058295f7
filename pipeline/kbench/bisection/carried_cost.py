"""How much of a suspect's cost the bad end still has, and the good end lacks.

measure/remaining_cost.py follows the cost through the later edits of the suspect's lines. This
adds what needs the search: the check by a revert, a fix in other lines, and cherry-picks.
"""

from dataclasses import dataclass, replace
from functools import partial

from kbench.bisection import checks
from kbench.bisection.edits_on_bad_end import measure_on_bad_end
from kbench.bisection.metric import MetricBisection
from kbench.bisection.search.yes_no import first_after
from kbench.compare.costs import MeasuredCost, cost_of
from kbench.core.runs import Check
from kbench.measure.remaining_cost import MeasureCost, cost_by_revert, remaining_cost, why_in_doubt
from kbench.source.reverts import revert, undo
from kbench.source.rewrites import Lines, RelatedEdit, own_lines


@dataclass(frozen=True)
class CarriedCost:
    size: float
    checks: tuple[Check, ...] = ()
    doubt: str = ""  # why `size` may be too much
    why_none: str = ""  # why `size` is 0


def carried_cost(bisection: MetricBisection, number: int, cost: MeasuredCost) -> CarriedCost:
    """`cost` is that of the commit against its parent."""
    left = _at_bad_end(bisection, number, cost)
    if not left.size or len(bisection.graph.parents[number]) > 1:
        return left
    shared = _at_good_end(bisection, number, cost)
    if shared and not cost.clearly_counts(left.size - shared):
        return CarriedCost(0.0, why_none="both ends have its patch")
    return replace(left, size=left.size - shared)


def follow_accepted(bisection: MetricBisection) -> bool:
    """Find out whether one more accepted commit was fixed. Return False if none is in question.

    The search must not take a cost that is gone to explain the change.
    """
    search, graph = bisection.search, bisection.graph
    if search.gave_up or search.excess_accepted() <= search.goal.threshold:
        return False
    for commit in sorted(set(search.goal.accepted) - bisection.followed_accepted):
        sides = [*graph.parents[commit][:1], commit]
        if commit > graph.good and sum(each in search.belief.contents for each in sides) == 2:
            bisection.followed_accepted.add(commit)
            cost = bisection.cost_in_graph(graph.ids[sides[0]], graph.ids[commit])
            if cost and cost.is_cost:
                if not _at_bad_end(bisection, commit, cost).size:
                    search.accepted_and_fixed.add(commit)
                return True
    return False


def _at_bad_end(bisection: MetricBisection, number: int, cost: MeasuredCost) -> CarriedCost:
    if found := _by_c_files(bisection, number, cost):
        return found
    graph, repo = bisection.graph, bisection.repo
    commit, good, bad = (graph.ids[each] for each in (number, graph.good, graph.bad))
    lines = own_lines(repo, commit)
    later = lines.later(bad)
    measure: MeasureCost = partial(_new_change, bisection)
    if bisection.builds_are_long:
        measure = measure_on_bad_end(bisection, number, cost, later, measure)
    rest = remaining_cost(lines, cost, later, (good, bad), measure)
    if not rest.size:
        return _fixed(bisection, rest.last_fix)

    reverted = revert(repo, commit, bad)
    if reverted == bad and len(graph.parents[number]) == 1:
        return _fixed(bisection, "")
    check, change = checks.by_revert(bisection, None if reverted == bad else reverted)
    if later and not change and not rest.unmeasured:
        check = _with_remark(check, "; its cost outlasts each later commit that edits at its lines")

    # If the revert saves less than the later edits leave, the fix lies in other lines.
    size, saved = rest.size, cost_of(change, bisection.search.sign)
    less = saved and bisection.search.deterministic and cost.counts(size - saved.size)
    if saved and (less or check.outcome == "disagrees"):
        if fix := _distant_fix(bisection, number, (size + saved.size) / 2):
            later = [*(each for each in later if each.commit != fix.commit), fix]
            later.sort(key=lambda each: graph.number[each.commit])
            rest = remaining_cost(lines, cost, later, (good, bad), measure)
        size = min(rest.size, saved.size) if check.outcome == "agrees" else rest.size
    if not size:
        return _fixed(bisection, rest.last_fix)
    doubt = why_in_doubt(lines, bad, rest.unmeasured, reverted=bool(change))
    return CarriedCost(size, (check,), doubt)


def _fixed(bisection: MetricBisection, fix: str) -> CarriedCost:
    after = f" after {bisection.name(bisection.graph.number[fix])}" if fix else ""
    return CarriedCost(0.0, why_none=f"the bad end no longer has its cost{after}")


def _with_remark(check: Check, remark: str) -> Check:
    return Check(name=check.name, outcome=check.outcome, detail=check.detail + remark)


def _by_c_files(bisection: MetricBisection, number: int, cost: MeasuredCost) -> CarriedCost | None:
    """Revert only the C files of a commit that also edits a header, since that rebuilds little.

    This settles it if no later commit edits those lines, and the revert saves the whole cost.
    """
    graph, repo = bisection.graph, bisection.repo
    if not bisection.search.deterministic or len(graph.parents[number]) > 1 or number == graph.bad:
        return None
    parent, commit, bad = (graph.ids[each] for each in (*graph.parents[number], number, graph.bad))
    paths = repo.changed_paths(parent, commit)
    files = [path for path in paths if path.endswith(".c")]
    if not (files and any(path.endswith(".h") for path in paths)):
        return None
    later = Lines(repo, parent, commit, files).later(bad)
    if any(each.direct or each.fixes(commit) for each in later):
        return None
    if (reverted := undo(repo, parent, commit, bad, files, context=False)) in (None, bad):
        return None
    check, change = checks.by_revert(bisection, reverted)
    saved = cost_of(change, bisection.search.sign)
    if check.outcome != "agrees" or not saved or cost.counts(abs(saved.size - cost.size)):
        return None
    return CarriedCost(cost.size, (_with_remark(check, ", by its C files alone"),))


def _distant_fix(bisection: MetricBisection, number: int, limit: float) -> RelatedEdit | None:
    """Search for the first commit on which a revert of this one saves less than `limit`."""
    graph, ids = bisection.graph, bisection.graph.ids

    def is_fixed(later: int) -> bool | None:
        reverted = revert(bisection.repo, ids[number], ids[later])
        title = f"proof: reverting it on {ids[later][:12]}, to see where its cost went"
        cost = bisection.cost(reverted, ids[later], title) if reverted else None
        return cost.size < limit if cost else None

    if (fix := first_after(graph, number, is_fixed)) is None:
        return None
    return RelatedEdit(ids[fix], ids[graph.parents[fix][0]], direct=False, named=(ids[number],))


def _at_good_end(bisection: MetricBisection, number: int, cost: MeasuredCost) -> float:
    """How much of the cost the good end has too. What cannot be measured counts as all of it."""
    graph = bisection.graph
    if (original := graph.cherry_picks.get(number)) is not None:
        if (theirs := _of_original(bisection, number)) is None:
            return cost.size
        if original > graph.good:  # then the original is named for this much
            return max(theirs.size, 0.0)
        if cost.counts(theirs.size):
            return theirs.size

    def measure(reverted: str, good: str) -> MeasuredCost:
        title = "proof: reverting it on the good end, which has its lines too"
        return bisection.cost(reverted, good, title) or cost

    parent, commit, good = (graph.ids[c] for c in (*graph.parents[number], number, graph.good))
    saved = cost_by_revert(bisection.repo, parent, commit, good, measure)
    return saved.size if saved else 0.0


def _new_change(bisection: MetricBisection, base: str, head: str) -> MeasuredCost | None:
    """Measure a change, but count a cherry-pick only as far as it differs from its original."""
    graph, step = bisection.graph, bisection.cost_in_graph(base, head)
    number = graph.number[head]
    if step and number in graph.cherry_picks and graph.number[base] in graph.parents[number]:
        theirs = _of_original(bisection, number)
        return theirs and replace(step, size=step.size - theirs.size)
    return step


def _of_original(bisection: MetricBisection, cherry_pick: int) -> MeasuredCost | None:
    graph, original = bisection.graph, bisection.graph.cherry_picks[cherry_pick]
    return bisection.cost_in_graph(graph.ids[graph.parents[original][0]], graph.ids[original])
