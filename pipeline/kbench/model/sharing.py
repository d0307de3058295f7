"""Names the functions that write to cache lines which another CPU writes too, and the objects."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from kbench.core.errors import BootError
from kbench.core.metrics import SHARED_WRITES
from kbench.core.records import Reading, SharedWrite
from kbench.model.report import Simulation
from kbench.model.symbols import Symbols

UNNAMED = "allocated memory"

Objects = Sequence[tuple[int, int, str]]  # the guest reports an address, a size and a name


def with_sharing(
    reading: Reading, simulation: Simulation, symbols: Symbols, objects: Objects
) -> Reading:
    if not simulation.contending_operations:
        raise BootError("the guest's other CPUs ran nothing while the first was timed")
    writes = shared_writes(simulation, symbols, objects)
    total = round(sum((each.lines for each in writes), 0.0), 4)
    metrics = reading.metrics | {SHARED_WRITES: (total,)}
    return replace(reading, metrics=metrics, shared_writes=writes)


def shared_writes(
    simulation: Simulation, symbols: Symbols, objects: Objects
) -> tuple[SharedWrite, ...]:
    """The most frequent write comes first."""

    def name(address: int) -> tuple[str, int]:
        known = ((name, address - at) for at, size, name in objects if at <= address < at + size)
        return next(known, None) or symbols.variable(address) or (UNNAMED, 0)

    totals: Counter[tuple[str, str, int]] = Counter()
    for site, address, operations in simulation.shared:
        totals[symbols.function(site), *name(address)] += operations
    return tuple(
        SharedWrite(
            function=function, object=target, offset=offset, lines=count / simulation.operations
        )
        for (function, target, offset), count in sorted(totals.items(), key=lambda t: (-t[1], t[0]))
    )
