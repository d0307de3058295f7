"""Builds routing netlink messages, with the numbers of <linux/rtnetlink.h> and related headers.

Linux 2.6.38 rejects an attribute that it does not know. So only the messages of nexthop objects and
VRFs have newer attributes.
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass

from kbench.core.topology import MAIN_TABLE, Interface, Neighbour, PolicyRule, Vrf

_NEWLINK, _SETLINK, _NEWADDR, _NEWROUTE, _NEWNEIGH, _NEWRULE = 16, 19, 20, 24, 28, 32
_DELROUTE, _GETROUTE, _NEWNEXTHOP, _DELNEXTHOP, _GETNEXTHOP = 25, 26, 104, 105, 106
_DUMP = 0x300
_REQUEST, _REPLACE, _EXCL, _CREATE, _APPEND = 0x1, 0x100, 0x200, 0x400, 0x800
_IFLA_ADDRESS, _IFLA_IFNAME, _IFLA_LINKINFO, _IFLA_INFO_KIND = 1, 3, 18, 1
_IFLA_MASTER, _IFLA_INFO_DATA, _IFLA_VRF_TABLE = 10, 2, 1
_IFA_LOCAL, _IFA_F_NODAD = 2, 2
_NDA_DST, _NDA_LLADDR = 1, 2
_RTA_DST, _RTA_OIF, _RTA_GATEWAY, _RTA_MULTIPATH, _RTA_NH_ID = 1, 4, 5, 9, 30
_NHA_ID, _NHA_GROUP, _NHA_OIF, _NHA_GATEWAY = 1, 2, 5, 6
_FRA_IIFNAME, _FRA_PRIORITY, _FRA_FWMARK = 3, 6, 10
_IFF_UP, _NUD_PERMANENT, _FR_ACT_TO_TBL = 1, 0x80, 1
_PROTOCOL_STATIC, _SCOPE_UNIVERSE, _UNICAST, _BLACKHOLE = 4, 0, 1, 6
_AFTER_L3MDEV_RULE = 1001
_AF = {4: 2, 6: 10}
_HEADER = struct.Struct("<IHH8x")

# The attributes that a dump must give back as they were sent.
ROUTE_IDENTITY = (_RTA_DST, _RTA_GATEWAY)
NEXTHOP_IDENTITY = (_NHA_ID, _NHA_GROUP, _NHA_GATEWAY)


@dataclass(frozen=True)
class Message:
    data: bytes
    # Only the running kernel knows an interface's index, so init writes it at these offsets.
    interfaces: tuple[tuple[int, str], ...]


def _message(kind: int, flags: int, *parts: bytes | str) -> Message:
    """A part that is text stands for the index of the interface with that name."""
    body, interfaces = b"", []
    for part in parts:
        if isinstance(part, str):
            interfaces.append((_HEADER.size + len(body), part))
        body += bytes(4) if isinstance(part, str) else part
    header = _HEADER.pack(_HEADER.size + len(body), kind, _REQUEST | flags)
    return Message(header + body, tuple(interfaces))


def _attribute(kind: int, value: bytes) -> bytes:
    return struct.pack("<HH", 4 + len(value), kind) + value + bytes(-len(value) % 4)


def _number(kind: int, value: int) -> bytes:
    return _attribute(kind, struct.pack("<I", value))


def _interface_attribute(kind: int, name: str) -> tuple[bytes, str]:
    return struct.pack("<HH", 8, kind), name


def new_link(interface: Interface) -> Message:
    return _message(
        _NEWLINK,
        _CREATE | _EXCL,
        bytes(16),
        _attribute(_IFLA_IFNAME, interface.name.encode() + b"\0"),
        _attribute(_IFLA_ADDRESS, interface.mac),
        _attribute(_IFLA_LINKINFO, _attribute(_IFLA_INFO_KIND, b"dummy\0")),
    )


def new_vrf(vrf: Vrf) -> Message:
    settings = _attribute(_IFLA_INFO_DATA, _number(_IFLA_VRF_TABLE, vrf.table))
    return _message(
        _NEWLINK,
        _CREATE | _EXCL,
        bytes(16),
        _attribute(_IFLA_IFNAME, vrf.name.encode() + b"\0"),
        _attribute(_IFLA_LINKINFO, _attribute(_IFLA_INFO_KIND, b"vrf\0") + settings),
    )


def link_up(name: str) -> Message:
    return _message(_SETLINK, 0, bytes(4), name, struct.pack("<II", _IFF_UP, _IFF_UP))


def link_down(name: str) -> Message:
    return _message(_SETLINK, 0, bytes(4), name, struct.pack("<II", 0, _IFF_UP))


def set_master(name: str, master: str) -> Message:
    return _message(
        _SETLINK, 0, bytes(4), name, bytes(8), *_interface_attribute(_IFLA_MASTER, master)
    )


def new_address(interface: Interface, *, detect_duplicates: bool = True) -> Message:
    address = interface.address
    assert address
    flags = 0 if detect_duplicates else _IFA_F_NODAD
    return _message(
        _NEWADDR,
        _CREATE | _EXCL,
        struct.pack("<3Bx", _AF[address.version], address.network.prefixlen, flags),
        interface.name,
        _attribute(_IFA_LOCAL, address.packed),
    )


def new_neighbour(neighbour: Neighbour) -> Message:
    return _message(
        _NEWNEIGH,
        _CREATE | _REPLACE,
        struct.pack("<B3x", _AF[neighbour.address.version]),
        neighbour.interface,
        struct.pack("<H2x", _NUD_PERMANENT),
        _attribute(_NDA_DST, neighbour.address.packed),
        _attribute(_NDA_LLADDR, neighbour.mac),
    )


def new_nexthop(number: int, gateway: Neighbour) -> Message:
    """A nexthop object. The message ends with its number, which is not 0."""
    return _message(
        _NEWNEXTHOP,
        _CREATE | _EXCL,
        struct.pack("<BxB5x", _AF[gateway.address.version], _PROTOCOL_STATIC),
        *_interface_attribute(_NHA_OIF, gateway.interface),
        _attribute(_NHA_GATEWAY, gateway.address.packed),
        _number(_NHA_ID, number),
    )


def new_nexthop_group(number: int, members: Sequence[tuple[int, int]]) -> Message:
    """A member is an object's number and its weight. The message ends with the group's number."""
    group = b"".join(struct.pack("<IB3x", member, weight - 1) for member, weight in members)
    return _message(
        _NEWNEXTHOP,
        _CREATE | _EXCL,
        struct.pack("<2xB5x", _PROTOCOL_STATIC),
        _attribute(_NHA_GROUP, group),
        _number(_NHA_ID, number),
    )


def _route(family: int, table: int, *next_hop: bytes | str, kind: int = _UNICAST) -> Message:
    """Init fills in each route's prefix length, and its address, with which the message ends.

    Until then it describes the default route.
    """
    return _message(
        _NEWROUTE,
        # A route to an interface's own subnet goes behind it: IPv6 does that by the metric.
        _CREATE | (_APPEND if family == 4 else _EXCL),
        struct.pack("<B3x4B4x", _AF[family], table, _PROTOCOL_STATIC, _SCOPE_UNIVERSE, kind),
        *next_hop,
        _attribute(_RTA_DST, bytes(4 if family == 4 else 16)),
    )


def new_route(gateway: Neighbour, table: int = MAIN_TABLE) -> Message:
    family = gateway.address.version
    interface = _interface_attribute(_RTA_OIF, gateway.interface) if family == 6 else ()
    return _route(family, table, _attribute(_RTA_GATEWAY, gateway.address.packed), *interface)


def new_multipath_route(paths: Sequence[tuple[Neighbour, int]], table: int = MAIN_TABLE) -> Message:
    """A path is a gateway and its weight."""
    address = paths[0][0].address
    size = 12 + len(address.packed)
    parts: list[bytes | str] = [struct.pack("<HH", 4 + size * len(paths), _RTA_MULTIPATH)]
    for gateway, weight in paths:
        parts += [struct.pack("<HxB", size, weight - 1), gateway.interface]
        parts.append(_attribute(_RTA_GATEWAY, gateway.address.packed))
    return _route(address.version, table, *parts)


def new_nexthop_route(family: int, number: int, table: int = MAIN_TABLE) -> Message:
    """A route through the nexthop object or group with that number."""
    return _route(family, table, _number(_RTA_NH_ID, number))


def new_blackhole(family: int, table: int = MAIN_TABLE) -> Message:
    """Before 3.7 IPv6 has no such type, but it rejects what is routed to the loopback device."""
    interface = _interface_attribute(_RTA_OIF, "lo") if family == 6 else ()
    return _route(family, table, *interface, kind=_BLACKHOLE)


def delete_any_route(family: int, table: int = MAIN_TABLE) -> Message:
    """Deletes a route of the table, whatever its next hop, but none that the kernel added."""
    return delete_route(_route(family, table))


def _with_header(message: Message, kind: int, flags: int) -> Message:
    header = _HEADER.pack(len(message.data), kind, flags)
    return Message(header + message.data[_HEADER.size :], message.interfaces)


def delete_route(route: Message) -> Message:
    """Undoes a message that adds a route."""
    return _with_header(route, _DELROUTE, _REQUEST)


def replace_route(route: Message) -> Message:
    """Makes a message that adds a route take the place of the one to its prefix."""
    return _with_header(route, _NEWROUTE, _REQUEST | _REPLACE)


def route_to(route: Message, prefix: bytes) -> Message:
    """The same route to another prefix, which is an address and a byte of length."""
    data = bytearray(route.data)
    data[_HEADER.size + 1], data[1 - len(prefix) :] = prefix[-1], prefix[:-1]
    return Message(bytes(data), route.interfaces)


def delete_nexthop(number: int) -> Message:
    return _message(_DELNEXTHOP, 0, bytes(8), _number(_NHA_ID, number))


def dump_routes(family: int) -> Message:
    return _message(_GETROUTE, _DUMP, struct.pack("<B11x", _AF[family]))


def dump_nexthops() -> Message:
    return _message(_GETNEXTHOP, _DUMP, bytes(8))


def contents(message: Message) -> tuple[int, list[tuple[int, bytes]]]:
    """Returns the prefix length of a new route, or 0 for a new nexthop, and the attributes."""
    data, attributes = message.data, []
    is_route = _HEADER.unpack_from(data)[1] == _NEWROUTE
    at = _HEADER.size + (12 if is_route else 8)
    while at < len(data):
        size, kind = struct.unpack_from("<HH", data, at)
        attributes.append((kind, data[at + 4 : at + size]))
        at += size + -size % 4
    return data[_HEADER.size + 1] if is_route else 0, attributes


def _rule(family: int, table: int, priority: int, selector: bytes) -> Message:
    header = struct.pack("<B3xB2xB4x", _AF[family], table, _FR_ACT_TO_TBL)
    return _message(_NEWRULE, _CREATE, header, _number(_FRA_PRIORITY, priority), selector)


def new_rule(family: int, rule: PolicyRule) -> Message:
    return _rule(family, rule.table, rule.priority, _number(_FRA_FWMARK, rule.mark))


def new_vrf_rule(family: int, vrf: Vrf) -> Message:
    """Before 4.8 a VRF needs this. Later kernels add a rule of their own, which comes first."""
    selector = _attribute(_FRA_IIFNAME, vrf.name.encode() + b"\0")
    return _rule(family, vrf.table, _AFTER_L3MDEV_RULE, selector)
