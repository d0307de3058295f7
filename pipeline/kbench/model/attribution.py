"""Where an average operation spends its modelled time."""

from collections import Counter, defaultdict
from collections.abc import Callable

from kbench.core.grouping import grouped
from kbench.core.records import FunctionCost
from kbench.model.profile import STALLS, CpuProfile
from kbench.model.report import Simulation


def events_per_operation(simulation: Simulation) -> dict[str, float]:
    total = simulation.total(simulation.sites)
    return {
        event: round(count / simulation.operations, 4) for event, count in _in_ns(total).items()
    }


def function_costs(
    simulation: Simulation, profile: CpuProfile, function_at: Callable[[int], str]
) -> tuple[FunctionCost, ...]:
    """With the release of results and the deferred work. The most expensive comes first."""
    sites = grouped((function_at(each[0]), each) for each in (*simulation.sites, *simulation.rest))
    totals = {name: simulation.total(own) for name, own in sites.items()}
    costs = [
        FunctionCost(
            name=name,
            instructions=round(events["instructions"] / simulation.operations, 3),
            misses=round(events["l2_misses"] / simulation.operations, 3),
            modelled_ns=round(profile.nanoseconds(_in_ns(events)) / simulation.operations, 3),
        )
        for name, events in totals.items()
    ]
    return tuple(sorted(costs, key=lambda cost: (-cost.modelled_ns, cost.name)))


def _in_ns(events: Counter[str]) -> dict[str, float]:
    """The plugin counts its stalls in picoseconds."""
    found: defaultdict[str, float] = defaultdict(float, events)
    if "stall_ps" in found:
        found[STALLS] = found.pop("stall_ps") / 1000
    return found
