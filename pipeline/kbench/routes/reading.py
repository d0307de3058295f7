"""Reading a routing table from a file, whose content tells its format."""

from dataclasses import dataclass, field
from pathlib import Path

from msgspec import Struct

from kbench.core.errors import UsageError
from kbench.core.scenarios import Family
from kbench.routes import limits, mrt, text
from kbench.routes.collected import Collected
from kbench.routes.formats import KNOWN
from kbench.routes.hops import DROP
from kbench.routes.limits import Refusal
from kbench.routes.table import Table
from kbench.routes.unpacking import head, unpacked
from kbench.system import progress
from kbench.system.text import encoding_of


class Summary(Struct, frozen=True, kw_only=True):
    """What `kbench routes` prints. Counts are of distinct prefixes."""

    ipv4: int
    ipv6: int
    format: str
    compression: str | None
    ipv4_lengths: dict[int, int]
    ipv6_lengths: dict[int, int]
    next_hops: int = 0  # distinct ones, of the routes that count
    multipath: int = 0  # routes with several
    blackholes: int = 0  # routes that drop or reject
    left_out: dict[str, int] = {}  # routes, by the reason


@dataclass(frozen=True)
class RouteFile:
    tables: dict[Family, Table]
    format: str
    compression: str | None
    left_out: dict[str, int] = field(default_factory=dict)

    def summary(self) -> Summary:
        groups = [pair for table in self.tables.values() for pair in table.group_sizes().items()]
        return Summary(
            ipv4=len(self.tables[4]),
            ipv6=len(self.tables[6]),
            format=self.format,
            compression=self.compression,
            ipv4_lengths=self.tables[4].lengths(),
            ipv6_lengths=self.tables[6].lengths(),
            next_hops=len({hop[:2] for group, _ in groups for hop in group if hop != DROP}),
            multipath=sum(count for group, count in groups if len(group) > 1),
            blackholes=sum(count for group, count in groups if group == (DROP,)),
            left_out=self.left_out,
        )


def read_routes(path: Path, format: str | None = None) -> RouteFile:
    """The file's distinct prefixes, or a `UsageError` with the place and the cause."""
    try:
        return _read(path, format)
    except Refusal as error:
        raise UsageError(f"{path}: {error}") from error
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error


def _read(path: Path, format: str | None) -> RouteFile:
    found = Collected()
    with unpacked(path) as (stream, compression):
        start = head(stream)
        encoding = encoding_of(start)
        # Text in UTF-16 may start like MRT, but it never has two zero bytes in a row.
        is_mrt = mrt.is_mrt(start) and (encoding == "utf-8" or b"\0\0" in start)
        if format and is_mrt != (format == "mrt"):
            raise Refusal(f"it is {'' if is_mrt else 'not '}MRT, but --routes-format is {format}")
        name = mrt.read(stream, found) if is_mrt else text.read(stream, encoding, found, format)
    tables = found.tables()
    count = sum(map(len, tables.values()))
    if not count:
        cause = f"only {_counted(found.left_out)}; {KNOWN}" if found.left_out else KNOWN
        raise Refusal(f"no routes in it: {cause if start else 'the file is empty'}")
    if count > limits.ROUTES:
        raise limits.too_many_routes()
    for note in found.notes:
        progress.say(f"{path}: {note}")
    return RouteFile(tables, name, compression, dict(found.left_out))


def _counted(left_out: dict[str, int]) -> str:
    return "; ".join(f"{count:,} {reason}" for reason, count in left_out.items())


def render(summary: Summary) -> str:
    """The summary as plain text."""
    lines = [", ".join(filter(None, [summary.format, summary.compression]))]
    for family, count, lengths in (
        ("IPv4", summary.ipv4, summary.ipv4_lengths),
        ("IPv6", summary.ipv6, summary.ipv6_lengths),
    ):
        commonest = sorted(lengths, key=lengths.__getitem__, reverse=True)[:3]
        shares = ", ".join(f"{lengths[length] / count:.0%} /{length}" for length in commonest)
        lines.append(f"{family}: {count:,} routes" + (f" ({shares})" if count else ""))
    if summary.next_hops or summary.blackholes:
        lines.append(
            f"Next hops: {summary.next_hops:,}; multipath routes: {summary.multipath:,}; "
            f"blackholes: {summary.blackholes:,}"
        )
    if summary.left_out:
        lines.append(f"Left out: {_counted(summary.left_out)}")
    return "\n".join(lines) + "\n"
