"""How much of a commit's cost is left at a later commit.

A bisection asks this about a suspect, and `[[accept]]` about an accepted commit. A revert alone
cannot say, because it also undoes a later commit that wrote the same lines again. So each later
edit of those lines is measured too. Its gain is subtracted from the slowdown that its message
names, or else from one of the same size, or else from the newest first.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from kbench.compare.costs import MeasuredCost, undone_by
from kbench.source.repository import Repository
from kbench.source.reverts import undo
from kbench.source.rewrites import Lines, RelatedEdit

MOST_EDITS = 32  # that are measured for one commit

# Measures the change from one commit to another. It returns None if it cannot.
MeasureCost = Callable[[str, str], MeasuredCost | None]


@dataclass(frozen=True)
class RemainingCost:
    size: float  # 0 if what is left is within the threshold
    last_fix: str  # the last commit that reduced it, if any did
    guessed: float  # the part that was subtracted for gains that only stand next to its lines
    unmeasured: Sequence[RelatedEdit] = ()  # the edits that may have reduced it further


@dataclass(eq=False)
class _Slowdown:
    commit: str
    direct: bool  # as in `RelatedEdit`
    cost: MeasuredCost
    guessed: float = 0.0

    def reduce(self, size: float) -> None:
        self.cost = replace(self.cost, size=self.cost.size - size)


def remaining_cost(
    lines: Lines,
    cost: MeasuredCost,
    later: Sequence[RelatedEdit],
    ends: tuple[str, str],
    measure: MeasureCost,
) -> RemainingCost:
    """Follow the `cost` that a commit had when it landed through its `later` edits, oldest first.

    Earlier edits between the `ends` are measured only once there is a gain that may be theirs.
    """
    own = _Slowdown(lines.commit, True, cost)
    slowdowns, looked_back = [own], False
    last_fix, unmeasured = "", []
    for number, edit in enumerate(later):
        step = own_step(edit, measure) if number < MOST_EDITS else None
        if step is None:
            unmeasured.append(edit)
            continue
        if step.is_gain and not looked_back and not edit.fixes(own.commit):
            older: list[_Slowdown] = []
            for each in lines.earlier(*ends)[-MOST_EDITS:]:
                _apply(older, each, own_step(each, measure) or MeasuredCost(0.0))
            slowdowns, looked_back = older + slowdowns, True
        before = own.cost.size
        if own in _apply(slowdowns, edit, step):
            unmeasured.append(edit)
        if own.cost.size < before:
            last_fix = edit.commit
            if not step.counts(own.cost.size):
                return RemainingCost(0.0, last_fix, own.guessed)
    return RemainingCost(own.cost.size, last_fix, own.guessed, unmeasured)


def cost_by_revert(
    repo: Repository, parent: str, commit: str, end: str, measure: MeasureCost
) -> MeasuredCost | None:
    """What reverting the commit on `end` saves. None if that conflicts or cannot be measured."""
    reverted = undo(repo, parent, commit, end)
    if reverted is None:
        return None
    cost = MeasuredCost(0.0) if reverted == end else measure(reverted, end)
    return cost and replace(cost, size=max(cost.size, 0.0))


def why_in_doubt(
    lines: Lines, end: str, unmeasured: Sequence[RelatedEdit], *, reverted: bool
) -> str:
    """The reason why `end` may no longer have the commit's cost or fault, if there is one.

    `reverted` says that a revert on `end` was measured. That settles it, unless an unmeasured
    commit may have written the very same lines again.
    """
    if not (lines.traceable or reverted or lines.commit == end):
        return "it edits too many files to follow, and its revert gave no figure"
    if hidden := [each.commit[:12] for each in unmeasured if each.direct or not reverted]:
        more = f" and {len(hidden) - 1} more" if len(hidden) > 1 else ""
        return f"it may have been undone by {hidden[0]}{more}: that could not be measured"
    return ""


def own_step(edit: RelatedEdit, measure: MeasureCost) -> MeasuredCost | None:
    """The change against the edit's parent. For a merge, what it adds to its branches."""
    step = measure(edit.parent, edit.commit)
    for start, tip in edit.branches:
        if step is None or (brought := measure(start, tip)) is None:
            return None
        step = step.minus(brought)
    return step


def _apply(slowdowns: list[_Slowdown], edit: RelatedEdit, step: MeasuredCost) -> list[_Slowdown]:
    """Add a slowdown, or subtract a gain. Return the others that a gain may as well have undone."""
    if step.size >= 0:
        slowdowns.append(_Slowdown(edit.commit, edit.direct, step))
        return []
    standing = [each for each in reversed(slowdowns) if each.cost.size > 0]
    named = [each for each in standing if edit.fixes(each.commit)]
    pool = named or [each for each in standing if each.direct or not edit.direct]
    if step.is_gain and (matches := undone_by(step, [each.cost for each in pool])):
        undone, *others = (pool[index] for index in matches)
        undone.reduce(undone.cost.size)
        return others if step.error else []
    gain = -step.size
    for each in pool:
        taken = min(each.cost.size, gain)
        each.reduce(taken)
        gain -= taken
        if not (named or edit.direct):
            each.guessed += taken
    return []
