"""Against a real LAVA server that scripts/lava-server.sh starts. `make test-extra` runs these."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path
from statistics import median

import httpx
import pytest

from kbench import catalog
from kbench.core.errors import BootError, HostError
from kbench.measure.meter import Trial
from kbench.measure.meters import open_meter
from kbench.runners.lava.runner import LavaRunner
from kbench.runners.lava.server import ServerLab
from kbench.system.settings import Settings
from tests.support import tiny_guests as tiny
from tests.support.guest import make_load
from tests.support.waiting import wait_until

pytestmark = pytest.mark.skipif(
    not os.environ.get("LAVA_SERVER_TESTS"), reason="a LAVA lab: make test-extra runs it"
)

SCRIPT = Path(__file__).parents[3] / "scripts/lava-server.sh"


@pytest.fixture(scope="module")
def url():
    folder = Path(tempfile.gettempdir()) / f"kbench-lab-{secrets.token_hex(4)}"
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    try:
        exports = subprocess.check_output([SCRIPT, "start", folder, str(port)], text=True)
        variables = dict(word.split("=") for word in exports.split()[1:])
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("LAVA_TOKEN", variables["LAVA_TOKEN"])
            yield variables["KBENCH_LAVA_URL"]
    finally:
        subprocess.run([SCRIPT, "stop", folder], check=True)
        shutil.rmtree(folder)
    assert not tiny.processes_naming(str(folder))


@pytest.fixture(scope="module")
def guests(tmp_path_factory):
    return tiny.session_guests(tmp_path_factory)


def get(url, path):
    headers = {"Authorization": f"Token {os.environ['LAVA_TOKEN']}"}
    return httpx.get(f"{url}/api/v0.2/{path}", headers=headers, timeout=60).json()


def last_job(url):
    return get(url, "jobs/?ordering=-id")["results"][0]


@pytest.mark.kernel
def test_the_lab_gives_the_same_figures_and_shows_them(url, cache, kernel):
    settings = Settings(cache=cache, meter="model")
    trials = [
        Trial(
            kernel,
            make_load(
                [catalog.listing().choose()[0], catalog.listing().choose()[4]],
                routes=2000,
                timed=10_000,
            ),
        )
    ]
    remote = open_meter(replace(settings, runner="lava", lava_url=url)).read(trials)
    assert remote.trials == open_meter(settings).read(trials).trials

    cases = get(url, f"jobs/{last_job(url)['id']}/tests/?limit=100")["results"]
    shown = {case["name"]: float(case["measurement"]) for case in cases if case["unit"] == "ns"}
    figures = {
        name.replace("-", "_"): median(each.median_ns for each in reading.rounds)
        for name, reading in remote.trials[0].items()
    }
    assert shown == pytest.approx(figures, abs=0.01)


def test_a_wrong_token_or_device_type_is_found_at_once(url, monkeypatch):
    with pytest.raises(HostError, match="no LAVA device of the type beaglebone"):
        ServerLab(url).check("beaglebone")
    monkeypatch.setenv("LAVA_TOKEN", "wrong")
    with pytest.raises(HostError, match="does not accept the token"):
        ServerLab(url).check("qemu")


def test_a_panic_is_the_guests_fault(url, guests):
    with pytest.raises(BootError, match="panicked"):
        LavaRunner(ServerLab(url), "qemu").run([guests.boot(tiny.PANIC)])


def test_an_interruption_cancels_the_job(url, guests):
    class Interrupted(ServerLab):
        def execute(self, job, feed, **options):
            def interrupt(line):
                if "Boot command" in line:
                    raise KeyboardInterrupt

            return super().execute(job, interrupt, **options)

    with pytest.raises(KeyboardInterrupt):
        LavaRunner(Interrupted(url), "qemu").run([guests.boot(tiny.HANG, deadline_s=600)])
    assert wait_until(lambda: last_job(url)["health"] == "Canceled")
