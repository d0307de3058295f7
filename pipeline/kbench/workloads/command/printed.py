"""The metrics that a command prints, in the form that netdev's CI reads from KTAP."""

import math
import re
from statistics import median

import msgspec

from kbench.core.errors import UsageError
from kbench.core.metrics import MEAN, SHARED_READS, SHARED_WRITES, SLEEP, TIME, Better, Metric
from kbench.workloads.command.scenario import RELATIVE_FLOOR

_MARK = "# ktap-metric-json:"
_MOST_BYTES = (32 << 10) - 1  # that guest/init/script.c keeps
# Figures are stored with three decimals.
_FLOOR, _SMALLEST = 0.002, 0.1
_TAKEN = {TIME, MEAN, SLEEP.name, SHARED_READS, SHARED_WRITES, "memory", "waits", "growth"}


class _Line(msgspec.Struct):
    goal: Better
    name: str
    value: float
    unit: str = ""


def read_metrics(scenario: str, text: str) -> dict[Metric, float]:
    """One that is printed several times has the median. A `ValueError` quotes a bad line."""
    if len(text.encode()) >= _MOST_BYTES:
        raise UsageError(f"the scenario {scenario} prints more than 32 KiB of metrics")
    found: dict[str, list[_Line]] = {}
    for row in text.splitlines():
        try:
            line = msgspec.json.decode(row.partition(_MARK)[2], type=_Line)
        except msgspec.DecodeError as error:
            raise ValueError(f"{row.strip()[:200]} ({error})") from None
        if 0 < abs(line.value) < _SMALLEST or not math.isfinite(2 * line.value):
            raise UsageError(
                f"the scenario {scenario} gives {line.name!r} as {line.value:g}: "
                f"print it in a unit in which it is at least {_SMALLEST}"
            )
        alike = found.setdefault(_spelt(line.name), [])
        alike.append(line)
        if (line.name, line.goal, line.unit) != (alike[0].name, alike[0].goal, alike[0].unit):
            raise UsageError(
                f"the scenario {scenario} prints two metrics called {_spelt(line.name)}"
            )
    return {
        _metric(name, own[0]): median(each.value for each in own) for name, own in found.items()
    }


def _spelt(name: str) -> str:
    plain = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")
    is_free = plain[:1].isalpha() and plain not in _TAKEN
    return (plain if is_free else f"own-{plain}")[:40]


def _metric(name: str, line: _Line) -> Metric:
    unit = re.sub(r"[^\w/% ]", "", line.unit, flags=re.A).strip()[:20] or "units"
    return Metric(
        name=name, unit=unit, better=line.goal, floor=_FLOOR, relative_floor=RELATIVE_FLOOR
    )
