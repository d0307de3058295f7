"""A scenario of the routing daemon: one of its actions, on a small table."""

from typing import Literal, NamedTuple

from kbench.core.scenarios import Family
from kbench.routes.identity import TableChoice, Tables
from kbench.workloads.routing import RoutingScenario

Action = Literal["insert", "dump", "replace", "linkdown", "delete"]
# What a boot does from start to end. The probes of one script share a boot.
Script = Literal["routes", "replace", "nexthop-dump", "nexthop-linkdown"]

_SIZE = 8000  # routes or nexthops, unless the scenario has a size
_SMALL_SIZE = 1000  # --route-count lowers the size, but only as far as this
LEAST_SIZE = 800  # with fewer, one tick of a timer would be as large as the floor of time


class DaemonProbe(NamedTuple):
    family: Family
    version: int
    script: Script
    action: Action


# Each is named for the kernel's function that does the work. Raise a version with any edit that
# moves the probe's figures; tests/workloads/daemon/ holds a digest of what each script sends.
PROBES = {
    "inet_rtm_newroute": DaemonProbe(4, 1, "routes", "insert"),
    "inet_dump_fib": DaemonProbe(4, 1, "routes", "dump"),
    "rtmsg_fib": DaemonProbe(4, 1, "replace", "replace"),
    "fib_disable_ip": DaemonProbe(4, 1, "routes", "linkdown"),
    "inet_rtm_delroute": DaemonProbe(4, 1, "routes", "delete"),
    "inet6_rtm_newroute": DaemonProbe(6, 1, "routes", "insert"),
    "inet6_dump_fib": DaemonProbe(6, 1, "routes", "dump"),
    "inet6_rt_notify": DaemonProbe(6, 1, "replace", "replace"),
    "addrconf_ifdown": DaemonProbe(6, 1, "routes", "linkdown"),
    "inet6_rtm_delroute": DaemonProbe(6, 1, "routes", "delete"),
    "rtm_dump_nexthop": DaemonProbe(4, 1, "nexthop-dump", "dump"),
    "nexthop_flush_dev": DaemonProbe(4, 1, "nexthop-linkdown", "linkdown"),
}


class DaemonScenario(RoutingScenario, frozen=True, kw_only=True):
    @property
    def probe(self) -> DaemonProbe:
        return PROBES[self.function]

    def table_choice(self, tables: Tables) -> TableChoice:
        """The table is small, since every change is timed. `growth` shows how the time scales."""
        most = self.size or _SIZE
        size = min(most, max(tables.route_count or most, _SMALL_SIZE))
        return tables.choose(self.family, self.table, size, self.seed, default_route=False)
