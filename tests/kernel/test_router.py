"""Forwarding through each kind of router, and lookups from two CPUs, on a real kernel."""

from dataclasses import replace

import pytest

from kbench.core.scenarios import Scenario
from kbench.jobs.demo.commit_writer import CommitWriter
from kbench.measure.meter import Trial
from kbench.measure.meters import open_meter
from kbench.system.settings import Settings
from tests.support.command import run_kbench
from tests.support.guest import make_load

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


def test_an_unlucky_key_of_the_neighbour_table_costs_nothing(kernel_repo, cache, tmp_path):
    def one_bucket(text):
        return text.replace("*x = get_random_u32() | 1;", "*x = 0;")

    writer = CommitWriter.fork(kernel_repo, tmp_path / "linux.git")
    unlucky = writer.commit("base", "Draw the worst key", {"net/core/neighbour.c": one_bucket})
    options = ["--repo", tmp_path / "linux.git", "--results", tmp_path / "results", "--json"]
    options += ["--cache", cache, "--cache-limit-gb", 60, "--meter", "model", "--route-count", 100]
    done = run_kbench(
        "compare", "base", unlucky, *options, "--scenario", "ipv4-forward,ipv6-forward"
    )
    assert [each["verdict"] for each in done.json["scenarios"]] == ["unchanged"] * 2


def smp(probe):
    """Both CPUs take all of so few routes."""
    return make_load([Scenario(name="a", function=probe, cpus=2)], routes=4)


def test_the_count_of_a_shared_route_is_a_shared_write(read):
    reading = read(smp("ip_rt_put"))["a"]
    assert (reading.status, reading.metrics["shared-writes"]) == ("ok", (1.0,)), reading.detail
    assert [(each.function, each.object) for each in reading.shared_writes] == [
        ("time_routes_in", "struct rtable")
    ]


def test_a_route_for_each_cpu_is_not(read):
    reading = read(smp("ip6_rt_put"))["a"]
    assert (reading.status, reading.metrics["shared-writes"]) == ("ok", (0.0,)), reading.detail


def test_one_cpu_is_too_few(read):
    reading = read(smp("ip_rt_put"), "nr_cpus=1")["a"]
    assert (reading.status, reading.detail) == ("unavailable", "the guest has fewer than 2 CPUs")
