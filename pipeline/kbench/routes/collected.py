"""The routes that a reader has found so far, and how they become one table for each family."""

import re
from array import array
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from kbench.core.scenarios import Family
from kbench.routes import limits
from kbench.routes.hops import Group, Hop
from kbench.routes.limits import Refusal
from kbench.routes.paths import Paths
from kbench.routes.prefixes import NoRoute, Prefix
from kbench.routes.table import Table, numbers, sorted_set

# Why a route is left out.
LOCAL = "local, broadcast or multicast"
CACHED = "cached"
NOT_INSTALLED = "not installed"
INVALID = "invalid"
WITHDRAWN = "withdrawn"

_METRIC = re.compile("-?[0-9]{1,10}")


def rank(metric: object = 0, *, other_table: bool = False, selective: bool = False) -> int:
    """Of the routes to one prefix, that of the lowest rank counts.

    The main table comes first. Within a table, a route for all packets comes before a `selective`
    one, which is for one source or TOS only. Then the metric decides; BusyBox prints it signed.
    """
    text = str(metric)
    number = int(text) & 0xFFFFFFFF if _METRIC.fullmatch(text) else 1 << 32
    return other_table << 34 | selective << 33 | number


@dataclass(slots=True)
class Route:
    """A reader may complete a route from later lines, until it starts the next one."""

    prefix: Prefix | None  # None for "default", while its family is unknown
    rank: int = 0
    hops: list[Hop] = field(default_factory=list)
    objects: Group = ()  # nexthop objects, which stand in for next hops that are not printed
    left_out: str | None = None  # the reason
    ecmp: Hashable = None  # IPv6 routes in a row that agree in this are one multipath route
    likely_family: Family | None = None  # of "default", if the file has routes of both


class Collected:
    def __init__(self) -> None:
        self.left_out: Counter[str] = Counter()  # routes, by the reason
        self.notes: list[str] = []  # about the parts of the file that were not read
        self.marks_ipv6 = False  # whether the file shows of each IPv6 route that it is one
        self._keys: dict[Family, array[int] | list[int]] = {4: array("q"), 6: []}
        self._paths: dict[Family, Paths] = {4: Paths(4), 6: Paths(6)}
        self._count = 0
        self._defaults: list[Route] = []
        self._last: Route | None = None

    @property
    def last(self) -> Route:
        if self._last is None:
            raise NoRoute("a next hop, with no route before it")
        return self._last

    def add(self, family: Family, address: int, length: int) -> None:
        """Add a prefix of a format that has no next hops."""
        keys, key = self._keys[family], address << 8 | length
        if not keys or keys[-1] != key:  # a dump may repeat it for every peer
            keys.append(key)
            self._count += 1
            if self._count > limits.ENTRIES:
                raise limits.too_many_routes()

    def start(self, route: Route) -> None:
        last = self._last
        if (
            last
            and route.ecmp is not None
            and (route.ecmp, route.prefix, route.rank) == (last.ecmp, last.prefix, last.rank)
            and not (route.left_out or last.left_out)
        ):
            last.hops += route.hops
        else:
            self._finish()
            self._last = route

    def add_hops(self, hops: Iterable[Hop]) -> None:
        self.last.hops += hops

    def leave_out(self, reason: str) -> None:
        self.start(Route(None, left_out=reason))

    def tables(self) -> dict[Family, Table]:
        self._finish()
        families = [family for family, keys in self._keys.items() if keys]
        defaults, self._defaults = self._defaults, []
        for route in defaults:
            route.prefix = self._family_of_default(route, families), 0, 0
            self._keep(route)
        tables = {}
        for family, added in self._keys.items():
            keys = sorted_set(numbers(family, added))
            tables[family] = Table(family, keys, *self._paths[family].best(keys))
        return tables

    def _family_of_default(self, route: Route, families: list[Family]) -> Family:
        if self.marks_ipv6 or not families:
            return 4
        if len(families) == 1:
            return families[0]
        if route.likely_family and route.hops:
            return route.likely_family
        raise Refusal(
            "it has IPv4 and IPv6 routes, and a 'default' that could be of either; "
            "write 0.0.0.0/0 or ::/0 in its place"
        )

    def _finish(self) -> None:
        if self._last:
            self._keep(self._last)
        self._last = None

    def _keep(self, route: Route) -> None:
        if route.left_out:
            self.left_out[route.left_out] += 1
        elif route.prefix is None:
            self._defaults.append(route)
            if len(self._defaults) > limits.DEFAULTS:
                raise limits.too_many("default routes", limits.DEFAULTS)
        else:
            family, address, length = route.prefix
            self.add(family, address, length)
            self._paths[family].add(address << 8 | length, route.rank, route.hops or route.objects)
