"""Joins the steps of a measurement for one command. Only a job sees the whole of it."""

import dataclasses
from functools import cached_property

from kbench.core.machines import NATIVE, UML, Machine
from kbench.core.records import MeterName
from kbench.measure.comparison import Comparer
from kbench.measure.coverage import CoverageFinder
from kbench.measure.kernels import Kernels
from kbench.measure.measurer import Measurer
from kbench.measure.recorder import Recorder
from kbench.measure.sampler import Sampler
from kbench.measure.targets import Resolver
from kbench.source.mirror import open_repository
from kbench.source.repository import Repository
from kbench.source.trust import Trust
from kbench.store.logs import FailureLogs
from kbench.store.results import Store
from kbench.system.settings import Settings


def _machine(meter: str) -> Machine:
    return UML if meter == "uml" else NATIVE


class Bench:
    """Creates the steps and gives each what it uses. The meter is opened when a step needs it."""

    def __init__(
        self, settings: Settings, repo: Repository | None = None, trust: Trust | None = None
    ) -> None:
        self.settings = settings
        self.store = Store(settings.results)
        self.repo = repo or open_repository(settings.repo, settings.cache)
        self.trust = trust or Trust(self.repo, settings)
        self.logs = FailureLogs(settings.results)
        self.resolver = Resolver(self.repo, settings, settings.results)
        machine = _machine(settings.meter)
        self.kernels = Kernels(self.repo, settings, machine, self.logs, self.trust)
        self._all_kernels = {machine: self.kernels}

    @cached_property
    def sampler(self) -> Sampler:
        from kbench.measure.meters import open_meter

        settings = self.settings
        return Sampler(open_meter(settings), settings.runner, self.kernels, settings, self.logs)

    @cached_property
    def recorder(self) -> Recorder:
        return Recorder(self.store, self.repo, self.kernels, self.sampler)

    @cached_property
    def measurer(self) -> Measurer:
        return Measurer(self.resolver, self.kernels, self.sampler, self.recorder, self.settings)

    @cached_property
    def comparer(self) -> Comparer:
        return Comparer(self.repo, self.settings, self.measurer, lambda: self.model.measurer)

    @cached_property
    def coverage(self) -> CoverageFinder:
        return CoverageFinder(self.repo, self.settings, self.measurer, lambda: self.model.measurer)

    @cached_property
    def model(self) -> "Bench":
        """The same steps under `model`, which can say where the time went."""
        return self if self.sampler.deterministic else self.under("model")

    def under(self, meter: MeterName) -> "Bench":
        """The same steps under another meter, with the kernels that are built already."""
        runner = "qemu" if meter == "uml" else self.settings.runner
        settings = dataclasses.replace(self.settings, meter=meter, runner=runner)
        other = Bench(settings, self.repo, self.trust)
        other.kernels = self._all_kernels.setdefault(_machine(meter), other.kernels)
        return other

    @property
    def builds(self) -> int:
        return sum(kernels.builds for kernels in self._all_kernels.values())

    def release_kernels(self) -> None:
        for kernels in self._all_kernels.values():
            kernels.release()
