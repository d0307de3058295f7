"""Reads `route -n` and `netstat -rn` on Linux, and the files in /proc/net that they print.

All of them show only the first next hop of an IPv4 multipath route.
"""

import re
from collections.abc import Iterator
from ipaddress import IPv4Address, IPv6Address
from typing import Literal

from kbench.routes.builder import LeftOut, Route, TableBuilder, rank
from kbench.routes.prefixes import BadRoute, is_length, is_prefix, parse, quoted
from kbench.routes.printed import is_comment_or_prompt, unknown_line
from kbench.routes.table import DROP, Hop

NAME = "route -n"
PROC_NAME = "/proc/net/route"

_HEADING = re.compile(
    r"\s*(Kernel IP(v6)? routing table|Destination +(Gateway +Genmask|Next Hop +Flag))"
)
_IPV4 = re.compile(r"\s*(\S+)\s+(\S+)\s+(\d+(?:\.\d+){3})\s+([!A-Z]+)(?:\s+(?:\d+|-)){3}\s+(\S+)")
_IPV6 = re.compile(r"\s*(\S+/\d+)\s+(\S+)\s+([!A-Zacefn]+)\s+(-?\d{1,10})(?:\s+\d+){2}\s+(\S+)\s*$")
_PROC_HEADING = re.compile(r"\s*Iface\s+Destination\s+Gateway\s+Flags\s+RefCnt")
_WORD, _LONG = r"([\da-f]{8})", r"([\da-f]{32})"
_PROC_IPV4 = re.compile(
    rf"\s*(\S+)\s+{_WORD}\s+{_WORD}\s+([\da-f]{{4}})(?:\s+-?\d+){{3}}\s+{_WORD}(?:\s+\d+){{3}}",
    re.I,
)
_PROC_IPV6 = re.compile(
    rf"\s*{_LONG}\s+([\da-f]{{2}})\s+{_LONG}\s+([\da-f]{{2}})\s+{_LONG}\s+{_WORD}"
    rf"(?:\s+\w{{8}}){{2}}\s+{_WORD}\s*(\S*)",
    re.I,
)

_NO_GATEWAY = {"0.0.0.0", "::", "[::]", "*", "-"}
_RTF_REJECT, _RTF_NONEXTHOP, _RTF_CACHE = 0x200, 0x200000, 0x1000000
_NULL_METRIC = 0xFFFFFFFF  # marks the kernel's entry for "no route"
SIGNS = (_HEADING, _IPV4, _IPV6)
PROC_SIGNS = (_PROC_HEADING, _PROC_IPV4, _PROC_IPV6)


def read(lines: Iterator[str], builder: TableBuilder) -> None:
    for line in lines:
        if match := _IPV4.match(line):
            network, gateway, mask, flags, device = match.groups()
            network = "0.0.0.0" if network == "default" else _numeric(network)
            hop = _hop(gateway, device, "!" in flags)
            builder.start(Route(parse(f"{network}/{mask}"), hops=[hop]))
        elif match := _IPV6.match(line):
            network, gateway, flags, metric, device = match.groups()
            bits = {"!": _RTF_REJECT, "n": _RTF_NONEXTHOP, "C": _RTF_CACHE}
            value = sum(bit for letter, bit in bits.items() if letter in flags)
            address, _, length = network.replace("[::]", "::").partition("/")
            prefix = f"{_numeric(address)}/{length}"
            builder.start(_ipv6_route(prefix, gateway, device, value, int(metric) & _NULL_METRIC))
        elif not is_comment_or_prompt(line) and not _is_heading(line):
            raise unknown_line(line, NAME)


def _is_heading(line: str) -> bool:
    """Headings may be in any language, but every route has a digit."""
    return bool(_HEADING.match(line)) or not re.search(r"\d", line.replace("IPv6", ""))


def _numeric(network: str) -> str:
    if not is_prefix(network) and re.fullmatch(r"[a-z_][\w.-]*", network, re.I):
        raise BadRoute(f"{quoted(network)} is a name, not an address; print the table with -n")
    return network


def read_proc(
    lines: Iterator[str], builder: TableBuilder, order: Literal["little", "big"] = "little"
) -> None:
    """The kernel prints an IPv4 address as a number in its CPU's byte order."""

    def ipv4(word: str) -> str:
        return str(IPv4Address(int(word, 16).to_bytes(4, order)))

    for line in lines:
        if match := _PROC_IPV4.match(line):
            device, network, gateway, flags, mask = match.groups()
            if not is_length(ipv4(mask)):
                other = "proc-be" if order == "little" else "proc"
                raise BadRoute(
                    f"{mask} is no netmask of a {order}-endian CPU; try --routes-format {other}"
                )
            hop = _hop(ipv4(gateway), device, bool(int(flags, 16) & _RTF_REJECT))
            builder.start(Route(parse(f"{ipv4(network)}/{ipv4(mask)}"), hops=[hop]))
        elif match := _PROC_IPV6.match(line):
            start, length, _, _, via, metric, bits = (int(n, 16) for n in match.groups()[:7])
            prefix, gateway = f"{IPv6Address(start)}/{length}", str(IPv6Address(via))
            source = "" if match[4] == "00" else f"{match[3]}/{match[4]}"
            builder.start(_ipv6_route(prefix, gateway, match[8], bits, metric, source))
        elif not is_comment_or_prompt(line) and not _PROC_HEADING.match(line):
            raise unknown_line(line, PROC_NAME)


def _ipv6_route(
    prefix: str, gateway: str, device: str, flags: int, metric: int, source: str = ""
) -> Route:
    """The kernel lists all IPv6 tables as one, so the flags must show the local routes."""
    is_local = flags & (_RTF_NONEXTHOP | _RTF_REJECT) == _RTF_NONEXTHOP
    if is_local or metric == _NULL_METRIC or prefix == "ff00::/8":
        return Route(None, left_out=LeftOut.LOCAL)
    if flags & _RTF_CACHE:
        return Route(None, left_out=LeftOut.CACHED)
    hop = _hop(gateway, device, bool(flags & _RTF_REJECT))
    # Consecutive default routes may well be of different tables, so they are not joined.
    key = source if hop.gateway and not prefix.endswith("/0") else None
    return Route(parse(prefix), rank(metric, selective=bool(source)), [hop], multipath_key=key)


def _hop(gateway: str, device: str, rejects: bool) -> Hop:
    if rejects or device == "*":
        return DROP
    return Hop("" if gateway in _NO_GATEWAY else gateway, device)
