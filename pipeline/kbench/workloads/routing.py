"""What the workloads with a routing table have in common."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, ClassVar, Protocol

from msgspec import Meta

from kbench.core.kernel import Kernel
from kbench.core.metrics import Metric
from kbench.core.records import Workload
from kbench.core.scenarios import MAX_ROUTES, Family, Scenario, TableKind
from kbench.guest import plan
from kbench.guest.cpio import Link
from kbench.routes.identity import TableChoice, Tables
from kbench.system.files import digest
from kbench.workloads.interface import Load, ScenarioRecord, WorkloadKind

# Names a series of results. Raise it with any edit that changes the routes, the destinations or
# the router of a scenario. tests/measure/test_versions.py holds their digests.
# An edit to a reader of route files needs no new version: a series has the digest of the routes
# that were read, and a recipe has that of the readers' source.
VERSION = 1

# The bytes that loading the table leaves allocated, for each route.
MEMORY = Metric(name="memory", unit="bytes", floor=6.0, relative_floor=0.03)

# Enough for a distribution's kernel, and for the cache entry that old kernels make for each lookup.
_BASE_MB = 448
# Generous: a route, its share of the tree, and what waits for a grace period during the load.
BYTES_PER_ROUTE = {4: 320, 6: 2048}
# The plan is padded to a multiple of this, which holds several scenarios. The kernel then takes
# the same pages for it whichever share the boot, and so puts the table at the same addresses.
_PLAN_PADDING = {4: 4 << 20, 6: 8 << 20}


class _RoutingProbe(Protocol):
    @property
    def family(self) -> Family: ...

    @property
    def version(self) -> int: ...


class RoutingScenario(ScenarioRecord, frozen=True, kw_only=True):
    """The keys that choose a routing table."""

    table: TableKind = "internet"
    size: Annotated[int, Meta(ge=1, le=MAX_ROUTES)] | None = None

    def __post_init__(self) -> None:
        if self.table == "48" and self.family == 4:
            raise ValueError("table: a table of /48 routes needs an IPv6 probe")

    @property
    def probe(self) -> _RoutingProbe:
        raise NotImplementedError

    @property
    def family(self) -> Family:
        return self.probe.family

    def table_choice(self, tables: Tables) -> TableChoice:
        raise NotImplementedError

    def workload(self, choice: TableChoice, routes: int, *content: bytes | str) -> Workload:
        """The description to store. Figures are comparable only if their `content` is equal."""
        return Workload(
            scenario=self.stored(),
            source=choice.source,
            routes=routes,
            digest=digest(*content),
            version=VERSION,
            probe_version=self.probe.version,
            scripted="setup" in (self.stored().options or {}),
        )


class RoutingWorkload(WorkloadKind):
    record: ClassVar[type[RoutingScenario]]

    def recipe(self, scenario: Scenario, tables: Tables) -> str:
        choice = self.record.of(scenario).table_choice(tables)
        return digest(choice.digest(), choice.source)

    def size(self, scenario: Scenario, tables: Tables) -> int | None:
        choice = self.record.of(scenario).table_choice(tables)
        return None if choice.file else choice.size  # a file may have fewer routes

    def file_family(self, scenario: Scenario) -> Family | None:
        return self.record.of(scenario).family if scenario.table == "internet" else None


@dataclass(frozen=True)
class RoutingLoad(Load):
    """Addresses are packed back to back in network byte order, 4 or 16 bytes each."""

    family: Family
    routes: bytes  # each is an address, a byte of prefix length and a byte that names its next hop

    @property
    def address_size(self) -> int:
        return 4 if self.family == 4 else 16

    @property
    def route_count(self) -> int:
        return len(self.routes) // (self.address_size + 2)

    @property
    def deadline_s(self) -> float:
        return super().deadline_s + self.route_count / 2500

    @property
    def memory_mb(self) -> int:
        """Depends on the table alone, since the size of memory moves everything in it."""
        table_mb = self.route_count * self._bytes_per_route() >> 20
        return _BASE_MB + (table_mb // 64 + 1) * 64

    @cached_property
    def id(self) -> str:
        return digest(self.routes, self._route_checks(), self._plan()[1])

    def files(self, kernel: Kernel, *, poweroff: bool) -> Mapping[str, bytes | Link]:
        (parts, body), checks = self._plan(), self._route_checks()
        counts = self.family, self.route_count, len(checks) // (self.address_size + 1), parts
        content = plan.header(self.id, *counts, poweroff=poweroff) + body
        return {
            "kbench.ko": kernel.module.read_bytes(),
            "routes": self.routes,
            "check": checks,
            "plan": content + bytes(-len(content) % _PLAN_PADDING[self.family]),
        }

    @abstractmethod
    def _bytes_per_route(self) -> int: ...

    @abstractmethod
    def _plan(self) -> tuple[int, bytes]:
        """How many parts init has to carry out, and the plan after its header."""

    def _route_checks(self) -> bytes:
        """The rows of /check: see guest/init/check.c."""
        return b""
