"""The time and memory that a search takes apart from its builds and boots, on a real history.

    python benchmarks/planning.py --repo LINUX GOOD..BAD

Nothing is built. The build's inputs are taken to be all sources in the folders that a small kernel
draws on, which is more than it reads, and the slowdown is simulated on a commit in the middle.
"""

import argparse
import os
import re
import resource
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kbench.bisection.history import read_graph
from kbench.bisection.search.belief import Difference
from kbench.bisection.search.strategy import Goal, Measure, StepSearch
from kbench.bisection.suspects import Suspects
from kbench.bisection.tester import BuildFacts
from kbench.build.inputs import Inputs
from kbench.core.records import FunctionCost
from kbench.source.mirror import open_repository
from kbench.source.repository import Repository

READ = re.compile(
    r"(arch/x86/(kernel|mm|lib|include/asm)|drivers/(base|tty)|fs|fs/(proc|sysfs)|init|kernel|lib|mm"
    r"|include/(linux|net|asm-generic)|net|net/(core|ipv4|ipv6|netlink))/[^/]*\.[chS]"
)
PROFILE = [
    FunctionCost(name=name, instructions=100, misses=1, modelled_ns=25)
    for name in ("fib_table_lookup", "check_leaf", "fib_rules_lookup", "fib4_rule_action")
]


def inputs_of(repo: Repository, commit: str) -> Inputs:
    read = {path: 1 for path in repo.listing(commit) if READ.fullmatch(path)}
    return Inputs(read, frozenset({"", *(path.rpartition("/")[0] for path in read)}), ())


@contextmanager
def timed(name: str) -> Iterator[None]:
    start, cpu = time.monotonic(), sum(os.times()[:4])
    yield
    print(f"{name:28} {time.monotonic() - start:6.1f} s, CPU {sum(os.times()[:4]) - cpu:5.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repo", required=True)
    parser.add_argument("range", metavar="GOOD..BAD")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as cache:
        repo = open_repository(options.repo, Path(cache))
        good, bad = map(repo.resolve, options.range.split(".."))
        builds = [BuildFacts(inputs_of(repo, end)) for end in (good, bad)]
        with timed("all planning"):
            with timed("  read the graph"):
                graph = read_graph(repo, good, bad)
            with timed("  weigh the commits"):
                suspects = Suspects(repo, graph, *builds)
                weights = suspects.weights("fib_lookup", PROFILE[:1], PROFILE)
            with timed("  choose every test"):
                culprit = (graph.good + graph.bad + 1) // 2
                slow = graph.containing(culprit)
                goal = Goal(Difference(graph.good, graph.bad, 25.0), threshold=5.0)
                search = StepSearch(graph, weights, goal, suspects.seconds)
                while isinstance(action := search.next(), Measure):
                    search.record(Difference(graph.good, action.commit, 25.0 * slow[action.commit]))

    ours, gits = (
        resource.getrusage(who).ru_maxrss // 1024
        for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    found = "found" if action and action.commit == culprit else "MISSED"
    tests = len(search.belief.contents) - 2
    print(f"{graph.bad - graph.good:,} commits; the simulated culprit was {found} in {tests} tests")
    print(f"peak memory: kbench {ours} MB, git {gits} MB with the pack files that it maps")


if __name__ == "__main__":
    main()
