"""Runs each batch as one LAVA job, and submits it again if the lab fails."""

import time
from collections.abc import Callable, Sequence
from typing import Protocol

from msgspec.structs import replace

from kbench.core.errors import HostError
from kbench.core.records import Host
from kbench.runners.lava.files import offering
from kbench.runners.lava.job import job_definition, time_limit_s
from kbench.runners.lava.log import InfrastructureError, JobLog
from kbench.runners.runner import Batch, Boot
from kbench.system import progress

PAUSES_S = (2.0, 30.0)  # before each further attempt


class Lab(Protocol):
    def file_address(self) -> tuple[str, int]:
        """The address and port at which the lab's workers can reach this host."""

    def execute(self, job: str, feed: Callable[[str], None], *, timed: bool, limit_s: int) -> Host:
        """Run a job to its end, and give `feed` each line of its log. An exception cancels it."""


class LavaRunner:
    def __init__(self, lab: Lab, device_type: str) -> None:
        self._lab = lab
        self._device_type = device_type

    def run(self, boots: Sequence[Boot]) -> Batch:
        with offering(*self._lab.file_address()) as url_of:
            job = job_definition(boots, self._device_type, url_of)
            for pause in PAUSES_S:
                try:
                    return self._attempt(job, boots)
                except InfrastructureError as error:
                    progress.say(f"{str(error).splitlines()[0]}; trying again in {pause:g} s")
                    time.sleep(pause)
            try:
                return self._attempt(job, boots)
            except InfrastructureError as error:
                raise HostError(f"after {len(PAUSES_S) + 1} attempts, {error}") from None

    def _attempt(self, job: str, boots: Sequence[Boot]) -> Batch:
        log = JobLog(boots)
        timed = any(boot.timed for boot in boots)
        host = self._lab.execute(job, log.feed, timed=timed, limit_s=time_limit_s(boots))
        runner = ", ".join(f"{name} {version}" for name, version in log.versions.items())
        return Batch(replace(host, runner=runner or host.runner), log.consoles())
