"""A scenario of the module: a probe, a router with a table, and a way to pick destinations."""

import re
from functools import cache
from ipaddress import ip_address
from typing import Annotated, Literal

from msgspec import Meta

from kbench.core.keys import choose
from kbench.core.scenarios import BATCH, LOOKUPS, ROUNDS, Probe, ProbeKind
from kbench.core.topology import TopologyKind
from kbench.routes.identity import TableChoice, Tables
from kbench.system.files import shipped
from kbench.workloads.routing import RoutingScenario

_PROBE = re.compile(r"^PROBE\((\w+),\s*([46]),\s*(\d+),(?:\s*(INPUT|FORWARD|SHARED),)?", re.M)


@cache
def built_in_probes() -> dict[str, Probe]:
    """The module's table of probes, by name."""
    table = (shipped("kmod") / "probes/table.h").read_text()
    return {
        name: Probe(name, 4 if family == "4" else 6, int(version), kind.lower() or "lookup")
        for name, family, version, kind in _PROBE.findall(table)
    }


class ProbeScenario(RoutingScenario, frozen=True, kw_only=True):
    rules: Annotated[int, Meta(ge=0, le=10_000)] = 0
    pattern: Literal["random", "ordered", "scan", "few", "range"] = "random"
    range: tuple[str, str] | None = None  # for that pattern; by default the first route to the last
    default_route: bool = False  # adds one to the table
    forwarding: bool = True
    neighbours: bool = True  # each gateway has a neighbour entry
    gateways: Annotated[int, Meta(ge=1, le=32)] | None = None  # each on an interface of its own
    topology: TopologyKind = "plain"
    operations: Annotated[int, Meta(ge=BATCH * ROUNDS, le=LOOKUPS, multiple_of=BATCH)] = LOOKUPS
    cpus: Annotated[int, Meta(ge=1, le=32)] = 1
    own_probe: Probe | None = None  # kbench sets this for a user's probe; it is not a key

    def __post_init__(self) -> None:
        if not self.own_probe:
            choose("probe", self.function, built_in_probes())
        super().__post_init__()
        if self.topology != "plain":
            self._need_kind("topology", "forward")
        if self.cpus > 1:
            self._need_kind("cpus", "shared")
        if not self.forwarding:
            self._need_kind("forwarding", "lookup")
        if not self.neighbours:
            self._need_kind("neighbours", "lookup")
        if self.gateways and self.topology != "plain":
            raise ValueError("gateways: a topology has its own; leave this key out")
        if self.range:
            self._check_range(self.range)

    @property
    def probe(self) -> Probe:
        return self.own_probe or built_in_probes()[self.function]

    def table_choice(self, tables: Tables) -> TableChoice:
        size = tables.route_count or self.size
        if self.topology != "plain" and self.size and tables.route_count:
            # The paths that flows take differ between builds. In a large table, so would the
            # cache misses.
            size = min(self.size, tables.route_count)
        return tables.choose(self.family, self.table, size, self.seed, self.default_route)

    def _need_kind(self, key: str, kind: ProbeKind) -> None:
        if self.probe.kind != kind:
            names = " or ".join(n for n, each in built_in_probes().items() if each.kind == kind)
            raise ValueError(f"{key}: this value needs a probe of the kind {kind}, such as {names}")

    def _check_range(self, ends: tuple[str, str]) -> None:
        if self.pattern != "range":
            raise ValueError('range: this key needs pattern = "range"')
        try:
            first, last = map(ip_address, ends)
        except ValueError as error:
            raise ValueError(f"range: {error}") from error
        if {first.version, last.version} != {self.family} or int(first) >= int(last):
            raise ValueError(f"range: expected two IPv{self.family} addresses, the lower one first")
