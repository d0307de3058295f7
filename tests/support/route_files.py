"""Small route files, written as routers and collectors write them."""

import struct
from ipaddress import ip_network

from kbench.routes.reading import read_routes

PREFIXES = ["0.0.0.0/0", "10.0.0.0/8", "10.1.2.0/23", "203.0.113.7/32", "2001:db8:a::/48"]


def spelt(table):
    width = 4 if table.family == 4 else 16
    return [str(ip_network(((key >> 8).to_bytes(width), key & 255))) for key in table.keys.tolist()]


def read(folder, content):
    """The prefixes that kbench finds in a file with this content."""
    path = folder / "table"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return [prefix for table in read_routes(path).tables.values() for prefix in spelt(table)]


def routes(folder, content, format=None):
    """Each prefix with its next hops."""

    def hop(gateway, device, weight):
        return " ".join(f"{gateway} {device} x{weight}".removesuffix(" x1").split()) or "drop"

    (folder / "table").write_text(content)
    return {
        prefix: ", ".join(hop(*each) for each in table.groups[table.leads_to[row]])
        if table.groups
        else ""
        for table in read_routes(folder / "table", format).tables.values()
        for row, prefix in enumerate(spelt(table))
    }


def record(kind, subtype, body):
    return struct.pack(">IHHI", 1_700_000_000, kind, subtype, len(body)) + body


def table_dump(prefixes):
    records = []
    for network in map(ip_network, prefixes):
        address = network[0].packed
        body = bytes(4) + address + bytes([network.prefixlen, 1]) + bytes(8 + len(address))
        records += [record(12, 1 if network.version == 4 else 2, body)] * 2  # two peers
    return b"".join(records)


def nlri(network):
    return bytes([network.prefixlen]) + network[0].packed[: (network.prefixlen + 7) // 8]


def table_dump_v2(prefixes, add_path=False):
    records = [record(13, 1, bytes(8))]
    for network in map(ip_network, prefixes):
        subtype = (2 if network.version == 4 else 4) + (6 if add_path else 0)
        path = bytes(12 if add_path else 8)
        records.append(record(13, subtype, bytes(4) + nlri(network) + b"\0\1" + path))
    return b"".join(records)
