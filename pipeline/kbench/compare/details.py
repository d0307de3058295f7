"""Where two measurements differ: in which functions, and in which shared cache lines."""

from collections.abc import Sequence

from msgspec.structs import replace

from kbench.core.records import FunctionCost, SharedLine

_SMALLEST_NS = 0.05  # a function's change below this is rounding
_FEWEST_LINES = 0.005


def function_changes(
    base: Sequence[FunctionCost], head: Sequence[FunctionCost]
) -> tuple[FunctionCost, ...]:
    """Subtract the base's cost from the head's for each function. The largest change is first."""
    absent = FunctionCost(name="", instructions=0, misses=0, modelled_ns=0)
    before, after = ({cost.name: cost for cost in side} for side in (base, head))
    changes = []
    for name in sorted(before.keys() | after.keys()):
        old, new = before.get(name, absent), after.get(name, absent)
        if abs(new.modelled_ns - old.modelled_ns) >= _SMALLEST_NS:
            changes.append(
                FunctionCost(
                    name=name,
                    instructions=round(new.instructions - old.instructions, 3),
                    misses=round(new.misses - old.misses, 3),
                    modelled_ns=round(new.modelled_ns - old.modelled_ns, 3),
                )
            )
    return tuple(sorted(changes, key=lambda change: -abs(change.modelled_ns)))


def shared_line_changes(
    base: Sequence[SharedLine], head: Sequence[SharedLine]
) -> tuple[SharedLine, ...]:
    """Do the same for each function and field. A field that only moved is no change."""
    changes: dict[tuple[str, str, str], SharedLine] = {}
    for sign, side in (1, head), (-1, base):
        for use in side:
            key = use.function, use.object, use.field
            known = changes.get(key, replace(use, lines=0.0))
            changes[key] = replace(known, lines=round(known.lines + sign * use.lines, 4))
    changed = (each for each in changes.values() if abs(each.lines) >= _FEWEST_LINES)
    return tuple(sorted(changed, key=lambda change: -abs(change.lines)))
