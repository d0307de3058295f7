"""Tables in which every prefix has one length: host routes, and IPv6 /48s."""

from ipaddress import ip_address

import numpy as np

from kbench.core.errors import UsageError
from kbench.core.scenarios import Family
from kbench.routes.stream import RandomStream
from kbench.routes.table import BITS, RouteTable, numbers

_IPV4_SUBNETS = ("10.0.0.0", "45.0.0.0", "100.0.0.0", "172.0.0.0")
_IPV6_SUBNET = "2001:db8::"
_FIRST_48 = "2a00::"
_ONE_SUBNET = {4: "2.0.0.0", 6: "2001:db8:b:0:5254:ff:fe00:0"}
_SUBNET_SIZE = 1 << 24


def hosts(family: Family, size: int, seed: int = 0) -> RouteTable:
    """IPv4 hosts packed in four subnets, or IPv6 hosts scattered over one /64."""
    if family == 6:
        suffixes = numbers(6, RandomStream("hosts", seed).words(size))
        return RouteTable.of(6, int(ip_address(_IPV6_SUBNET)) | suffixes, 128)
    subnets = np.array([int(ip_address(subnet)) for subnet in _IPV4_SUBNETS])
    host, subnet = np.divmod(np.arange(size), len(subnets))
    return RouteTable.of(4, subnets[subnet] + host, 32)


def subnet(family: Family, size: int, seed: int = 0) -> RouteTable:
    """Hosts among 2^24 addresses: packed in IPv4, and in IPv6 scattered as one maker's MACs are."""
    if size > _SUBNET_SIZE // 2:
        raise UsageError(f"a subnet's table has at most {_SUBNET_SIZE // 2:,} routes, not {size:,}")
    places = np.arange(size)
    if family == 6:
        drawn = RandomStream("subnet", seed).below(_SUBNET_SIZE, 2 * size + 16)
        places = drawn[np.sort(np.unique(drawn, return_index=True)[1])[:size]]
    first = int(ip_address(_ONE_SUBNET[family]))
    return RouteTable.of(family, first + numbers(family, places), BITS[family])


def sites(size: int, seed: int = 0) -> RouteTable:
    """A random half of a run of consecutive /48s."""
    taken = numbers(6, np.sort(RandomStream("sites", seed).order(2 * size)[:size]))
    return RouteTable.of(6, int(ip_address(_FIRST_48)) + (taken << 80), 48)
