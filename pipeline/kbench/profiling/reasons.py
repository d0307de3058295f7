"""Explains why the cost of code that the diff does not touch has changed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from kbench.core.profiles import LineCost
from kbench.profiling.attribution import Charge, Side, net

BothSides = Mapping[str, tuple[float, float]]  # the base's and the head's value, by name

_MUCH = 1 / 3  # there are reasons only if this share of the change is in untouched code
_LEAST_NS = 0.5
_MOST = 3  # at most this many structures, and this many functions, are named
_NOTICEABLE = 0.02  # a smaller relative change in the table's shape or in calls is not reported
_TABLE = {
    "average_depth": ("The trie is deeper", "The trie is shallower", "levels on average"),
    "size_kb": ("The trie is larger", "The trie is smaller", "KiB"),
    "slab_growth_kb": ("The routes take more memory", "The routes take less memory", "KiB"),
}
_EVENTS = (
    ("instructions", "instructions", 0.5),
    ("misses", "L2 misses", 0.01),
    ("mispredicts", "mispredicted branches", 0.05),
)


def reasons(charges: Sequence[Charge], shape: BothSides, structures: BothSides) -> tuple[str, ...]:
    """Return sentences on the table's shape, the sizes of structures, and functions' counts."""
    untouched = [each for each in charges if each.place.file and not each.place.edit]
    whole = net(charges).ns
    if abs(whole) < _LEAST_NS or net(untouched).ns / whole < _MUCH:
        return ()
    resized = [
        f"struct {name} has {'grown' if new > old else 'shrunk'} from {old:,} to {new:,} bytes."
        for name, (old, new) in structures.items()
        if old != new
    ]
    return (*_table(shape), *resized[:_MOST], *_functions(charges, untouched, whole))


def resized_structures(
    sizes: BothSides, lines: Sequence[LineCost], texts: Mapping[str, Sequence[str]]
) -> BothSides:
    """Keep the resized structures that these lines' files mention, the most mentioned first."""
    source = "\n".join(row for file in {each.file for each in lines} for row in texts.get(file, ()))
    named = {n: source.count(f"struct {n} ") for n, (old, new) in sizes.items() if old != new}
    return {n: sizes[n] for n in sorted(named, key=lambda n: (-named[n], n)) if named[n]}


def _differ(old: float, new: float) -> bool:
    return abs(new - old) > _NOTICEABLE * max(old, new)


def _table(shape: BothSides) -> Iterator[str]:
    for name, (more, less, unit) in _TABLE.items():
        if name in shape and _differ(*shape[name]):
            old, new = shape[name]
            yield f"{more if new > old else less}: {new:,.7g} {unit}, from {old:,.7g}."


def _functions(charges: Sequence[Charge], untouched: Sequence[Charge], whole: float) -> list[str]:
    calls: defaultdict[tuple[str, Side], float] = defaultdict(float)
    for each in charges:
        if each.sample.address.offset == 0:
            calls[each.sample.address.function, each.side] += each.sample.cost.instructions
    by_function = defaultdict(list)
    for each in untouched:
        by_function[each.sample.address.function].append(each)
    costs = {name: net(own) for name, own in by_function.items()}
    found = []
    for name in sorted(costs, key=lambda name: -costs[name].ns / whole)[:_MOST]:
        cost, old, new = costs[name], calls[name, "base"], calls[name, "head"]
        if cost.ns / whole < _MUCH / _MOST:
            break
        events = [
            f"{abs(count):.{1 if least >= 0.5 else 2}f} {'more' if count > 0 else 'fewer'} {noun}"
            for field, noun, least in _EVENTS
            if abs(count := getattr(cost, field)) >= least
        ]
        if _differ(old, new):
            what = f"is called {new:.3g} times for each operation, from {old:.3g}"
        elif events:
            what = f"has {', '.join(events)} for each operation"
        else:
            what = f"runs as much code, but waits {'longer' if cost.ns > 0 else 'less'} for memory"
        found.append(f"{name} {what} ({cost.ns:+.1f} modelled ns).")
    return found
