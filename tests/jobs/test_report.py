import csv
import json
from xml.etree import ElementTree

import kcidb_io
import pytest

from kbench.core.errors import UsageError
from kbench.jobs.report import ReportRequest, report
from kbench.store.results import Store
from tests.support.reports import AWKWARD, history, measurement, regression, sha, stored


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    odd = [
        measurement("v3.13", 140.0, day=8, subject=AWKWARD, label=AWKWARD),
        measurement("v3.9", None, "ipv6-48"),
    ]
    folder = tmp_path_factory.mktemp("results")
    return stored(folder, regression(AWKWARD), measurements=[*history(), *odd])


@pytest.fixture
def made(store, tmp_path):
    def made(format, **options):
        report(store, ReportRequest(format=format, output=tmp_path / "new/out", **options))
        return (tmp_path / "new/out").read_bytes()

    return made


def test_json_has_the_designed_keys(made):
    document = json.loads(made("json"))
    assert (document["verdict"], document["meter"]) == ("regression", "model")
    assert {"base", "head", "candidates", "builds"} <= set(document)
    assert {"base_ns", "head_ns", "delta_ns", "threshold_ns"} <= set(document["scenarios"][0])
    assert document["culprits"][0]["subject"] == AWKWARD
    assert len(document["measurements"]) == 4
    assert len(json.loads(made("json", history=True))["measurements"]) == 12


def test_csv_is_in_release_order_and_holds_no_formula(made):
    rows = list(csv.DictReader(made("csv", scenarios=("ipv4-bgp",)).decode().splitlines()))
    assert [row["kernel"] for row in rows[1:]] == ["v3.9", "v3.10", "v3.11-rc1", "v3.11", "v3.12"]
    assert rows[0]["subject"].startswith("'=1+1")
    assert rows[0]["kernel"].startswith("'=1+1")
    assert {row["unit"] for row in rows} == {"modelled ns"}


@pytest.mark.parametrize(
    ("whole", "statuses"), [(False, {"DONE", "FAIL", "PASS"}), (True, {"DONE", "SKIP"})]
)
def test_kcidb_validates(made, whole, statuses):
    export = json.loads(made("kcidb", history=whole))
    kcidb_io.schema.LATEST.validate(export)
    assert {test["status"] for test in export["tests"]} == statuses
    assert {"value": 140, "unit": "ns"} in [test.get("number") for test in export["tests"]]
    assert {test["build_id"] for test in export["tests"]} == {b["id"] for b in export["builds"]}


def test_the_graph_names_its_meter_and_the_culprit(made):
    svg = ElementTree.fromstring(made("svg"))
    text = "".join(svg.itertext())
    for part in ("modelled", "synthetic", "ipv6-bgp", sha("plant")[:12]):
        assert part in text
    legends = [node.text for node in svg.iter() if node.text in ("ipv4-bgp", "ipv6-bgp")]
    assert legends == ["ipv4-bgp", "ipv6-bgp"]  # each in its own panel
    assert not [node for node in svg.iter() if node.tag.endswith("script")]
    assert made("png").startswith(b"\x89PNG")


def test_markdown_is_of_the_latest_run_a_chosen_one_or_the_history(made):
    assert made("markdown").startswith(b"## Regression")
    assert made("markdown", run="v3.12") == made("markdown")
    assert b"| `v3.10` | `ipv4-bgp` | improvement |" in made("markdown", history=True)
    with pytest.raises(UsageError, match="no run"):
        made("markdown", run="v9")


@pytest.mark.parametrize("format", ["markdown", "html", "json", "csv", "kcidb", "mail", "svg"])
def test_an_empty_store_is_explained(tmp_path, format):
    with pytest.raises(UsageError, match="holds no results"):
        report(Store(tmp_path / "none"), ReportRequest(format=format, output=tmp_path / "out"))


def test_an_output_that_cannot_be_written_is_explained(store, tmp_path):
    with pytest.raises(UsageError, match="Is a directory"):
        report(store, ReportRequest(output=tmp_path))
