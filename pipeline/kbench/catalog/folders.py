"""A user's folders of scenarios, with the C files of their own probes."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from kbench import catalog, workloads
from kbench.core.errors import UsageError
from kbench.core.keys import choose
from kbench.core.scenarios import Probe
from kbench.core.suites import Listing
from kbench.system.files import module_sources
from kbench.system.toml import read_toml

_NAME = re.compile(r"[A-Za-z_]\w{0,39}", re.ASCII)


@dataclass
class OwnProbes:
    probes: dict[str, Probe] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)  # their C files, and the headers beside them


def read_folders(folders: Iterable[Path], listing: Listing) -> OwnProbes:
    """Adds the folders' scenarios to `listing`. A scenario may use a probe of another folder."""
    own = OwnProbes()
    contents: dict[Path, dict[str, Any]] = {}
    for folder in {folder.resolve(): folder for folder in folders}.values():
        files = sorted(path for path in _files(folder) if not path.name.startswith("."))
        here = {path: read_toml(path) for path in files if path.suffix == ".toml"}
        if not here:
            raise UsageError(f"--scenario-dir {folder} holds no .toml file")
        before = set(own.probes)
        for path, content in here.items():
            with _naming(path):
                for key in content:
                    choose("key", key, ["scenarios", "probes"])
                for table in _tables(content, "probes"):
                    _add_probe(table, folder, own)
        _add_sources(files, own.probes.keys() - before, own)
        contents |= here
    for path, content in contents.items():
        with _naming(path):
            listing.add(
                catalog.read_entries(_tables(content, "scenarios"), own.probes), path.parent
            )
    return own


def _files(folder: Path) -> list[Path]:
    try:
        return [path for path in folder.iterdir() if path.is_file()]
    except OSError as error:
        raise UsageError(f"cannot read --scenario-dir {folder}: {error.strerror}") from error


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from error


def _tables(content: dict[str, Any], key: str) -> list[Any]:
    tables = content.get(key, [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise ValueError(f"{key}: write each as a table under [[{key}]]")
    return tables


def _add_probe(table: dict[str, Any], folder: Path, own: OwnProbes) -> None:
    for key in table:
        choose("key", key, Probe.__struct_fields__)
    try:
        probe = msgspec.convert({"version": 1} | table, Probe)
    except msgspec.ValidationError as error:
        raise ValueError(f"probe {table.get('name', '')!r}: {error}") from error
    if not _NAME.fullmatch(probe.name):
        raise ValueError(f"the probe's name {probe.name!r} is not a C name of at most 40 letters")
    if probe.name in own.probes or probe.name in workloads.probe_names():
        raise ValueError(f"the probe {probe.name} is defined twice; choose another name")
    source = folder / f"{probe.name}.c"
    try:
        if f"{probe.name}_operations".encode() not in source.read_bytes():
            raise ValueError(f"{source} must define {probe.name}_operations")
    except OSError as error:
        raise ValueError(f"the probe {probe.name} needs {source}: {error.strerror}") from error
    own.probes[probe.name] = probe


def _add_sources(files: list[Path], probes: set[str], own: OwnProbes) -> None:
    for path in (path for path in files if path.suffix in (".c", ".h")):
        if path.suffix == ".c" and path.stem not in probes:
            raise UsageError(f"{path}: no [[probes]] table in its folder has the name {path.stem}")
        if path.name in (each.name for each in (*module_sources(), *own.files)):
            raise UsageError(f"{path}: the module has another file of this name; rename this one")
        own.files.append(path)
