"""The workloads: what a kernel is made to do while it is measured.

Each is a package here that implements interface.py and has an entry in `KINDS`. The rest of kbench
imports only this module, and so never names a workload.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from kbench.core.grouping import grouped
from kbench.core.keys import choose, convert
from kbench.core.metrics import Metric
from kbench.core.scenarios import Family, Probe, Scenario, TableSettings
from kbench.routes.identity import Tables
from kbench.system.files import digest
from kbench.workloads.command import Commands
from kbench.workloads.daemon import RoutingDaemon
from kbench.workloads.interface import Load, WorkloadKind
from kbench.workloads.probes import ModuleProbes
from kbench.workloads.scripts.keys import config_lines, locate
from kbench.workloads.scripts.root import NEEDED, find_program

__all__ = ["Load", "config_lines", "locate"]

# The module comes last, because it takes whatever no other does: users add their own probes to it.
KINDS: list[WorkloadKind] = [Commands(), RoutingDaemon(), ModuleProbes()]


def kind_of(probe: str) -> WorkloadKind:
    return next((kind for kind in KINDS if probe in kind.probes()), KINDS[-1])


def probe_names() -> list[str]:
    return [name for kind in reversed(KINDS) for name in kind.probes()]


def metrics() -> list[Metric]:
    return list(dict.fromkeys(metric for kind in KINDS for metric in kind.metrics))


def read_scenario(table: Mapping[str, Any], own_probes: Mapping[str, Probe]) -> Scenario:
    """Reads a `[[scenarios]]` table. A `ValueError` names the wrong key and the choices."""
    if "probe" in table and "function" in table:
        raise ValueError("probe and function are two names of one key; give only probe")
    keys = {"function" if key == "probe" else key: value for key, value in table.items()}
    kind = next((kind for kind in KINDS if kind.takes(keys)), None)
    record = (kind or KINDS[-1]).record
    known = [key for key in record.__struct_fields__ if key != "own_probe"]
    for key in table:
        choose("key", key, ["probe", "suites", *known])
    if not kind:
        spelling = "function" if "function" in table else "probe"
        choose(spelling, keys.get("function"), [*probe_names(), *own_probes])
        keys["own_probe"] = msgspec.to_builtins(own_probes[keys["function"]])
    return convert(keys, record).stored()


def guest_tools(scenarios: Iterable[Scenario]) -> dict[str, bool]:
    """Whether the host has each program that any script needs, or that these scenarios name."""
    named = (name for each in scenarios for name in (each.options or {}).get("programs", ()))
    return {name: bool(find_program(name)) for name in (*NEEDED, *named) if "/" not in name}


def recipe(scenario: Scenario, settings: TableSettings) -> str:
    """A digest of all that the scenario gives the guest, apart from kbench's own source."""
    inputs = kind_of(scenario.probe).recipe(scenario, Tables(settings))
    return digest(msgspec.json.encode(scenario), inputs)


def size(scenario: Scenario, settings: TableSettings) -> int | None:
    return kind_of(scenario.probe).size(scenario, Tables(settings))


def times_packets(probe: str, own: Probe | None) -> bool:
    return own.forwards if own else kind_of(probe).times_packets(probe)


def file_family(scenario: Scenario) -> Family | None:
    return kind_of(scenario.probe).file_family(scenario)


def prepare(scenarios: Iterable[Scenario], settings: TableSettings) -> list[Load]:
    """Builds the loads that run the scenarios, one for each boot."""
    groups = grouped((kind_of(each.probe), each) for each in scenarios)
    tables = Tables(settings)
    return [load for kind, group in groups.items() for load in kind.prepare(group, tables)]
