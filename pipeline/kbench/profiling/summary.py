"""Adds up the charges by function, by line and by instruction."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from kbench.core.profiles import Cost, FunctionShare, InstructionCost, LineCost
from kbench.core.stacks import total
from kbench.model.symbols import Symbols
from kbench.profiling import binutils
from kbench.profiling.attribution import Charge, Side, main_callee, net
from kbench.profiling.excerpts import WIDEST
from kbench.profiling.line_map import LinePosition

K = TypeVar("K", bound=Hashable)
C = TypeVar("C", bound=Cost)
Texts = Mapping[Side, Mapping[str, Sequence[str]]]  # the lines of each file

_INSTRUCTIONS = 12  # this many of a line's most expensive instructions are shown for each side


def _grouped(charges: Iterable[Charge], key: Callable[[Charge], K]) -> dict[K, list[Charge]]:
    groups = defaultdict(list)
    for each in charges:
        groups[key(each)].append(each)
    return groups


def _figures(cost: Cost) -> dict[str, Any]:
    """Round each field. Adding 0.0 turns -0.0 into 0.0."""
    return {name: round(getattr(cost, name), 4) + 0.0 for name in Cost.__struct_fields__}


def _ranked(costs: Iterable[C]) -> tuple[C, ...]:
    """Sort by size. A change in the direction of the total counts double."""
    found = [each for each in costs if each.ns or each.instructions]
    way = 1 if sum(each.ns for each in found) >= 0 else -1
    return tuple(sorted(found, key=lambda c: (-abs(c.ns) * (2 if c.ns * way > 0 else 1), repr(c))))


def functions(charges: Sequence[Charge]) -> tuple[FunctionShare, ...]:
    groups = _grouped(charges, lambda each: each.sample.address.function)
    return _ranked(FunctionShare(function=f, **_figures(net(own))) for f, own in groups.items())


def lines(charges: Sequence[Charge], texts: Texts) -> tuple[LineCost, ...]:
    def text(place: LinePosition) -> str:
        file = texts["base" if place.edit == "removed" else "head"].get(place.file, ())
        return file[place.line - 1][:WIDEST] if 0 < place.line <= len(file) else ""

    return _ranked(
        LineCost(
            **place._asdict(),
            function=max(own, key=lambda each: each.side == "head").function,
            callee=main_callee(own),
            text=text(place),
            **_figures(net(own)),
        )
        for (place, _), own in _grouped(charges, lambda each: each.payer).items()
    )


def instructions(
    charges: Sequence[Charge], of: Sequence[LineCost], symbols: Mapping[Side, Symbols]
) -> Iterator[InstructionCost]:
    """Disassemble the instructions of the lines in `of`, for each side that is in `symbols`."""
    groups = _grouped(charges, lambda each: (each.payer, each.side))
    for line in of:
        place = LinePosition(line.file, line.line, line.edit)
        for side, table in symbols.items():
            own = groups.get(((place, "" if line.file else line.function), side), ())
            by_code = _grouped(own, lambda each: (each.sample.address, each.sample.code))
            costs = {key: total(c.sample.cost for c in same) for key, same in by_code.items()}
            kept = sorted(sorted(costs, key=lambda key: (-costs[key].ns, key))[:_INSTRUCTIONS])
            texts = binutils.disassemble([(at.absolute, code) for at, code in kept], table.spell)
            for (address, code), text in zip(kept, texts, strict=True):
                yield InstructionCost(
                    **place._asdict(),
                    side=side,
                    symbol=address.symbol,
                    offset=address.offset,
                    text=text,
                    **_figures(costs[address, code]),
                )
