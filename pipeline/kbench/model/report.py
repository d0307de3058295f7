"""Reads the report that the plugin prints after the guest's console. See plugin/report.c."""

import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from kbench.core.errors import HostError
from kbench.core.records import Round

PREFIX = b"kbench-model "
END_PATTERN = r"kbench-model end [0-9a-f]{8}"
FIGURE_PATTERN = r"kbench-model figure (?P<test_case_id>\S+) (?P<measurement>\S+) (?P<units>ns)"

Site = tuple[int, tuple[int, ...]]  # an address of code, which may come again, and its events
Use = tuple[int, int, float]  # of a shared cache line: the code, the data, and the operations


@dataclass
class Simulation:
    """What the plugin saw in the timed batches of one window."""

    operations: int
    rounds: list[Round] = field(default_factory=list)
    times_ns: list[float] = field(default_factory=list)  # per operation, for each batch, sorted
    batches_ns: float = 0.0  # for all operations
    release_ns: float = 0.0
    deferred_ns: float = 0.0
    events: Sequence[str] = ()  # the names of the counts of a site
    sites: list[Site] = field(default_factory=list)
    rest: list[Site] = field(default_factory=list)  # of release and deferred work
    runs: Counter[int] = field(default_factory=Counter)  # how often code was entered there
    contending_operations: int = 0  # on other vCPUs
    writes: list[Use] = field(default_factory=list)
    reads: list[Use] = field(default_factory=list)
    # Only a profile has these. A frame has a caller and a return address. An instruction has a
    # frame, an address, its bytes and its events for one operation.
    frames: dict[int, tuple[int, int]] = field(default_factory=dict)
    instructions: list[tuple[int, int, bytes, dict[str, float]]] = field(default_factory=list)

    def total(self, sites: Iterable[Site]) -> Counter[str]:
        sums = map(sum, zip(*(counts for _, counts in sites), strict=True))
        return Counter(dict(zip(self.events, sums, strict=False)))


def split_report(output: bytes) -> tuple[bytes, bytes]:
    """Splits QEMU's output into the guest's console and the plugin's report."""
    console, found, rest = output.rpartition(PREFIX + b"begin ")
    return (console, found + rest) if found else (output, b"")


def parse_report(report: bytes) -> list[Simulation]:
    """No guest can spoil the report, so a damaged one is the host's failure."""
    lines = [line for line in report.splitlines() if line.startswith(PREFIX)]
    body = b"".join(line + b"\n" for line in lines[:-1])
    if not body or lines[-1] != PREFIX + b"end %08x" % zlib.crc32(body):
        raise HostError("the report of the model's QEMU plugin is missing or damaged")

    events: list[str] = []
    simulations: list[Simulation] = []
    for line in body.decode().splitlines():
        match line.split()[1:]:
            case ["begin", *events]:
                pass
            case ["scenario", operations]:
                simulations.append(Simulation(int(operations), events=events))
            case ["round", median, mad]:
                one = Round(median_ns=int(median) / 1000, sample_mad_ns=int(mad) / 1000)
                simulations[-1].rounds.append(one)
            case ["times", *pairs]:
                for time, batches in (pair.split(":") for pair in pairs):
                    simulations[-1].times_ns += [int(time) / 1000] * int(batches)
            case ["totals", *picoseconds]:
                last = simulations[-1]
                last.batches_ns, last.release_ns, last.deferred_ns = (
                    int(each) / 1000 for each in picoseconds
                )
            case ["site" | "rest" as kind, address, runs, *counts]:
                simulations[-1].runs[int(address, 16)] += int(runs)
                sites = simulations[-1].sites if kind == "site" else simulations[-1].rest
                sites.append((int(address, 16), tuple(map(int, counts))))
            case ["frame", frame, caller, address]:
                simulations[-1].frames[int(frame)] = int(caller), int(address, 16)
            case ["code", frame, address, code, *counts]:
                found = dict(zip(events, map(float, counts), strict=True))
                instruction = int(frame), int(address, 16), bytes.fromhex(code), found
                simulations[-1].instructions.append(instruction)
            case ["contenders", operations]:
                simulations[-1].contending_operations = int(operations)
            case ["writes" | "reads" as kind, code, data, operations]:
                uses = simulations[-1].writes if kind == "writes" else simulations[-1].reads
                uses.append((int(code, 16), int(data, 16), float(operations)))
    return simulations
