from collections import Counter
from ipaddress import ip_address, ip_network

import pytest
from msgspec.structs import replace

from kbench import catalog, workloads
from kbench.core.errors import UsageError
from kbench.core.plan import NOT_ROUTED
from kbench.core.scenarios import BATCH, LOOKUPS, TableSettings
from tests.support.guest import prepare

NAMED = catalog.scenarios()
CHOSEN = "ipv4-bgp ipv4-host ipv4-rules ipv4-table ipv4-output ipv6-bgp ipv6-48 ipv6-host"
BGP4, BGP6 = NAMED["ipv4-bgp"], NAMED["ipv6-bgp"]


def split(data, width):
    return [data[at : at + width] for at in range(0, len(data), width)]


def addresses(load, data):
    return [int.from_bytes(each) for each in split(data, 4 if load.family == 4 else 16)]


def matcher(load):
    """Longest-prefix matching done the slow and plain way: address -> (prefix, gateway)."""
    bits = 32 if load.family == 4 else 128
    routes = {(int.from_bytes(r[:-2]), r[-2]): r[-1] for r in split(load.routes, bits // 8 + 2)}
    assert len(routes) == load.route_count
    lengths = sorted({length for _, length in routes}, reverse=True)

    def match(address):
        keys = ((address >> bits - length << bits - length, length) for length in lengths)
        return next((key, routes[key]) for key in keys if key in routes)

    return match


def from_text(tmp_path, text, scenario=BGP4, count=None):
    (tmp_path / "mine.txt").write_text(text)
    return prepare([scenario], tmp_path / "mine.txt", count)[0]


@pytest.fixture(scope="module")
def loads():
    return prepare([NAMED[name] for name in CHOSEN.split()], None, 3000)


def test_scenarios_share_tables_and_rules_come_last(loads):
    assert [[each.workload.scenario.name for each in load.lookups] for load in loads] == [
        ["ipv4-bgp", "ipv4-table", "ipv4-output", "ipv4-rules"],
        ["ipv4-host"],
        ["ipv6-bgp"],
        ["ipv6-48"],
        ["ipv6-host"],
    ]
    assert {load.route_count for load in loads} == {3000}
    assert len({(each.timed, each.workload.digest) for each in loads[0].lookups}) == 1


def test_a_scenario_is_the_same_alone(loads):
    [alone] = prepare([NAMED["ipv4-rules"]], None, 3000)
    assert (alone.routes, alone.lookups[0]) == (loads[0].routes, loads[0].lookups[-1])


def test_an_ipv6_scenario_alone_is_primed_with_what_the_first_would_look_up(loads):
    [alone] = prepare([NAMED["ipv6-scan"]], None, 3000)
    (first,) = loads[2].lookups
    assert (alone.primer, loads[2].primer) == (first.warmup + first.timed, b"")
    assert len(alone.lookups[0].timed) == NAMED["ipv6-scan"].operations * 16


@pytest.mark.parametrize(("count", "size"), [(100, 100), (20_000, 2000), (None, 2000)])
def test_the_route_count_only_lowers_the_size_of_another_router(count, size):
    assert workloads.size(NAMED["ipv6-multipath"], TableSettings(route_count=count)) == size


def test_each_router_has_a_boot_of_its_own():
    chosen = [NAMED[f"ipv4-{name}"] for name in ("input", "vrf", "forward", "smp")]
    plain, vrf, smp = prepare(chosen, None, 100)
    assert [(each.topology, each.cpus, len(each.lookups)) for each in (plain, vrf, smp)] == [
        ("plain", 1, 2),
        ("vrf", 1, 1),
        ("plain", 2, 1),
    ]
    forward, match = plain.lookups[1], matcher(plain)
    assert list(forward.followed) == [match(each)[1] for each in addresses(plain, forward.timed)]
    assert len(set(split(smp.lookups[0].timed, 4))) == 4


def test_workloads_stay_comparable_with_stored_results(loads):
    """A change here starts every user's history afresh, be it ours or NumPy's."""
    assert [load.lookups[0].workload.digest for load in loads] == [
        "d0f6b00aaf8914985452af15",
        "242bde9822307284240a455f",
        "12f51955c9ebaddabc20cedf",
        "080dcda3d45e2117ef479f13",
        "757569236ce67514798fe233",
    ]


def test_every_destination_has_a_route_and_checks_expect_its_gateway(loads):
    for load in loads:
        match, lookups = matcher(load), load.lookups[0]
        timed, warmup = addresses(load, lookups.timed), addresses(load, lookups.warmup)
        assert len(timed) == LOOKUPS
        assert len(warmup) >= 20_000 and len(warmup) % BATCH == 0
        assert all(map(match, timed[::20] + warmup[::20]))
        assert len(lookups.expected) > 1000
        assert bytes(match(each)[1] for each in addresses(load, lookups.check)) == lookups.expected


def checked_routes(load):
    match, rows = matcher(load), split(load.check, 5 if load.family == 4 else 17)
    found = [match(int.from_bytes(row[:-1])) for row in rows]
    assert [gateway for _, gateway in found] == [row[-1] for row in rows]
    return [prefix for prefix, _ in found]


def test_every_route_is_checked_unless_longer_ones_hide_it(loads):
    for load in loads:
        networks = {
            ip_network((r[:-2], r[-2])) for r in split(load.routes, len(load.routes) // 3000)
        }

        def hidden(network, networks=networks, depth=6):
            halves = network.subnets() if depth and network.num_addresses > 1 else None
            return halves and all(n in networks or hidden(n, depth=depth - 1) for n in halves)

        served = sorted((int(each[0]), each.prefixlen) for each in networks if not hidden(each))
        assert sorted(checked_routes(load)) == served


def test_a_route_is_checked_beside_longer_ones_and_reserved_addresses(tmp_path):
    routes = "0.0.0.0/0 1.0.0.0/8 1.0.0.0/9 1.0.0.0/10 1.128.0.0/9 192.0.0.0/2 192.0.0.0/3"
    load = from_text(tmp_path, routes.replace(" ", "\n"))
    found = [str(ip_address(row[:4])) for row in split(load.check, 5)]
    assert found == ["2.0.0.0", "1.64.0.0", "1.0.0.0", "1.128.0.0", "192.0.0.0"]


def test_destinations_are_distinct_where_the_table_has_enough(loads):
    for load in (loads[0], loads[2], loads[3], *prepare([NAMED["ipv4-host"]], None, 200_000)):
        drawn = addresses(load, load.lookups[0].timed + load.lookups[0].warmup)
        assert len(set(drawn)) == len(drawn)


def test_too_few_hosts_are_visited_evenly(loads):
    for load in (loads[1], loads[4]):
        visits = Counter(addresses(load, load.lookups[0].timed))
        assert len(visits) == 3000 and set(visits.values()) == {33, 34}


def test_prefixes_are_equally_likely_whatever_their_size(tmp_path):
    load = from_text(tmp_path, "2000::/8\n3001:db8::/64\n", BGP6)
    small = sum(each >> 120 == 0x30 for each in addresses(load, load.lookups[0].timed))
    assert small == LOOKUPS // 2


def test_ordered_destinations_are_the_same_ones_sorted(loads):
    [load] = prepare([BGP4, replace(BGP4, name="ordered", pattern="ordered")], None, 3000)
    shuffled, ordered = (addresses(load, each.timed) for each in load.lookups)
    assert shuffled != ordered == sorted(shuffled)
    assert load.lookups[0].workload.digest != load.lookups[1].workload.digest


def test_a_wrong_match_mostly_gives_a_wrong_gateway(loads):
    routes = [(ip_network((r[:4], r[4])), r[5]) for r in split(loads[0].routes, 6)]
    gateways = dict(routes)
    nested = [
        gateways[outer] != gateway
        for network, gateway in routes
        for outer in (network.supernet(bits) for bits in range(1, 9))
        if outer in gateways
    ]
    assert len(nested) > 200 and sum(nested) > 0.9 * len(nested)


@pytest.mark.parametrize(("scenario", "default"), [(BGP4, "0.0.0.0/0"), (BGP6, "::/0")])
def test_a_default_route_leads_to_no_reserved_address(tmp_path, scenario, default):
    load = from_text(tmp_path, default, scenario)
    drawn = addresses(load, load.lookups[0].timed + load.lookups[0].check)
    for network in map(ip_network, NOT_ROUTED[load.family]):
        first, last = int(network[0]), int(network[-1])
        assert not any(first <= each <= last for each in drawn)


def test_routes_that_would_clash_with_the_guest_are_left_out(tmp_path, capsys):
    load = from_text(tmp_path, "198.18.0.0/24\n127.0.0.0/8\n192.0.2.0/30\n")
    assert load.routes[:5] == ip_address("192.0.2.0").packed + bytes([30])
    assert (load.route_count, load.lookups[0].workload.source) == (1, "mine.txt")
    assert len(load.lookups[0].timed) == 4 * LOOKUPS
    assert "leaving out 2 IPv4 routes" in capsys.readouterr().err


def test_a_sample_does_not_depend_on_the_order_of_the_file(tmp_path):
    lines = [f"10.{n}.0.0/16" for n in range(200)]
    load = from_text(tmp_path, "\n".join(lines), count=20)
    assert load == from_text(tmp_path, "\n".join(lines[::-1]), count=20)
    assert load.route_count == 20 and load.routes[-5] > 100
    assert from_text(tmp_path, "\n".join(lines), count=999).route_count == 200


def test_a_file_replaces_internet_tables_only(tmp_path, loads):
    assert from_text(tmp_path, "10.0.0.0/8", NAMED["ipv4-host"], 3000) == loads[1]


def test_a_family_that_the_file_lacks(tmp_path):
    with pytest.raises(UsageError, match="no IPv6 route, so ipv6-bgp cannot"):
        from_text(tmp_path, "10.0.0.0/8", BGP6)
    with pytest.raises(UsageError, match="only IPv6 routes to reserved addresses"):
        from_text(tmp_path, "fe80::/64", BGP6)


@pytest.mark.parametrize(
    ("scenario", "prefixes"),
    [
        (BGP4, ["20.0.0.0/10", "20.0.0.0/24", "20.1.0.0/16", "30.0.0.0/12"]),
        (BGP6, ["2a00::/30", "2a00::/48", "2a00:1::/40", "2c00::/32"]),
    ],
)
def test_a_scan_is_even_over_the_covered_addresses(tmp_path, scenario, prefixes):
    (tmp_path / "routes").write_text("\n".join(prefixes))
    [load] = prepare([replace(scenario, pattern="scan")], tmp_path / "routes", None)
    warmup, timed = (addresses(load, getattr(load.lookups[0], n)) for n in ("warmup", "timed"))
    large, small = ip_network(prefixes[0]), ip_network(prefixes[-1])
    counts = [sum(ip_address(each) in network for each in timed) for network in (large, small)]
    assert counts == [LOOKUPS * 4 // 5, LOOKUPS // 5]
    assert timed == sorted(set(timed) - set(warmup))


def test_a_scan_of_a_default_route_leaves_out_reserved_addresses(tmp_path):
    (tmp_path / "routes").write_text("0.0.0.0/0")
    [load] = prepare([replace(BGP4, pattern="scan")], tmp_path / "routes", None)
    timed = addresses(load, load.lookups[0].timed)
    assert len(set(timed)) == LOOKUPS
    assert not any(ip_address(each).is_loopback or ip_address(each).is_multicast for each in timed)


@pytest.mark.parametrize(("name", "warmup"), [("ipv4-bgp", 100), ("ipv6-48", 500)])
def test_a_brief_load_still_warms_up_each_ipv6_route(name, warmup):
    (load,) = prepare([NAMED[name]], None, 498)
    brief = load.shortened(100)
    whole, part = load.lookups[0], brief.lookups[0]
    assert addresses(load, part.timed) == addresses(load, whole.timed)[:100]
    assert addresses(load, part.warmup) == addresses(load, whole.warmup)[:warmup]
    assert (brief.routes, part.check, brief.check) == (load.routes, whole.check, b"")
