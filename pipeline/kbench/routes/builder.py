"""Collects the routes that a reader finds, and makes one table of them for each family."""

import re
from array import array
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from kbench.core.scenarios import Family
from kbench.routes import limits
from kbench.routes.prefixes import BadRoute, Prefix
from kbench.routes.table import Hop, HopGroup, RouteTable, numbers, sorted_set
from kbench.system.input_files import Refusal

_METRIC = re.compile("-?[0-9]{1,10}")


class LeftOut(StrEnum):
    """The reasons for leaving a route out of the table, as `kbench routes` prints them."""

    LOCAL = "local, broadcast or multicast"
    CACHED = "cached"
    NOT_INSTALLED = "not installed"
    INVALID = "invalid"
    WITHDRAWN = "withdrawn"
    THROWN = "thrown to another table"


def rank(metric: object = 0, *, other_table: bool = False, selective: bool = False) -> int:
    """Order the routes to one prefix. The table gets the route with the lowest rank.

    The main table comes first. Within a table, a route for all packets comes before a `selective`
    one, which is for one source or TOS only. Then the metric decides; BusyBox prints it signed.
    """
    text = str(metric)
    number = int(text) & 0xFFFFFFFF if _METRIC.fullmatch(text) else 1 << 32
    return other_table << 34 | selective << 33 | number


@dataclass(slots=True)
class Route:
    """One route of a file. A reader may add to it from later lines, until it starts the next."""

    prefix: Prefix | None  # None for "default", while its family is unknown
    rank: int = 0
    hops: list[Hop] = field(default_factory=list)
    nexthop_ids: HopGroup = ()  # used in place of `hops` if the file prints only the ids
    left_out: LeftOut | None = None
    multipath_key: Hashable = None  # consecutive routes with the same key are joined into one
    likely_family: Family | None = None  # of "default", if the file has routes of both families


class _FamilyRoutes:
    """The routes of one family, kept in arrays because a file may have millions."""

    def __init__(self, family: Family) -> None:
        self._family = family
        self.keys: array[int] | list[int] = array("q") if family == 4 else []
        # These three have an item for each route that a format with next hops gave.
        self._ranked_keys = self.keys[:]
        self._ranks = array("q")
        self._group_numbers = array("i")
        self._groups: dict[HopGroup, int] = {(): 0}

    def add_hops(self, key: int, rank: int, hops: Sequence[Hop]) -> None:
        group = tuple(sorted(set(hops)) if len(hops) > 1 else hops)
        self._ranked_keys.append(key)
        self._ranks.append(rank << 1 | (not hops))  # among equals, a route with next hops wins
        self._group_numbers.append(self._groups.setdefault(group, len(self._groups)))

    def table(self) -> RouteTable:
        """Give each prefix the next hops of its first route of the lowest rank."""
        keys = sorted_set(numbers(self._family, self.keys))
        if len(self._groups) == 1:
            return RouteTable(self._family, keys)
        order = np.argsort(self._ranks, kind="stable")
        rows = np.searchsorted(keys, numbers(self._family, self._ranked_keys))[order]
        rows, first = np.unique(rows, return_index=True)
        leads_to = np.zeros(len(keys), dtype=np.int64)
        leads_to[rows] = np.asarray(self._group_numbers)[order][first]
        return RouteTable(self._family, keys, tuple(self._groups), leads_to)


class TableBuilder:
    def __init__(self) -> None:
        self.left_out: Counter[str] = Counter()  # how many routes, for each reason
        self.notes: list[str] = []  # tell the user which parts of the file were not read
        self.marks_ipv6 = False  # the file marks each IPv6 route, so an unmarked one is IPv4
        self._routes: dict[Family, _FamilyRoutes] = {4: _FamilyRoutes(4), 6: _FamilyRoutes(6)}
        self._count = 0
        self._defaults: list[Route] = []  # these wait until the file has shown its families
        self._current: Route | None = None

    @property
    def current(self) -> Route:
        """The route that was started last, to which a reader adds further next hops."""
        if self._current is None:
            raise BadRoute("a next hop, with no route before it")
        return self._current

    def add(self, family: Family, address: int, length: int) -> None:
        """Add a prefix of a format that has no next hops."""
        keys, key = self._routes[family].keys, address << 8 | length
        if not keys or keys[-1] != key:  # a dump may repeat the prefix for every peer
            keys.append(key)
            self._count += 1
            if self._count > limits.ENTRIES:
                raise limits.too_many("routes", limits.ROUTES)

    def start(self, route: Route) -> None:
        """Make this the current route, or join it to the current one as a further path."""
        last = self._current
        if (
            last
            and route.multipath_key is not None
            and route.multipath_key == last.multipath_key
            and (route.prefix, route.rank) == (last.prefix, last.rank)
            and not (route.left_out or last.left_out)
        ):
            last.hops += route.hops
            return
        if last:
            self._store(last)
        self._current = route

    def leave_out(self, reason: LeftOut) -> None:
        """Count a route as left out, together with any further lines that belong to it."""
        self.start(Route(None, left_out=reason))

    def tables(self) -> dict[Family, RouteTable]:
        """Call this once, after the last route."""
        if self._current:
            self._store(self._current)
        families = [family for family, routes in self._routes.items() if routes.keys]
        for route in self._defaults:
            route.prefix = self._family_of_default(route, families), 0, 0
            self._store(route)
        return {family: routes.table() for family, routes in self._routes.items()}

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

    def _store(self, route: Route) -> None:
        if route.left_out:
            self.left_out[route.left_out] += 1
        elif route.prefix is None:
            self._defaults.append(route)
            if len(self._defaults) > limits.DEFAULTS:
                raise limits.too_many("default routes", limits.DEFAULTS)
        else:
            family, address, length = route.prefix
            self.add(family, address, length)
            hops = route.hops or route.nexthop_ids
            self._routes[family].add_hops(address << 8 | length, route.rank, hops)
