"""The source of the module: kbench's own, and the user's probes."""

from collections.abc import Iterable
from pathlib import Path

from kbench.core.errors import UsageError
from kbench.core.scenarios import Probe
from kbench.system.files import module_sources, shipped

_TABLE = "probes/table.h"


def sources(probes: Iterable[Probe] = (), files: Iterable[Path] = ()) -> dict[str, bytes]:
    """Returns each file's content by its path in the module's folder."""
    found = {str(path.relative_to(shipped("kmod"))): path.read_bytes() for path in module_sources()}
    for path in files:
        try:
            found[f"probes/{path.name}"] = path.read_bytes()
        except OSError as error:
            raise UsageError(f"cannot read {path}: {error.strerror}") from error
    for each in probes:
        line = f"PROBE({each.name}, {each.family}, {each.version}, {each.kind.upper()}, 0)\n"
        found[_TABLE] += line.encode()
    return found
