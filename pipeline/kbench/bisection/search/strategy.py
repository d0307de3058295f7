"""Searches for the commits that moved one metric.

The caller asks `next()` what to do, does it, and reports the result, until `next()` returns None.
"""

import math
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from kbench.bisection.search.belief import Belief, Difference
from kbench.bisection.search.choice import EstimateSeconds, choose, failure_risk
from kbench.bisection.search.graph import CommitGraph, Floats, Mask

SMALL_SHARE = 0.2  # a step under this part of the whole change is chased only on request

_PROVE_AT = 0.8  # a failed proof is evidence too, so a proof starts at this chance already
_ACCUSE_AT = 0.9  # the least chance at which a commit is accused
_PROOFS = 2  # tries for one commit in noise; each is another chance of a false accusation
_FORK_AT = 0.25  # a step before the good end is worth a build if it is this likely
_SEPARATION = 2.4  # standard errors between a good and a bad reading in one test
_PAIRS = (2, 16)  # the least and the most in one test
_NOISY_FLOOR = 0.6  # in thresholds: an estimate may fall short of a step that is beyond one
_HOPELESS = 12  # after this many failures in a group, the commits between them are not tried


@dataclass(frozen=True)
class Measure:
    """Measure `commit` against the good end; then call `record` or `skip`."""

    commit: int
    pairs: int  # 0 under a deterministic meter


@dataclass(frozen=True)
class Prove:
    """Compare `commit` with each parent; then call `conclude`, or `skip` one that fails."""

    commit: int


@dataclass(frozen=True)
class Goal:
    ends: Difference  # its delta minus `accepted_delta` is the change to explain
    threshold: float
    chase_small: bool = False
    accepted: Collection[int] = ()  # commits whose steps are known, and are not accused
    accepted_delta: float = 0.0  # their part of the difference between the ends
    patience: int = 600  # pairs of boots to spend on one step


class StepSearch:
    def __init__(
        self, graph: CommitGraph, weights: Floats, goal: Goal, seconds: EstimateSeconds
    ) -> None:
        self.graph = graph
        self.goal = goal
        self.belief = Belief(graph, weights, goal.ends, goal.threshold)
        self.deterministic = goal.ends.pairs == 0
        self.culprits: list[int] = []
        self.candidates: list[int] = []
        self.failed: set[int] = set()
        self.accepted_and_fixed: set[int] = set()  # accepted commits whose cost is gone
        self.gave_up = False  # `patience` pairs of boots singled out no commit
        self._seconds = seconds
        self.sign = math.copysign(1, goal.ends.delta - goal.accepted_delta)
        self._acquitted = False
        self._settled: Mask = np.zeros(len(graph), dtype=np.bool_)
        self._proofs: Counter[int] = Counter()
        self._pairs_spent = 0

        self.whole = abs(goal.ends.delta - goal.accepted_delta)
        self._least = max(
            goal.threshold * (1 if self.deterministic else _NOISY_FLOOR),
            0 if goal.chase_small else SMALL_SHARE * self.whole,
        )

    def next(self) -> Measure | Prove | None:
        """What to do now, or None when the search is over."""
        merge_base = int(self.graph.fork[self.graph.bad])
        if self.untested(merge_base):
            return self.measure(merge_base)
        while (by_group := self._next_step()) is not None:
            if self._pairs_spent >= self.goal.patience:
                self.gave_up = True
                break
            if action := self._pursue(by_group):
                return action
        for doubt in () if self.gave_up else (self._maybe_cherry_picked, self._beside_accepted):
            if (commit := doubt()) is not None:
                return self.measure(commit)
        # The ends differed. Before that is put down to noise, they get another look.
        ends = self.belief.differences[self.graph.good, self.graph.bad]
        in_doubt = 0 < ends.pairs < self.goal.patience / 5 and self.graph.bad not in self.failed
        if in_doubt and not (self.gave_up or self._settled.any()):
            return self.measure(self.graph.bad)
        return None

    def record(self, difference: Difference, *, proof: bool = False) -> None:
        """Add a measurement. The boots of a `proof` do not count against the patience."""
        self.belief.add(difference)
        self._pairs_spent = 0 if proof else self._pairs_spent + difference.pairs

    def skip(self, commit: int) -> None:
        """Record that the commit cannot be measured."""
        self.failed.add(commit)

    def conclude(self, commit: int, moved: list[bool]) -> bool:
        """Return whether the commit holds a step, given whether it differs from each parent."""
        self._proofs[commit] += 1
        # A merge that drops one side's gain equals the other side. Deterministic figures for
        # both sides and their merge base still show the merge's own step.
        known = self.deterministic and all(
            each in self.belief.contents for each in self._needed_for(commit)
        )
        chance = self.belief.posterior.chances @ self._wanted()[:, self.belief.group[commit]]
        guilty = (any(moved) if known else all(moved)) and bool(chance >= _ACCUSE_AT)
        if guilty:
            self.culprits.append(commit)
        if guilty or self.deterministic or self._proofs[commit] >= _PROOFS:
            self._settle([commit])
            if not (guilty or self.deterministic):  # or its weight keeps it the best suspect
                self.belief.discount([commit])
        return guilty

    def acquit(self, commit: int) -> None:
        """Record that the commit moved the figure, but does not make the two ends differ."""
        self.culprits.remove(commit)
        self._acquitted = True

    def step(self, commit: int) -> float:
        """The own step of a commit that was measured along with its parents."""
        return float(self.belief.posterior.likeliest[self.belief.group[commit]])

    def excess_accepted(self) -> float:
        """How far the steps of the accepted commits exceed what they add between the ends."""
        groups = np.isin(self.belief.member, list({*self.goal.accepted} - self.accepted_and_fixed))
        steps = float(self.belief.posterior.likeliest @ groups)
        return self.sign * (steps - self.goal.accepted_delta)

    def is_bad(self, measured: int) -> bool | None:
        """Whether a commit probably contains a step that is searched for. None if not measured."""
        if measured not in self.belief.contents:
            return None
        steps = self._wanted() & ~np.isin(self.belief.member, list(self.goal.accepted))
        posterior, groups = self.belief.posterior, self.belief.groups_in(measured)
        bad = steps @ groups > 0
        if self._acquitted:  # it may contain a step and its undoing
            net = posterior.steps @ (groups - self.belief.groups_in(self.graph.good))
            bad &= self.sign * net > self._least / 2
        return bool(posterior.chances @ bad > 0.5)

    def steps_left(self) -> int:
        """About how many tests are left before the next proof."""
        by_group = self._next_step()
        if by_group is None:
            return 0
        chances = self.belief.spread_over_commits(by_group)
        bits = float(-chances @ np.log2(np.maximum(chances, 1e-300)))
        return 1 + round(bits * (1 if self.deterministic else 2))

    def suspects(self) -> list[int]:
        """The commits among which the next step probably lies."""
        by_group = self._next_step()
        if by_group is None:
            return []
        likely = (by_group >= by_group.max() / 4)[self.belief.group]
        return [int(commit) for commit in np.flatnonzero(likely)]

    def _wanted(self) -> Mask:
        """For each explanation and group, whether it holds a step that is worth a search."""
        steps = self.sign * self.belief.posterior.steps
        # The fit is slightly off even without noise. That must not lose a step at the limit.
        return (steps > 0.995 * self._least) & self.graph.in_range[self.belief.member]

    def _next_step(self) -> Floats | None:
        """Each group's chance of holding the largest unexplained step. None if none is likely."""
        posterior = self.belief.posterior
        wanted = self._wanted() & ~self._settled[self.belief.member]
        chances = posterior.chances * wanted.any(axis=1)
        if chances.sum() < 0.5:
            return None
        largest = np.argmax(wanted * np.abs(posterior.steps), axis=1)
        by_group: Floats = np.bincount(largest, chances, wanted.shape[1]) / chances.sum()
        return by_group

    def _pursue(self, by_group: Floats) -> Measure | Prove | None:
        """The next action for the largest unexplained step, or None once that is settled."""
        if (fork := self._doubtful_fork()) is not None:
            return self.measure(fork)
        chances = self.belief.spread_over_commits(by_group)
        leader = int(np.argmax(chances))
        if chances[leader] >= _PROVE_AT and self._provable(leader):
            return self._towards_proof(leader)

        group: Mask = self.belief.group == np.argmax(by_group)
        testable = self._testable(group)
        measured = {each: self._bits_in_repeat(each) for each in self.belief.contents}
        commit = choose(self.graph, chances, testable, self._error(), measured, self._seconds)
        members = np.flatnonzero(group).tolist()
        if commit is None and len(members) > 1:
            # A low weight clears no commit, so those that are left are tried with equal weights.
            commit = choose(self.graph, group / len(members), testable, 0, measured, self._seconds)
        if commit is not None:
            return self.measure(commit)
        if len(members) == 1 and self._provable(members[0]):
            return self._towards_proof(members[0])
        # Candidates get no proof, so in noise a high weight alone must not make them that.
        if not self.deterministic and self.belief.discount(members):
            return None
        if by_group.max() > 0.5:
            self.candidates += [each for each in members if each not in self.goal.accepted]
        self._settle(members)
        return None

    def _provable(self, commit: int) -> bool:
        parents = self.graph.parents[commit]
        return bool(parents) and self.failed.isdisjoint((commit, *parents))

    def _needed_for(self, commit: int) -> list[int]:
        """The commits whose figures are needed to work out this commit's own step."""
        first, *others = self.graph.parents[commit]
        bases = [self.graph.merge_base(first, other) for other in others]
        if (original := self.graph.cherry_picks.get(commit)) is not None:
            bases += [original, *self.graph.parents[original]]
        return [commit, first, *others, *(base for base in bases if base is not None)]

    def _towards_proof(self, commit: int) -> Measure | Prove | None:
        for needed in self._needed_for(commit):
            if self.untested(needed):
                return self.measure(needed)
        if commit in self.goal.accepted:
            self._settle([commit])
            return None
        return Prove(commit)

    def _doubtful_fork(self) -> int | None:
        """Where a measured side branch starts, if it may start at another level than `good`."""
        belief, posterior = self.belief, self.belief.posterior
        old = ~self.graph.in_range[belief.member]
        for commit in reversed(belief.contents):
            fork = int(self.graph.fork[commit])
            if self.untested(fork):
                offsets = posterior.steps @ (old * (1 - belief.groups_in(commit)))
                if posterior.chances @ (np.abs(offsets) > self.whole / 4) > _FORK_AT:
                    return fork
        return None

    def _maybe_cherry_picked(self) -> int | None:
        """A commit to test if only the good end seems to have a step, which may be cherry-picked.

        If it is, the bad end has that step too, and another step makes up the difference.
        """
        graph, belief = self.graph, self.belief
        lacking = ~belief.contents[graph.bad][belief.member]
        steps = np.abs(belief.posterior.steps) > self.goal.threshold
        moved = belief.posterior.chances @ steps > _FORK_AT
        for member in belief.member[lacking & moved] if graph.cherry_picks else ():
            alike = np.ones(len(graph), dtype=np.bool_)
            for has in map(graph.contained, belief.contents):
                alike &= has == has[member]
            if alike[list(graph.cherry_picks.values())].any():
                shares = graph.shares(alike / alike.sum())
                tests = [
                    c for c in np.flatnonzero(alike & (shares < 1)).tolist() if self.untested(c)
                ]
                if tests and alike[list(self.failed)].sum() < _HOPELESS:
                    return int(min(tests, key=lambda commit: abs(shares[commit] - 0.5)))
        return None

    def _beside_accepted(self) -> int | None:
        """A commit to test next to the accepted ones, while their steps are not as expected."""
        accepted = {each for each in self.goal.accepted if each > self.graph.good}
        if not accepted or abs(self.excess_accepted()) <= self.goal.threshold:
            return None
        parents = {parent for each in accepted for parent in self.graph.parents[each]}
        return next(filter(self.untested, sorted(accepted ^ parents)), None)

    def _testable(self, group: Mask) -> Floats:
        """The chance that a test of each commit gives a figure."""
        measured = list(self.belief.contents)
        testable = (1 - failure_risk(len(self.graph), measured, self.failed)) * self.graph.in_range
        testable[list(self.failed)] = 0
        inside = sorted(commit for commit in self.failed if group[commit])
        if len(inside) >= _HOPELESS:
            between = group & self.graph.containing(inside[0]) & self.graph.contained(inside[-1])
            between[measured] = False
            testable[between] = 0
        return testable

    def untested(self, commit: int) -> bool:
        return commit not in self.belief.contents and commit not in self.failed

    def _settle(self, commits: list[int]) -> None:
        self._settled[commits] = True
        self._pairs_spent = 0

    def measure(self, commit: int) -> Measure:
        return Measure(commit, self._pairs())

    def _pairs(self) -> int:
        if self.deterministic:
            return 0
        enough = math.ceil((_SEPARATION * self.belief.spread / self.whole) ** 2)
        return min(max(enough, _PAIRS[0]), _PAIRS[1])

    def _bits_in_repeat(self, measured: int) -> float:
        """The most that measuring a commit again can tell: the capacity of a noisy channel."""
        if not self.belief.spread:
            return 0.0
        signal = self.belief.uncertainty(measured) / self.belief.spread
        return math.log2(1 + self._pairs() * signal**2) / 2

    def _error(self) -> float:
        """The chance that one test, taken alone, would be misread."""
        if not self.belief.spread:
            return 0.0
        standard_error = self.belief.spread / math.sqrt(self._pairs())
        return NormalDist().cdf(-self.whole / 2 / standard_error)
