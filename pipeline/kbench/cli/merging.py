"""Merges the settings. Flags and variables override kbench.toml, which overrides the defaults."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import platformdirs
from msgspec.structs import replace

from kbench import catalog, workloads
from kbench.cli.exec_options import EXEC_OPTIONS, exec_scenario
from kbench.cli.guard import DEFAULT_FILE, Guard, guarding
from kbench.cli.options import CHOICE, EXEC, OPTIONS
from kbench.cli.settings_file import read_settings
from kbench.core.errors import UsageError
from kbench.core.metrics import TIME
from kbench.core.rule import Rule
from kbench.core.scenarios import Scenario
from kbench.routes.identity import families
from kbench.source.checkout import is_top
from kbench.source.public_options import public_value
from kbench.source.repository import LANDMARK
from kbench.source.urls import is_url, without_credentials
from kbench.store.places import shared_store, store_of_tree
from kbench.system import progress
from kbench.system.settings import Settings
from kbench.system.storage import Storage
from kbench.system.toml import read_toml

_MOST_JOBS = 4096  # make writes a byte for each to a pipe, and hangs if they do not fit


def merge(given: Mapping[str, Any], path: Path | None, guard: Guard | None = None) -> Settings:
    """`given` has an entry for each option of the command: None or () where it was left out."""
    if guard is None:
        with guarding(given, path, None) as guard:
            return merge(given, path, guard)
    source = guard.settings_file(path)
    table = read_toml(source) if source else {}
    path = path or DEFAULT_FILE
    file = read_settings(path, table, given.get("scenario_dir") or (), guard.vet)
    given_values = {name: value for name, value in given.items() if value not in (None, ())}
    overridden = CHOICE if given_values.keys() & {*CHOICE, EXEC} else ()
    values = {name: value for name, value in file.values.items() if name not in overridden}
    values |= given_values
    values |= {name: _names(values.get(name, ())) for name in CHOICE}
    if EXEC in file.values.keys() - given_values.keys() and overridden:
        values = values if EXEC in values["scenario"] else _without(values, EXEC_OPTIONS)
    flags = list(_flags(values))
    names, suites = values.pop("scenario"), values.pop("suite")
    values.pop("scenario_dir", None)
    if own := exec_scenario(values):
        if EXEC in file.listing.entries:
            raise UsageError(
                f"--exec makes the scenario {EXEC}: give your own of that name another"
            )
        file.listing.add([own])
        names.append(EXEC)
    values = _without(values, EXEC_OPTIONS)
    if file.defines_scenarios or file.accept or file.variants or file.metrics:
        flags.append(("--settings", path))

    values.setdefault("repo", ".")
    _vet_paths(guard, values)
    values["cache"] = values.get("cache", platformdirs.user_cache_path("kbench")).absolute()
    if "results" not in values:
        values |= _default_results(guard, values["repo"])
    values.setdefault("jobs", len(os.sched_getaffinity(0)))
    if values["jobs"] > _MOST_JOBS:
        progress.say(
            f"--jobs {values['jobs']}: using {_MOST_JOBS}, which is all that make can take"
        )
        values["jobs"] = _MOST_JOBS
    if re.search(r"[\x00-\x1f]", values.get("append", "")):
        raise UsageError("--append must be one line of text")
    if values.get("remote_cache"):
        Storage(values["remote_cache"])
    if "build_with" in values and values.get("headers") == "precompiled":
        raise UsageError("--build-with cannot send precompiled headers: use --headers plain")
    for metric in file.metrics:
        if metric.name == TIME:  # --threshold-ns sets the same floor, and wins
            values.setdefault("threshold_ns", metric.floor)
    rule = Rule(
        **{o.name: values.pop(o.name) for o in OPTIONS if o.group == "rule" and o.name in values}
    )

    scenarios = _with_rules(file.listing.choose(names, suites), values.pop("rules", None))
    if "routes" in given and "routes" in values and (suites or not names):
        scenarios = _served_by(values, scenarios, names)
    folders = (file.listing.entries[each.name].folder for each in scenarios)
    located = [
        workloads.locate(*pair, guard.input) for pair in zip(scenarios, folders, strict=True)
    ]
    return Settings(
        **values,
        rule=rule,
        scenarios=tuple(each for each, _ in located),
        host_files={each.name: files for each, files in located if files},
        scenario_kconfig=tuple(line for each in scenarios for line in workloads.config_lines(each)),
        named=frozenset(names),
        listing=file.listing,
        probes=tuple(file.own.probes.values()),
        probe_files=tuple(file.own.files),
        metrics=file.metrics,
        accept=file.accept,
        variants=file.variants,
        notes=tuple(guard.notes),
        flags=tuple(word for flag, value in flags for word in _public(flag, value)),
        own_flags=tuple(without_credentials(str(word)) for pair in flags for word in pair),
    )


def _without(values: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name not in names}


def _vet_paths(guard: Guard, values: dict[str, Any]) -> None:
    for option in OPTIONS:
        if option.name in values and option.multiple:
            values[option.name] = tuple(guard.vet(option.name, v) for v in values[option.name])
        elif option.name in values:
            values[option.name] = guard.vet(option.name, values[option.name])
    for name in [name for name, value in values.items() if value is None]:
        del values[name]


def _default_results(guard: Guard, location: str) -> dict[str, Path]:
    """The store is results/, or that of --repo if results/ would lie in a kernel tree."""
    here = Path.cwd()
    around = next((each for each in (here, *here.parents) if (each / LANDMARK).exists()), None)
    if not around and (folder := guard.output(Path("results"))):
        return {"results": folder}
    if is_url(location):
        tree = without_credentials(location).rstrip("/").removesuffix(".git")
    else:
        path = Path(location).resolve()
        is_bare = (path / "HEAD").is_file() and (path / "objects").is_dir() and path.name != ".git"
        tops = (each for each in (path, *path.parents) if is_top(each) or each == around)
        tree = str(path if is_bare else next(tops, path))
    return {"results": store_of_tree(tree), "shared_store": shared_store()}


def _flags(values: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for option in OPTIONS:
        if option.repeats and option.name in values:
            for value in values[option.name] if option.multiple else [values[option.name]]:
                yield option.flag, value


def _public(flag: str, value: Any) -> tuple[str, ...]:
    """The option as other readers may see it, or nothing if they may not."""
    public = public_value(flag, value)
    return () if public is None else (flag, public)


def _names(texts: Iterable[str]) -> list[str]:
    """Splits texts at their commas, and returns each name once."""
    names = (name.strip() for text in texts for name in text.split(","))
    return list(dict.fromkeys(filter(None, names)))


def _with_rules(scenarios: tuple[Scenario, ...], rules: int | None) -> tuple[Scenario, ...]:
    built_in = [each for each in catalog.scenarios().values() if each.rules]
    return tuple(
        replace(each, rules=rules) if rules and each in built_in else each for each in scenarios
    )


def _served_by(
    values: Mapping[str, Any], scenarios: tuple[Scenario, ...], named: list[str]
) -> tuple[Scenario, ...]:
    """Leave out the Internet scenarios of a family in which the file has no route, unless named."""
    routes = values["routes"]
    present = families(routes, values["cache"], values.get("routes_format"))
    if not present:
        raise UsageError(f"{routes} holds no route that can be measured")
    optional = (each for each in scenarios if each.name not in named)
    left_out = [each for each in optional if workloads.file_family(each) not in (None, *present)]
    if len(left_out) == len(scenarios):
        raise UsageError(f"{routes} has no route of the family that these scenarios need")
    if left_out:
        names = ", ".join(scenario.name for scenario in left_out)
        family = workloads.file_family(left_out[0])
        progress.say(f"{routes} has no IPv{family} route: leaving out {names}")
    return tuple(scenario for scenario in scenarios if scenario not in left_out)
