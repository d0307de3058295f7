"""From scenarios to the tables and destinations that a guest is given."""

from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kbench import catalog
from kbench.core.errors import UsageError
from kbench.core.plan import Load, Lookups
from kbench.core.records import Workload
from kbench.core.scenarios import BATCH, LOOKUPS, Scenario
from kbench.routes import destinations, next_hops, ranges, regular, synthetic
from kbench.routes.destinations import Destinations
from kbench.routes.identity import VERSION, TableChoice, table_choice
from kbench.routes.next_hops import Assignment
from kbench.routes.reading import RouteFile, read_routes
from kbench.routes.stream import Stream
from kbench.routes.table import BITS, Numbers, Table, gateway, numbers, pack
from kbench.system import progress
from kbench.system.files import digest


def prepare(
    scenarios: Iterable[Scenario],
    routes_file: Path | None,
    route_count: int | None,
    routes_format: str | None = None,
) -> list[Load]:
    """One load for each distinct table and router. No scenario's part depends on the others."""
    sharing: dict[TableChoice, list[Scenario]] = {}
    for scenario in scenarios:
        choice = table_choice(scenario, routes_file, route_count, routes_format)
        sharing.setdefault(choice, []).append(scenario)
    read_once = cache(read_routes)
    loads: list[Load] = []
    for choice, group in sharing.items():
        if choice.file:
            table = _from_file(read_once(choice.file, choice.format), choice, group[0])
        else:
            table = _generate(choice)
        if choice.default_route:
            table = table.with_default_route()
        source = choice.file.name if choice.file else "synthetic"
        loads += (
            [_control_load(table, source, group)] if choice.script else _loads(table, source, group)
        )
    return loads


def _generate(choice: TableChoice) -> Table:
    size = choice.size
    assert size is not None
    match choice.kind:
        case "internet":
            return synthetic.internet(choice.family, size, choice.seed)
        case "host":
            return regular.hosts(choice.family, size, choice.seed)
        case "subnet":
            return regular.subnet(choice.family, size, choice.seed)
        case "48":
            return regular.sites(size, choice.seed)


def _from_file(content: RouteFile, choice: TableChoice, scenario: Scenario) -> Table:
    whole = content.tables[choice.family]
    table = whole.routed()
    family = f"IPv{choice.family}"
    if not len(table):
        lack = f"only {family} routes to reserved addresses" if len(whole) else f"no {family} route"
        raise UsageError(f"{choice.file} has {lack}, so {scenario.name} cannot run on it")
    if len(table) < len(whole):
        progress.say(
            f"leaving out {len(whole) - len(table):,} {family} routes of {choice.file} "
            "that lead to loopback, link-local, multicast or the guest's own addresses"
        )
    if choice.size is None:
        return table
    if choice.size > len(table) and not choice.script:
        progress.say(f"{choice.file} has only {len(table):,} {family} routes; using them all")
    return table.sample(choice.size, choice.seed)


class _Boot(NamedTuple):
    """Scenarios of one table share a boot if this is equal."""

    topology: str
    cpus: int
    own_next_hops: bool
    gateways: int | None
    forwarding: bool
    neighbours: bool
    alone: str  # the name of one that times first lookups, which no other may make before it


def _boot(table: Table, scenario: Scenario) -> _Boot:
    # A shared probe checks that two flows to one address agree, which multipath would undo.
    fits = scenario.topology == "plain" and catalog.probe(scenario).kind != "shared"
    return _Boot(
        scenario.topology,
        scenario.cpus,
        fits and bool(table.groups) and not scenario.gateways,
        scenario.gateways,
        scenario.forwarding,
        scenario.neighbours,
        scenario.name if (table.family, scenario.pattern) == (6, "range") else "",
    )


def _loads(table: Table, source: str, scenarios: list[Scenario]) -> Iterator[Load]:
    width = BITS[table.family] // 8
    chosen = destinations.choose(table, scenarios[0].seed)
    boots: dict[_Boot, list[Scenario]] = {}
    for scenario in scenarios:
        boots.setdefault(_boot(table, scenario), []).append(scenario)

    for boot, group in boots.items():
        group.sort(key=lambda scenario: scenario.rules)
        if boot.gateways:
            hops = next_hops.among(table, boot.gateways)
        else:
            hops = _own_next_hops(table, source) if boot.own_next_hops else next_hops.in_turn(table)
        routes = table.packed(hops.numbers)
        lookups = tuple(_lookups(table, hops, routes, source, each, chosen) for each in group)
        every = primer = b""
        if boot.topology == "plain":  # in the others, every packet is followed instead
            rows, served = destinations.one_for_each(table)
            every = pack(served << 8 | numbers(table.family, hops.numbers[rows]), width + 1)
        # What a scenario with the usual destinations would do by coming first.
        usual = (group[0].pattern, group[0].operations) == ("random", LOOKUPS)
        if (table.family, boot.topology, boot.cpus, boot.alone) == (
            6,
            "plain",
            1,
            "",
        ) and not usual:
            primer = (b"" if hops.spreads else pack(chosen.warmup, width)) + pack(
                chosen.timed, width
            )
        yield Load(table.family, routes, lookups, every, primer, hops.next_hops)


def _own_next_hops(table: Table, source: str) -> Assignment:
    hops = next_hops.own(table)
    if hops.moved:
        progress.say(
            f"{source} has more next hops than the guest can hold: "
            f"{hops.moved:,} of {len(table):,} IPv{table.family} routes get others than their own"
        )
    return hops


def _lookups(
    table: Table,
    hops: Assignment,
    routes: bytes,
    source: str,
    scenario: Scenario,
    chosen: Destinations,
) -> Lookups:
    width, probe = BITS[table.family] // 8, catalog.probe(scenario)
    chosen = chosen.cut_to(scenario.operations)
    leads = b""
    if scenario.pattern == "range":
        warmup, timed, misses = ranges.step_through(scenario, table)
        leads = pack(misses, width) if probe.kind == "lookup" else b""
    else:
        warmup, timed = destinations.follow(scenario.pattern, table, chosen)
    if table.family == 6 and (scenario.topology != "plain" or hops.spreads):
        warmup = timed  # each path of a route gets its per-CPU copy from its first packet
    addresses = pack(warmup, width), pack(timed, width)
    usual = (scenario.topology, scenario.cpus) == ("plain", 1)
    router = [] if usual else [f"{scenario.topology} {scenario.cpus}"]
    router += [f"{each.gateways} {each.weights}" for each in hops.next_hops]
    router += ["no forwarding"] * (not scenario.forwarding)
    router += ["no neighbours"] * (not scenario.neighbours)
    router += ["a link for each gateway"] * bool(scenario.gateways)
    workload = _workload(
        scenario, source, table, routes, *addresses, *[leads] * bool(leads), *router
    )

    def expected(addresses: Numbers) -> bytes:
        return pack(hops.numbers[table.match(addresses)], 1)

    followed = expected(timed) if probe.kind == "forward" else b""
    check = chosen.check
    if scenario.cpus > 1:  # the guest names the first routes that its check meets
        check = np.concatenate([timed[:BATCH], check])
    elif scenario.pattern == "range":
        check = np.concatenate([timed[:: len(timed) // 100], check])
    return Lookups(workload, *addresses, pack(check, width), expected(check), followed, leads)


def _control_load(table: Table, source: str, scenarios: list[Scenario]) -> Load:
    """Routes in random order, as from peers. Gateways take turns, so each link has its share."""
    keys = table.keys
    if scenarios[0].table != "host":  # a random quarter of packed hosts would be another shape
        keys = keys[Stream("control", scenarios[0].seed).order(len(table))]
    gateways = numbers(table.family, gateway(np.arange(len(table))))
    routes = pack(keys << 8 | gateways, BITS[table.family] // 8 + 2)
    work = (Lookups(_workload(each, source, table, routes)) for each in scenarios)
    return Load(table.family, routes, tuple(work))


def _workload(scenario: Scenario, source: str, table: Table, *content: bytes | str) -> Workload:
    return Workload(
        scenario=scenario,
        source=source,
        routes=len(table),
        digest=digest(*content),
        version=VERSION,
        probe_version=catalog.probe(scenario).version,
    )
