"""The guest of `kbench trace`: a load of the module's probes, run by an init with a tracer.

No scenario chooses it, so it is not in `workloads.KINDS`.
"""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from kbench.core.errors import BootError
from kbench.core.scenarios import Scenario, TableSettings
from kbench.guest.record import RecordLines
from kbench.routes.identity import Tables
from kbench.workloads.interface import Load
from kbench.workloads.probes import ModuleProbes

Method = Literal["ftrace", "bpf"]

# Both tracers read the kernel's clock, which must not fall back to counting jiffies.
COMMAND_LINE = "tsc=reliable"

FUNCTION = "fib_table_lookup"

_FOLDER = Path(__file__).with_name("init")


class Bucket(Struct, frozen=True):
    """The calls that took from `low` to `high`, both included."""

    low: int
    high: int
    calls: int


class Latencies(Struct, frozen=True, kw_only=True):
    """What a tracer saw of the forwarded packets, in nanoseconds of the guest's clock."""

    packets: int
    calls: int
    mean: float
    histogram: tuple[Bucket, ...]  # from the first bucket with a call to the last


def load(settings: TableSettings) -> Load:
    """The module times the function before the tracer starts, and again while it is attached."""
    scenarios = [Scenario(name=name, function=FUNCTION) for name in ("untraced", "traced")]
    return ModuleProbes().prepare(scenarios, Tables(settings))[0]


def program(method: Method) -> tuple[Path, ...]:
    """The init that takes the place of the load's own."""
    return _FOLDER / "trace.c", _FOLDER / f"{method}.c", _FOLDER / "tracer.h"


def latencies(lines: RecordLines) -> Latencies:
    ((sent, forwarded),) = lines.numbers("packets")
    if forwarded != sent:
        raise BootError(f"the guest forwarded {forwarded:,} of {sent:,} packets")
    rows = lines.numbers("latency")
    if not rows:
        raise BootError(f"the tracer saw no call of fib_table_lookup in {sent:,} packets")
    calls = {power: count for power, count, _ in rows}
    return Latencies(
        packets=sent,
        calls=sum(calls.values()),
        mean=round(sum(total for _, _, total in rows) / sum(calls.values()), 1),
        histogram=tuple(
            Bucket((1 << power) // 2 + 1 if power else 0, 1 << power, calls.get(power, 0))
            for power in range(min(calls), max(calls) + 1)
        ),
    )
