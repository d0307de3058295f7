"""The `published` suite, and the keys that it is made of."""

from ipaddress import ip_address
from itertools import pairwise

import pytest
from msgspec.structs import replace

from kbench.core.errors import UsageError
from kbench.guest import netlink, steps
from tests.support.guest import prepare, read_scenarios
from tests.workloads.probes.test_preparation import NAMED, addresses, matcher, split


def published(name, count, **changes):
    (load,) = prepare([replace(NAMED[f"published-{name}"], **changes)], None, count)
    (lookups,) = load.lookups
    return load, addresses(load, lookups.warmup), addresses(load, lookups.timed)


def test_ipv4_hosts_are_the_same_4096_over_and_over():
    _, warmup, timed = published("ipv4-host", 5000)
    first = int(ip_address("2.0.0.0"))
    assert set(warmup) == {first}
    assert timed == [first + n % 4096 for n in range(100_000)]


def test_the_ipv4_full_view_is_scanned_where_only_the_default_route_matches():
    load, _, timed = published("ipv4-bgp", 2000)
    assert timed[0] == int(ip_address("223.255.255.255")) and len(timed) == 100_000
    assert {after - before for before, after in pairwise(timed)} == {5368}
    assert {matcher(load)(each)[0] for each in timed[1::500]} == {(0, 0)}


def test_no_multicast_address_goes_to_a_probe_that_would_not_ask_the_table():
    _, _, timed = published("ipv4-bgp", 100, function="ip_route_output_key")
    assert max(timed) < int(ip_address("224.0.0.0")) and len(timed) == 100


def test_ipv6_hosts_are_the_hits_of_ten_passes():
    load, _, timed = published("ipv6-host", 40_000)
    match = matcher(load)
    assert all(match(each)[0] == (each, 128) for each in timed)
    assert len(timed) % 5 == 0 and len(timed) == pytest.approx(1e6 * 40_000 / 2**24, rel=0.1)
    gaps = [after - before for before, after in pairwise(timed)]
    assert sum(gap < 0 for gap in gaps) == 9 and all(gap % 167 == 0 for gap in gaps if gap > 0)


def test_a_lead_is_the_miss_before_a_hit():
    load, warmup, timed = published("ipv6-48", 500, operations=1000)
    step = (max(timed) - warmup[0]) // 999
    leads = addresses(load, load.lookups[0].leads)
    routes = {int.from_bytes(each[:16]) for each in split(load.routes, 18)}
    misses = [(lead, hit) for lead, hit in zip(leads, timed, strict=True) if lead != warmup[0]]
    assert 300 < len(misses) < 700
    assert all(lead >> 80 << 80 not in routes for lead, _ in misses)
    assert [hit - lead for lead, hit in misses] == pytest.approx([step] * len(misses), rel=0.01)
    assert published("ipv4-host", 5000)[0].lookups[0].leads == b""


def test_without_a_range_the_steps_go_from_the_first_route_to_the_last():
    load, warmup, timed = published("ipv6-48", 500)
    routes = [int.from_bytes(each[:16]) for each in split(load.routes, 18)]
    assert set(warmup) == {routes[0]} and len(timed) == 100_000
    assert {each >> 80 << 80 for each in timed} >= set(routes[:-1])


def test_a_range_without_a_route_is_refused():
    with pytest.raises(UsageError, match="published-ipv6-48: no step through its range"):
        published("ipv6-48", 100, range=("3000::", "3001::"))


def test_first_lookups_have_a_boot_of_their_own_and_no_primer():
    stepped = replace(NAMED["ipv6-48"], name="stepped", pattern="range")
    usual, alone = prepare([NAMED["ipv6-48"], stepped], None, 100)
    assert (usual.routes, alone.primer) == (alone.routes, b"")


def test_the_router_has_five_links_no_forwarding_and_no_neighbours():
    load, _, _ = published("ipv6-48", 100)
    router = load.router_for(load.lookups[0].scenario)
    assert [each[-1] for each in split(load.routes, 18)] == [n % 5 for n in range(100)]
    assert [each.interface for each in router.gateways] == [f"kb{n}" for n in range(5)]
    script = b"".join(steps.build(router))
    assert b"forward" not in script
    assert not any(netlink.new_neighbour(each).data in script for each in router.gateways)


def test_each_key_starts_a_series_and_a_boot():
    changes = (
        {"forwarding": False},
        {"neighbours": False},
        {"gateways": 16},
        {"default_route": True},
    )
    chosen = [replace(NAMED["ipv4-bgp"], name=f"s{n}", **each) for n, each in enumerate(changes)]
    loads = prepare([NAMED["ipv4-bgp"], *chosen], None, 100)
    assert len({load.lookups[0].workload.digest for load in loads}) == 5


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"range": ["1.0.0.0", "2.0.0.0"]}, 'range: this key needs pattern = "range"'),
        ({"pattern": "range", "range": ["2.0.0.0", "1.0.0.0"]}, "the lower one first"),
        ({"pattern": "range", "range": ["::1", "::2"]}, "two IPv4 addresses"),
        ({"pattern": "range", "range": ["1.0.0.0/8", "2.0.0.0"]}, "range: '1.0.0.0/8'"),
        ({"probe": "ip_forward", "forwarding": False}, "forwarding: .* such as fib_lookup"),
        ({"probe": "ip_forward", "neighbours": False}, "neighbours: .* such as fib_lookup"),
        ({"probe": "ip_forward", "topology": "vrf", "gateways": 2}, "gateways: a topology"),
    ],
)
def test_a_wrong_key_is_refused(keys, cause):
    with pytest.raises(ValueError, match=cause):
        read_scenarios([{"name": "a", "probe": "fib_lookup"} | keys])
