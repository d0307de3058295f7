"""A command: the guest runs the user's own program or script, and all that it causes is timed."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from kbench.core.metrics import SLEEP
from kbench.core.scenarios import Scenario
from kbench.routes.identity import Tables
from kbench.workloads.command.load import CommandLoad
from kbench.workloads.command.scenario import PROBE, RELATIVE_FLOOR, CommandScenario
from kbench.workloads.interface import Load, WorkloadKind
from kbench.workloads.scripts.root import gather


class Commands(WorkloadKind):
    record = CommandScenario
    metrics = (SLEEP,)
    relative_floor = RELATIVE_FLOOR
    has_own_metrics = True

    def probes(self) -> Collection[str]:
        return (PROBE,)

    def takes(self, table: Mapping[str, Any]) -> bool:
        return "command" in table or super().takes(table)

    def recipe(self, scenario: Scenario, tables: Tables) -> str:
        return gather(scenario, tables).recipe

    def prepare(self, scenarios: Sequence[Scenario], tables: Tables) -> list[Load]:
        return [CommandLoad(CommandScenario.of(each), gather(each, tables)) for each in scenarios]
