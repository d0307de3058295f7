"""Checks the packets that the router transmitted, from the tallies of init/transmissions.c."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from ipaddress import ip_address

from kbench.core.topology import Topology
from kbench.guest.record import RecordLines
from kbench.workloads.probes.lookups import Lookups

TTL = 64  # at which packets arrive: KBENCH_TTL in kmod/uapi.h
_DAMAGED, _INTACT, _ANSWERED = range(3)  # as in that file
# A sound hash exceeds this many standard deviations in one of some 10 million paths.
_DEVIATIONS = 6


@dataclass(frozen=True)
class Tally:
    """The packets for one next hop that left in one way."""

    next_hop: int
    count: int
    first: int  # the index of the first, among the timed packets and then the checked ones
    mac: int
    ttl: int
    form: int
    device: str  # empty if they never left

    @classmethod
    def read(cls, line: str) -> "Tally":
        *numbers, device = line.split(" ", 6)
        next_hop, count, first, mac, ttl, form = map(int, numbers)
        return cls(next_hop, count, first, mac, ttl, form, device)


def faults(tallies: Sequence[Tally], lookups: Lookups, topology: Topology) -> list[str]:
    width = len(topology.sender.packed)
    sent = lookups.timed + lookups.check
    flows = [sent[at : at + width] for at in range(0, len(sent), width)]
    numbers = {
        (each.interface, int.from_bytes(each.mac)): n for n, each in enumerate(topology.gateways)
    }
    wrong: dict[str, list[tuple[Tally, str]]] = {}
    taken: Counter[tuple[int, int]] = Counter()  # by next hop and gateway
    for tally in tallies:
        gateway = numbers.get((tally.device, tally.mac), -1)
        if lookups.scenario.attacked:
            fault = _fault_of_refusal(tally, lookups.scenario.traffic == "expired", topology)
        elif lookups.scenario.setup:  # it may translate them, and choose their way
            fault = None if tally.device else ("were not forwarded", "")
        else:
            fault = _fault(tally, gateway, topology)
        if fault:
            wrong.setdefault(fault[0], []).append((tally, fault[1]))
        else:
            taken[tally.next_hop, gateway] += tally.count

    found = []
    for what, cases in wrong.items():
        first, detail = min(cases, key=lambda case: case[0].first)
        found.append(
            f"{sum(tally.count for tally, _ in cases):,} of {len(flows):,} packets {what},"
            f" such as that for {ip_address(flows[first.first])}{detail}"
        )
    if not found and taken.total() != len(flows):
        found.append(f"only {taken.total():,} of {len(flows):,} packets were seen to leave")
    if found or lookups.scenario.attacked or lookups.scenario.setup:
        return found
    # With ports of its own, each packet is a flow.
    distinct = range(len(flows)) if lookups.scenario.traffic == "flows" else flows
    return list(_imbalance(taken, distinct, lookups.followed + lookups.expected, topology))


def faults_of_others(lines: RecordLines) -> Iterator[str]:
    """Of a scenario with several CPUs. The first CPU's lost packets are counted again."""
    for lost, refused in lines.numbers("others"):
        if lost:
            yield f"{lost:,} packets on all CPUs were lost or damaged"
        if refused:
            yield f"the kernel refused {refused:,} of the daemon's changes"


def _fault_of_refusal(tally: Tally, answers: bool, topology: Topology) -> tuple[str, str] | None:
    assert topology.attacker
    if not tally.device:
        return ("got no answer", "") if answers else None
    if tally.form != _ANSWERED:
        return "were forwarded, or answered more than once", ""
    if (tally.device, tally.mac.to_bytes(6)) != (
        topology.attacker.interface,
        topology.attacker.mac,
    ):
        return "were answered the wrong way", f": by {tally.device}"
    return None


def _fault(tally: Tally, gateway: int, topology: Topology) -> tuple[str, str] | None:
    """Says what is wrong with these packets, if anything, and gives the details."""
    if not tally.device:
        return "were not forwarded", ""
    if gateway not in topology.next_hops[tally.next_hop].gateways:
        return "left the wrong way", f": by {tally.device} to {tally.mac.to_bytes(6).hex(':')}"
    if tally.ttl != TTL - 1:
        return "left with the wrong TTL", f": {tally.ttl}, not {TTL - 1}"
    return None if tally.form == _INTACT else ("left damaged or more than once", "")


def _imbalance(
    taken: Counter[tuple[int, int]], flows: Iterable[Hashable], next_hops: bytes, topology: Topology
) -> Iterator[str]:
    """Names the worst path, if its share is further from its weight than chance allows.

    The nth paths of all groups are also judged together, which shows a smaller bias.
    """
    packets, squares = Counter(next_hops), Counter[int]()
    repeats = Counter(zip(flows, next_hops, strict=True))
    for (_, number), count in repeats.items():
        squares[number] += count * count  # the packets of one flow all go one way

    got: Counter[str] = Counter()
    due: dict[str, float] = {}
    variance: dict[str, float] = {}
    for number, group in enumerate(topology.next_hops):
        for place, (gateway, weight) in enumerate(zip(group.gateways, group.weights, strict=True)):
            share = weight / sum(group.weights)
            for path in f"path {place + 1} of each group", f"gateway {gateway} of group {number}":
                got[path] += taken[number, gateway]
                due[path] = due.get(path, 0) + share * packets[number]
                variance[path] = variance.get(path, 0) + share * (1 - share) * squares[number]

    # With few flows the tail is longer than a normal one.
    slack = _DEVIATIONS * max(repeats.values(), default=1)

    def excess(path: str) -> float:
        return abs(got[path] - due[path]) / (_DEVIATIONS * math.sqrt(variance[path]) + slack)

    worst = max(due, key=excess)
    if excess(worst) > 1:
        yield (
            f"multipath is out of balance: {worst} took {got[worst]:,} packets,"
            f" where its weight is worth {due[worst]:,.0f}"
        )
