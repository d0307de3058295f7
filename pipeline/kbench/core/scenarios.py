"""A scenario, in the form in which it is stored and passed around."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from msgspec import UNSET, Struct, UnsetType

TableKind = Literal["internet", "host", "48", "subnet"]
ProbeKind = Literal["lookup", "input", "shared", "forward", "poll"]  # see kmod/probes/table.h
Family = Literal[4, 6]

MAX_ROUTES = 20_000_000
LOOKUPS = 100_000
BATCH = 5  # operations between two reads of the clock
ROUNDS = 20


class Probe(Struct, frozen=True):
    """An operation that kbench's kernel module can time: a line of kmod/probes/table.h."""

    name: str
    family: Family
    version: int
    kind: ProbeKind = "lookup"

    @property
    def forwards(self) -> bool:
        return self.kind in ("forward", "poll")


class Scenario(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """One benchmark, of any workload.

    Only the workload knows what most of the keys mean. It reads those that it takes into a record
    of its own, which checks them. The others keep their defaults.
    """

    name: str
    function: str  # the probe, which decides the workload
    table: str = "internet"
    size: int | None = None
    seed: int = 0
    rules: int = 0
    pattern: str = "random"
    range: tuple[str, str] | None = None
    default_route: bool = False
    forwarding: bool = True
    neighbours: bool = True
    gateways: int | None = None
    metrics: tuple[str, ...] = ()  # those to judge; empty for all that the guest reports
    topology: str = "plain"
    operations: int = LOOKUPS
    cpus: int = 1
    own_probe: Probe | None = None  # set if the probe comes from the user's --scenario-dir
    # A workload's keys beyond those above. It is left out of the JSON if there are none, because
    # earlier releases refuse a stored scenario that has an unknown key.
    options: dict[str, Any] | UnsetType = UNSET

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z0-9][a-z0-9_.-]{0,39}", self.name):
            raise ValueError(f"the name {self.name!r} is not 1 to 40 of a-z, 0-9, '_', '.' and '-'")

    def __hash__(self) -> int:
        return hash(self.name)  # `options` cannot be hashed

    @property
    def probe(self) -> str:
        """A probe is named for the kernel's function that it times."""
        return self.function


@dataclass(frozen=True, kw_only=True)
class TableSettings:
    """What the user gives the guest: routing tables, and the files that scenarios name."""

    routes: Path | None = None
    route_count: int | None = None
    routes_format: str | None = None  # None leaves it to the file's content
    # By scenario, and then by the path in the guest.
    host_files: Mapping[str, Mapping[str, Path]] = field(default_factory=dict)
