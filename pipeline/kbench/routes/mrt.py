"""Reads the prefixes of an MRT table dump (RFC 6396, and RFC 8050 for ADD-PATH).

Each record starts with its prefix, so the paths after it are skipped unread. That is what
makes this reader faster than a full parser, and lets it notice a record that is cut off.
"""

import struct
from io import BufferedIOBase

from kbench.core.scenarios import Family
from kbench.routes import limits
from kbench.routes.builder import TableBuilder
from kbench.routes.formats import NOT_A_TABLE
from kbench.routes.prefixes import BadRoute
from kbench.routes.table import BITS
from kbench.system.input_files import Refusal, too_large

_HEADER = struct.Struct(">4xHHI")  # time stamp, type, subtype, length of the body
_TABLE_DUMP, _TABLE_DUMP_V2 = 12, 13
_UPDATES = {5, 9, 10, 16, 17}
_OTHER_PROTOCOLS = {11, 32, 33, 48, 49}

_AFI: dict[int, Family] = {1: 4, 2: 6}
_UNICAST: dict[int, Family] = {2: 4, 4: 6, 8: 4, 10: 6}
_GENERIC = {6: 7, 12: 11}  # where the prefix starts: after AFI, SAFI and any path id
_WITHOUT_UNICAST = {1, 3, 5, 7, 9, 11}  # the lists of peers, and multicast routes


def is_mrt(head: bytes) -> bool:
    kinds = {_TABLE_DUMP, _TABLE_DUMP_V2} | _UPDATES | _OTHER_PROTOCOLS
    return len(head) >= 6 and int.from_bytes(head[4:6]) in kinds


def read(stream: BufferedIOBase, builder: TableBuilder) -> str:
    """Add the file's prefixes to `builder`, and return the name of its format."""
    number, offset, kind = 1, 0, 0
    try:
        while header := stream.read(_HEADER.size):
            if len(header) < _HEADER.size:
                raise EOFError
            kind, subtype, size = _HEADER.unpack(header)
            if kind not in (_TABLE_DUMP, _TABLE_DUMP_V2):
                other = f"type {kind} is not a BGP table dump"
                raise BadRoute(NOT_A_TABLE if kind in _UPDATES else other)
            if size > limits.ENTRY_BYTES:
                raise BadRoute(f"damaged: it claims {size:,} bytes")
            body = stream.read(size)
            if len(body) < size:
                raise EOFError
            (_table_dump if kind == _TABLE_DUMP else _table_dump_v2)(subtype, body, builder)
            if number > limits.LINES:
                raise limits.too_many("records", limits.LINES)
            number += 1
            offset += _HEADER.size + size
            if offset > limits.MRT_BYTES:
                raise too_large(limits.MRT_BYTES, "MRT")
    except EOFError as error:
        count = sum(map(len, builder.tables().values()))
        raise Refusal(
            f"cut off in MRT record {number:,} (byte {offset:,}, uncompressed), "
            f"after {count:,} routes; fetch or dump it again"
        ) from error
    except BadRoute as error:
        raise Refusal(f"MRT record {number:,} (byte {offset:,}): {error}") from error
    return "MRT TABLE_DUMP" if kind == _TABLE_DUMP else "MRT TABLE_DUMP_V2"


def _table_dump(subtype: int, body: bytes, builder: TableBuilder) -> None:
    if subtype not in _AFI:
        raise BadRoute(f"unknown address family {subtype}")
    family = _AFI[subtype]
    end = 4 + BITS[family] // 8
    if len(body) <= end:
        raise BadRoute("damaged: too short for its prefix")
    _add(family, body[4:end], body[end], builder)


def _table_dump_v2(subtype: int, body: bytes, builder: TableBuilder) -> None:
    if subtype in _UNICAST:
        family, start = _UNICAST[subtype], 4
    elif subtype in _GENERIC:
        afi = int.from_bytes(body[4:6])
        if afi not in _AFI or body[6:7] != b"\x01":
            return
        family, start = _AFI[afi], _GENERIC[subtype]
    elif subtype in _WITHOUT_UNICAST:
        return
    else:
        raise BadRoute(f"unknown TABLE_DUMP_V2 subtype {subtype}")
    length = int.from_bytes(body[start : start + 1])
    end = start + 1 + (length + 7) // 8
    paths = body[end : end + 2]
    if len(paths) < 2:
        raise BadRoute("damaged: too short for its prefix")
    if any(paths):
        _add(family, body[start + 1 : end], length, builder)


def _add(family: Family, leading: bytes, length: int, builder: TableBuilder) -> None:
    bits = BITS[family]
    if length > bits:
        raise BadRoute(f"damaged: an IPv{family} prefix of length {length}")
    # BGP gives the bits after the length no meaning, and routers do leave some set.
    network = int.from_bytes(leading) >> (8 * len(leading) - length)
    builder.add(family, network << (bits - length), length)
