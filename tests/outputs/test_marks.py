"""Untrusted figures and mailed patches are on no line, and are marked where they are shown."""

import csv
import json

import pytest
from bs4 import BeautifulSoup

from kbench.core.records import Provenance
from kbench.jobs.report import ReportRequest, report
from tests.support.mails import SLOW, mail
from tests.support.records import replace
from tests.support.reports import regression, stored
from tests.support.site import comparison, pull_request, result


def made(store, format, **options):
    output = store.path / f"out.{format}"
    report(store, ReportRequest(format=format, output=output, history=True, **options))
    return output.read_text()


def table(text, *columns):
    return [tuple(row[name] for name in columns) for row in csv.DictReader(text.splitlines())]


@pytest.mark.parametrize("day", [1, 3], ids=["earlier", "later"])
def test_a_trusted_figure_takes_the_place_of_a_sandboxed_one(tmp_path, day):
    results, run = pull_request()
    merged = result("pull", 70.0, day=day, provenance=Provenance(branch="main"))
    store = stored(
        tmp_path, run, comparison(results[0], merged, 21), measurements=[*results, merged]
    )

    history = made(store, "markdown")
    assert "-30.0" in history and "+60.0" not in history and "check twice" not in history
    assert "Left out of the history: 1 measurement" in history
    assert table(made(store, "csv"), "series", "median_ns", "in_history", "untrusted") == [
        ("model-1", "100.0", "yes", "no"),
        ("model-1", "70.0", "yes", "no"),
        ("model-2", "160.0", "no", "yes"),
    ]
    tests = json.loads(made(store, "kcidb"))["tests"]
    assert sorted(test["number"]["value"] for test in tests) == [70, 100]
    front = BeautifulSoup(made(store, "html"), "html.parser")
    assert front.h1.text == "No open regression"
    verdicts = [row.select("td")[1].text for row in front.select("#runs tbody tr")]
    assert verdicts == ["improvement", "regression untrusted"]


def test_an_open_pull_request_is_on_no_line(tmp_path):
    results, run = pull_request()
    other = result("v1.0", 400.0, "ipv6-bgp")
    store = stored(tmp_path, run, measurements=[*results, other])
    assert "160.0" not in made(store, "markdown")
    for scenarios in (), ("ipv6-bgp",):
        assert "<h1>Nothing has been compared" in made(store, "html", scenarios=scenarios)
    document = json.loads(made(store, "kcidb"))
    assert sum("git_repository_branch" in each for each in document["checkouts"]) == 1
    assert [t["number"]["value"] for t in document["tests"] if "untrusted" in t["misc"]] == [160]
    report(store, ReportRequest(output=tmp_path / "run"))
    assert "are of untrusted code" in (tmp_path / "run").read_text()


def test_nor_is_one_that_does_not_build_in_the_headline(tmp_path):
    failed = regression(verdict="unavailable", scenarios=(), culprits=())
    pull = replace(failed, command=f"{failed.command} --merge-base")
    base = [result("v3.11", 100.0)]
    for run, headline in (
        (failed, "v3.12 could not be measured"),
        (replace(failed, untrusted=True), "Nothing has been"),
        (pull, "Nothing has been"),  # as a release stored it
        (replace(pull, untrusted=False), "v3.12 could not be measured"),
    ):
        assert f"<h1>{headline}" in made(stored(tmp_path, run, measurements=base), "html")


def test_a_mailed_patch_is_on_no_line_and_in_no_headline(cli, toy, tmp_path):
    toy.commit({"Documentation/notes.rst": "Other notes\n"}, tag="v1.1")
    cli("ci", "v1.1")
    (tmp_path / "mbox").write_text(mail("1", "[PATCH] Be slow", SLOW))
    assert cli("ci", "--mbox", "mbox", "--base", "v1.1", "--sandbox", "off").code == 1

    assert "130.0" not in cli("report", "--history").out
    cli("report", "--format", "csv", "-o", "history.csv")
    text = (tmp_path / "history.csv").read_text()
    rows = table(text, "series", "median_ns", "in_history", "patched")
    assert rows[:2] == [("model-1", "100.0", "yes", "no")] * 2
    assert ("model-2", "130.0", "no", "yes") in rows
    assert cli("detect", "history.csv").code == 0
    cli("report", "--format", "html")
    front = BeautifulSoup((tmp_path / "site/index.html").read_text(), "html.parser")
    assert (front.h1.text, len(front.select("#branches .card"))) == ("No open regression", 1)
    assert "regression mailed patch" in front.select_one("#runs").text
