"""Times a change that the model found, with a measured meter. Nothing of this is stored."""

from collections.abc import Callable
from dataclasses import dataclass

from kbench.compare.proof import is_settled, is_too_noisy
from kbench.compare.sequential import fewest_pairs, judge
from kbench.core.errors import HostError
from kbench.core.figures import read_figures
from kbench.core.records import MeterName
from kbench.core.runs import MetricResult
from kbench.core.scenarios import Scenario
from kbench.measure.kernels import Kernels
from kbench.measure.measurer import Measurer
from kbench.measure.targets import Target
from kbench.runners.probe import kvm_problem
from kbench.system import progress
from kbench.system.settings import Settings

_FIRST_PAIRS = 4  # to learn the noise
_MOST_PAIRS = 20


@dataclass(frozen=True)
class TimedChange:
    meter: str
    delta: float
    interval: tuple[float, float]
    pairs: int


@dataclass(frozen=True)
class SecondMeter:
    settings: Settings
    uml_kernels: Callable[[], Kernels]
    open: Callable[[MeterName], Measurer]

    def time_change(
        self, ends: tuple[Target, Target], scenario: Scenario, modelled: MetricResult
    ) -> TimedChange:
        """Raise `HostError` if no meter of this host can time it."""
        name, rule = self._choose(ends[1]), self.settings.rule
        measurer = self.open(name)
        if len({measurer.kernels.get(end).info.digest for end in ends}) == 1:
            raise HostError(f"under {name} both sides are the same kernel")
        budget = max(min(rule.max_pairs, _MOST_PAIRS), fewest_pairs(1))
        pairs: list[tuple[float, float]] = []
        with progress.task(f"timing the same change under {name}"):
            while True:
                count = 1 if pairs else _FIRST_PAIRS
                for boots in measurer.sampler.read_pairs(*ends, [scenario], count)[scenario.name]:
                    old, new = (read_figures(each).get(modelled.name) for each in boots)
                    if not (old and new) or any(each.status != "ok" for each in boots):
                        raise HostError(f"{name} gives no figure for it")
                    pairs.append((old.median, new.median))
                if is_too_noisy(pairs, modelled, budget):
                    raise HostError(f"{name} is too noisy here to see a change of that size")
                found = judge(pairs, rule, 1, modelled.threshold)
                done = is_settled(found, modelled.threshold) or len(pairs) >= budget
                if done and found.interval:
                    return TimedChange(name, found.delta, found.interval, len(pairs))

    def _choose(self, head: Target) -> MeterName:
        """`auto` starts no cold build. KVM boots the same kernels as the model."""
        settings = self.settings
        if settings.second_meter in ("kvm", "uml"):
            return "kvm" if settings.second_meter == "kvm" else "uml"
        if not settings.lava_url:  # what this host can do says nothing about a lab's workers
            if not kvm_problem(settings.cache):
                return "kvm"
            if self.uml_kernels().is_warm(head):
                return "uml"
        raise HostError("no KVM and no build for uml is at hand; --second-meter uml makes one")
