"""A load as init reads it: the layout of `struct plan` and `struct scenario` in init/guest.h."""

import struct

from kbench import catalog
from kbench.core.plan import INTERFACES, Load, Lookups
from kbench.core.scenarios import Scenario
from kbench.core.topology import Topology, router
from kbench.guest import phases, steps
from kbench.system.files import digest

_PLAN = struct.Struct("<32s5I")
_SCENARIO = struct.Struct("<43sx47sx15sx16s10I")

# The plan is padded to a multiple of this, which holds several scenarios. The kernel then takes
# the same pages for it whichever share the boot, and so puts the table at the same addresses.
_PADDING = {4: 4 << 20, 6: 8 << 20}


def address_size(load: Load) -> int:
    return 4 if load.family == 4 else 16


def _router(load: Load, scenario: Scenario, rules: int = 0, packets: bool = False) -> Topology:
    return router(
        load.family,
        rules,
        load.topology,
        load.next_hops,
        packets=packets,
        links=scenario.gateways or INTERFACES,
        forwarding=scenario.forwarding,
        neighbours=scenario.neighbours,
    )


def topology_of(load: Load, lookups: Lookups) -> Topology:
    """The router while one scenario runs."""
    scenario = lookups.workload.scenario
    packets = catalog.probe(scenario).kind in ("input", "forward")
    return _router(load, scenario, scenario.rules, packets)


def _destinations(lookups: Lookups) -> bytes:
    addresses = lookups.warmup, lookups.timed, lookups.check, lookups.leads
    return b"".join((*addresses, lookups.followed, lookups.expected))


def _body(load: Load) -> bytes:
    """The router's steps, each scenario with its steps, the primer, and the destinations."""
    if phases.script_of(load):
        return b"".join((*steps.build(router(load.family)), phases.encode(load)))
    bare = _router(load, load.lookups[0].workload.scenario)
    topologies = [topology_of(load, each) for each in load.lookups]
    earlier: list[Topology | None] = [bare if load.primer else None, *topologies]
    setup = b"".join(steps.build(bare))
    changes = [b"".join(steps.prepare(*pair)) for pair in zip(topologies, earlier, strict=False)]

    end = _PLAN.size + len(setup) + sum(_SCENARIO.size + len(each) for each in changes)
    parts, width = [setup], address_size(load)
    offsets: dict[bytes, int] = {}
    primer = len(load.primer) // width, end
    end += len(load.primer)
    for lookups, topology, change in zip(load.lookups, topologies, changes, strict=True):
        scenario, destinations = lookups.workload.scenario, _destinations(lookups)
        if not (seen := destinations in offsets):
            offsets[destinations] = end
            end += len(destinations)
        header = _SCENARIO.pack(
            scenario.name.encode(),
            scenario.probe.encode(),
            topology.ingress.encode(),
            topology.sender.packed,
            seen,
            *(len(each) // width for each in (lookups.warmup, lookups.timed, lookups.check)),
            len(lookups.followed),
            offsets[destinations],
            *primer,
            scenario.cpus,
            len(lookups.leads) // width,
        )
        primer = 0, 0
        parts += [header, change]
    return b"".join((*parts, load.primer, *offsets))


def load_id(load: Load) -> str:
    """Init repeats this in its record, so that no console is taken for another boot's."""
    return digest(load.routes, load.check, _body(load))


def encode(load: Load, *, poweroff: bool) -> bytes:
    parts = len(phases.phases(load) if phases.script_of(load) else load.lookups)
    counts = (load.family, load.route_count, load.check_count, parts, poweroff)
    plan = _PLAN.pack(load_id(load).encode(), *counts) + _body(load)
    return plan + bytes(-len(plan) % _PADDING[load.family])
