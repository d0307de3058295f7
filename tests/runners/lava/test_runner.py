"""Retries, on the records that LAVA writes; and the file server."""

import json
import socket

import httpx
import pytest
import yaml

from kbench.core.errors import HostError, UsageError
from kbench.core.records import Host
from kbench.runners.lava.files import offering
from kbench.runners.lava.runner import LavaRunner
from kbench.runners.lava.server import ServerLab
from kbench.runners.runner import Boot


def record(level, message):
    return "- " + json.dumps({"dt": "2020-01-01T00:00:00", "lvl": level, "msg": message})


def outcome(**fields):
    return record("results", {"definition": "lava", "case": "job", **fields})


STARTED = record("info", "Boot command: qemu-system-x86_64")
GOOD = [STARTED, record("target", "the end"), outcome(result="pass")]
FAILURES = {
    "download": [outcome(result="fail", error_type="Infrastructure", error_msg="no route")],
    "slow download": [outcome(result="fail", error_type="Job", error_msg="deploy timed out")],
    "bug": ["Traceback (most recent call last):", "{ not: [yaml"],
    "lost worker": [STARTED, record("target", "booting")],
}


class ScriptedLab:
    def __init__(self, *logs):
        self.logs = list(logs)

    def file_address(self):
        return "127.0.0.1", 0

    def execute(self, job, feed, **_):
        image = yaml.safe_load(job)["actions"][0]["deploy"]["images"]["kernel"]
        assert httpx.get(image["url"], trust_env=False).content == b"a kernel"
        for line in self.logs.pop(0):
            feed(line)
        return Host(id="1", cpu="", runner="lava", hosted=True)


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr("kbench.runners.lava.runner.PAUSES_S", [0, 0])
    monkeypatch.setattr("kbench.runners.lava.server.PAUSES_S", [0])


def run(lab, tmp_path):
    kernel = tmp_path / "image"
    kernel.write_bytes(b"a kernel")
    boot = Boot(
        name="k", kernel=kernel, memory_mb=64, timed=False, deadline_s=9, end_pattern="the end"
    )
    return LavaRunner(lab, "qemu").run([boot])


@pytest.mark.parametrize("failure", FAILURES.values(), ids=FAILURES)
def test_the_labs_failures_are_retried_and_blame_no_commit(tmp_path, failure):
    assert run(ScriptedLab(failure, failure, GOOD), tmp_path).consoles == [b"the end\n"]
    with pytest.raises(HostError, match=r"^after 3 attempts, the LAVA job"):
        run(ScriptedLab(failure, failure, failure), tmp_path)


def test_a_hosted_machine_stays_marked_so_that_its_timings_join_no_series(tmp_path):
    assert run(ScriptedLab(GOOD), tmp_path).host.hosted


def test_a_cancelled_job_stays_cancelled(tmp_path):
    with pytest.raises(HostError, match=r"^the LAVA job was cancelled"):
        run(ScriptedLab([STARTED, outcome(result="fail", error_type="Canceled")], GOOD), tmp_path)


def test_only_offered_files_are_served(tmp_path):
    (tmp_path / "offered").write_text("yes")
    (tmp_path / "other").write_text("no")
    with offering("127.0.0.1") as url_of:
        url = url_of(tmp_path / "offered")
        assert httpx.get(url, trust_env=False).text == "yes"
        assert httpx.get(url.replace("/file", "/other"), trust_env=False).status_code == 404
        assert httpx.get(httpx.URL(url).join("/"), trust_env=False).status_code == 404


@pytest.mark.parametrize(
    "url", ["lava", "ftp://127.0.0.1", "http://u:secret@127.0.0.1", "http://["]
)
def test_a_bad_address_is_refused_without_being_shown(url, monkeypatch):
    monkeypatch.setenv("LAVA_TOKEN", "token")
    with pytest.raises(UsageError, match="--lava-url takes an address") as caught:
        ServerLab(url)
    assert "secret" not in str(caught.value)


def test_a_missing_token_and_a_dead_server(monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        monkeypatch.delenv("LAVA_TOKEN", raising=False)
        with pytest.raises(UsageError, match="LAVA_TOKEN"):
            ServerLab(url)
        monkeypatch.setenv("LAVA_TOKEN", "sesame")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        with pytest.raises(HostError, match="does not answer") as caught:
            ServerLab(url).check("qemu")
    assert "sesame" not in str(caught.value)
