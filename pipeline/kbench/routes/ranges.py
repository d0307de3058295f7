"""The destinations of `pattern = "range"`: even steps between two addresses, less the misses."""

from ipaddress import ip_address

import numpy as np

from kbench.core.errors import UsageError
from kbench.core.scenarios import BATCH, ROUNDS, Scenario
from kbench.routes.stream import Stream
from kbench.routes.table import Numbers, Table, is_routed, numbers

_PASSES = 10
_MULTICAST = int(ip_address("224.0.0.0"))
# They ask the table whatever the address is. Their callers deal with multicast.
_TABLE_PROBES = ("fib_lookup", "fib_table_lookup")


def step_through(scenario: Scenario, table: Table) -> tuple[Numbers, Numbers]:
    """The warm-up, which repeats the first address, and the timed addresses."""
    wanted = scenario.operations
    if scenario.range:
        first, last = (int(ip_address(end)) for end in scenario.range)
    else:
        first, last = int(table.keys[0] >> 8), int(table.keys[-1] >> 8)
    span = max(last - first, 1)
    step = max(span // wanted, 1)
    places = numbers(table.family, np.arange(wanted)) * step % span
    # Each further pass starts elsewhere in the first step, to meet other routes.
    offsets = [0, *(step * int(part) >> 32 for part in Stream("range").below(1 << 32, _PASSES - 1))]
    hits = places[:0]
    for offset in offsets:
        hits = np.concatenate([hits, _hits(scenario, table, first + offset + places)])
        if len(hits) >= wanted:
            break
    if not len(hits):
        raise UsageError(f"the scenario {scenario.name}: no step through its range meets a route")
    count = max(min(wanted, len(hits) // BATCH * BATCH), BATCH * ROUNDS)
    return numbers(table.family, [first] * wanted), np.resize(hits, count)


def _hits(scenario: Scenario, table: Table, addresses: Numbers) -> Numbers:
    starts, ends = table.ranges()
    rows = np.searchsorted(starts, addresses, side="right") - 1
    covered: Numbers = addresses[(rows >= 0) & (addresses <= np.maximum.accumulate(ends)[rows])]
    asked = is_routed(table.family, covered, covered)
    if scenario.probe in _TABLE_PROBES:
        asked |= covered >= _MULTICAST
    return covered[asked]
