"""A metric that kbench has never heard of goes through the rule, the search and every output."""

import csv
import io

import pytest
from msgspec.structs import replace

from kbench import catalog
from kbench.compare import sequential
from kbench.compare.rule import judge_metric
from kbench.core.figures import Figure
from kbench.core.metrics import Metric
from kbench.core.rule import Rule
from tests.support.toy import cost

RATE = Metric(name="rate", unit="packets", better="higher", floor=10, relative_floor=0.05)


def rate(packets):
    return {"net/ipv4/other.c": f'char rate[] = "metric rate={packets};";\n'}


@pytest.fixture(autouse=True)
def _with_rate(monkeypatch):
    metrics = catalog.metrics() | {"rate": RATE}
    monkeypatch.setattr(catalog, "metrics", lambda: dict(metrics))


@pytest.fixture
def plant(toy):
    toy.commit(rate(1000), tag="v2.0")
    toy.commit(rate(1010))
    plant = toy.commit(rate(700), "Drop packets")
    toy.commit(cost(101), tag="v2.1")
    return plant


@pytest.mark.parametrize(
    ("base", "head", "mad", "verdict", "threshold"),
    [
        (100, 90, 0, "unchanged", 10),
        (100, 89, 0, "regression", 10),
        (100, 111, 0, "improvement", 10),
        (1000, 960, 0, "unchanged", 50),
        (1000, 940, 70, "unchanged", 70),
    ],
)
def test_the_rule(base, head, mad, verdict, threshold):
    result = judge_metric(Rule(), RATE, Figure(base, 0, 0), Figure(head, mad, 0))
    assert (result.verdict, result.threshold) == (verdict, threshold)


@pytest.mark.parametrize("meter", ["model", "kvm"])
def test_ci_names_the_commit_that_moved_it(cli, plant, meter):
    done = cli("ci", "v2.1", "--meter", meter, "--json")
    (scenario,), (culprit,) = done.json["scenarios"], done.json["culprits"]
    assert (done.code, scenario["verdict"]) == (1, "regression")
    assert [(m["name"], m["unit"], m["verdict"]) for m in scenario["metrics"]] == [
        ("time", "ns", "unchanged"),
        ("rate", "packets", "regression"),
    ]
    assert scenario["delta_ns"] == scenario["metrics"][0]["delta"] < 5
    assert (culprit["commit"], culprit["verified"]) == (plant, True)
    assert (culprit["metrics"], culprit["delta_ns"]) == (["ipv4-host/rate"], {})


def test_every_output_gives_its_unit(cli, plant, tmp_path):
    assert "-310.0 packets" in cli("ci", "v2.1").out
    markdown = cli("report").out
    assert "Regression: rate got worse" in markdown and 'y-axis "packets"' in markdown
    assert "-310.0 packets" in cli("report", "--format", "mail").out
    tests = cli("report", "--format", "kcidb").json["tests"]
    failed = [test["number"] for test in tests if test["status"] == "FAIL"]
    assert failed == [{"value": 700, "unit": "packets"}]
    rows = csv.DictReader(io.StringIO(cli("report", "--format", "csv").out))
    assert [row["rate_packets"] for row in rows if row["kernel"] == "v2.1"] == ["700.0"]
    history = cli("report", "--history").out
    assert f"regression | -300.0 packets | `{plant[:12]}`" in history
    cli("report", "--format", "html")
    assert "Median, packets" in (tmp_path / "site/index.html").read_text()


@pytest.mark.parametrize(("metric", "code"), [("rate", 0), ("time", 1)])
def test_an_accepted_change_is_of_one_metric(cli, plant, tmp_path, metric, code):
    (tmp_path / "kbench.toml").write_text(
        f'accept = [{{commit="{plant}", scenario="ipv4-host", metric="{metric}", reason=""}}]'
    )
    assert cli("compare", "v2.0", "v2.1").code == code


def test_a_scenario_can_choose_its_metrics(cli, plant, tmp_path):
    (tmp_path / "kbench.toml").write_text(
        'scenarios = [{name="mine", probe="fib_lookup", metrics=["time"]}]'
    )
    for meter in "model", "kvm":
        assert cli("compare", "v2.0", "v2.1", "--scenario", "mine", "--meter", meter).code == 0


@pytest.mark.parametrize("meter", ["model", "kvm"])
def test_a_metric_that_one_side_lacks_is_no_pass(cli, plant, meter):
    done = cli("compare", "v1.0", "v2.1", "--meter", meter, "--json")
    (scenario,) = done.json["scenarios"]
    assert [(each["name"], each["verdict"]) for each in scenario["metrics"]] == [
        ("time", "unchanged")
    ]
    assert (scenario["missing"], scenario["note"]) == (["rate"], "a side has no figure for rate")
    assert (done.code, scenario["verdict"]) == (3, "inconclusive")


def test_a_metric_that_one_boot_of_each_side_lacks_is_no_pass(cli, plant, meters, monkeypatch):
    meter, boot = meters["kvm"], meters["kvm"]._boot

    def forgetful(trial):
        if trial.kernel in seen:
            return boot(trial)
        seen.add(trial.kernel)
        return {name: replace(each, metrics={}) for name, each in boot(trial).items()}

    seen = set()
    monkeypatch.setattr(meter, "_boot", forgetful)
    done = cli("compare", "v2.0", "v2.1", "--meter", "kvm", "--json")
    assert (done.code, done.json["scenarios"][0]["missing"]) == (3, ["rate"])


def test_all_metrics_of_all_scenarios_share_the_error_rate(cli, plant, monkeypatch):
    shares = set()

    def judge(pairs, rule, tests, *rest):
        shares.add(tests)
        return sequential.judge(pairs, rule, tests, *rest)

    monkeypatch.setattr("kbench.compare.pairs.judge", judge)
    cli("compare", "v2.0", "v2.1", "--meter", "kvm", "--scenario", "ipv4-host,ipv4-bgp,ipv6-host")
    assert shares == {6}
