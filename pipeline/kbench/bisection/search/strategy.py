"""The search in one scenario: ask `next()` what to do, do it, and tell it what came of it."""

import math
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from kbench.bisection.search.belief import Belief, Difference
from kbench.bisection.search.choice import Cost, choose, failure_risk
from kbench.bisection.search.graph import Floats, Graph, Mask

SMALL_SHARE = 0.2  # a step under this part of the whole change is chased only on request

_PROVE_AT = 0.8  # a failed proof is evidence too, so one may start short of certainty
_ACCUSE_AT = 0.9
_PROOFS = 2  # of one commit, in noise; each is one more chance of a false accusation
_FORK_AT = 0.25  # the chance of a step before the good end that is worth a build to settle
_SEPARATION = 2.4  # standard errors between a good and a bad reading in one test
_PAIRS = (2, 16)  # the least and the most in one test
_NOISY_FLOOR = 0.6  # in thresholds: an estimate may fall short of a step that is beyond one
_HOPELESS = 12  # failures in one stretch, after which its inside is taken not to build


@dataclass(frozen=True)
class Test:
    """Measure `commit` against the good end; then call `record` or `skip`."""

    __test__ = False  # for pytest, which goes by the name

    commit: int
    pairs: int  # 0 under a deterministic meter


@dataclass(frozen=True)
class Prove:
    """Compare `commit` with each parent; then call `conclude`, or `skip` one that fails."""

    commit: int


@dataclass(frozen=True)
class Goal:
    ends: Difference  # less `accepted_delta`, its sign is the direction of the search
    threshold: float
    chase_small: bool = False
    accepted: Collection[int] = ()  # commits whose steps are known, and are not accused
    accepted_delta: float = 0.0  # their part of the difference between the ends
    patience: int = 600  # pairs of boots to spend on one step


class Search:
    def __init__(self, graph: Graph, weights: Floats, goal: Goal, cost: Cost) -> None:
        self.graph = graph
        self.goal = goal
        self.belief = Belief(graph, weights, goal.ends, goal.threshold)
        self.deterministic = goal.ends.pairs == 0
        self.culprits: list[int] = []
        self.candidates: list[int] = []
        self.failed: set[int] = set()
        self.lapsed: set[int] = set()  # accepted commits whose cost is gone
        self.gave_up = False  # the noise outlasted the patience
        self._cost = cost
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

    def next(self) -> Test | Prove | None:
        """What to do now, or None when the search is over."""
        merge_base = int(self.graph.fork[self.graph.bad])
        if self._untried(merge_base):
            return self.test(merge_base)
        while (by_cell := self._sought()) is not None:
            if self._pairs_spent >= self.goal.patience:
                self.gave_up = True
                break
            if action := self._pursue(by_cell):
                return action
        for doubt in () if self.gave_up else (self._lacked_or_copied, self._beside_accepted):
            if (commit := doubt()) is not None:
                return self.test(commit)
        # The ends differed. Before that is put down to noise, they get another look.
        ends = self.belief.differences[self.graph.good, self.graph.bad]
        in_doubt = 0 < ends.pairs < self.goal.patience / 5 and self.graph.bad not in self.failed
        if in_doubt and not (self.gave_up or self._settled.any()):
            return self.test(self.graph.bad)
        return None

    def record(self, difference: Difference, *, proof: bool = False) -> None:
        """What the `proof` of a step that is found takes does not count against the patience."""
        self.belief.add(difference)
        self._pairs_spent = 0 if proof else self._pairs_spent + difference.pairs

    def skip(self, commit: int) -> None:
        """The commit cannot be measured."""
        self.failed.add(commit)

    def conclude(self, commit: int, moved: list[bool]) -> bool:
        """Is the commit guilty, given whether it moved the figure against each of its parents?"""
        self._proofs[commit] += 1
        # A merge that drops one side's gain equals the other side. With exact figures for both
        # and for their base, its own step is known all the same.
        known = self.deterministic and all(
            each in self.belief.contents for each in self._witnesses(commit)
        )
        chance = self.belief.posterior.chances @ self._wanted()[:, self.belief.cell[commit]]
        guilty = (any(moved) if known else all(moved)) and bool(chance >= _ACCUSE_AT)
        if guilty:
            self.culprits.append(commit)
        if guilty or self.deterministic or self._proofs[commit] >= _PROOFS:
            self._settle([commit])
            if not (guilty or self.deterministic):  # or its weight would keep explaining the ends
                self.belief.discount([commit])
        return guilty

    def acquit(self, commit: int) -> None:
        """The commit is a step, but something else undoes it before the bad end."""
        self.culprits.remove(commit)
        self._acquitted = True

    def step(self, commit: int) -> float:
        """The own step of a commit that was measured along with its parents."""
        return float(self.belief.posterior.likeliest[self.belief.cell[commit]])

    def excess_accepted(self) -> float:
        """How far the steps of the accepted commits exceed what they add between the ends."""
        cells = np.isin(self.belief.member, list({*self.goal.accepted} - self.lapsed))
        steps = float(self.belief.posterior.likeliest @ cells)
        return self.sign * (steps - self.goal.accepted_delta)

    def is_bad(self, measured: int) -> bool:
        """Whether a measured commit probably contains a step of the kind that is sought."""
        steps = self._wanted() & ~np.isin(self.belief.member, list(self.goal.accepted))
        posterior, cells = self.belief.posterior, self.belief.cells_in(measured)
        bad = steps @ cells > 0
        if self._acquitted:  # it may contain a step and its undoing
            net = posterior.steps @ (cells - self.belief.cells_in(self.graph.good))
            bad &= self.sign * net > self._least / 2
        return bool(posterior.chances @ bad > 0.5)

    def steps_left(self) -> int:
        """About how many tests the step in hand still takes, up to its proof."""
        by_cell = self._sought()
        if by_cell is None:
            return 0
        chances = self.belief.spread_over_commits(by_cell)
        bits = float(-chances @ np.log2(np.maximum(chances, 1e-300)))
        return 1 + round(bits * (1 if self.deterministic else 2))

    def suspects_left(self) -> int:
        """How many commits no test has yet set apart from the step in hand."""
        return len(self.leads()) - len(self.culprits)

    def leads(self) -> list[int]:
        """The culprits so far, and the commits among which the step in hand probably lies."""
        by_cell = self._sought()
        if by_cell is None:
            return list(self.culprits)
        likely = (by_cell >= by_cell.max() / 4)[self.belief.cell]
        return [*self.culprits, *np.flatnonzero(likely).tolist()]

    def _wanted(self) -> Mask:
        """For each explanation and cell: is there a step worth a search?"""
        steps = self.sign * self.belief.posterior.steps
        # An exact fit is off by a hair, which must not lose a step that is just beyond the limit.
        return (steps > 0.995 * self._least) & self.graph.in_range[self.belief.member]

    def _sought(self) -> Floats | None:
        """For each cell, the chance that it holds the largest open step, if one is likely."""
        posterior = self.belief.posterior
        wanted = self._wanted() & ~self._settled[self.belief.member]
        chances = posterior.chances * wanted.any(axis=1)
        if chances.sum() < 0.5:
            return None
        largest = np.argmax(wanted * np.abs(posterior.steps), axis=1)
        by_cell: Floats = np.bincount(largest, chances, wanted.shape[1]) / chances.sum()
        return by_cell

    def _pursue(self, by_cell: Floats) -> Test | Prove | None:
        """Work on the step in hand, or settle it and return None."""
        if (fork := self._doubtful_fork()) is not None:
            return self.test(fork)
        chances = self.belief.spread_over_commits(by_cell)
        leader = int(np.argmax(chances))
        if chances[leader] >= _PROVE_AT and self._provable(leader):
            return self._towards_proof(leader)

        cell: Mask = self.belief.cell == np.argmax(by_cell)
        promise = self._promise(cell)
        measured = {each: self._bits_in_repeat(each) for each in self.belief.contents}
        commit = choose(self.graph, chances, promise, self._error(), measured, self._cost)
        members = np.flatnonzero(cell).tolist()
        if commit is None and len(members) > 1:
            # Weights rule nothing out: commits that they make light of must go by a test.
            commit = choose(self.graph, cell / len(members), promise, 0, measured, self._cost)
        if commit is not None:
            return self.test(commit)
        if len(members) == 1 and self._provable(members[0]):
            return self._towards_proof(members[0])
        # No proof will check these, so in noise their weights must not stand in for boots.
        if not self.deterministic and self.belief.discount(members):
            return None
        if by_cell.max() > 0.5:
            self.candidates += [each for each in members if each not in self.goal.accepted]
        self._settle(members)
        return None

    def _provable(self, commit: int) -> bool:
        parents = self.graph.parents[commit]
        return bool(parents) and self.failed.isdisjoint((commit, *parents))

    def _witnesses(self, commit: int) -> list[int]:
        """The commits whose figures fix a commit's own step."""
        first, *others = self.graph.parents[commit]
        bases = [self.graph.merge_base(first, other) for other in others]
        if (original := self.graph.twins.get(commit)) is not None:
            bases += [original, *self.graph.parents[original]]
        return [commit, first, *others, *(base for base in bases if base is not None)]

    def _towards_proof(self, commit: int) -> Test | Prove | None:
        for witness in self._witnesses(commit):
            if self._untried(witness):
                return self.test(witness)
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
            if self._untried(fork):
                offsets = posterior.steps @ (old * (1 - belief.cells_in(commit)))
                if posterior.chances @ (np.abs(offsets) > self.whole / 4) > _FORK_AT:
                    return fork
        return None

    def _lacked_or_copied(self) -> int | None:
        """A test for a step that only the good end seems to have, if it may be in a copied patch.

        Then the bad end has it too, and another step of its own makes up the difference.
        """
        graph, belief = self.graph, self.belief
        lacking = ~belief.contents[graph.bad][belief.member]
        steps = np.abs(belief.posterior.steps) > self.goal.threshold
        moved = belief.posterior.chances @ steps > _FORK_AT
        for member in belief.member[lacking & moved] if graph.twins else ():
            alike = np.ones(len(graph), dtype=np.bool_)
            for has in map(graph.contained, belief.contents):
                alike &= has == has[member]
            if alike[list(graph.twins.values())].any():
                shares = graph.shares(alike / alike.sum())
                tests = [
                    c for c in np.flatnonzero(alike & (shares < 1)).tolist() if self._untried(c)
                ]
                if tests and alike[list(self.failed)].sum() < _HOPELESS:
                    return int(min(tests, key=lambda commit: abs(shares[commit] - 0.5)))
        return None

    def _beside_accepted(self) -> int | None:
        """A test that sets the accepted commits apart, while their steps are not as expected."""
        accepted = {each for each in self.goal.accepted if each > self.graph.good}
        if not accepted or abs(self.excess_accepted()) <= self.goal.threshold:
            return None
        parents = {parent for each in accepted for parent in self.graph.parents[each]}
        return next(filter(self._untried, sorted(accepted ^ parents)), None)

    def _promise(self, cell: Mask) -> Floats:
        """How likely a test of each commit is to give a figure."""
        measured = list(self.belief.contents)
        promise = (1 - failure_risk(len(self.graph), measured, self.failed)) * self.graph.in_range
        promise[list(self.failed)] = 0
        inside = sorted(commit for commit in self.failed if cell[commit])
        if len(inside) >= _HOPELESS:
            between = cell & self.graph.containing(inside[0]) & self.graph.contained(inside[-1])
            between[measured] = False
            promise[between] = 0
        return promise

    def _untried(self, commit: int) -> bool:
        return commit not in self.belief.contents and commit not in self.failed

    def _settle(self, commits: list[int]) -> None:
        self._settled[commits] = True
        self._pairs_spent = 0

    def test(self, commit: int) -> Test:
        return Test(commit, self._pairs())

    def _pairs(self) -> int:
        if self.deterministic:
            return 0
        enough = math.ceil((_SEPARATION * self.belief.spread / self.whole) ** 2)
        return min(max(enough, _PAIRS[0]), _PAIRS[1])

    def _bits_in_repeat(self, measured: int) -> float:
        """At most: the capacity of a channel with this signal and this noise."""
        if not self.belief.spread:
            return 0.0
        signal = self.belief.doubt(measured) / self.belief.spread
        return math.log2(1 + self._pairs() * signal**2) / 2

    def _error(self) -> float:
        """The chance that one test, taken alone, would be misread."""
        if not self.belief.spread:
            return 0.0
        standard_error = self.belief.spread / math.sqrt(self._pairs())
        return NormalDist().cdf(-self.whole / 2 / standard_error)
