"""Groups scenarios into boots, and builds the table and the destinations of each."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from kbench.core.grouping import grouped
from kbench.core.scenarios import BATCH, LOOKUPS
from kbench.core.topology import VICTIM
from kbench.routes import next_hops
from kbench.routes.identity import TableChoice, Tables
from kbench.routes.next_hops import Assignment
from kbench.routes.table import BITS, Numbers, RouteTable, numbers, pack
from kbench.system import progress
from kbench.workloads.probes import destinations, ranges
from kbench.workloads.probes.destinations import Destinations
from kbench.workloads.probes.load import ProbeLoad
from kbench.workloads.probes.lookups import Lookups
from kbench.workloads.probes.scenario import ProbeScenario, root_of
from kbench.workloads.scripts.root import Root


def loads(scenarios: Iterable[ProbeScenario], tables: Tables) -> Iterator[ProbeLoad]:
    """One load for each distinct table and router."""
    sharing = grouped((each.table_choice(tables), each) for each in scenarios)
    for choice, group in sharing.items():
        yield from _loads_of_table(tables.build(choice, group[0].name), choice, group, tables)


class _RouterKey(NamedTuple):
    """Scenarios of one table share a boot if this is equal."""

    topology: str
    cpus: int
    own_next_hops: bool
    gateways: int | None
    forwarding: bool
    neighbours: bool
    attacked: bool
    sysctls: tuple[tuple[str, str], ...]
    # The name of a scenario that times first lookups, which no other may make before it, or of one
    # that changes the table or the router.
    alone: str


def _router_key(table: RouteTable, scenario: ProbeScenario) -> _RouterKey:
    # A shared probe checks that two flows to one address agree, which multipath would undo.
    fits = scenario.topology == "plain" and scenario.probe.kind != "shared"
    return _RouterKey(
        scenario.topology,
        scenario.cpus,
        fits and bool(table.groups) and not scenario.gateways,
        scenario.gateways,
        scenario.forwarding,
        scenario.neighbours,
        scenario.attacked,
        tuple((scenario.sysctls or {}).items()),
        scenario.name
        if (table.family, scenario.pattern) == (6, "range") or scenario.changes or scenario.setup
        else "",
    )


def _loads_of_table(
    table: RouteTable, choice: TableChoice, scenarios: list[ProbeScenario], tables: Tables
) -> Iterator[ProbeLoad]:
    width = BITS[table.family] // 8
    chosen = destinations.choose(table, choice.seed)
    boots = grouped((_router_key(table, each), each) for each in scenarios)

    for key, group in boots.items():
        group.sort(key=lambda scenario: scenario.rules)
        hops = _next_hops(table, choice, key)
        routes = table.packed(hops.numbers)
        root = root_of(group[0], tables)
        lookups = tuple(_lookups(table, hops, routes, choice, e, chosen, root) for e in group)
        check = primer = b""
        if key.topology == "plain" and not root:  # in the others, every packet is followed instead
            rows, served = destinations.one_for_each(table)
            check = pack(served << 8 | numbers(table.family, hops.numbers[rows]), width + 1)
        # The primer does what a scenario with the usual destinations would do by coming first.
        usual = (group[0].pattern, group[0].operations) == ("random", LOOKUPS)
        plain = key.topology == "plain" and key.cpus == 1 and not key.alone
        if table.family == 6 and plain and not usual:
            primer = b"" if hops.spreads else pack(chosen.warmup, width)
            primer += pack(chosen.timed, width)
        yield ProbeLoad(table.family, routes, lookups, check, primer, hops.next_hops, root)


def _next_hops(table: RouteTable, choice: TableChoice, key: _RouterKey) -> Assignment:
    if key.gateways:
        return next_hops.among(table, key.gateways)
    if not key.own_next_hops:
        return next_hops.in_turn(table)
    hops = next_hops.own(table)
    if hops.moved:
        progress.say(
            f"{choice.source} has more next hops than the guest can hold: "
            f"{hops.moved:,} of {len(table):,} IPv{table.family} routes get others than their own"
        )
    return hops


def _lookups(
    table: RouteTable,
    hops: Assignment,
    routes: bytes,
    choice: TableChoice,
    scenario: ProbeScenario,
    chosen: Destinations,
    root: Root | None,
) -> Lookups:
    width, kind = BITS[table.family] // 8, scenario.probe.kind
    chosen = chosen.cut_to(scenario.operations)
    leads = b""
    if scenario.pattern == "range":
        warmup, timed, misses = ranges.step_through(scenario, table)
        leads = pack(misses, width) if kind == "lookup" else b""
    else:
        warmup, timed = destinations.follow(scenario.pattern, table, chosen)
    check = chosen.check
    if scenario.traffic == "blackholed":
        victim = numbers(table.family, [int(VICTIM[table.family])])
        warmup, timed, check = (np.resize(victim, len(each)) for each in (warmup, timed, check))
    if table.family == 6 and (scenario.topology != "plain" or hops.spreads):
        warmup = timed  # each path of a route gets its per-CPU copy from its first packet
    addresses = pack(warmup, width), pack(timed, width)
    content = [routes, *addresses, leads] if leads else [routes, *addresses]
    content += [root.digest.encode()] if root else []
    workload = scenario.workload(choice, len(table), *content, *_router_traits(scenario, hops))

    def expected(addresses: Numbers) -> bytes:
        if scenario.traffic == "blackholed":
            return bytes(len(addresses))
        return pack(hops.numbers[table.match(addresses)], 1)

    followed = expected(timed) if scenario.probe.forwards else b""
    if scenario.cpus > 1:  # the guest names the first routes that its check meets
        check = np.concatenate([timed[:BATCH], check])
    elif scenario.pattern == "range":
        check = np.concatenate([timed[:: len(timed) // 100], check])
    changes = b""
    if scenario.changes:
        hosts = destinations.beside(table, timed, np.concatenate([warmup, timed, check]))
        length = bytes([BITS[table.family], 0])
        changes = b"".join(int(each).to_bytes(width) + length for each in hosts)
    checked = pack(check, width), expected(check)
    return Lookups(workload, *addresses, *checked, followed, leads, changes)


def _router_traits(scenario: ProbeScenario, hops: Assignment) -> Iterator[str]:
    """How the router differs from the usual one. Stored digests depend on these very words."""
    if (scenario.topology, scenario.cpus) != ("plain", 1):
        yield f"{scenario.topology} {scenario.cpus}"
    for each in hops.next_hops:
        yield f"{each.gateways} {each.weights}"
    if not scenario.forwarding:
        yield "no forwarding"
    if not scenario.neighbours:
        yield "no neighbours"
    if scenario.gateways:
        yield "a link for each gateway"
    if scenario.traffic:
        yield scenario.traffic
    if scenario.changes:
        yield "changes"
    for name, value in (scenario.sysctls or {}).items():
        yield f"{name}={value}"
