import pytest

from kbench import catalog
from kbench.core.rule import Rule
from kbench.outputs import charts
from kbench.outputs.history import History
from tests.support.reports import history, measurement, regression, sha
from tests.support.site import result


def test_tags_are_in_release_order_and_changes_have_their_commit():
    read = History(history(), [regression()], Rule())
    assert list(read.names.values()) == ["v3.9", "v3.10", "v3.11-rc1", "v3.11", "v3.12"]
    ipv4, ipv6 = read.curves
    found = [
        (read.names[c.head], c.result.verdict, [x.commit for x in c.culprits]) for c in ipv4.steps
    ]
    assert found == [("v3.10", "improvement", []), ("v3.12", "regression", [sha("plant")])]
    assert ipv6.steps == []


def test_a_culprit_is_not_given_to_one_of_two_changes_that_it_could_be():
    results = [measurement(f"v3.{n}", ns) for n, ns in (("11", 100), ("11.1", 120), ("12", 140))]
    (line,) = History(results, [regression()], Rule()).curves
    assert [change.culprits for change in line.steps] == [(), ()]


def test_the_rule_decides_what_is_a_change():
    results = [measurement("v1", 100.0), measurement("v2", 110.0)]
    assert History(results, [], Rule()).curves[0].steps
    assert not History(results, [], Rule(mad_of="samples")).curves[0].steps


def test_commits_without_tags_go_by_date_and_a_searchs_steps_are_left_out():
    results = [measurement(n, 100.0, day=d) for n, d in (("late", 3), ("plant", 2), ("early", 1))]
    assert list(History(results, [regression()], Rule()).names) == [sha("early"), sha("late")]


def test_what_is_not_comparable_is_not_one_line():
    results = [
        measurement("v1", 100.0),
        measurement("v2", 200.0, variant="preempt"),
        measurement("v3", 300.0, meter="kvm"),
        measurement("v4", 1.0, status="broken"),
    ]
    lines = History(results, [], Rule()).curves
    assert [(line.meter, line.name, len(line.points)) for line in lines] == [
        ("kvm", "ipv4-bgp", 1),
        ("model", "ipv4-bgp, default", 1),
        ("model", "ipv4-bgp, preempt", 1),
    ]


def test_a_long_history_is_thinned_but_keeps_its_change():
    results = [measurement(f"v{n}", 100.0 if n < 777 else 150.0) for n in range(1000)]
    (panel,) = charts.panels(History(results, [], Rule()))
    drawn = [row["revision"] for row in panel["data"]["values"]]
    assert len(drawn) <= 200
    assert {"v0", "v776", "v777", "v999"} <= set(drawn)
    assert "of 1,000 revisions" in panel["title"]["subtitle"][-1]


@pytest.mark.parametrize(("ns", "changes"), [(250.0, 0), (900.0, 1)])
def test_a_saving_is_no_growth(ns, changes):
    results = [
        measurement("v1", 600.0, metrics={"growth": (1.2,)}),
        measurement("v2", ns, metrics={"growth": (1.667,)}),
    ]
    (line,) = History(results, [], Rule(), [catalog.metrics()["growth"]]).curves
    assert len(line.steps) == changes


def test_each_suite_and_family_has_a_panel():
    chosen = "ipv4-bgp", "ipv4-host", "ipv4-insert", "published-ipv4-bgp", "published-ipv6-48"
    drawn = charts.panels(History([result("v1", 100.0, each) for each in chosen], [], Rule()))
    assert {panel["title"]["text"]: len(panel["data"]["values"]) for panel in drawn} == {
        "IPv4 route lookup time": 2,
        "IPv4 routes, control suite: time": 1,
        "IPv4 routes, published suite: time": 1,
        "IPv6 routes, published suite: time": 1,
    }
