"""A scenario of the module: a probe, a router with a table, and a way to pick destinations."""

import re
from functools import cache
from ipaddress import ip_address
from typing import Annotated, Literal

from msgspec import UNSET, Meta, UnsetType

from kbench.core.keys import choose
from kbench.core.scenarios import BATCH, LOOKUPS, ROUNDS, Probe, ProbeKind
from kbench.core.topology import TopologyKind
from kbench.routes.identity import TableChoice, Tables
from kbench.system.files import shipped
from kbench.workloads.routing import RoutingScenario
from kbench.workloads.scripts.keys import Names, ScriptText
from kbench.workloads.scripts.root import Root, gather

_PROBE = re.compile(r"^PROBE\((\w+),\s*([46]),\s*(\d+),(?:\s*(INPUT|SHARED|FORWARD|POLL),)?", re.M)

BURST = 40  # the packets of one NAPI poll
Traffic = Literal["udp", "flows", "tcp", "expired", "blackholed"]
_SysctlName = Annotated[str, Meta(pattern=r"^(?=.{1,49}\Z)[\w-]+(/[\w-]+)+\Z")]
_SysctlValue = Annotated[str, Meta(pattern=r"^[ -~]{1,200}\Z")]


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
    pattern: Literal["random", "ordered", "scan", "few", "trains", "range"] = "random"
    range: tuple[str, str] | None = None  # for that pattern; by default the first route to the last
    default_route: bool = False  # adds one to the table
    forwarding: bool = True
    neighbours: bool = True  # each gateway has a neighbour entry
    gateways: Annotated[int, Meta(ge=1, le=32)] | None = None  # each on an interface of its own
    topology: TopologyKind = "plain"
    operations: Annotated[int, Meta(ge=BATCH * ROUNDS, le=LOOKUPS, multiple_of=BATCH)] = LOOKUPS
    cpus: Annotated[int, Meta(ge=1, le=32)] = 1
    traffic: Traffic | UnsetType = UNSET
    changes: bool | UnsetType = UNSET  # the last CPU adds and deletes routes instead
    sysctls: dict[_SysctlName, _SysctlValue] | UnsetType = UNSET  # below /proc/sys/net
    setup: ScriptText | UnsetType = UNSET  # runs when the router has its table
    programs: Names | UnsetType = UNSET
    files: Names | UnsetType = UNSET
    kconfig: Names | UnsetType = UNSET
    own_probe: Probe | None = None  # kbench sets this for a user's probe; it is not a key

    def __post_init__(self) -> None:
        if not self.own_probe:
            choose("probe", self.function, built_in_probes())
        super().__post_init__()
        if self.topology != "plain":
            self._need_kind("topology", "forward", "poll")
        if self.cpus > 1:
            self._need_kind("cpus", "shared", "forward")
        if self.traffic:
            self._need_kind("traffic", "forward", "poll")
        if self.setup:
            self._need_kind("setup", "forward", "poll")
            if self.cpus > 1 or self.attacked:
                raise ValueError("setup: it needs one CPU, and packets that are to be forwarded")
        elif self.programs or self.files:
            raise ValueError("programs and files are for a setup or a command, and there is none")
        if self.changes:
            self._need_kind("changes", "forward")
            if self.cpus == 1:
                raise ValueError("changes: the daemon needs a CPU of its own; set cpus = 2")
        if self.attacked and (self.cpus > 1 or self.topology != "plain"):
            raise ValueError(f'traffic: "{self.traffic}" needs one CPU and no topology')
        if self.operations % self.batch or self.operations < self.batch * ROUNDS:
            needed = f"a multiple of {self.batch}, from {self.batch * ROUNDS}"
            raise ValueError(f"operations: this probe needs {needed}")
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

    @property
    def batch(self) -> int:
        return BURST if self.probe.kind == "poll" else BATCH

    @property
    def attacked(self) -> bool:
        """Whether its packets must not leave."""
        return self.traffic in ("expired", "blackholed")

    def table_choice(self, tables: Tables) -> TableChoice:
        size = tables.route_count or self.size
        own_router = self.topology != "plain" or self.attacked or self.sysctls or self.setup
        if (
            self.size
            and tables.route_count
            and (own_router or (self.probe.forwards and self.cpus > 1))
        ):
            # The paths that flows take differ between builds, and in a large table so would the
            # cache misses. Nor do the others gain from loading one.
            size = min(self.size, tables.route_count)
        return tables.choose(self.family, self.table, size, self.seed, self.default_route)

    def _need_kind(self, key: str, *kinds: ProbeKind) -> None:
        if self.probe.kind not in kinds:
            names = " or ".join(n for n, each in built_in_probes().items() if each.kind == kinds[0])
            kind = " or ".join(kinds)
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


def root_of(scenario: ProbeScenario, tables: Tables) -> Root | None:
    """The guest's files for the scenario's setup, if it has one."""
    return gather(scenario.stored(), tables) if scenario.setup else None
