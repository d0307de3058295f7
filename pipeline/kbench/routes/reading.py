"""Reads a routing table from a file. The content, not the name, shows the format."""

from collections import Counter
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path
from typing import Any

from kbench.core.scenarios import Family
from kbench.routes import limits, mrt, text
from kbench.routes.builder import TableBuilder
from kbench.routes.formats import KNOWN_FORMATS
from kbench.routes.table import DROP, RouteTable
from kbench.system import progress
from kbench.system.input_files import Refusal, head, naming_file, unpacked
from kbench.system.text import encoding_of


@dataclass(frozen=True)
class RouteFile:
    tables: dict[Family, RouteTable]
    format: str
    compression: str | None
    left_out: dict[str, int]  # how many routes, for each reason

    def summary(self) -> dict[str, Any]:
        """Return what `kbench routes --json` prints. Counts are of distinct prefixes."""
        groups = [pair for table in self.tables.values() for pair in table.group_sizes().items()]
        return {
            "ipv4": len(self.tables[4]),
            "ipv6": len(self.tables[6]),
            "format": self.format,
            "compression": self.compression,
            "ipv4_lengths": self.tables[4].lengths(),
            "ipv6_lengths": self.tables[6].lengths(),
            "next_hops": len({hop[:2] for group, _ in groups for hop in group if hop != DROP}),
            "multipath": sum(count for group, count in groups if len(group) > 1),
            "blackholes": sum(count for group, count in groups if group == (DROP,)),
            "left_out": self.left_out,
        }


def read_routes(path: Path, format: str | None = None) -> RouteFile:
    """Read the file's distinct prefixes. A `UsageError` names the place and cause of a fault."""
    builder = TableBuilder()
    with naming_file(path):
        with unpacked(path) as (stream, compression):
            start = head(stream)
            name = _read(stream, start, builder, format)
        tables, left_out = builder.tables(), dict(builder.left_out)
        count = sum(map(len, tables.values()))
        if not count:
            cause = f"only {_counted(left_out)}; {KNOWN_FORMATS}" if left_out else KNOWN_FORMATS
            raise Refusal(f"no routes in it: {cause if start else 'the file is empty'}")
        if count > limits.ROUTES:
            raise limits.too_many("routes", limits.ROUTES)
    for note in builder.notes:
        progress.say(f"{path}: {note}")
    return RouteFile(tables, name, compression, left_out)


def _read(stream: BufferedIOBase, start: bytes, builder: TableBuilder, format: str | None) -> str:
    encoding = encoding_of(start)
    # Text in UTF-16 may start like MRT, but it never has two zero bytes in a row.
    is_mrt = mrt.is_mrt(start) and (encoding == "utf-8" or b"\0\0" in start)
    if format and is_mrt != (format == "mrt"):
        raise Refusal(f"it is {'' if is_mrt else 'not '}MRT, but --routes-format is {format}")
    return mrt.read(stream, builder) if is_mrt else text.read(stream, encoding, builder, format)


def _counted(left_out: dict[str, int]) -> str:
    return "; ".join(f"{count:,} {reason}" for reason, count in left_out.items())


def render(summary: dict[str, Any]) -> str:
    lines = [", ".join(filter(None, [summary["format"], summary["compression"]]))]
    for family in (4, 6):
        count, lengths = summary[f"ipv{family}"], Counter(summary[f"ipv{family}_lengths"])
        shares = ", ".join(f"{n / count:.0%} /{length}" for length, n in lengths.most_common(3))
        lines.append(f"IPv{family}: {count:,} routes" + (f" ({shares})" if count else ""))
    if summary["next_hops"] or summary["blackholes"]:
        lines.append(
            f"Next hops: {summary['next_hops']:,}; multipath routes: {summary['multipath']:,}; "
            f"blackholes: {summary['blackholes']:,}"
        )
    if summary["left_out"]:
        lines.append(f"Left out: {_counted(summary['left_out'])}")
    return "\n".join(lines) + "\n"
