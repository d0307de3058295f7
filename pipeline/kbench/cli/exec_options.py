"""The scenario that `--exec` and its options stand for."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kbench import catalog
from kbench.cli.options import EXEC
from kbench.core.errors import UsageError
from kbench.core.suites import ListedScenario

EXEC_OPTIONS = (EXEC, "exec_setup", "exec_file", "program")


def exec_scenario(values: Mapping[str, Any]) -> ListedScenario | None:
    if EXEC not in values:
        for name in filter(values.get, EXEC_OPTIONS):
            raise UsageError(f"--{name.replace('_', '-')} needs --exec")
        return None
    scripts = {"command": values[EXEC], "setup": values.get("exec_setup")}
    table = {key: _as_command(path) for key, path in scripts.items() if path}
    lists = {"programs": values.get("program", ()), "files": values.get("exec_file", ())}
    names = {key: list(map(_name, each)) for key, each in lists.items() if each}
    try:
        return catalog.read_entries([{"name": EXEC, **table, **names}])[0]
    except ValueError as error:
        raise UsageError(f"--exec: {error}") from error


def _as_command(path: Path) -> str:
    if "'" in str(path):
        raise UsageError(f"{path}: a script's name cannot hold an apostrophe")
    return shlex.quote(_name(path))


def _name(given: Path | str) -> str:
    """A file gets the same place in the guest, from whichever folder it is named."""
    return given if isinstance(given, str) and "/" not in given else str(Path(given).absolute())
