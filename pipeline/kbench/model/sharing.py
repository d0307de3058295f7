"""Names the functions that use cache lines which another CPU writes, and the fields."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from kbench.core.errors import BootError
from kbench.core.metrics import SHARED_READS, SHARED_WRITES
from kbench.core.records import Reading, SharedLine
from kbench.model.report import Simulation, Use
from kbench.model.symbols import Symbols

UNNAMED = "allocated memory"

Objects = Sequence[tuple[int, int, str]]  # the guest reports an address, a size and a name


def with_sharing(
    reading: Reading, simulation: Simulation, symbols: Symbols, objects: Objects
) -> Reading:
    if not simulation.contending_operations:
        raise BootError("the guest's other CPUs ran nothing while the first was timed")
    writes, reads = (
        shared_lines(uses, simulation.operations, symbols, objects)
        for uses in (simulation.writes, simulation.reads)
    )
    totals = {
        name: (round(sum((each.lines for each in lines), 0.0), 4),)
        for name, lines in ((SHARED_WRITES, writes), (SHARED_READS, reads))
    }
    return replace(
        reading, metrics=reading.metrics | totals, shared_writes=writes, shared_reads=reads
    )


def shared_lines(
    uses: Sequence[Use], operations: int, symbols: Symbols, objects: Objects
) -> tuple[SharedLine, ...]:
    """The most frequent use comes first."""

    def name(address: int) -> tuple[str, int]:
        known = ((name, address - at) for at, size, name in objects if at <= address < at + size)
        return next(known, None) or symbols.variable(address) or (UNNAMED, 0)

    totals: Counter[tuple[str, str, int]] = Counter()
    for site, address, count in uses:
        totals.update({(symbols.function(site), *name(address)): count})
    return tuple(
        SharedLine(
            function=function,
            object=target,
            offset=offset,
            field=symbols.field(target, offset),
            lines=round(count / operations, 6),
        )
        for (function, target, offset), count in sorted(totals.items(), key=lambda t: (-t[1], t[0]))
    )
