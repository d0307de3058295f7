"""Random commit graphs with merges, and side branches that start before the good end."""

import random

from kbench.bisection.search.graph import CommitGraph


def random_graph(seed, old=8, new=50):
    rng = random.Random(seed)
    parents = {0: []} | {number: [number - 1] for number in range(1, old)}
    tips = [old - 1]
    while len(parents) < old + new or len(tips) > 1:
        number, roll = len(parents), rng.random()
        if len(tips) > 1 and (roll < 0.15 or number >= old + new):
            parents[number] = [tips.pop(0), tips.pop()]
            tips.insert(0, number)
        elif roll < 0.3:
            parents[number] = [rng.randrange(number)]
            tips.append(number)
        else:
            branch = rng.randrange(len(tips))
            parents[number], tips[branch] = [tips[branch]], number
    named = [(str(number), [*map(str, each)]) for number, each in parents.items()]
    return CommitGraph(dict(named[:old]), dict(named[old:]))


def ancestors(graph, commit):
    found, pending = set(), [commit]
    while pending:
        if (each := pending.pop()) not in found:
            found.add(each)
            pending += graph.parents[each]
    return found
