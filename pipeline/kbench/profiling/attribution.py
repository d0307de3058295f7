"""Decides which source line each instruction's cost is charged to."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

from kbench.core.profiles import Cost
from kbench.core.stacks import Frame, Sample, Stacks, total
from kbench.profiling.line_map import LineMap, LinePosition

Side = Literal["base", "head"]
SIGN: dict[Side, int] = {"base": -1, "head": 1}

# The cost of an atomic, a bit operation or the like is charged to the line that uses it.
_PRIMITIVES = (
    *("arch/", "include/asm-generic/", "include/linux/atomic", "include/linux/compiler"),
    *("include/linux/instrumented.h", "include/uapi/linux/swab.h"),
)


@dataclass(frozen=True)
class Charge:
    """A sample, and the line that it is charged to."""

    side: Side
    sample: Sample
    place: LinePosition
    function: str
    callee: str = ""

    @property
    def payer(self) -> tuple[LinePosition, str]:
        """The key that groups charges: the line, or the function if the code has no line."""
        return self.place, "" if self.place.file else self.function


def net(charges: Iterable[Charge]) -> Cost:
    """Return the head's cost minus the base's."""
    sides: dict[Side, list[Cost]] = {"head": [], "base": []}
    for each in charges:
        sides[each.side].append(each.sample.cost)
    return total(sides["head"], less=sides["base"])


def charge(base: Stacks | None, head: Stacks, diff: LineMap) -> list[Charge]:
    """Charge each instruction to its own source line.

    The exception is an instruction that runs, or no longer runs, because of the diff. It is charged
    to the innermost edited line that leads to it, through inlining or calls.
    """
    by_payer = defaultdict(list)
    for own, edited in [
        *(_candidates("base", base, diff.in_head) if base else ()),
        *_candidates("head", head, diff.of_head),
    ]:
        by_payer[own.payer].append((own, edited))
    return [each for candidates in by_payer.values() for each in _choose(candidates)]


def _candidates(
    side: Side, stacks: Stacks, locate: Callable[[str, int], LinePosition]
) -> list[tuple[Charge, Charge | None]]:
    """For each sample, return a charge to its own line, and one to an edited caller if any."""

    @cache
    def place(frame: Frame) -> LinePosition:
        return locate(frame.file, frame.line)

    found = []
    for sample in stacks.samples:
        inlined, stack = stacks.frames_at(sample.address), stacks.stack(sample)
        own = next((f for f in inlined[::-1] if not f.file.startswith(_PRIMITIVES)), inlined[0])
        edited = None
        for depth in reversed(range(len(stack))):
            if place(frame := stack[depth]).edit:
                callee = stack[depth + 1].function if stack[depth + 1 :] else ""
                edited = Charge(side, sample, place(frame), frame.function, callee)
                break
        found.append((Charge(side, sample, place(own), own.function), edited))
    return found


def _choose(candidates: Sequence[tuple[Charge, Charge | None]]) -> list[Charge]:
    """Charge one line's samples to edited callers, if those account for half of its change.

    If both sides reach the line through edited lines, the diff has only changed the path to it.
    """
    own = [each for each, _ in candidates]
    through = [edited for _, edited in candidates if edited]
    if len({each.side for each in through}) != 1:
        return own
    brought = net(through).ns
    if not brought or net(own).ns / brought < 0.5:
        return own
    return [edited or each for each, edited in candidates]


def main_callee(charges: Sequence[Charge]) -> str:
    """Return the callee that accounts for the largest part of one line's charges."""
    weights: Counter[str] = Counter()
    for each in charges:
        weights[each.callee] += SIGN[each.side] * round(each.sample.cost.ns * 1e6)
    return max(weights, key=lambda name: abs(weights[name]))
