"""Reads the report that the plugin prints after the guest's console. See plugin/report.c."""

import zlib
from collections import Counter
from dataclasses import dataclass, field

from kbench.core.errors import HostError
from kbench.core.records import Round

PREFIX = b"kbench-model "
END_PATTERN = r"kbench-model end [0-9a-f]{8}"
FIGURE_PATTERN = r"kbench-model figure (?P<test_case_id>\S+) (?P<measurement>\S+) (?P<units>ns)"


@dataclass
class Simulation:
    """What the plugin saw in the timed batches of one window."""

    operations: int
    rounds: list[Round] = field(default_factory=list)
    times_ns: list[float] = field(default_factory=list)  # per operation, for each batch, sorted
    sites: dict[int, Counter[str]] = field(default_factory=dict)  # events by code address
    runs: Counter[int] = field(default_factory=Counter)  # how often code was entered there
    contending_operations: int = 0  # on other vCPUs
    shared: list[tuple[int, int, int]] = field(default_factory=list)  # code, data, operations
    # Only a profile has these. A frame has a caller and a return address. An instruction has a
    # frame, an address, its bytes and its events for one operation.
    frames: dict[int, tuple[int, int]] = field(default_factory=dict)
    instructions: list[tuple[int, int, bytes, dict[str, float]]] = field(default_factory=list)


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
                simulations.append(Simulation(int(operations)))
            case ["round", median, mad]:
                one = Round(median_ns=int(median) / 1000, sample_mad_ns=int(mad) / 1000)
                simulations[-1].rounds.append(one)
            case ["times", *pairs]:
                for time, batches in (pair.split(":") for pair in pairs):
                    simulations[-1].times_ns += [int(time) / 1000] * int(batches)
            case ["site", address, runs, *counts]:
                simulations[-1].runs[int(address, 16)] += int(runs)
                site = simulations[-1].sites.setdefault(int(address, 16), Counter())
                site.update(dict(zip(events, map(int, counts), strict=True)))
            case ["frame", frame, caller, address]:
                simulations[-1].frames[int(frame)] = int(caller), int(address, 16)
            case ["code", frame, address, code, *counts]:
                found = dict(zip(events, map(float, counts), strict=True))
                instruction = int(frame), int(address, 16), bytes.fromhex(code), found
                simulations[-1].instructions.append(instruction)
            case ["contenders", operations]:
                simulations[-1].contending_operations = int(operations)
            case ["shared", code, data, operations]:
                simulations[-1].shared.append((int(code, 16), int(data, 16), int(operations)))
    return simulations
