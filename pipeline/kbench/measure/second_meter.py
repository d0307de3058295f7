"""What a measured meter says of a change that the model found. Nothing of it is stored."""

from dataclasses import dataclass
from statistics import pstdev

from kbench.compare.sequential import ALPHA, clip_outliers, fewest_pairs, half_width, judge
from kbench.core.errors import CommitError, HostError
from kbench.core.figures import read_figures
from kbench.core.records import MeterName
from kbench.core.runs import MetricResult
from kbench.core.scenarios import Scenario
from kbench.measure.bench import Bench
from kbench.measure.targets import Target
from kbench.runners.probe import kvm_problem
from kbench.system import progress

_FIRST_PAIRS = 4  # to learn the noise
_MOST_PAIRS = 20


@dataclass(frozen=True)
class Timing:
    meter: str = ""
    delta: float = 0.0
    interval: tuple[float, float] | None = None
    pairs: int = 0
    lack: str = ""  # why there is no interval


def time_change(
    bench: Bench, ends: tuple[Target, Target], scenario: Scenario, modelled: MetricResult
) -> Timing | None:
    """None if the user wants no second meter."""
    settings = bench.settings
    if settings.second_meter == "none":
        return None
    try:
        if (name := _chosen(bench, ends[1])) is None:
            return Timing(
                lack="no KVM and no build for uml is at hand; --second-meter uml makes one"
            )
        return _time(bench.under(name), ends, scenario, modelled)
    except (CommitError, HostError) as error:
        return Timing(lack=str(error).partition("\n")[0])


def _chosen(bench: Bench, head: Target) -> MeterName | None:
    """Left to choose, it starts no cold build. KVM boots the kernels that the model did."""
    settings = bench.settings
    if settings.second_meter in ("kvm", "uml"):
        return "kvm" if settings.second_meter == "kvm" else "uml"
    if settings.lava_url:  # what this host can do says nothing about a lab's workers
        return None
    if not kvm_problem(settings.cache):
        return "kvm"
    return "uml" if bench.under("uml").kernels.is_warm(head) else None


def _time(
    bench: Bench, ends: tuple[Target, Target], scenario: Scenario, modelled: MetricResult
) -> Timing:
    sampler, name, threshold = bench.sampler, bench.sampler.meter.name, modelled.threshold
    if len({bench.kernels.get(end).info.digest for end in ends}) == 1:
        return Timing(name, lack=f"under {name} both sides are the same kernel")
    budget = max(min(bench.settings.rule.max_pairs, _MOST_PAIRS), fewest_pairs(1))
    pairs: list[tuple[float, float]] = []
    with progress.task(f"timing the same change under {name}"):
        while True:
            count = 1 if pairs else _FIRST_PAIRS
            for boots in sampler.read_pairs(*ends, [scenario], count)[scenario.name]:
                old, new = (read_figures(each).get(modelled.name) for each in boots)
                if not (old and new) or any(each.status != "ok" for each in boots):
                    return Timing(name, lack=f"{name} gives no figure for it")
                pairs.append((old.median, new.median))
            noise = pstdev(clip_outliers([new - old for old, new in pairs], threshold))
            if noise * half_width(budget, ALPHA) > abs(modelled.delta):
                return Timing(name, lack=f"{name} is too noisy here to see a change of that size")
            found = judge(pairs, bench.settings.rule, 1, threshold)
            low, high = found.interval or (-threshold, threshold)
            moved = found.verdict in ("regression", "improvement")
            if moved or max(-low, high) < threshold or len(pairs) >= budget:
                return Timing(name, found.delta, found.interval, len(pairs))
