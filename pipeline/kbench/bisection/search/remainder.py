"""Lists the ranges that hold the part of a change for which no commit is named."""

import numpy as np

from kbench.bisection.search.strategy import SMALL_SHARE, StepSearch


def remainders(search: StepSearch) -> list[tuple[int, int, float]]:
    """The base, head and change of each such range, along a line of measured commits."""
    graph, belief = search.graph, search.belief
    accepted = {*search.goal.accepted} - search.accepted_and_fixed
    explained = np.isin(belief.member, [*search.culprits, *search.candidates, *accepted])
    steps = belief.posterior.likeliest * ~explained
    least = min(search.goal.threshold, SMALL_SHARE * search.whole) / 2
    if search.culprits or search.candidates:
        least = max(least, search.goal.threshold / 2)

    in_range = graph.in_range[belief.member]
    found = []
    head = graph.bad
    while head != graph.good:
        earlier = (each for each in belief.contents if each < head and belief.contents[head][each])
        base = max([graph.good, *earlier])
        delta = float(steps @ (in_range * (belief.groups_in(head) - belief.groups_in(base))))
        if abs(delta) > least:
            found.append((base, head, delta))
        head = base

    # What the good end has and the bad end lacks counts towards the difference as well.
    lacking = -float(steps @ (1 - belief.groups_in(graph.bad)))
    if abs(lacking) > least:
        found.append((graph.good, int(graph.fork[graph.bad]), lacking))
    return found[::-1]
