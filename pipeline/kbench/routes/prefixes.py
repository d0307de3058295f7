"""The spelling of a prefix, of its length and of a weight."""

from ipaddress import IPv4Address, IPv6Address
from socket import AF_INET, AF_INET6, inet_pton

from kbench.core.scenarios import Family
from kbench.routes.table import BITS

Prefix = tuple[Family, int, int]  # family, address and length

UPDATES = "BGP updates, not a table; use a table dump (named rib.* or bview.*)"

_LENGTHS = {str(length): length for length in range(129)}
_IPV4_LENGTHS = {str(length): length for length in range(33)} | {
    str(IPv4Address((1 << 32) - (1 << 32 - length))): length for length in range(33)
}


class NoRoute(Exception):
    """Why some text is no route. The reader adds the place."""


def quoted(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:60] + "...")


def parse(text: str) -> Prefix:
    """An address without a length is a host route."""
    written, slash, suffix = text.partition("/")
    family: Family = 6 if ":" in written else 4
    try:
        address = int.from_bytes(inet_pton(AF_INET6 if family == 6 else AF_INET, written))
    except (OSError, ValueError):
        raise NoRoute(f"{quoted(text)} is not an IPv4 or IPv6 prefix") from None
    bits = BITS[family]
    length = (_LENGTHS if family == 6 else _IPV4_LENGTHS).get(suffix) if slash else bits
    if length is None:
        raise NoRoute(f"{quoted(text)} needs a length from 0 to {bits}")
    if spare := address & ((1 << bits - length) - 1):
        network = (IPv6Address if family == 6 else IPv4Address)(address - spare)
        raise NoRoute(f"{quoted(text)} has bits set beyond its length; is it {network}/{length}?")
    return family, address, length


def is_prefix(text: str) -> bool:
    try:
        parse(text)
    except NoRoute:
        return False
    return True


def is_length(text: str) -> bool:
    """True of a prefix length, and of an IPv4 netmask."""
    return text in _LENGTHS or text in _IPV4_LENGTHS


def weight(value: object) -> int:
    text = str(value).removesuffix(".0")
    if not (text.isascii() and text.isdigit() and len(text) <= 10):
        raise NoRoute(f"the weight {quoted(text)} is not a whole number")
    return int(text) or 1
