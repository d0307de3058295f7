"""TOML tables as scenarios and metrics. A `ValueError` names the entry, the key and the choices."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

from msgspec import structs

from kbench import workloads
from kbench.core.keys import choose, convert
from kbench.core.metrics import TIME, Metric
from kbench.core.scenarios import Probe
from kbench.core.suites import ListedScenario

_Named = TypeVar("_Named", Metric, ListedScenario)


def scenarios(
    tables: list[Any], metrics: Collection[str], own_probes: Mapping[str, Probe]
) -> list[ListedScenario]:
    def read(table: dict[str, Any]) -> ListedScenario:
        suites = _suites(table.pop("suites", []))
        scenario = workloads.read_scenario(table, own_probes)
        for name in () if workloads.kind_of(scenario.probe).has_own_metrics else scenario.metrics:
            choose("metric", name, metrics)
        if "growth" in scenario.metrics and TIME not in scenario.metrics:
            raise ValueError("metrics: growth is judged with time; name both")
        return ListedScenario(scenario, suites)

    return _read_all(tables, read)


def metrics(tables: list[Any], known: Mapping[str, Metric]) -> list[Metric]:
    """Each table changes some keys of a known metric, or defines one that a command prints."""

    def read(table: dict[str, Any]) -> Metric:
        for key in table:
            choose("key", key, Metric.__struct_fields__)
        if table.keys() >= {"unit", "better", "floor"} and table.get("name") not in [*known]:
            return convert(table, Metric)
        choose("name", table.get("name"), known)
        return convert(structs.asdict(known[table["name"]]) | table, Metric)

    return _read_all(tables, read)


def _suites(value: object) -> tuple[str, ...]:
    if not isinstance(value, list):
        raise ValueError('suites: expected a list of names, such as ["lookup"]')
    for name in value:
        if not (isinstance(name, str) and re.fullmatch(r"[a-z0-9][a-z0-9_.-]*", name)):
            raise ValueError(f"suites: {name!r} is not a name of a-z, 0-9, '_', '.' and '-'")
    return tuple(value)


def _read_all(tables: list[Any], read: Callable[[dict[str, Any]], _Named]) -> list[_Named]:
    found: dict[str, _Named] = {}
    for number, table in enumerate(tables, 1):
        if not isinstance(table, dict):
            raise ValueError(f"expected a table with a name, not {table!r}")
        try:
            entry = read(dict(table))
        except ValueError as error:
            raise ValueError(f"entry {table.get('name', number)!r}: {error}") from error
        if found.setdefault(entry.name, entry) is not entry:
            raise ValueError(f"{entry.name} is defined twice; choose another name")
    return list(found.values())
