"""TOML tables as scenarios and metrics. A `ValueError` names the entry, the key and the choices."""

import re
from collections.abc import Callable, Collection, Mapping
from ipaddress import ip_address
from typing import Any, Literal, TypeVar, get_args, get_origin

import msgspec
from msgspec import structs

from kbench.core import control
from kbench.core.metrics import TIME, Metric
from kbench.core.scenarios import Probe, Scenario
from kbench.core.suites import Entry

_Entry = TypeVar("_Entry", Metric, Entry)
_Record = TypeVar("_Record", Metric, Scenario)
_Table = dict[str, Any]


def choose(key: str, value: object, choices: Collection[str]) -> None:
    if not (isinstance(value, str) and value in choices):
        problem = f"no {key}" if value is None else f"unknown {key} {value!r}"
        raise ValueError(f"{problem}; choose from {', '.join(map(repr, choices))}")


def scenarios(
    tables: list[Any],
    probes: Mapping[str, Probe],
    metrics: Collection[str],
    own: Mapping[str, Probe] | None = None,
) -> list[Entry]:
    """`own` are the user's probes."""
    own = own or {}
    probes = {**probes, **own}
    keys = [key for key in Scenario.__struct_fields__ if key != "own_probe"]

    def read(table: _Table) -> Entry:
        for key in table:
            choose("key", key, ["probe", "suites", *keys])
        suites = _suites(table.pop("suites", []))
        if "probe" in table and "function" in table:
            raise ValueError("probe and function are two names of one key; give only probe")
        key = "function" if "function" in table else "probe"
        probe = table.pop(key, None)
        choose(key, probe, probes)
        scenario = _convert(table | {"function": probe}, Scenario)
        if scenario.table == "48" and probes[probe].family == 4:
            choices = " or ".join(name for name, each in probes.items() if each.family == 6)
            raise ValueError(f"table: a table of /48 routes needs the function {choices}")
        if probe in control.PROBES:
            for key in table.keys() - {"name", "table", "size", "seed", "metrics"}:
                raise ValueError(f"{key}: the probe {probe} looks nothing up; leave this key out")
        if scenario.topology != "plain":
            _need_kind("topology", "forward", probes[probe], probes)
        if scenario.cpus > 1:
            _need_kind("cpus", "shared", probes[probe], probes)
        for key in "forwarding", "neighbours":
            if not getattr(scenario, key):
                _need_kind(key, "lookup", probes[probe], probes)
        if scenario.gateways and scenario.topology != "plain":
            raise ValueError("gateways: a topology has its own; leave this key out")
        if scenario.range:
            _check_range(scenario.range, scenario.pattern, probes[probe].family)
        for name in scenario.metrics:
            choose("metric", name, metrics)
        if "growth" in scenario.metrics and TIME not in scenario.metrics:
            raise ValueError("metrics: growth is judged with time; name both")
        return Entry(structs.replace(scenario, own_probe=own.get(probe)), suites)

    return _read_all(tables, read)


def _need_kind(key: str, kind: str, probe: Probe, probes: Mapping[str, Probe]) -> None:
    if probe.kind != kind:
        choices = " or ".join(name for name, each in probes.items() if each.kind == kind)
        raise ValueError(f"{key}: this value needs the probe {choices}")


def _check_range(ends: tuple[str, str], pattern: str, family: int) -> None:
    if pattern != "range":
        raise ValueError('range: this key needs pattern = "range"')
    try:
        first, last = map(ip_address, ends)
    except ValueError as error:
        raise ValueError(f"range: {error}") from error
    if {first.version, last.version} != {family} or int(first) >= int(last):
        raise ValueError(f"range: expected two IPv{family} addresses, the lower one first")


def _suites(value: object) -> tuple[str, ...]:
    if not isinstance(value, list):
        raise ValueError('suites: expected a list of names, such as ["lookup"]')
    for name in value:
        if not (isinstance(name, str) and re.fullmatch(r"[a-z0-9][a-z0-9_.-]*", name)):
            raise ValueError(f"suites: {name!r} is not a name of a-z, 0-9, '_', '.' and '-'")
    return tuple(value)


def metrics(tables: list[Any], known: Mapping[str, Metric] | None = None) -> list[Metric]:
    """With `known`, each table names one of those, and takes from it the keys that it lacks."""

    def read(table: _Table) -> Metric:
        for key in table:
            choose("key", key, Metric.__struct_fields__)
        if known is not None:
            choose("name", table.get("name"), known)
            table = structs.asdict(known[table["name"]]) | table
        return _convert(table, Metric)

    return _read_all(tables, read)


def _read_all(tables: list[Any], read: Callable[[_Table], _Entry]) -> list[_Entry]:
    found: dict[str, _Entry] = {}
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


def _convert(table: _Table, kind: type[_Record]) -> _Record:
    for field in structs.fields(kind):
        if field.name in table and get_origin(field.type) is Literal:
            choose(field.name, table[field.name], get_args(field.type))
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        problem, _, key = str(error).partition(" - at `$.")
        raise ValueError(f"{key.rstrip('`')}: {problem}" if key else problem) from error
