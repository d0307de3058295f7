"""Finds the host's files that a scenario's keys name.

A scenario is stored and published, so it keeps only the names that its files have in the guest.
"""

import os
import re
import shlex
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from kbench.core.errors import UsageError
from kbench.core.scenarios import Scenario

WORK = PurePosixPath("/work")  # where scripts start

ScriptText = Annotated[str, Meta(pattern=r"\S")]
Names = tuple[Annotated[str, Meta(pattern=r"^[^\0\n]+\Z")], ...]

_SYSTEM = re.compile(r"/(etc|usr|opt)/")  # data from there keeps its place
_FIRST_WORD = re.compile(r"""\s*([\w+,./~@%-]+|'[^']+'|"[^"$`\\]+")(?=[\s;&|<>]|\Z)""")


def locate(
    scenario: Scenario, folder: Path, vet: Callable[[Path], Path]
) -> tuple[Scenario, dict[str, Path]]:
    """Returns the scenario with the guest's names, and the host's file for each guest path.

    Relative names start from `folder`. `vet` gives the version of a file that may be used.
    """
    keys, found = dict(scenario.options or {}), dict[str, Path]()

    def bring(name: str, *, is_data: bool = False) -> str:
        path = Path(os.path.normpath(Path(name).expanduser()))
        source = vet(folder / path)
        if not source.exists():
            raise UsageError(f"the scenario {scenario.name} needs {folder / path}: no such file")
        if is_data and _SYSTEM.match(str(path)):
            place = PurePosixPath(path)
        elif path.is_absolute() or ".." in path.parts:
            place = WORK / path.name
        else:
            place = WORK / path
        if found.setdefault(str(place), source) != source:
            raise UsageError(f"the scenario {scenario.name} has two files called {place.name}")
        return f"./{place.relative_to(WORK)}" if place.is_relative_to(WORK) else place.name

    programs = [bring(name) if "/" in name else name for name in keys.get("programs", ())]
    for key in keys.keys() & {"setup", "command"}:
        word = _FIRST_WORD.match(keys[key])
        name = word[1].strip("'\"") if word else ""
        if word and re.search("[./]", name) and (folder / Path(name).expanduser()).is_file():
            programs.append(bring(name))
            keys[key] = shlex.quote(programs[-1]) + keys[key][word.end() :]
    files = [bring(name, is_data=True) for name in keys.get("files", ())]
    keys |= {k: sorted(set(v)) for k, v in (("programs", programs), ("files", files)) if v}
    return (replace(scenario, options=keys) if keys else scenario), found


def config_lines(scenario: Scenario) -> list[str]:
    """The guest loads no module but kbench's, so what is asked for as one is built in."""
    lines = (scenario.options or {}).get("kconfig", ())
    return [re.sub(r"=m$", "=y", line.strip()) for line in lines]
