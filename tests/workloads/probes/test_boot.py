"""Init and the module on a real kernel. The TSC counts instructions, so figures are exact."""

import re
from dataclasses import replace
from ipaddress import ip_address

import pytest

from kbench import catalog
from kbench.core.errors import BootError
from kbench.core.scenarios import ROUNDS, Scenario
from kbench.workloads.probes.scenario import built_in_probes
from tests.support.guest import boot, make_load, prepare, write_initramfs

pytestmark = pytest.mark.kernel

IPV4 = [
    Scenario(name="output", function="ip_route_output_key"),
    Scenario(name="table", function="fib_table_lookup"),
    Scenario(name="lookup", function="fib_lookup"),
    Scenario(name="rules", function="fib_lookup", rules=10),
    Scenario(name="more-rules", function="fib_lookup", rules=50),
]
IPV6 = [
    Scenario(name="output", function="ip6_route_output"),
    Scenario(name="rules", function="ip6_route_output", rules=50),
]
# A default route, and routes to the guest's own subnets, addresses and gateways.
OVERLAPS_4 = ["0.0.0.0/0", "198.18.0.0/24", "198.18.0.1/32", "198.18.1.101/32", "127.0.0.0/8"]
OVERLAPS_6 = ["::/0", "2001:2::/64", "2001:2::1/128", "fe80::/64", "fe80::65/128", "ff00::/8"]


@pytest.fixture(scope="module")
def console(kernel, cache, tmp_path_factory):
    archive = tmp_path_factory.mktemp("boot") / "initramfs"

    def call(load, append="", module=kernel.module):
        write_initramfs(archive, module, load, cache)
        return boot(kernel.image, archive, append)

    return call


@pytest.fixture(scope="module")
def ipv4(console):
    load = make_load(IPV4, routes=1000, extra=OVERLAPS_4)
    return load, console(load)


def readings(load, console):
    return load.read(console).readings(1.0, ROUNDS)


def test_every_layer_and_rule_costs_more(ipv4):
    found = readings(*ipv4)
    assert {(each.status, len(each.rounds)) for each in found.values()} == {("ok", ROUNDS)}
    cost = {name: each.percentiles["p50"] for name, each in found.items()}
    assert 0 < cost["table"] < cost["lookup"] < cost["rules"] < cost["more-rules"]
    assert cost["lookup"] < cost["output"]


def test_the_record_has_the_clock_the_module_and_the_shape(ipv4):
    load, console = ipv4
    record = load.read(console)
    assert record.tsc_khz == pytest.approx(1_000_000, rel=1e-3)
    assert record.module_text >= 0xFFFFFFFFA0000000 and record.module_text % 4096 == 0
    shape = record.outcomes["lookup"].shape
    assert load.route_count < shape["prefixes"] < load.route_count + 50
    for key in "average_depth", "null_pointers", "slab_ip_fib_alias_kb", "load_ms":
        assert shape[key] > 0


def test_the_plain_figures_agree_with_the_record(ipv4):
    plain = re.findall(r"kbench-figure (\S+) (\S+) ns", ipv4[1].decode())
    assert {name: float(figure) for name, figure in plain} == pytest.approx(
        {name: each.percentiles["p50"] for name, each in readings(*ipv4).items()}, abs=0.1
    )


def test_two_boots_print_the_same(ipv4, console):
    assert console(ipv4[0]) == ipv4[1]


def test_a_scenario_reads_the_same_alone(ipv4, console):
    alone = replace(ipv4[0], lookups=ipv4[0].lookups[3:4])
    assert readings(alone, console(alone))["rules"] == readings(*ipv4)["rules"]


def test_ipv6(console):
    load = make_load(IPV6, routes=1000, extra=OVERLAPS_6)
    output = console(load)
    assert b"WARNING" not in output
    plain, behind_rules = readings(load, output).values()
    assert (plain.status, behind_rules.status) == ("ok", "ok")
    assert plain.percentiles["p50"] < behind_rules.percentiles["p50"]
    # A binary tree with 1,000 leaves is at least 10 levels deep.
    assert 10 <= plain.shape["average_depth"] <= plain.shape["max_depth"] <= 48
    assert plain.shape["prefixes"] > load.route_count


@pytest.mark.parametrize("family", [4, 6])
def test_the_self_check_sees_a_refused_route_a_miss_and_a_wrong_gateway(console, family):
    probes = [name for name, probe in built_in_probes().items() if probe.family == family]
    load = make_load([Scenario(name=name, function=name) for name in probes], timed=520)
    width = 4 if load.family == 4 else 16
    no_route = b"\x2a" * width
    load = replace(
        load,
        routes=load.routes + no_route + bytes([width * 8 + 1, 0]),
        lookups=tuple(
            replace(
                each,
                timed=no_route + each.timed[width:],
                expected=each.expected[:-1] + bytes([each.expected[-1] ^ 1]),
            )
            for each in load.lookups
        ),
    )
    for name, reading in readings(load, console(load)).items():
        assert reading.status == "broken"
        assert "refused 1 of 201 routes" in reading.detail and "(EINVAL)" in reading.detail
        if built_in_probes()[name].forwards:
            assert "1 of 570 packets left the wrong way" in reading.detail
            assert "1 of 570 packets were not forwarded" in reading.detail
            continue
        assert "1 of 50 checked lookups gave the wrong next hop" in reading.detail
        assert "1 of 520 timed lookups found no route" in reading.detail


@pytest.mark.parametrize(("family", "name"), [(4, "ipv4-host"), (6, "ipv6-host")])
def test_one_lost_and_one_misrouted_route_of_thousands_are_broken(console, family, name):
    (load,) = prepare([catalog.scenarios()[name]], None, 3000)
    width = 4 if family == 4 else 16
    routes = bytearray(load.routes)
    routes[-1] ^= 1
    routes[1500 * (width + 2)] = 0x2A  # it moves, so the table still has as many
    (whole,) = load.lookups
    few = whole.check[: 5 * width]
    sample = replace(whole, warmup=few, timed=few, check=few, expected=whole.expected[:5])
    load = replace(load, routes=bytes(routes), lookups=(sample,))
    reading = readings(load, console(load))[name]
    lost = ip_address(load.check[1500 * (width + 1) :][:width])
    assert (reading.status, reading.detail) == (
        "broken",
        f"2 of 3,000 routes are lost or lead the wrong way: {lost} got no gateway, not gateway 12",
    )


def test_a_kernel_without_ipv6_cannot_offer_its_scenarios(console):
    load = make_load(IPV6)
    found = readings(load, console(load, "ipv6.disable=1"))
    assert {(each.status, each.rounds) for each in found.values()} == {("unavailable", ())}


def test_a_module_that_does_not_load_is_named(console, kernel):
    load = make_load(IPV4)
    with pytest.raises(BootError, match=r"^[^\n]*cannot load the module"):
        load.read(console(load, module=kernel.config))


def test_the_published_suite_passes_its_self_check(console):
    for load in prepare(catalog.listing().choose(suites=["published"]), None, 5000):
        short = load.shortened(500)
        (reading,) = readings(short, console(short)).values()
        assert (reading.status, reading.warnings) == ("ok", ()), reading.detail


def test_every_built_in_router_refuses_what_it_must(console):
    packet = catalog.listing().choose(suites=["packet"])
    loads = prepare([each for each in packet if each.function.endswith("_forward")], None, 100)
    assert len(loads) == 13
    for load in loads:
        short = load.shortened(100)
        for reading in readings(short, console(short)).values():
            assert (reading.status, reading.warnings) == ("ok", ()), reading.detail


# Routes that cover the addresses of the untimed packets, and sysctls that change their fate.
IN_THE_WAY = {
    "ip_forward": (
        [*OVERLAPS_4, "198.18.255.0/30", *(f"198.18.255.{n}/32" for n in range(12))],
        "ipv4.conf.default.accept_local=1 ipv4.conf.all.accept_local=1 ipv4.conf.all.rp_filter=1"
        " ipv4.conf.all.route_localnet=1 ipv4.conf.default.route_localnet=1"
        " ipv4.route.error_burst=0 ipv4.icmp_ratemask=65535 ipv4.icmp_msgs_per_sec=0",
    ),
    "ip6_forward": (
        [*OVERLAPS_6, "2001:2:0:ffff::/126", *(f"2001:2:0:ffff::{n}/128" for n in range(10))],
        "ipv6.conf.default.addr_gen_mode=1 ipv6.icmp.ratemask=0-255 ipv6.icmp.ratelimit=100000"
        " ipv4.icmp_msgs_per_sec=0",
    ),
}


@pytest.mark.parametrize("topology", ["plain", "multipath", "nexthop", "vrf"])
@pytest.mark.parametrize("probe", IN_THE_WAY)
def test_no_table_or_sysctl_of_the_user_changes_a_refusal(console, probe, topology):
    routes, sysctls = IN_THE_WAY[probe]
    scenarios = [
        Scenario(name=f"rules-{count}", function=probe, rules=count, topology=topology)
        for count in (0, 3)
    ]
    load = make_load(scenarios, timed=100, extra=routes)
    output = console(load, " ".join(f"sysctl.net.{each}" for each in sysctls.split()))
    assert b"sysctl parameter" not in output
    assert {(each.status, each.detail) for each in readings(load, output).values()} == {("ok", "")}
