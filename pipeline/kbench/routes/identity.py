"""Which routing table is wanted, and what can be said of it without building it.

A run that finds all its readings in the cache gets no further than this, so NumPy is loaded late.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache as memoized
from pathlib import Path
from stat import S_ISREG
from typing import TYPE_CHECKING

import msgspec

from kbench.core import plan, topology
from kbench.core.errors import UsageError
from kbench.core.scenarios import Family, TableKind, TableSettings
from kbench.system import delimited, input_files, progress, text
from kbench.system.files import digest, digest_files, write_atomic

if TYPE_CHECKING:
    from kbench.routes.reading import RouteFile
    from kbench.routes.table import RouteTable

_GENERATED_SIZE = {4: 500_000, 6: 40_000}


@dataclass(frozen=True)
class TableChoice:
    """Scenarios with equal choices have the same table."""

    family: Family
    kind: TableKind
    file: Path | None
    format: str | None  # of the file, if the user named it
    size: int | None  # None for the whole of a file
    seed: int
    default_route: bool

    @property
    def source(self) -> str:
        return self.file.name if self.file else "synthetic"

    def digest(self) -> str:
        """Changes whenever the table's routes would."""
        content = f"{_content(self.file)} {self.format}" if self.file else ""
        shape = f"{self.family} {self.kind} {self.size} {self.seed} {self.default_route}"
        return digest(_source_digest(), content, shape)


class Tables:
    """Chooses and builds tables as the user's options ask. It reads the user's file only once."""

    def __init__(self, settings: TableSettings) -> None:
        self.route_count = settings.route_count
        self.host_files = settings.host_files
        self._settings = settings
        self._read: RouteFile | None = None

    def choose(
        self, family: Family, kind: TableKind, size: int | None, seed: int, default_route: bool
    ) -> TableChoice:
        file = self._settings.routes if kind == "internet" else None
        size = size or (None if file else _GENERATED_SIZE[family])
        format = self._settings.routes_format
        return TableChoice(family, kind, file, format, size, seed, default_route)

    def build(self, choice: TableChoice, scenario: str, *, warn: bool = True) -> "RouteTable":
        """Errors name `scenario`. With `warn`, it says so if a file has too few routes."""
        if not choice.file:
            table = _generate(choice)
        else:
            table = self._from_file(choice.file, choice, scenario)
            if warn and len(table) < (choice.size or 0):
                count = f"{len(table):,} IPv{choice.family}"
                progress.say(f"{choice.file} has only {count} routes; using them all")
        return table.with_default_route() if choice.default_route else table

    def _from_file(self, file: Path, choice: TableChoice, scenario: str) -> "RouteTable":
        from kbench.routes.reading import read_routes

        self._read = self._read or read_routes(file, choice.format)
        whole = self._read.tables[choice.family]
        table, family = whole.routed(), f"IPv{choice.family}"
        if not len(whole):
            raise UsageError(f"{file} has no {family} route, so {scenario} cannot run on it")
        if not len(table):
            raise UsageError(
                f"{file} has only {family} routes to reserved addresses, "
                f"so {scenario} cannot run on it"
            )
        if len(table) < len(whole):
            progress.say(
                f"leaving out {len(whole) - len(table):,} {family} routes of {file} "
                "that lead to loopback, link-local, multicast or the guest's own addresses"
            )
        return table if choice.size is None else table.sample(choice.size, choice.seed)


def _generate(choice: TableChoice) -> "RouteTable":
    from kbench.routes import regular, synthetic

    assert choice.size is not None
    match choice.kind:
        case "internet":
            return synthetic.internet(choice.family, choice.size, choice.seed)
        case "host":
            return regular.hosts(choice.family, choice.size, choice.seed)
        case "subnet":
            return regular.subnet(choice.family, choice.size, choice.seed)
        case "48":
            return regular.sites(choice.size, choice.seed)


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
    """Keeps the cache from answering for an edited reader or generator. It names no series."""
    modules = plan, topology, delimited, input_files, text
    others = (Path(module.__file__ or "") for module in modules)
    return digest_files(*sorted(Path(__file__).parent.glob("*.py")), *others)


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
