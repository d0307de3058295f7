"""The table's shape and memory, from the lines of /proc that init passes on."""

import re
from collections.abc import Sequence

from kbench.core.topology import VRF_TABLE
from kbench.guest.record import RecordLines

_TRIE_KEYS = {
    "Aver depth": "average_depth",
    "Max depth": "max_depth",
    "Leaves": "leaves",
    "Prefixes": "prefixes",
    "Internal nodes": "internal_nodes",
    "Pointers": "pointers",
    "Null ptrs": "null_pointers",
    "Total size": "size_kb",
}
_TRIE_LINE = re.compile(r"([A-Za-z ]+): (\d{1,18}(?:\.\d+)?)(?: kB)? ?")
_TABLE_TITLE = re.compile(r"(Main|Local|Id \d+):")


def _trie(lines: Sequence[str], wanted: str) -> dict[str, float]:
    """One table's part of /proc/net/fib_triestat."""
    shape, table = {}, ""
    for line in lines:
        if title := _TABLE_TITLE.fullmatch(line):
            table = title[1]
        elif table == wanted and (match := _TRIE_LINE.fullmatch(line)) and match[1] in _TRIE_KEYS:
            shape[_TRIE_KEYS[match[1]]] = float(match[2])
    return shape


def _slabs(lines: Sequence[str]) -> dict[str, float]:
    shape = {}
    for line in lines:
        name, active, _, size, *_ = line.split()
        name = "fib6_nodes" if name == "fib6_node" else name  # renamed in 6.9
        shape[f"slab_{name}_kb"] = round(int(active) * int(size) / 1024, 1)
    return shape


def table_shape(lines: RecordLines, family: int, vrf: bool) -> dict[str, float]:
    """A figure that the kernel does not report is left out."""
    shape = _trie(lines.get("trie", ()), f"Id {VRF_TABLE}" if vrf else "Main")
    for line in lines.get("rt6", ()):
        nodes, route_nodes, _, routes, *_ = (int(field, 16) for field in line.split())
        shape |= {"nodes": nodes, "route_nodes": route_nodes, "prefixes": routes}
    for line in () if vrf else lines.get("depth6", ()):  # the module walks only the main table
        prefixes, total, deepest = map(int, line.split())
        shape |= {"average_depth": round(total / max(prefixes, 1), 2), "max_depth": deepest}
    own = [line for line in lines.get("slab", ()) if line.startswith("ip_") == (family == 4)]
    shape |= _slabs(own)
    for line in lines.get("memory", ()):
        before, after = map(int, line.split())
        shape["slab_growth_kb"] = after - before
    for _, load_ns, *_ in lines.numbers("table"):
        shape["load_ms"] = round(load_ns / 1e6, 1)
    return {key: float(value) for key, value in shape.items()}
