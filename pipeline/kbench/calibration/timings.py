"""Times the scenarios in rounds, and saves each round so that an interrupted run can resume."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from kbench.calibration import latencies
from kbench.calibration.latencies import HostLatencies
from kbench.core.errors import UsageError
from kbench.core.figures import read_figures
from kbench.core.metrics import TIME
from kbench.core.records import FORMAT, Reading
from kbench.core.scenarios import Scenario
from kbench.measure.sampler import Sampler
from kbench.measure.targets import Target
from kbench.store import codec
from kbench.system import progress
from kbench.system.files import write_atomic
from kbench.system.settings import MeterSettings


class HostTimings(Struct, kw_only=True):
    format: int = FORMAT
    latencies: HostLatencies
    boots: list[dict[str, float]] = []  # for each round, the measured ns of each scenario
    too_noisy: int = 0  # how many rounds there were when they were found too noisy

    def of(self, scenario: Scenario) -> list[float]:
        return [boot[scenario.name] for boot in self.boots]

    def save(self, path: Path) -> None:
        write_atomic(path, codec.encode(self))


def take_timings(
    sampler: Sampler,
    target: Target,
    scenarios: Sequence[Scenario],
    settings: MeterSettings,
    path: Path,
) -> HostTimings:
    """Each round times every scenario once, so that the host's drift affects them all equally."""
    if timings := _resume(path, settings.boots):
        progress.say(f"going on from an earlier calibration, after {len(timings.boots)} rounds")
    else:
        with progress.task("measuring this host's caches and latencies"):
            timings = HostTimings(latencies=latencies.measure(settings.cache))
        timings.save(path)
    for number in range(len(timings.boots) + 1, settings.boots + 1):
        title = f"timing {len(scenarios)} workloads, round {number} of {settings.boots}"
        with progress.task(title):
            (boot,) = sampler.boot([target], scenarios)
        timings.boots.append({name: median_ns(name, each.reading) for name, each in boot.items()})
        timings.save(path)
    return timings


def _resume(path: Path, rounds: int) -> HostTimings | None:
    """Noisy rounds are kept only if the user asks for more. Otherwise the host may be quiet now."""
    with suppress(FileNotFoundError, codec.Damaged, codec.TooNew):
        found = codec.decode(path.read_bytes(), HostTimings)
        return found if rounds > found.too_noisy else None
    return None


def median_ns(scenario: str, reading: Reading) -> float:
    if reading.status != "ok":
        problem = f"{scenario} is {reading.status} ({reading.detail})"
        raise UsageError(f"{problem}; give another revision")
    return read_figures(reading)[TIME].median
