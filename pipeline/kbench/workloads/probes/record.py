"""Reads what init reports of the table and of each scenario's lookups."""

import errno
from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import ip_address

from kbench.core.plan import GATEWAYS, NextHop
from kbench.core.scenarios import BATCH
from kbench.guest.record import Cycles, RecordLines, WholeCost
from kbench.workloads.probes.lookups import Lookups

_BUCKET_BITS = 5  # as in guest/init/statistics.c


@dataclass(frozen=True)
class SelfCheck:
    """Describes in words each wrong answer that init has counted."""

    width: int  # of an address
    next_hops: Sequence[NextHop]  # empty if each route has one of the usual gateways

    def of_table(self, lines: RecordLines, routes: bytes, checks: bytes) -> list[str]:
        if "table" not in lines:  # the kernel lacks what the router needs, so none was loaded
            return []
        width, faults = self.width, []
        count = len(routes) // (width + 2)
        ((present, _, refused, first, error),) = lines.numbers("table")
        if refused:
            route = routes[first * (width + 2) :][: width + 1]
            faults.append(
                f"the kernel refused {refused:,} of {count:,} routes, the first being"
                f" {ip_address(route[:width])}/{route[width]} ({errno.errorcode.get(error, error)})"
            )
        elif present != count:
            faults.append(f"the kernel accepted {count:,} routes, but its table has {present:,}")
        for wrong, first, answer in lines.numbers("routes"):
            if wrong:
                row = checks[first * (width + 1) :][: width + 1]
                faults.append(
                    f"{wrong:,} of {count:,} routes are lost or lead the wrong way:"
                    f" {self._wrong_answer(row[:-1], answer, row[-1])}"
                )
        return faults

    def of_lookups(self, lines: RecordLines, lookups: Lookups) -> list[str]:
        width, cpus, faults = self.width, lookups.scenario.cpus, []
        ((misses, wrong, first, answer),) = lines.numbers("check")
        if wrong:
            address = lookups.check[first * width :][:width]
            faults.append(
                f"{wrong:,} of {len(lookups.expected):,} checked lookups gave the wrong next hop:"
                f" {self._wrong_answer(address, answer, lookups.expected[first])}"
            )
        if misses and cpus > 1:
            faults.append(f"{misses:,} lookups on {cpus} CPUs found no route")
        elif misses:
            timed = len(lookups.timed) // width
            faults.append(f"{misses:,} of {timed:,} timed lookups found no route")
        return faults

    def _wrong_answer(self, address: bytes, answer: int, expected: int) -> str:
        noun = "next hop" if self.next_hops else "gateway"
        got = f"{noun} {answer}" if answer < (len(self.next_hops) or GATEWAYS) else "no gateway"
        return f"{ip_address(address)} got {got}, not {noun} {expected}"


def batch_cycles(lines: RecordLines) -> Cycles:
    """Reads the statistics that guest/init/statistics.c made of one scenario's batches."""
    # Init sends twice the median and four times the MAD, which are whole numbers.
    (whole,), rounds = (
        [(median / 2, mad / 4) for median, mad in lines.numbers(tag)] for tag in ("centre", "round")
    )
    if not rounds:
        raise ValueError("a scenario has no rounds")
    ((count, total, low, p90, p95, p99, high),) = lines.numbers("spread")
    percentiles = {"min": low, "p50": whole[0], "p90": p90, "p95": p95, "p99": p99, "max": high}
    buckets = tuple(
        (start, start + (1 << max(start.bit_length() - _BUCKET_BITS, 0)), batches)
        for row in lines.numbers("buckets")
        for start, batches in zip(row[::2], row[1::2], strict=True)
    )
    ((operations, twice_mean, deferred),) = lines.numbers("mean")
    cost = WholeCost(operations, operations / BATCH * twice_mean / 2, deferred)
    return Cycles(whole, tuple(rounds), percentiles | {"mean": total / count}, buckets, cost)
