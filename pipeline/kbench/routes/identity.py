"""What can be said of a scenario's workload without building it. NumPy is not imported."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache as memoized
from pathlib import Path
from stat import S_ISREG

import msgspec

from kbench import catalog
from kbench.core import control, plan, topology
from kbench.core.errors import UsageError
from kbench.core.scenarios import BATCH, LOOKUPS, Family, Scenario, TableKind
from kbench.system import delimited, text
from kbench.system.files import digest, digest_files, write_atomic

# Names a series of results. Raise it with any edit that changes the routes, the destinations or
# the router of a scenario. tests/measure/test_versions.py holds their digests.
# An edit to a reader needs none: a series has the digest of the routes that were read, and
# `recipe` has that of the readers' source.
VERSION = 1

_GENERATED_SIZE = {4: 500_000, 6: 40_000}


@dataclass(frozen=True)
class TableChoice:
    """Scenarios with equal choices share a table."""

    family: Family
    kind: TableKind
    file: Path | None
    size: int | None  # None for the whole of a file
    seed: int = 0
    format: str | None = None  # of the file, if the user named it
    script: control.Script | None = None
    default_route: bool = False


def table_choice(
    scenario: Scenario,
    routes_file: Path | None,
    route_count: int | None,
    routes_format: str | None = None,
) -> TableChoice:
    family = catalog.probe(scenario).family
    if scenario.table == "48" and family == 4:
        raise UsageError(f"the scenario {scenario.name}: a table of /48 routes needs an IPv6 probe")
    file = routes_file if scenario.table == "internet" else None
    size = route_count or scenario.size or (None if file else _GENERATED_SIZE[family])
    if scenario.topology != "plain" and scenario.size and route_count:
        # The paths that flows take differ between builds. In a large table, so would the misses.
        size = min(scenario.size, route_count)
    script = None
    if probe := control.PROBES.get(scenario.probe):
        # Every route's change is timed, and `growth` stands in for a large table.
        most, script = scenario.size or control.SIZE, probe.script
        size = min(most, max(route_count or most, control.SMALL_SIZE))
    return TableChoice(
        family,
        scenario.table,
        file,
        size,
        scenario.seed,
        routes_format,
        script,
        scenario.default_route,
    )


def recipe(
    scenario: Scenario,
    routes_file: Path | None,
    route_count: int | None,
    routes_format: str | None = None,
) -> str:
    """A digest that changes whenever the scenario's routes or destinations would."""
    choice = table_choice(scenario, routes_file, route_count)
    content = f"{_content(choice.file)} {routes_format}" if choice.file else ""
    versions = f"{VERSION} {catalog.probe(scenario)}"
    return digest(
        versions,
        _source_digest(),
        content,
        f"{choice.family} {choice.kind} {choice.size} {choice.seed}",
        f"{scenario.pattern} {scenario.operations}",
    )


def families(file: Path, cache: Path, routes_format: str | None = None) -> set[Family]:
    """The families in which the file has a route that can be measured."""
    entry = (
        cache / "routes" / f"{digest(_source_digest(), _content(file), str(routes_format))}.json"
    )
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(entry.read_bytes(), type=set[Family])

    from kbench.routes.reading import read_routes

    tables = read_routes(file, routes_format).tables
    found = {family for family, table in tables.items() if len(table.routed())}
    write_atomic(entry, msgspec.json.encode(sorted(found)))
    return found


@memoized
def _source_digest() -> str:
    """It names no series, but keeps an edit from being served what the cache holds."""
    others = (Path(module.__file__ or "") for module in (topology, delimited, text))
    source = digest_files(*sorted(Path(__file__).parent.glob("*.py")), *others)
    return digest(source, repr((LOOKUPS, BATCH, plan.GATEWAYS, plan.NOT_ROUTED)))


def _content(file: Path) -> str:
    try:
        status = file.stat()
        if not S_ISREG(status.st_mode):
            raise UsageError(f"{file} is not a regular file; save the routes to one")
        return _digest_once(file, status.st_ino, status.st_size, status.st_ctime_ns)
    except OSError as error:
        raise UsageError(f"cannot read {file}: {error.strerror}") from error


@memoized
def _digest_once(file: Path, *_stamp: int) -> str:
    return digest_files(file)
