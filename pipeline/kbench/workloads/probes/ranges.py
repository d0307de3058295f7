"""The destinations of `pattern = "range"`: even steps between two addresses, less the misses."""

from ipaddress import ip_address

import numpy as np
from numpy.typing import NDArray

from kbench.core.errors import UsageError
from kbench.core.scenarios import BATCH, ROUNDS
from kbench.routes.stream import RandomStream
from kbench.routes.table import Numbers, RouteTable, is_routed, numbers
from kbench.workloads.probes.scenario import ProbeScenario

_PASSES = 10
_MULTICAST = int(ip_address("224.0.0.0"))
# These probes ask the table for any address, since in the kernel their callers handle multicast.
_TABLE_PROBES = ("fib_lookup", "fib_table_lookup")


def step_through(scenario: ProbeScenario, table: RouteTable) -> tuple[Numbers, Numbers, Numbers]:
    """Returns the warm-up, which repeats the first address, the timed addresses, and their leads.

    A lead is the step before a hit, if that was a miss. It has walked much the same path.
    """
    wanted = scenario.operations
    if scenario.range:
        first, last = (int(ip_address(end)) for end in scenario.range)
    else:
        first, last = int(table.keys[0] >> 8), int(table.keys[-1] >> 8)
    span = max(last - first, 1)
    step = max(span // wanted, 1)
    places = numbers(table.family, np.arange(wanted)) * step % span
    # Each further pass starts elsewhere in the first step, to meet other routes.
    offsets = [
        0,
        *(step * int(part) >> 32 for part in RandomStream("range").below(1 << 32, _PASSES - 1)),
    ]
    hits = places[:0]
    for offset in offsets:
        steps = first + offset + places
        hits = np.concatenate([hits, steps[_is_hit(scenario, table, steps)]])
        if len(hits) >= wanted:
            break
    if not len(hits):
        raise UsageError(f"the scenario {scenario.name}: no step through its range meets a route")
    count = max(min(wanted, len(hits) // BATCH * BATCH), BATCH * ROUNDS)
    warmup, timed = numbers(table.family, [first] * wanted), np.resize(hits, count)
    before = np.maximum(timed - step, first)
    missed = ~_is_hit(scenario, table, before)
    return warmup, timed, np.where(missed, before, warmup[:count]) if missed.any() else timed[:0]


def _is_hit(scenario: ProbeScenario, table: RouteTable, addresses: Numbers) -> NDArray[np.bool_]:
    starts, ends = table.ranges()
    rows = np.searchsorted(starts, addresses, side="right") - 1
    hit: NDArray[np.bool_] = (rows >= 0) & (addresses <= np.maximum.accumulate(ends)[rows])
    covered = addresses[hit]
    asked = is_routed(table.family, covered, covered)
    hit[hit] = asked | (covered >= _MULTICAST) if scenario.function in _TABLE_PROBES else asked
    return hit
