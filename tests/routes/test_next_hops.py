"""A file's own next hops, from its lines to the guest's self-check."""

from dataclasses import replace

import pytest
from msgspec import structs

from kbench import catalog
from kbench.core.plan import NextHop
from kbench.core.topology import MAX_GATEWAYS, MAX_PATHS
from kbench.measure.meter import Trial
from kbench.measure.meters import open_meter
from kbench.system.settings import Settings
from tests.support.guest import prepare

KINDS = [
    "{} via {a}1 dev eth0",
    "{} proto bgp\n\tnexthop via {a}1 dev eth0 weight 3\n\tnexthop via {a}2 dev eth1 weight 1",
    "{} via {a}1 dev eth0",
    "blackhole {}",
    "{} proto bgp"
    + "".join(f"\n\tnexthop via {{a}}{n} dev eth2" for n in range(10, 10 + MAX_PATHS)),
]


def table(family=4, count=200):
    prefix, link = ("11.{}.0.0/16", "192.0.2.") if family == 4 else ("2400:{}::/32", "fe80::")
    return [KINDS[n % len(KINDS)].format(prefix.format(n), a=link) for n in range(count)]


def loads(folder, lines, *names, operations=1000):
    (folder / "table").write_text("\n".join(lines) + "\n")
    chosen = [structs.replace(catalog.scenarios()[name], operations=operations) for name in names]
    return prepare(chosen, folder / "table", None)


def test_routes_keep_their_gateways_groups_and_weights(tmp_path):
    (load,) = loads(tmp_path, table(), "ipv4-bgp")
    assert load.next_hops == (
        NextHop((0,), (1,)),
        NextHop((0, 1), (3, 1)),
        NextHop((2,), (1,)),
        NextHop(tuple(range(3, 3 + MAX_PATHS)), (1,) * MAX_PATHS),
    )
    assert load.routes[5::6] == load.check[4::5] == bytes([0, 1, 0, 2, 3] * 40)


def test_a_weight_names_another_series_and_the_order_of_lines_does_not(tmp_path):
    def digest(lines):
        return loads(tmp_path, lines, "ipv4-bgp")[0].lookups[0].workload.digest

    assert digest(table()) == digest(table()[::-1])
    assert digest(table()) != digest([line.replace("weight 3", "weight 2") for line in table()])


def test_gateways_take_turns_in_a_list_and_where_a_scenario_needs_them_to(tmp_path):
    (listed,) = loads(tmp_path, [f"11.{n}.0.0/16" for n in range(200)], "ipv4-bgp")
    (spread,) = loads(tmp_path, table(), "ipv4-multipath")
    (shared,) = loads(tmp_path, table(), "ipv4-smp")
    assert listed.next_hops == spread.next_hops == shared.next_hops == ()
    assert listed.routes == spread.routes and listed.routes[5::6][:17] == bytes([*range(16), 0])


def test_large_weights_are_scaled(tmp_path):
    lines = [line.replace("weight 3", "weight 1000") for line in table()]
    assert loads(tmp_path, lines, "ipv4-bgp")[0].next_hops[1].weights == (256, 1)


def test_too_many_next_hops_are_named_and_the_busiest_are_kept(tmp_path, capsys):
    lines = [
        f"11.{n // 250}.{n % 250}.0/24 via 192.0.2.1 dev peer{min(n, 300)}" for n in range(400)
    ]
    (load,) = loads(tmp_path, lines, "ipv4-bgp")
    assert len(load.next_hops) == MAX_GATEWAYS and set(load.routes[5::6][300:]) == {0}
    assert "49 of 400 IPv4 routes get others than their own" in capsys.readouterr().err
    assert load.id  # the plan can be written


@pytest.mark.kernel
def test_on_a_real_kernel(kernel, cache, tmp_path):
    # One checked address in ten shows the fault below, so there must be enough of them.
    names = "ipv4-bgp", "ipv4-output", "ipv4-forward"
    (ipv4,) = loads(tmp_path, table(4), *names, operations=10_000)
    (ipv6,) = loads(tmp_path, table(6), "ipv6-bgp", "ipv6-forward")
    # The kernel gets a group in place of its first gateway alone, and the check does not know.
    routes = bytearray(ipv4.routes)
    routes[5::6] = [number or 1 for number in routes[5::6]]
    trials = [Trial(kernel, each) for each in (ipv4, ipv6, replace(ipv4, routes=bytes(routes)))]
    four, six, wrong = open_meter(Settings(cache=cache, meter="model", jobs=2)).read(trials).trials
    assert {(each.status, each.detail) for each in (four | six).values()} == {("ok", "")}
    assert "fib_select_multipath" in {each.name for each in four["ipv4-forward"].functions}
    assert "rt6_multipath_hash" in {each.name for each in six["ipv6-forward"].functions}
    assert "got next hop 1, not next hop 0" in wrong["ipv4-output"].detail
    assert "left the wrong way" in wrong["ipv4-forward"].detail
