"""Forwarding through each kind of router, and lookups from two CPUs, on a real kernel."""

import re
from dataclasses import replace
from functools import reduce

import pytest
from msgspec import structs

from kbench import catalog
from kbench.core.scenarios import Scenario
from kbench.jobs.demo.commit_writer import CommitWriter
from kbench.measure.meter import Trial
from kbench.measure.meters import open_meter
from kbench.system.settings import Settings
from tests.support.command import run_kbench
from tests.support.guest import make_load, prepare

pytestmark = pytest.mark.kernel

# Each with a function that only such a router runs.
ROUTERS = [
    ("ip_forward", "multipath", "fib_select_multipath"),
    ("ip6_forward", "nexthop", "nexthop_select_path"),
    ("ip6_forward", "vrf", "vrf_l3_rcv"),
]


@pytest.fixture(scope="module")
def read(kernel, cache):
    meter = open_meter(Settings(cache=cache, meter="model", jobs=2))
    return lambda load, append="": meter.read([Trial(kernel, load, append)]).trials[0]


@pytest.mark.parametrize(("probe", "topology", "function"), ROUTERS)
def test_every_packet_is_followed(read, probe, topology, function):
    scenarios = [Scenario(name=name, function=probe, topology=topology) for name in "ab"]
    load = make_load(scenarios, routes=100)
    right, other = load.lookups
    # No gateway of a group is in the group 8 further on.
    other = replace(other, followed=other.followed[:-1] + bytes([other.followed[-1] ^ 8]))
    right, other = read(replace(load, lookups=(right, other))).values()
    assert (right.status, right.warnings) == ("ok", ()), right.detail
    assert {function, probe, "kmem_cache_free"} <= {each.name for each in right.functions}
    assert other.status == "broken"
    assert other.detail.startswith("1 of 550 packets left the wrong way")


def planted(sound, faulty, number, net="dev_net(skb->dev)"):
    """An edit that is in force only if that bit of the default TTL is set. One build has many."""

    def edit(text):
        assert text.count(sound) == 1
        return text.replace(
            sound, f"({net}->ipv4.sysctl_ip_default_ttl & {number} ? {faulty} : {sound})"
        )

    return edit


def switched_on(plants):
    return f"sysctl.net.ipv4.ip_default_ttl={64 | plants}"


def first_in(function, number, statements):
    """The same for statements at the start of a function."""
    switch = f"if (init_net.ipv4.sysctl_ip_default_ttl & {number}) {{ {statements} }}"
    start = rf"^[a-z ]+ {function}\([^{{;]*\{{\n"
    added = f"\tint planted{number} __maybe_unused = ({{ {switch} 0; }});\n"
    return lambda text: re.sub(start, lambda match: match[0] + added, text, flags=re.M)


def all_of(*edits):
    return lambda text: reduce(lambda done, edit: edit(done), edits, text)


TTL, SOURCE, HOP_LIMIT, RARE, DEFERRED, SHARING, SLEEP = 1, 2, 4, 8, 16, 32, 128
SPIN = '{ int turn; for (turn = 0; turn < %d; turn++) asm volatile(""); }'
SHARED = "static struct { long flag, count; } ____cacheline_aligned both;"
VALIDATION = (
    "fib_validate_source(skb, saddr, daddr, tos, FIB_RES_OIF(*res),\n"
    "\t\t\t\t  in_dev->dev, in_dev, &itag)"
)
PLANTS = {
    "net/core/neighbour.c": lambda text: text.replace("*x = get_random_u32() | 1;", "*x = 0;"),
    "net/ipv4/ip_forward.c": all_of(
        planted("ip_hdr(skb)->ttl <= 1", "ip_hdr(skb)->ttl < 1", TTL),
        first_in("ip_forward", RARE, f"static int seen; if (++seen % 64 == 0) {SPIN % 5000}"),
        first_in(
            "ip_forward", SHARING, f"{SHARED} if (!READ_ONCE(both.flag)) WRITE_ONCE(both.count, 1);"
        ),
    ),
    "net/ipv4/fib_frontend.c": first_in("fib_disable_ip", SLEEP, "msleep(100);"),
    "net/ipv4/route.c": all_of(
        planted(VALIDATION, "0", SOURCE), first_in("ipv4_dst_destroy", DEFERRED, SPIN % 100)
    ),
    "net/ipv6/ip6_output.c": planted("hdr->hop_limit <= 1", "hdr->hop_limit < 1", HOP_LIMIT),
}


@pytest.fixture(scope="module")
def compare_planted(kernel_repo, cache, tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted")
    head = CommitWriter.fork(kernel_repo, folder / "linux.git").commit("base", "Plant", PLANTS)
    options = ["--repo", folder / "linux.git", "--results", folder / "results", "--json"]
    options += ["--cache", cache, "--cache-limit-gb", 60, "--meter", "model", "--route-count", 100]
    return lambda *more: run_kbench("compare", "base", head, *options, *more)


def test_an_unlucky_key_of_the_neighbour_table_costs_nothing(compare_planted):
    done = compare_planted("--scenario", "ipv4-forward,ipv6-forward")
    assert [each["verdict"] for each in done.json["scenarios"]] == ["unchanged"] * 2


@pytest.mark.parametrize(
    ("plant", "scenario", "faults"),
    [
        (TTL, "quick-ipv4-forward", "a packet with a TTL of 1 was forwarded"),
        (
            SOURCE,
            "quick-ipv4-forward",
            "a packet from the router's own address (198.18.0.1) was forwarded;"
            " a packet with no route back to its source, under rp_filter, was forwarded",
        ),
        (HOP_LIMIT, "quick-ipv6-forward", "a packet with a hop limit of 1 was forwarded"),
    ],
    ids=["ttl", "source", "hop-limit"],
)
def test_a_router_that_refuses_too_little_is_broken(compare_planted, plant, scenario, faults):
    done = compare_planted("--scenario", scenario, "--append", switched_on(plant))
    (result,) = done.json["scenarios"]
    assert (done.code, done.json["verdict"], result["verdict"]) == (1, "broken", "broken")
    assert result["note"].endswith(faults)


def built_in(*names, **keys):
    """One load, with few routes and operations."""
    chosen = (structs.replace(catalog.scenarios()[n], operations=800, **keys) for n in names)
    (load,) = prepare(list(chosen), None, 100)
    return load


@pytest.mark.parametrize(
    "runs",
    [
        {"ipv4-napi": "ip_list_rcv", "ipv4-gro": "skb_gro_receive"},
        {"ipv6-napi": "ipv6_list_rcv", "ipv6-gro": "skb_gro_receive"},
        {"ipv4-drop": "ipv4_dst_destroy", "ipv4-icmp": "__icmp_send"},
        {"ipv6-drop": "dst_discard", "ipv6-icmp": "icmp6_send"},
        {"ipv4-rpfilter": "__fib_validate_source"},
        {"ipv6-ports": "__skb_flow_dissect"},
        {"ipv4-smp-changes": "rt_dst_alloc"},
        {"ipv6-smp-forward": "ip6_forward"},
    ],
    ids=" ".join,
)
def test_each_kind_of_traffic_takes_its_own_path(read, runs):
    readings = read(built_in(*runs))
    for name, function in runs.items():
        assert (readings[name].status, readings[name].warnings) == ("ok", ()), readings[name].detail
        assert function in {each.name for each in readings[name].functions}


def test_routes_that_a_change_makes_stale_are_freed_within_the_mean(read):
    """Grace periods are slow while two emulated CPUs are busy."""
    (reading,) = read(built_in("ipv4-smp-changes")).values()
    counts = {each.name: each.instructions for each in reading.functions}
    assert counts["ipv4_dst_destroy"] > 0.4 * counts["rt_dst_alloc"]


def test_a_sysctl_that_the_kernel_refuses_makes_a_scenario_unavailable(read):
    load = built_in("ipv4-ports", options={"sysctls": {"ipv4/fib_multipath_hash_policy": "9"}})
    (reading,) = read(load).values()
    assert reading.status == "unavailable"
    assert reading.detail == "this kernel has no fib_multipath_hash_policy = 9"


@pytest.mark.parametrize(
    ("plant", "scenario", "worse"),
    [
        (RARE, "quick-ipv4-forward", {"mean"}),
        (DEFERRED, "ipv4-drop", {"mean"}),
        (SHARING, "ipv4-smp-forward", {"shared-writes", "shared-reads"}),
        (SLEEP, "quick-ipv4-linkdown", {"sleep", "waits"}),
    ],
    ids=["rare", "deferred", "sharing", "sleep"],
)
def test_a_cost_that_the_median_hides_is_seen(compare_planted, plant, scenario, worse):
    size = ["--route-count", 1000] if plant == SLEEP else []
    done = compare_planted("--scenario", scenario, "--append", switched_on(plant), *size)
    (result,) = done.json["scenarios"]
    found = {each["name"] for each in result["metrics"] if each["verdict"] == "regression"}
    assert done.code == 1 and found - ({"time"} if plant == SLEEP else set()) == worse


def smp(probe):
    """Both CPUs take all of so few routes."""
    return make_load([Scenario(name="a", function=probe, cpus=2)], routes=4)


def test_the_count_of_a_shared_route_is_a_shared_write(read):
    reading = read(smp("ip_rt_put"))["a"]
    assert (reading.status, reading.metrics["shared-writes"]) == ("ok", (1.0,)), reading.detail
    assert [(each.function, each.object, each.field) for each in reading.shared_writes] == [
        ("time_routes_in", "struct rtable", "dst.__refcnt")
    ]
    assert [each.field for each in reading.shared_reads] == ["rt_genid"]


def test_a_route_for_each_cpu_is_not(read):
    reading = read(smp("ip6_rt_put"))["a"]
    assert (reading.status, reading.metrics["shared-writes"]) == ("ok", (0.0,)), reading.detail


def test_one_cpu_is_too_few(read):
    reading = read(smp("ip_rt_put"), "nr_cpus=1")["a"]
    assert (reading.status, reading.detail) == ("unavailable", "the guest has fewer than 2 CPUs")
