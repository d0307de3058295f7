"""What is timed: a lookup function, a table and a way to pick destinations."""

import re
from typing import Annotated, Literal

from msgspec import Meta, Struct

Function = Literal["fib_lookup", "fib_table_lookup", "ip_route_output_key", "ip6_route_output"]
TableKind = Literal["internet", "host", "48"]
Family = Literal[4, 6]

MAX_ROUTES = 20_000_000
LOOKUPS = 100_000
BATCH = 5
ROUNDS = 20


class Scenario(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """One benchmark. A `[[scenarios]]` table in kbench.toml has these keys."""

    name: str
    function: Function
    table: TableKind = "internet"
    size: Annotated[int, Meta(ge=1, le=MAX_ROUTES)] | None = None
    rules: Annotated[int, Meta(ge=0, le=10_000)] = 0
    pattern: Literal["random", "ordered", "scan"] = "random"

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z0-9][a-z0-9_.-]{0,39}", self.name):
            raise ValueError(f"the name {self.name!r} is not 1 to 40 of a-z, 0-9, '_', '.' and '-'")
        if self.table == "48" and self.family == 4:
            raise ValueError("a table of /48 routes needs the function ip6_route_output")

    @property
    def family(self) -> Family:
        return 6 if self.function == "ip6_route_output" else 4

    @property
    def generated_size(self) -> int:
        """How many routes a generated table has. A table from a file is whole unless sized."""
        return self.size or (500_000 if self.family == 4 else 40_000)


BUILT_IN = (
    Scenario(name="ipv4-bgp", function="fib_lookup"),
    Scenario(name="ipv4-host", function="fib_lookup", table="host"),
    Scenario(name="ipv4-rules", function="fib_lookup", rules=10),
    Scenario(name="ipv4-table", function="fib_table_lookup"),
    Scenario(name="ipv4-output", function="ip_route_output_key"),
    Scenario(name="ipv6-bgp", function="ip6_route_output"),
    Scenario(name="ipv6-48", function="ip6_route_output", table="48"),
    Scenario(name="ipv6-host", function="ip6_route_output", table="host"),
)
