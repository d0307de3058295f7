"""What is measured: a probe, a table behind policy rules, and a way to pick destinations."""

import re
from typing import Annotated, Literal

from msgspec import Meta, Struct

TableKind = Literal["internet", "host", "48", "subnet"]
TopologyKind = Literal["plain", "multipath", "nexthop", "vrf"]
ProbeKind = Literal["lookup", "input", "forward", "shared"]  # see kmod/probes/table.h
Family = Literal[4, 6]

MAX_ROUTES = 20_000_000
LOOKUPS = 100_000
BATCH = 5
ROUNDS = 20


class Probe(Struct, frozen=True):
    """An operation that the module can time: a line of its table."""

    name: str
    family: Family
    version: int
    kind: ProbeKind = "lookup"


class Scenario(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """One benchmark. A `[[scenarios]]` table has these keys, and may say `probe` for `function`."""

    name: str
    function: str
    table: TableKind = "internet"
    size: Annotated[int, Meta(ge=1, le=MAX_ROUTES)] | None = None
    seed: Annotated[int, Meta(ge=0)] = 0  # of the table and the destinations
    rules: Annotated[int, Meta(ge=0, le=10_000)] = 0
    pattern: Literal["random", "ordered", "scan", "few", "range"] = "random"
    range: tuple[str, str] | None = None  # of that pattern; else the first route to the last
    default_route: bool = False  # joins the table
    forwarding: bool = True
    neighbours: bool = True  # each gateway has an entry
    gateways: Annotated[int, Meta(ge=1, le=32)] | None = None  # each on an interface of its own
    metrics: tuple[str, ...] = ()  # those to judge; empty for all that the guest reports
    topology: TopologyKind = "plain"
    operations: Annotated[int, Meta(ge=BATCH * ROUNDS, le=LOOKUPS, multiple_of=BATCH)] = LOOKUPS
    cpus: Annotated[int, Meta(ge=1, le=32)] = 1
    own_probe: Probe | None = None  # if it is a user's, which no table of kbench has. No key.

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z0-9][a-z0-9_.-]{0,39}", self.name):
            raise ValueError(f"the name {self.name!r} is not 1 to 40 of a-z, 0-9, '_', '.' and '-'")

    @property
    def probe(self) -> str:
        """A probe is named for the kernel's function that it times."""
        return self.function
