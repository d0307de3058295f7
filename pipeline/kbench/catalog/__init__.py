"""What kbench can measure: the built-in scenarios and metrics."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from kbench import workloads
from kbench.catalog import entries
from kbench.core.errors import UsageError
from kbench.core.keys import choose
from kbench.core.metrics import TIME, Metric
from kbench.core.scenarios import Probe, Scenario
from kbench.core.suites import ListedScenario, Listing
from kbench.system.toml import read_toml

_FOLDER = Path(__file__).parent
# A user's scenario may not take these names. It may take that of any other built-in scenario,
# because the user may have chosen the name before kbench did.
_RESERVED = {
    *("ipv4-bgp", "ipv4-host", "ipv4-rules", "ipv4-table", "ipv4-output"),
    *("ipv6-bgp", "ipv6-48", "ipv6-host"),
}
_TIME = Metric(name=TIME, unit="ns", floor=5.0, modelled=True)


def metrics() -> dict[str, Metric]:
    """Time and the workloads' own metrics, by name."""
    return {metric.name: metric for metric in (_TIME, *workloads.metrics())}


def listing() -> Listing:
    """The built-in scenarios: those of scenarios.toml, and then those of the other files."""
    found = _built_in(_FOLDER)
    return Listing(dict(found), replaceable=found.keys() - _RESERVED)


def scenarios() -> dict[str, Scenario]:
    """The built-in scenarios of every suite, by name."""
    return {name: entry.scenario for name, entry in _built_in(_FOLDER).items()}


def read_entries(
    tables: list[Any], own_probes: Mapping[str, Probe] | None = None
) -> list[ListedScenario]:
    """Reads `[[scenarios]]` tables. A `ValueError` names the wrong key and the choices."""
    return entries.scenarios(tables, metrics(), own_probes or {})


@cache
def _built_in(folder: Path) -> dict[str, ListedScenario]:
    found = Listing()
    for path in sorted(folder.glob("*.toml"), key=lambda path: (path.stem != "scenarios", path)):
        content = read_toml(path)
        try:
            for key in content:
                choose("key", key, ["scenarios"])
            found.add(read_entries(content.get("scenarios", [])))
        except ValueError as error:
            raise UsageError(f"{path}: scenarios: {error}") from error
    return found.entries
