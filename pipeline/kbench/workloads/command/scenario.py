"""A scenario that times a command."""

from typing import Annotated

from msgspec import UNSET, Meta, UnsetType

from kbench.workloads.interface import ScenarioRecord
from kbench.workloads.scripts.keys import Names, ScriptText

PROBE = "command"
VERSION = 1  # raise it with any edit that moves a command's figures
RELATIVE_FLOOR = 0.02


class CommandScenario(ScenarioRecord, frozen=True, kw_only=True):
    function: str = PROBE
    command: ScriptText
    setup: ScriptText | UnsetType = UNSET
    programs: Names | UnsetType = UNSET
    files: Names | UnsetType = UNSET
    kconfig: Names | UnsetType = UNSET
    operations: Annotated[int, Meta(ge=1, lt=1 << 32)] = 1
    cpus: Annotated[int, Meta(ge=1, le=32)] = 1
    memory_mb: Annotated[int, Meta(ge=128, le=1 << 16)] | UnsetType = UNSET  # beside its files
    timeout: Annotated[int, Meta(ge=1, le=86_400)] | UnsetType = UNSET  # for each script

    def __post_init__(self) -> None:
        if self.function != PROBE:
            raise ValueError("a scenario times either a command or a probe; give only one")
