"""The interface of a runner: it boots a batch of guests, and returns their console output."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from kbench.core.records import Host

CONSOLE_LIMIT = 2 << 20


@dataclass(frozen=True)
class Plugin:
    """A QEMU TCG plugin. The runner appends the plugin's output to the guest's console output."""

    library: Path
    arguments: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Boot:
    """Everything that a runner needs to boot one guest."""

    name: str  # what error messages call the guest
    kernel: Path
    initramfs: Path | None = None
    command_line: str = ""
    memory_mb: int
    cpus: int = 1  # a timed guest gets no more than the runner can pin to a CPU each
    # A timed guest runs on the real CPU, pinned, and with no other guest beside it. Any other is
    # emulated, with a clock that counts instructions.
    timed: bool
    slowed: bool = False  # that clock then counts two nanoseconds for each
    plugin: Plugin | None = None
    confined: bool = False  # whether a User-Mode Linux kernel runs in the sandbox
    deadline_s: float
    console_limit: int = CONSOLE_LIMIT
    end_pattern: str = ""  # a regular expression for the guest's last line of output
    figure_pattern: str = ""  # one for LAVA, with the groups test_case_id, measurement and units

    def has_finished(self, console: bytes | bytearray) -> bool:
        return bool(self.end_pattern and re.search(self.end_pattern.encode(), console))


@dataclass(frozen=True)
class Batch:
    host: Host
    consoles: list[bytes]  # in the order of the boots


class Runner(Protocol):
    def run(self, boots: Sequence[Boot]) -> Batch:
        """A guest's panic, hang or flood raises `BootError`. Other failures raise `HostError`."""
