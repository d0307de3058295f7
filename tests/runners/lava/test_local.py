"""Tiny guests through the real lava-run."""

import os
import secrets
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from kbench.core.errors import BootError, HostError
from kbench.model.report import parse_report, split_report
from kbench.runners.lava.local import LocalLab
from kbench.runners.lava.runner import LavaRunner
from kbench.runners.qemu import QemuRunner
from tests.support import tiny_guests as tiny
from tests.support.lava import needs_lava_run
from tests.support.waiting import wait_until

pytestmark = needs_lava_run


@pytest.fixture(scope="module")
def guests(tmp_path_factory):
    return tiny.session_guests(tmp_path_factory)


class Watched(LocalLab):
    """Shows each line of the log to `watch` as well."""

    def __init__(self, watch):
        super().__init__()
        self._watch = watch

    def execute(self, job, feed, **options):
        return super().execute(job, lambda line: (feed(line), self._watch(line)), **options)


def test_a_batch_is_one_job_whose_figures_are_test_cases(guests):
    lines = []
    modelled = guests.modelled(tiny.scenario("mov 0x400000, %eax\n lfence"), "ipv4-bgp")
    quoted = guests.boot(
        "mov $7f, %esi\n call print\n jmp 6f\n 7: .byte 34, 97, 34, 10, 0\n 6:",
        command_line="a='b c' \"d",
    )
    first, second = LavaRunner(Watched(lines.append), "qemu").run([modelled, quoted]).consoles
    (direct,) = QemuRunner().run([modelled]).consoles
    assert parse_report(split_report(first)[1]) == parse_report(split_report(direct)[1])
    assert b'\n"a"\n' in second
    (case,) = [line for line in lines if '"case": "ipv4_bgp"' in line]
    assert "measurement" in case
    assert '"units": "ns"' in case


@pytest.mark.parametrize(
    ("code", "fields", "cause"),
    [
        (tiny.HANG, {"deadline_s": 3}, "hung"),
        (tiny.PANIC, {}, "panicked"),
        (tiny.RESET, {}, "reset before it had finished"),
        (tiny.FLOOD, {"console_limit": 8192}, "flooded"),
    ],
    ids=["hang", "panic", "reset", "flood"],
)
def test_a_guests_fault_is_not_retried(guests, capsys, code, fields, cause):
    mark = secrets.token_hex(8)
    with pytest.raises(BootError, match=f"^a tiny guest {cause}"):
        LavaRunner(LocalLab(), "qemu").run([guests.boot(code, command_line=mark, **fields)])
    assert "trying again" not in capsys.readouterr().err
    assert wait_until(lambda: not tiny.processes_naming(mark))


def test_a_killed_qemu_is_retried_and_never_blames_the_commit(guests, capsys, monkeypatch):
    monkeypatch.setattr("kbench.runners.lava.runner.PAUSES_S", [0])
    mark = secrets.token_hex(8)
    runner = LavaRunner(LocalLab(), "qemu")
    with ThreadPoolExecutor() as pool:
        run = pool.submit(runner.run, [guests.boot(tiny.HANG, command_line=mark)])
        for number in signal.SIGKILL, signal.SIGTERM:
            pid = tiny.running_qemu(mark)
            os.kill(pid, number)
            wait_until(lambda pid=pid: pid not in tiny.processes_naming(mark))
        with pytest.raises(HostError, match=r"^after 2 attempts, QEMU failed"):
            run.result()
    assert capsys.readouterr().err.count("trying again") == 1


def test_an_interruption_ends_the_job(guests):
    def interrupt(line):
        if "about to hang" in line:
            raise KeyboardInterrupt

    mark = secrets.token_hex(8)
    with pytest.raises(KeyboardInterrupt):
        LavaRunner(Watched(interrupt), "qemu").run([guests.boot(tiny.HANG, command_line=mark)])
    assert wait_until(lambda: not tiny.processes_naming(mark))
