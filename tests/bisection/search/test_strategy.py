"""Random graphs, steps, weights and failures. Whatever they are, no innocent commit is accused."""

import random
from statistics import fmean, pstdev

import numpy as np
import pytest

from kbench.bisection.search.belief import Difference
from kbench.bisection.search.graph import CommitGraph
from kbench.bisection.search.remainder import remainders
from kbench.bisection.search.strategy import Goal, Measure, StepSearch
from kbench.bisection.short_boots import concentrate
from tests.support.graphs import ancestors, random_graph


def solve(graph, steps, rng, failing=(), noise=0.0, favourite=None, **goal):
    """A favourite has nearly all the weight, and its first reading is a fluke that fits."""
    flukes = {favourite: sum(steps.values())}

    def level(commit):
        return sum(steps.get(each, 0) for each in ancestors(graph, commit))

    def measure(base, head, pairs):
        delta = level(head) - level(base) + flukes.pop(head, 0)
        changes = [rng.gauss(delta, noise) for _ in range(pairs)] or [delta]
        return Difference(base, head, fmean(changes), pairs, pstdev(changes))

    weights = np.array([10 ** rng.uniform(-4, 0) for _ in range(graph.bad - graph.good)])
    if favourite:
        weights = concentrate(weights, [favourite - graph.good - 1])
    ends = measure(graph.good, graph.bad, 20 if noise else 0)
    search = StepSearch(graph, weights, Goal(ends, 5.0, **goal), lambda *_: 1.0)
    for _ in range(500):
        if (action := search.next()) is None:
            return search
        commit = action.commit
        if commit in failing:
            search.skip(commit)
        elif isinstance(action, Measure):
            search.record(measure(graph.good, commit, action.pairs))
        else:
            proofs = [measure(p, commit, 30 if noise else 0) for p in graph.parents[commit]]
            for proof in proofs if noise else ():
                search.record(proof)
            search.conclude(commit, [proof.delta > 5 + noise / 2 for proof in proofs])
    pytest.fail("the search does not end")


def pick(graph, rng, count):
    return rng.sample(range(graph.good + 1, graph.bad), count)


@pytest.mark.parametrize("seed", range(60))
def test_every_large_step_is_found_whatever_the_weights(seed):
    rng, graph = random.Random(seed), random_graph(seed)
    steps = {commit: rng.uniform(30, 50) for commit in pick(graph, rng, 1 + seed % 3)}
    before = {rng.randrange(1, graph.good + 1): rng.uniform(-200, 200)} if seed % 2 else {}
    search = solve(graph, steps | before, rng)
    assert sorted(search.culprits) == sorted(steps)
    assert not search.candidates and not remainders(search)


@pytest.mark.parametrize("seed", range(60))
def test_failures_may_hide_a_step_but_never_move_it(seed):
    rng, graph = random.Random(seed), random_graph(seed)
    (culprit,) = pick(graph, rng, 1)
    failing = set(pick(graph, rng, 15))
    search = solve(graph, {culprit: 30}, rng, failing)
    if failing.isdisjoint((culprit, *graph.parents[culprit])) and len(graph.parents[culprit]) == 1:
        assert (search.culprits, search.candidates) == ([culprit], [])
    else:
        assert search.culprits == [culprit] or (
            not search.culprits and culprit in search.candidates
        )
        assert all(failing & {each, *graph.parents[each]} for each in search.candidates)


@pytest.mark.parametrize("seed", range(20))
def test_a_step_as_large_as_the_noise_is_found(seed):
    rng, graph = random.Random(seed), random_graph(seed)
    (culprit,) = pick(graph, rng, 1)
    assert solve(graph, {culprit: 25}, rng, noise=20).culprits == [culprit]


def test_a_wrong_guess_and_a_fluke_seldom_give_wrong_candidates():
    found = 0
    for seed in range(20):
        rng, graph = random.Random(seed), random_graph(seed)
        favourite, culprit = sorted(pick(graph, rng, 2))
        failing = set(graph.parents[favourite]) - {graph.good}
        search = solve(graph, {culprit: 25}, rng, failing, noise=15, favourite=favourite)
        assert set(search.culprits) <= {culprit}
        found += culprit in search.culprits + search.candidates
    assert found >= 18


def test_a_favourite_that_fails_its_proofs_does_not_end_the_search():
    graph = CommitGraph({"0": []}, {str(n + 1): [str(n)] for n in range(100)})
    ends = Difference(0, 100, 21, 17, 20)
    search = StepSearch(graph, concentrate(np.ones(100), [79]), Goal(ends, 10.0), lambda *_: 1.0)
    for each in (0, 80, 15, 10), (0, 79, -12, 6), (79, 80, -1, 23):
        search.record(Difference(*each, 20))
    assert not any(search.conclude(80, [False]) for _ in range(2))
    assert isinstance(search.next(), Measure)


@pytest.mark.parametrize("seed", range(10))
def test_creep_accuses_nobody_and_its_steps_add_up(seed):
    rng, graph = random.Random(seed), random_graph(seed)
    search = solve(graph, dict.fromkeys(pick(graph, rng, 12), 3), rng)
    assert not search.culprits and not search.candidates
    assert sum(delta for _, _, delta in remainders(search)) == pytest.approx(36, abs=4)


def test_hopeless_noise_ends_the_search():
    rng, graph = random.Random(3), random_graph(3)
    search = solve(graph, {30: 60}, rng, noise=100, patience=40)
    assert search.gave_up and not search.culprits
