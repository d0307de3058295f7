"""Parses a prefix, a prefix length and the weight of a next hop."""

import re
from ipaddress import IPv4Address, IPv6Address
from socket import AF_INET, AF_INET6, inet_pton

from kbench.core.scenarios import Family
from kbench.routes.table import BITS

Prefix = tuple[Family, int, int]  # family, address and length

_LENGTHS = {str(length): length for length in range(129)}
_IPV4_LENGTHS = {str(length): length for length in range(33)} | {
    str(IPv4Address((1 << 32) - (1 << 32 - length))): length for length in range(33)
}
_HEX_MASK = re.compile(r"(0x)?f[\da-f]{7}", re.I)
_NUMBER = re.compile(r"[0-9]{1,10}([.,][0-9]+)?(e\+?0?[0-9])?", re.I)


class BadRoute(Exception):
    """Says why some text is not a route. Whoever catches it adds the line or the record."""


def quoted(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:60] + "...")


def parse(text: str) -> Prefix:
    """An address without a length is a host route."""
    written, slash, suffix = text.partition("/")
    family: Family = 6 if ":" in written else 4
    try:
        address = int.from_bytes(inet_pton(AF_INET6 if family == 6 else AF_INET, written))
    except (OSError, ValueError):
        raise BadRoute(f"{quoted(text)} is not an IPv4 or IPv6 prefix") from None
    bits = BITS[family]
    length = (_LENGTHS if family == 6 else _IPV4_LENGTHS).get(suffix) if slash else bits
    if length is None:
        raise BadRoute(f"{quoted(text)} needs a length from 0 to {bits}")
    if spare := address & ((1 << bits - length) - 1):
        network = (IPv6Address if family == 6 else IPv4Address)(address - spare)
        raise BadRoute(f"{quoted(text)} has bits set beyond its length; is it {network}/{length}?")
    return family, address, length


def is_prefix(text: str) -> bool:
    try:
        parse(text)
    except BadRoute:
        return False
    return True


def is_length(text: str) -> bool:
    """True of a prefix length, and of an IPv4 netmask."""
    return text in _LENGTHS or text in _IPV4_LENGTHS


def may_be_length(cell: str) -> bool:
    """True of a length, of a mask in any spelling, and of what may be a range's last address."""
    return is_length(whole_number(cell)) or is_prefix(cell) or _HEX_MASK.fullmatch(cell) is not None


def whole_number(cell: str) -> str:
    """Respell a whole number. A data frame saves 24 as 24.0, and a spreadsheet as 2.4E+01."""
    text = cell.removeprefix("/")
    if _NUMBER.fullmatch(text) and (number := float(text.replace(",", "."))).is_integer():
        return str(int(number))
    return text


def weight(value: object) -> int:
    text = str(value).removesuffix(".0")
    if not (text.isascii() and text.isdigit() and len(text) <= 10):
        raise BadRoute(f"the weight {quoted(text)} is not a whole number")
    return int(text) or 1
