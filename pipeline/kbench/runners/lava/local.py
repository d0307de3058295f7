"""Runs a job on this host with LAVA's dispatcher, lava-run. No server is involved."""

import os
import subprocess
import tempfile
import threading
from collections.abc import Callable
from contextlib import ExitStack, nullcontext, suppress
from pathlib import Path

from kbench.core.errors import HostError
from kbench.core.records import Host
from kbench.runners.host import pinned, this_host, timing_cpu
from kbench.runners.lava.privileges import LAVA_RUN, lava_run_problem, new_job_id, user_options
from kbench.system import process

_DEVICE = Path(__file__).with_name("device.yaml")
_LOOPBACK = "127.0.0.1"
_CLEAN_UP_S = 10


class LocalLab:
    def __init__(self) -> None:
        process.require(LAVA_RUN)
        if problem := lava_run_problem():
            raise HostError("; ".join(problem))
        self._options = user_options()

    def file_address(self) -> tuple[str, int]:
        return _LOOPBACK, 0

    def execute(self, job: str, feed: Callable[[str], None], *, timed: bool, limit_s: int) -> Host:
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="kbench-lava-")))
            env = {**os.environ, "no_proxy": _LOOPBACK}
            argv = [*_command(folder, job), *self._options]
            with pinned(timing_cpu()) if timed else nullcontext():
                child = stack.enter_context(process.spawn(argv, env=env))
            stack.callback(_cancel, child)
            # lava-run enforces the job's timeouts. This is for a lava-run that is stuck.
            watchdog = threading.Timer(limit_s + 60, child.kill)
            watchdog.daemon = True
            watchdog.start()
            stack.callback(watchdog.cancel)
            for line in child.stdout or ():
                feed(line.decode(errors="replace"))
            child.wait()
        return this_host("lava")


def _command(folder: Path, job: str) -> list[str | Path]:
    (folder / "job.yaml").write_text(job)
    (folder / "dispatcher.yaml").write_text(f"prefix: kbench-\ndispatcher_ip: {_LOOPBACK}\n")
    options = {"job-id": new_job_id(), "output-dir": folder, "device": _DEVICE}
    options["dispatcher"] = folder / "dispatcher.yaml"
    return [LAVA_RUN, *(f"--{key}={value}" for key, value in options.items()), folder / "job.yaml"]


def _cancel(child: subprocess.Popen[bytes]) -> None:
    """On SIGTERM, unlike SIGKILL, lava-run stops its QEMU and removes its scratch folder."""
    if child.poll() is None:
        child.terminate()
        with suppress(subprocess.TimeoutExpired):
            child.communicate(timeout=_CLEAN_UP_S)
