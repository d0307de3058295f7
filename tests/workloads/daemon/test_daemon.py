"""The control suite: what its boots send, how their records are read, and a real kernel."""

import errno
from dataclasses import replace

import pytest

from kbench import catalog, workloads
from kbench.catalog.judged import judged_metrics, scenario_metrics
from kbench.compare.rule import judge_metric, with_real_growth
from kbench.core.errors import BootError
from kbench.core.figures import Figure, read_figures
from kbench.core.rule import Rule
from kbench.core.topology import router
from kbench.guest import steps
from kbench.measure.meter import Trial
from kbench.measure.meters import open_meter
from kbench.system.files import digest
from kbench.system.settings import RuleSettings, Settings
from kbench.workloads.daemon.record import PhaseReport, checksum
from kbench.workloads.daemon.scenario import PROBES
from tests.support.guest import frame, prepare, read_scenarios

SUITE = catalog.listing().choose(suites=["control"])
NAMED = {each.name: each for each in SUITE}
# By the versions of a boot's probes.
SENT = {
    ("ipv4-insert", 1, 1, 1, 1): "e5ec718627ff112b26cf70cc",
    ("ipv6-insert", 1, 1, 1, 1): "05581bd6c6acaa3544c9b906",
    ("ipv4-replace", 1): "ba3d49e0de97bfadb57e0630",
    ("ipv6-replace", 1): "ad5d1609842804323cf0d168",
    ("nexthop-dump", 1): "da1b612077d6e7596edede47",
    ("nexthop-linkdown", 1): "235b19179d45905e72e80d1b",
}


@pytest.fixture(scope="module")
def loads():
    return {load.scenarios[0].name: load for load in prepare(SUITE, None, 1000)}


def read(load, changes=(), sleeps=1):
    """The record of a sound kernel, on which each operation takes 100 cycles, with `changes`."""
    lines = ["clock 250 100", "text 0", f"sleeps {sleeps}", "tick_ns 4000000"]
    for index, phase in enumerate(load.phases):
        sound = 100 * phase.operations, 0, 0, 0, 0, len(phase.entries), checksum(phase)
        report = PhaseReport(*sound)._replace(**dict(changes).get(index, {}))
        lines.append(" ".join(["phase", *map(str, report)]))
    return load.read(frame(lines, load.id)).readings(0.5, 1)


def phases_of(load):
    return load._plan()[1].removeprefix(b"".join(steps.build(router(load.family))))


def test_each_version_has_its_known_messages(loads):
    assert {each.probe for each in SUITE} == set(PROBES)
    sent = {
        (name, *(each.probe_version for each in load.workloads)): digest(phases_of(load))
        for name, load in loads.items()
    }
    assert sent == SENT


@pytest.mark.parametrize(
    ("asked", "size"), [(None, 8000), (500_000, 8000), (3000, 3000), (9, 1000)]
)
def test_the_route_count_only_lowers_the_size(asked, size):
    assert prepare([NAMED["ipv4-dump"]], None, asked)[0].route_count == size


def test_a_key_of_lookups_is_refused():
    with pytest.raises(ValueError, match=r"unknown key 'rules'; choose from .*'size'$"):
        read_scenarios([{"name": "mine", "probe": "inet_dump_fib", "rules": 3}])


@pytest.mark.parametrize(("name", "threshold"), [("ipv4-insert", 60), ("ipv4-bgp", 5)])
def test_only_a_daemons_time_has_a_relative_floor(name, threshold):
    time, *_ = scenario_metrics(judged_metrics(RuleSettings()), catalog.scenarios()[name])
    assert judge_metric(Rule(), time, *[Figure(2000, 0, 0)] * 2).threshold == threshold


@pytest.mark.parametrize(
    ("base", "head", "verdict"),
    [
        ((1000, 1000), (1200, 1800), "regression"),  # a quadratic loop comes,
        ((1200, 1800), (1000, 1000), "improvement"),  # and goes
        ((2000, 5000), (1000, 4000), "unchanged"),  # each operation saves the same
        ((3000, 1500), (1000, 1000), "unchanged"),  # a cost for the whole is saved
    ],
)
def test_a_saving_is_no_growth(base, head, verdict):
    """Each side is the time on the quarter and on the whole."""
    metrics = {each.name: each for each in judged_metrics(RuleSettings())}
    time = (Figure(whole, 0, 0) for _, whole in (base, head))
    growth = (Figure(whole / part, 0, 0) for part, whole in (base, head))
    plain = [judge_metric(Rule(), metrics[n], *f) for n, f in (("time", time), ("growth", growth))]
    assert plain[1].verdict != "unchanged"
    assert [each.verdict for each in with_real_growth(plain)] == [plain[0].verdict, verdict]


def test_time_growth_and_waits_are_for_each_route_that_the_link_had(loads):
    load = loads["ipv4-insert"]
    assert (load.phases[9].action, load.phases[9].operations) == ("linkdown", 250)
    found = read(load, {9: {"cycles": 100_000, "sleeps": 2, "asleep_us": 25_000}})
    assert {each.status for each in found.values()} == {"ok"}
    assert [each.rounds[0].median_ns for each in found.values()] == [50, 50, 200, 50]
    assert found["ipv4-linkdown"].metrics == {"growth": (4,), "waits": (8,), "sleep": (15, 25, 35)}
    assert found["ipv4-delete"].metrics == {"growth": (1,), "waits": (0,), "sleep": (0, 0, 0)}


@pytest.mark.parametrize(
    ("base", "head", "verdict"),
    [
        (12.5, 16.4, "unchanged"),  # the same wait, begun elsewhere in a tick of 4 ms
        (0, 12.5, "regression"),
        (12.5, 25, "regression"),
        (1.2, 3000, "regression"),
    ],
)
def test_the_phase_of_the_tick_is_no_change_of_sleep(loads, base, head, verdict):
    (metric,) = (each for each in workloads.metrics() if each.name == "sleep")
    reports = ({9: {"asleep_us": int(1000 * ms)}} for ms in (base, head))
    ends = (read(loads["ipv4-insert"], each)["ipv4-linkdown"] for each in reports)
    figures = (read_figures(each)["sleep"] for each in ends)
    assert judge_metric(Rule(), metric, *figures).verdict == verdict


def test_a_kernel_that_does_not_sleep_for_rcu_has_no_count_of_waits(loads):
    assert "waits" not in read(loads["ipv4-insert"], sleeps=0)["ipv4-insert"].metrics


@pytest.mark.parametrize(
    ("index", "change", "detail"),
    [
        (7, {"refused": 2, "error": errno.ENOBUFS}, "2 of 1,000 requests to add a route (ENOBUFS)"),
        (8, {"entries": 999}, "the dump after the insertion has 999 routes, not 1,000"),
        (8, {"error": errno.ENODATA}, "the dump after the insertion failed (ENODATA)"),
        (10, {"checksum": 1}, "after the link went down has other routes or gateways"),
        (12, {"entries": 1}, "the dump after the deletion has 1 routes, not 0"),
    ],
)
def test_a_wrong_table_is_broken(loads, index, change, detail):
    for reading in read(loads["ipv6-insert"], {index: change}).values():
        assert reading.status == "broken" and detail in reading.detail


@pytest.mark.parametrize(
    ("name", "index", "entries", "status", "detail"),
    [
        ("ipv4-replace", 4, 999, "broken", "what the listener was told has 999 routes, not 1,000"),
        ("ipv4-replace", 2, 500, "broken", "the dump after the replacement has 500 routes"),
        ("ipv6-replace", 2, 251, "broken", "the dump after the replacement has 251 routes"),
        ("ipv6-replace", 2, 500, "unavailable", "this kernel cannot replace an IPv6 route"),
    ],
)
def test_a_replacement_is_checked(loads, name, index, entries, status, detail):
    reading = read(loads[name], {index: {"entries": entries}})[name]
    assert reading.status == status and reading.detail.startswith(detail)


def test_the_checksum_sees_two_routes_that_swap_gateways(loads):
    load = loads["ipv4-insert"]
    routes = bytearray(load.routes)
    routes[5], routes[11] = routes[11], routes[5]
    dumps = (each.phases[8] for each in (load, replace(load, routes=bytes(routes))))
    assert len(set(map(checksum, dumps))) == 2


def test_a_record_that_lacks_a_phase_is_refused(loads):
    load = loads["nexthop-dump"]
    with pytest.raises(BootError, match="makes no sense"):
        load.read(frame(["clock 250 100", "phase 0 0 0 0 0 0 0"], load.id))


def test_what_cannot_be_offered_says_why(loads, tmp_path):
    old = read(loads["nexthop-dump"], {0: {"refused": 250, "error": errno.EOPNOTSUPP}})
    (tmp_path / "routes").write_text("10.0.0.0/8\n")
    small = read(*prepare([NAMED["ipv4-dump"]], tmp_path / "routes", None))
    assert [(each.status, each.detail) for each in (old | small).values()] == [
        ("unavailable", "this kernel has no nexthop objects"),
        ("unavailable", "it needs at least 800 routes, and the table has 1"),
    ]


@pytest.mark.kernel
def test_the_suite_on_a_real_kernel(kernel, cache, loads):
    trials = [Trial(kernel, loads[name]) for name in ("ipv6-insert", "nexthop-linkdown")]
    routes, nexthops = open_meter(Settings(cache=cache, meter="model", jobs=2)).read(trials).trials
    found = routes | nexthops
    assert {(each.status, each.detail) for each in found.values()} == {("ok", "")}
    ran = {name: {function.name for function in each.functions} for name, each in found.items()}
    assert "fib6_add" in ran["ipv6-insert"] - ran["ipv6-dump"] - ran["ipv6-delete"]
    assert "fib6_info_destroy_rcu" in ran["ipv6-delete"] & ran["ipv6-linkdown"]  # deferred
    assert found["ipv6-insert"].metrics["waits"] == (0,)
    # Until 7.2 each nexthop that goes costs a walk of the table, and one in a group a wait.
    flap = found["nexthop-linkdown"].metrics
    assert flap["growth"][0] > 1.5 > found["ipv6-linkdown"].metrics["growth"][0]
    assert flap["waits"][0] == pytest.approx(250, abs=10)
    least, sleep, most = flap["sleep"]  # under a tick, and so as uncertain as it is long
    assert least == 0 < sleep == pytest.approx(most / 2, abs=0.001)
