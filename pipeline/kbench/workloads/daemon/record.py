"""What init reports of a routing daemon's phases, checked against what they should have done."""

import errno
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kbench.guest import netlink
from kbench.workloads.daemon.phases import Phase

_MULTIPLIER = 0x9E3779B97F4A7C15  # as in init/dump.c
_WORD = (1 << 64) - 1


class PhaseReport(NamedTuple):
    """The numbers of a line "phase ..." in the record."""

    cycles: int  # on the CPU
    sleeps: int
    asleep_us: int
    refused: int
    error: int  # of the first refusal, or of a dump that failed
    entries: int
    checksum: int


def checksum(phase: Phase) -> int:
    """The checksum that init must find for a dump. The order of the entries does not matter."""
    total = 0
    for entry in phase.entries:
        value, attributes = netlink.contents(entry)
        for kind, payload in attributes:
            part = 0
            for (word,) in struct.iter_unpack("<I", payload) if kind in phase.attributes else ():
                part = (part + word) * _MULTIPLIER & _WORD
            value += part * kind
        value &= _WORD
        total += (value ^ value >> 32) * _MULTIPLIER
    return total & _WORD


def lacks_nexthops(first: Phase, report: PhaseReport) -> bool:
    """`first` adds nexthop objects."""
    return report.refused == len(first.messages) and report.error == errno.EOPNOTSUPP


def only_adds(dump: Phase, report: PhaseReport) -> bool:
    """Before 3.3, IPv6 takes a replacement for one more route. `dump` follows the first ones."""
    return report.entries == 2 * len(dump.entries)


def faults(phases: Sequence[Phase], reports: Sequence[PhaseReport]) -> Iterator[str]:
    """Describes what went wrong, in order. The first fault is the cause of any others."""
    for phase, report in zip(phases, reports, strict=True):
        error = errno.errorcode.get(report.error, report.error)
        if report.refused:
            count = f"{report.refused:,} of {len(phase.messages):,}"
            yield f"the kernel refused {count} requests to {phase.purpose} ({error})"
        if not phase.attributes:
            continue
        what = "nexthops" if phase.attributes == netlink.NEXTHOP_IDENTITY else "routes"
        listens = phase.action == "replace"
        dump = "what the listener was told" if listens else f"the dump after {phase.purpose}"
        if report.error:
            yield f"{dump} failed ({error})"
        elif report.entries != len(phase.entries):
            yield f"{dump} has {report.entries:,} {what}, not {len(phase.entries):,}"
        elif report.checksum != checksum(phase):
            yield f"{dump} has other {what} or gateways than the kernel was given"
