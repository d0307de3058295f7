"""Chooses the functions whose source lines are looked up, since each may need a compile."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import pairwise

from kbench.model.symbols import UNKNOWN
from kbench.profiling.attribution import SIGN, Side
from kbench.profiling.recording import Recording

BRIEF_FUNCTIONS = 8
_LEAST_SHARE_OF_TIME = 0.001
_LEAST_SHARE_OF_CHANGE = 0.05


def hot_functions(recordings: Iterable[Recording]) -> list[str]:
    """Return the functions that take noticeable time and their callers, the slowest first."""
    samples = [each for recording in recordings for each in recording.samples]
    own: Counter[str] = Counter()
    inclusive: Counter[str] = Counter()
    for each in samples:
        picoseconds = round(each.cost.ns * 1000)
        own[each.address.function] += picoseconds
        inclusive.update({a.function: picoseconds for a in (*each.callers, each.address)})
    least = _LEAST_SHARE_OF_TIME * own.total()
    hot = (name for name, time in inclusive.items() if time >= least and name != UNKNOWN)
    return sorted(hot, key=lambda name: (-own[name], name))


def changed_functions(recordings: Mapping[Side, Recording]) -> list[str]:
    """Return the functions whose time changed most, then their callers that may be edited."""
    time: dict[str, float] = defaultdict(float)
    instructions: dict[str, float] = defaultdict(float)
    paths: dict[Side, set[tuple[str, ...]]] = {"base": set(), "head": set()}
    for side, recording in recordings.items():
        for each in recording.samples:
            name = each.address.function
            time[name] += SIGN[side] * each.cost.ns
            instructions[name] += SIGN[side] * each.cost.instructions
            paths[side].add((*(caller.function for caller in each.callers), name))
    least = _LEAST_SHARE_OF_CHANGE * sum(map(abs, time.values()))
    changed = sorted((n for n in time if abs(time[n]) > least), key=lambda n: (-abs(time[n]), n))
    old, new = ({call for path in side for call in pairwise(path)} for side in paths.values())
    callers = {
        caller
        for path in paths["base"] | paths["head"]
        if path[-1] in changed
        for caller, callee in pairwise(path)
        if (caller, callee) in old ^ new or abs(instructions[caller]) >= 0.5
    }
    names = dict.fromkeys([*changed, *sorted(callers)])
    return [name for name in names if name != UNKNOWN][:BRIEF_FUNCTIONS]
