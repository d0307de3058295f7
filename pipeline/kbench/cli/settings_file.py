"""Reading kbench.toml."""

import difflib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click
import msgspec

from kbench import catalog
from kbench.catalog import entries
from kbench.catalog.folders import OwnProbes, read_folders
from kbench.cli.options import EXEC, OPTIONS, Option
from kbench.core.errors import UsageError
from kbench.core.keys import choose
from kbench.core.metrics import Metric
from kbench.core.suites import Listing
from kbench.source.urls import is_url
from kbench.system.settings import Accept, Variant
from kbench.system.toml import read_toml

# Takes an option's name and value. If the value is a file that a stranger may have changed, it
# returns the trusted file to use in its place.
Vet = Callable[[str, Any], Any]

_BY_NAME = {option.name: option for option in OPTIONS}


@dataclass
class SettingsFile:
    values: dict[str, Any] = field(default_factory=dict)
    defines_scenarios: bool = False
    accept: tuple[Accept, ...] = ()
    variants: dict[str, Variant] = field(default_factory=dict)
    metrics: tuple[Metric, ...] = ()
    listing: Listing = field(default_factory=catalog.listing)  # with the built-in scenarios
    own: OwnProbes = field(default_factory=OwnProbes)


def read_early(path: Path) -> dict[str, Any]:
    """Reads only the keys that decide which commits are trusted."""
    table, found = read_toml(path), SettingsFile()
    early = ("repo", "cache", "sandbox", "trusted_ref")
    keys = [key for key in table if key.replace("-", "_") in early]
    _take_keys(found, {key: table[key] for key in keys}, path, lambda _, value: value)
    return found.values


def read_settings(
    path: Path, table: dict[str, Any], scenario_dir: Sequence[Path], vet: Vet
) -> SettingsFile:
    """`table` is the trusted content of `path`. `scenario_dir` overrides the file's own key."""
    found = SettingsFile()
    # The folders come first, since the file may name their scenarios and probes.
    first = [key for key in table if key.replace("-", "_") == "scenario_dir"]
    _take_keys(found, {key: table[key] for key in first}, path, vet)
    folders = scenario_dir or found.values.get("scenario_dir", ())
    found.own = read_folders([vet("scenario_dir", each) for each in folders], found.listing)
    _take_keys(found, {key: table[key] for key in table if key not in first}, path, vet)
    try:
        for accept in found.accept:
            choose("scenario", accept.scenario, [*found.listing.entries, EXEC])
            choose("metric", accept.metric, [*catalog.metrics(), *(m.name for m in found.metrics)])
    except ValueError as error:
        raise UsageError(f"{path}: accept: {error}") from error
    return found


def _take_keys(found: SettingsFile, table: dict[str, Any], path: Path, vet: Vet) -> None:
    for key, value in table.items():
        try:
            _take(found, key.replace("-", "_"), value, path.parent, vet)
        except (ValueError, msgspec.ValidationError, click.BadParameter) as error:
            raise UsageError(f"{path}: {key}: {error}") from error


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _take(found: SettingsFile, name: str, value: Any, folder: Path, vet: Vet) -> None:
    if name == "accept":
        found.accept = msgspec.convert(_listed(value), tuple[Accept, ...])
    elif name == "metrics":
        found.metrics = tuple(entries.metrics(_listed(value), catalog.metrics()))
    elif name == "variants":
        found.variants = msgspec.convert(value, dict[str, Variant])
    elif name in ("scenario", "scenarios"):
        # Under either key, a table defines a scenario and a string chooses one.
        tables = [item for item in _listed(value) if isinstance(item, dict)]
        found.listing.add(catalog.read_entries(tables, found.own.probes), folder)
        found.defines_scenarios |= bool(tables)
        if names := [item for item in _listed(value) if not isinstance(item, dict)]:
            found.values["scenario"] = msgspec.convert(names, tuple[str, ...])
    elif option := _BY_NAME.get(name):
        if option.multiple:
            found.values[name] = tuple(
                _convert(option, each, folder, vet) for each in _listed(value)
            )
        else:
            found.values[name] = _convert(option, value, folder, vet)
    else:
        keys = [*_BY_NAME, "accept", "variants", "scenarios", "metrics"]
        close = difflib.get_close_matches(name.lower(), keys, 1)
        raise ValueError("unknown key" + (f"; did you mean {close[0]}?" if close else ""))


def _convert(option: Option, value: Any, folder: Path, vet: Vet) -> Any:
    """Converts a value as its flag would. A path is relative to the settings file."""
    if not isinstance(value, str | int | float):
        raise ValueError("expected one string, number or boolean")
    text = str(value)
    if isinstance(option.type, click.Path):
        path = folder / Path(text).expanduser()
        if vetted := vet(option.name, path):
            option.type.convert(str(vetted), None, None)
        return path
    if option.name == "repo" and not is_url(text):
        text = str(folder / Path(text).expanduser())
    if option.name == "program" and "/" in text:
        text = str((folder / Path(text).expanduser()).absolute())
    return option.type.convert(text, None, None)
