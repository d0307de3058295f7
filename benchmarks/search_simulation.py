"""Simulated searches on real commit graphs, with recorded noise, beside plain bisection.

    python benchmarks/search_simulation.py --noise BOOTS.csv --repo LINUX v3.0..v3.1 v3.1..v3.2

Only the graphs are real. In each run a tenth of the commits change an input of the build, and the
weights come from kbench's own shares over made-up clues. The culprit is drawn by those weights;
in every fifth run they mislead, and it is any commit that changes an input but shows no other clue.
Short boots find a culprit that edits a file whose cost moved, but in another fifth of the runs they
point at an innocent commit.
Stretches of 5 to 50 commits, a tenth of all, do not build. Every commit tested counts as a build.
"""

import argparse
import random
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median, pstdev

import noise
import numpy as np

from kbench.bisection.history import read_graph
from kbench.bisection.search.belief import Difference
from kbench.bisection.search.graph import CommitGraph, Floats, Mask
from kbench.bisection.search.strategy import Goal, Measure, StepSearch
from kbench.bisection.search.weights import SHARES
from kbench.bisection.short_boots import concentrate
from kbench.source.mirror import open_repository

SLOWDOWN_NS = 25.0
UNBUILDABLE = 0.1
# The part of all commits that shows each clue of `SHARES` about code. Each implies the next.
CLUES = {
    "edits a function whose cost moved": 0.001,
    "edits a file with such a function": 0.003,
    "edits a function of the lookup": 0.004,
    "edits a file with a function of the lookup": 0.006,
    "edits the routing code": 0.01,
    "edits the network stack": 0.03,
    "edits another input of the build": 0.1,
    "is a commit": 1.0,
}


@dataclass
class Result:
    accused: Sequence[int] = ()
    candidates: Sequence[int] = ()
    builds: int = 0
    pairs: int = 0


class World:
    def __init__(self, graph: CommitGraph, boots: Sequence[float], seed: int) -> None:
        self.graph = graph
        self.boots = boots
        self.rng = rng = random.Random(seed)
        first, count = graph.good + 1, graph.bad - graph.good

        rank = np.random.default_rng(seed).permutation(count)
        shown = {clue: rank < max(1, part * count) for clue, part in CLUES.items()}
        self.weights: Floats = np.sum([SHARES[c] * on / on.sum() for c, on in shown.items()], 0)
        misleading = shown["edits another input of the build"] & ~shown["edits the network stack"]
        odds = misleading * 1.0 if seed % 5 == 0 else self.weights
        self.culprit = first + rng.choices(range(count), odds.tolist())[0]
        self.slow: Mask = graph.containing(self.culprit)
        editors = np.flatnonzero(shown["edits a file with such a function"]).tolist()
        if seed % 5 == 1:
            innocent = [place for place in editors if first + place != self.culprit]
            self.weights = concentrate(self.weights, [rng.choice(innocent)])
        elif self.culprit - first in editors:
            self.weights = concentrate(self.weights, [self.culprit - first])

        self.unbuildable: set[int] = set()
        while len(self.unbuildable) < UNBUILDABLE * count:
            commit = rng.randrange(first, graph.bad)
            for _ in range(rng.randint(5, 50)):
                if commit < first or not graph.parents[commit]:
                    break
                self.unbuildable.add(commit)
                commit = graph.parents[commit][0]

    def change(self, base: int, head: int) -> float:
        return SLOWDOWN_NS * (int(self.slow[head]) - int(self.slow[base]))

    def pairs(self, base: int, head: int, count: int) -> noise.Pairs:
        return noise.boot_pairs(self.rng, self.boots, self.change(base, head), count)

    def is_tight(self, candidates: Sequence[int]) -> bool:
        """Whether each candidate is unbuildable, or comes straight after one that is."""
        parents = self.graph.parents
        return all(not self.unbuildable.isdisjoint((each, *parents[each])) for each in candidates)


def difference(base: int, head: int, pairs: noise.Pairs) -> Difference:
    changes = [new - old for old, new in pairs]
    return Difference(base, head, fmean(changes), len(changes), pstdev(changes))


def informed(world: World) -> Result:
    """Builds and pairs include the ends and any proof that fails, but not the last proof."""
    graph = world.graph
    judgement, pairs, threshold = noise.compare(world.rng, world.boots, SLOWDOWN_NS)
    result = Result(builds=2, pairs=len(pairs))
    if judgement.verdict != "regression":
        return result
    goal = Goal(difference(graph.good, graph.bad, pairs), threshold)
    search = StepSearch(graph, world.weights, goal, lambda c, measured: 15 if c in measured else 60)
    tried = {graph.good, graph.bad}
    while (action := search.next()) is not None:
        commit = action.commit
        tried.add(commit)
        if commit in world.unbuildable:
            search.skip(commit)
        elif isinstance(action, Measure):
            search.record(
                difference(graph.good, commit, world.pairs(graph.good, commit, action.pairs))
            )
            result.pairs += action.pairs
        else:
            moved, spent = [], 0
            for parent in graph.parents[commit]:
                change = world.change(parent, commit)
                judgement, pairs, _ = noise.compare(world.rng, world.boots, change)
                search.record(difference(parent, commit, pairs))
                moved.append(judgement.verdict == "regression")
                spent += len(pairs)
            result.pairs += 0 if search.conclude(commit, moved) else spent
    return Result(search.culprits, search.candidates, len(tried), result.pairs)


def plain(world: World, pairs: int) -> Result:
    """Halve the range as git does, with `pairs` pairs a step and a cut halfway between the ends."""
    graph = world.graph
    result = Result(builds=2, pairs=pairs)
    cut = difference(0, 0, world.pairs(graph.good, graph.bad, pairs)).delta / 2
    left, bad = graph.in_range.copy(), graph.bad
    open_ = left.copy()
    while True:
        open_[bad] = False
        choices = np.flatnonzero(left & open_)
        if not len(choices):
            suspects = np.flatnonzero(left).tolist()
            result.accused, result.candidates = (
                ([bad], []) if len(suspects) == 1 else ([], suspects)
            )
            return result
        ranked = choices[
            np.argsort(abs(graph.shares(left.astype(float), 128)[choices] - 0.5))
        ].tolist()
        commit = ranked[0]
        while commit in world.unbuildable and ranked:
            open_[commit] = False
            ranked.remove(commit)
            result.builds += 1
            # After a skip, git too goes to a random commit, biased towards the middle.
            commit = ranked[int(world.rng.random() ** 1.5 * len(ranked))] if ranked else commit
        if commit in world.unbuildable:
            continue
        result.builds += 1
        result.pairs += pairs
        if difference(0, 0, world.pairs(graph.good, commit, pairs)).delta > cut:
            left, bad = left & graph.contained(commit), commit
        else:
            left &= ~graph.contained(commit)


def summary(name: str, runs: list[tuple[Result, int, bool]]) -> str:
    named = fmean(list(r.accused) == [culprit] for r, culprit, _ in runs)
    held = fmean(culprit in (*r.accused, *r.candidates) for r, culprit, _ in runs)
    wrong = fmean(any(each != culprit for each in r.accused) for r, culprit, _ in runs)
    loose = sum(not tight for _, _, tight in runs)
    builds, pairs = median(r.builds for r, _, _ in runs), median(r.pairs for r, _, _ in runs)
    return f"{name:24} {named:6.1%} {held:14.1%} {wrong:6.1%} {loose:6} {builds:7g} {pairs:6g}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    noise.add_option(parser)
    parser.add_argument("--repo", required=True)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--plain-pairs", type=int, nargs="*", default=(1, 7), metavar="N")
    parser.add_argument("ranges", nargs="+", metavar="GOOD..BAD")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as cache:
        repo = open_repository(options.repo, Path(cache))
        graphs = [read_graph(repo, *map(repo.resolve, ends.split(".."))) for ends in options.ranges]
    hosts = list(noise.read(options.noise).values())
    runs: dict[str, list[tuple[Result, int, bool]]] = {}
    for seed in range(options.first_seed, options.first_seed + options.runs):
        world = World(graphs[seed // 2 % len(graphs)], hosts[seed % len(hosts)], seed)
        results = {"kbench": informed(world)}
        if seed % 5 == 0:
            results["  where weights mislead"] = results["kbench"]
        if seed % 5 == 1:
            results["  where short boots mislead"] = results["kbench"]
        results |= {f"plain, {n} pairs a step": plain(world, n) for n in options.plain_pairs}
        for name, result in results.items():
            runs.setdefault(name, []).append(
                (result, world.culprit, world.is_tight(result.candidates))
            )

    print(f"{options.runs} runs on {', '.join(f'{g.bad - g.good:,}' for g in graphs)} commits")
    print("Loose: runs with a candidate that builds, as its parents do. Builds and pairs: medians.")
    print(f"{'':24}  named  or candidate   wrong  loose  builds  pairs")
    for name, results_of in runs.items():
        print(summary(name, results_of))


if __name__ == "__main__":
    main()
