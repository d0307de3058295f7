"""The source of the module: kbench's own, and the user's probes."""

import re
from collections.abc import Iterable
from pathlib import Path

from kbench.core.errors import UsageError
from kbench.core.scenarios import Probe
from kbench.system.files import module_sources, shipped

_TABLE = "probes/table.h"
_UNCOMPILED = re.compile(rb"uncompiled=(\w+)\n([ -~\n]+)")  # as probe.sh writes it


def sources(probes: Iterable[Probe] = (), files: Iterable[Path] = ()) -> dict[str, bytes]:
    """By their paths in the module's folder."""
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


def uncompiled(module: Path) -> dict[str, str]:
    """The probes that were left out of a built module, each with the compiler's first errors."""
    found = _UNCOMPILED.findall(module.read_bytes())
    return {name.decode(): errors[:2000].decode() for name, errors in found}
