"""What the rest of kbench asks of a meter."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from kbench.core.kernel import Kernel
from kbench.core.records import Host, MeterName, Reading
from kbench.workloads import Load


@dataclass(frozen=True)
class Trial:
    """One boot of one kernel."""

    kernel: Kernel
    load: Load
    append: str = ""
    confined: bool = False  # if the kernel is a program of this host, it runs in the sandbox
    program: Sequence[Path] = ()  # the C files of another init than the load's own
    seed: int | None = None  # for the kernel's random generator, if the guest is emulated
    slowed: bool = False  # the emulated CPU takes twice the time for an instruction


@dataclass(frozen=True)
class Readings:
    host: Host
    trials: list[dict[str, Reading]]  # for each trial in order, by scenario name


class Meter(Protocol):
    @property
    def name(self) -> MeterName: ...

    @property
    def version(self) -> str:
        """Names a series of results, as versions.py has it. Boots nothing."""

    def read(self, trials: Sequence[Trial]) -> Readings:
        """Boot the trials on one host; a measured meter does so one at a time, in this order.

        A reading has 20 rounds under `model`, and one under a measured meter.
        Raises `BootError` if a kernel is at fault, and `HostError` if anything else is.
        """
