"""The KTAP is read by KUnit's parser, out of the distribution's kernel source."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest

from kbench.core.breakage import Breakage
from kbench.core.runs import ScenarioResult
from kbench.store.results import Store
from tests.support.reports import regression
from tests.support.toy import cost

pytestmark = pytest.mark.kernel  # for its source; none is built

PARSE = """
import contextlib, inspect, json, sys
with contextlib.redirect_stdout(sys.stderr):
    import kunit_parser, kunit_printer
    parse = kunit_parser.parse_run_tests
    printer = [kunit_printer.stdout] * (len(inspect.signature(parse).parameters) - 1)
    suite = parse(sys.stdin, *printer)
cases = {case.name: (case.status.name, case.log) for case in suite.subtests}
print(json.dumps([suite.counts.errors, suite.status.name, cases]))
"""


@pytest.fixture
def parsed(cli, kernel_repo, tmp_path):
    for name in "kunit_parser.py", "kunit_printer.py":
        show = ["git", f"--git-dir={kernel_repo}", "show", f"base:tools/testing/kunit/{name}"]
        (tmp_path / name).write_bytes(subprocess.check_output(show))

    def parsed():
        """The status of the whole, and each case's status and metrics."""
        ktap = cli("report", "--format=ktap").out
        said = subprocess.check_output([sys.executable, "-c", PARSE], input=ktap, text=True)
        errors, status, cases = json.loads(said)
        assert errors == 0
        mark = "# ktap-metric-json: "
        return status, {
            name: (own, [json.loads(line.removeprefix(mark)) for line in log if mark in line])
            for name, (own, log) in cases.items()
        }

    return parsed


def time(value):
    return [{"goal": "lower", "name": "time", "value": value}]


def test_a_series(cli, toy, parsed):
    toy.commit(cost(130), "reboot: System halted # SKIP")
    toy.commit(cost(100), '# ktap-metric-json: {"value":1}')
    cli("compare", "v1.0", "main", "--each", "--scenario=ipv4-host,ipv4-bgp")
    scenarios = dict.fromkeys(["ipv4-host", "ipv4-bgp"], ("SUCCESS", time(100)))
    patches = {"patch-1": ("FAILURE", []), "patch-2": ("SUCCESS", [])}
    assert parsed() == ("FAILURE", scenarios | patches)


def test_a_run_without_a_verdict(cli, parsed):
    cli("run", "v1.0")
    assert parsed() == ("SUCCESS", {"ipv4-host": ("SUCCESS", time(100))})
    assert cli("report", "--format=ktap", "--history").code == 2


@pytest.mark.parametrize(
    ("verdict", "kind", "status"),
    [
        ("regression", None, "FAILURE"),
        ("broken", "warning", "FAILURE"),
        ("inconclusive", None, "SKIPPED"),
        ("unavailable", "boot", "FAILURE"),
        ("unavailable", "module", "SKIPPED"),
    ],
)
def test_each_verdict(parsed, tmp_path, verdict, kind, status):
    breakage = kind and Breakage(kind=kind, detail="Kernel panic - not syncing: VFS: no root")
    result = ScenarioResult(name="ipv4-host", verdict=verdict, breakage=breakage)
    Store(tmp_path / "results").add_run(replace(regression(), scenarios=(result,)))
    assert parsed() == (status, {"ipv4-host": (status, [])})
