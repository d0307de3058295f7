"""The addresses that one scenario looks up, and the answers that it must get."""

from dataclasses import dataclass
from functools import cached_property

from kbench.core.records import Workload
from kbench.workloads.probes.scenario import ProbeScenario


@dataclass(frozen=True)
class Lookups:
    """Addresses are packed back to back, and the table has a route for every one of them."""

    workload: Workload
    warmup: bytes
    timed: bytes
    check: bytes  # looked up after the timing, for the self-check
    expected: bytes  # for each address of `check`, its next hop's number in one byte
    followed: bytes = b""  # the same for each of `timed`, if the probe forwards packets
    leads: bytes = b""  # empty, or for each of `timed` an address to look up, untimed, before it
    changes: bytes = b""  # the routes that a daemon adds and deletes, as in `RoutingLoad.routes`

    @cached_property
    def scenario(self) -> ProbeScenario:
        return ProbeScenario.of(self.workload.scenario)

    def packed(self) -> bytes:
        """In the order in which guest/init/scenario.c reads them."""
        addresses = self.warmup, self.timed, self.check, self.leads
        return b"".join((*addresses, self.followed, self.expected, self.changes))
