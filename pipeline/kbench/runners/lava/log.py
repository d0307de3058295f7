"""Extracts each boot's console from a LAVA job's log, and tells a guest's failure from a lab's."""

import re
from collections.abc import Sequence

import yaml

from kbench.core.errors import HostError
from kbench.runners.console import Transcript, boot_error, check_guest, tail
from kbench.runners.runner import Boot

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_QEMU_EXITED = re.compile(r"(?:\d+@[\d.]+:)?runstate_set .*new_state \d+ \((\S+)\)")
_QEMU_FAILED = re.compile(rb"terminating on signal \d+|KVM internal error|KVM: entry failed")


class InfrastructureError(HostError):
    """The lab failed, so the same job may pass if it is submitted again."""


class JobLog:
    def __init__(self, boots: Sequence[Boot]) -> None:
        self._boots = boots
        self._transcripts: list[Transcript] = []
        self._other: list[str] = []
        self._outcome: dict[str, object] = {}
        self._timed_out = False
        self.versions: dict[str, str] = {}

    def feed(self, line: str) -> None:
        """Parse one line of the log. Raise `BootError` as soon as a guest floods its console."""
        match _record(line):
            case {"lvl": "target" | "feedback", "msg": str(text)} if self._transcripts:
                self._console(text.replace('\\"', '"'))
            case {"lvl": "results", "msg": {"definition": "lava", "case": "job", **outcome}}:
                self._outcome = {str(key): value for key, value in outcome.items()}
            case {"lvl": level, "msg": str(text)} if level not in ("target", "feedback"):
                self._message(text)
            case None:
                self._other = [*self._other[-20:], line.rstrip()]

    def _console(self, text: str) -> None:
        transcript, boot = self._transcripts[-1], self._boots[len(self._transcripts) - 1]
        if state := _QEMU_EXITED.search(text):
            transcript.exit_code = 0 if state[1] == "shutdown" else None
            text = text[: state.start()]
        transcript.console += text.encode(errors="replace") + b"\n"
        if len(transcript.console) > boot.console_limit:
            check_guest(transcript, boot)

    def _message(self, text: str) -> None:
        if text.startswith("Boot command: ") and len(self._transcripts) < len(self._boots):
            self._transcripts.append(Transcript())
        elif re.match(r"lava-test-monitor\S* timed out|err: lava test monitoring has timed", text):
            self._timed_out = True
        elif found := re.match(r"(lava|qemu)\S*, installed at version: (?:\d+:)?([\d.]*\d)", text):
            self.versions[found[1]] = found[2]

    def consoles(self) -> list[bytes]:
        """Return each boot's console output after the job has ended, or raise the job's failure."""
        if self._outcome.get("error_type") == "Canceled":
            raise HostError("the LAVA job was cancelled")
        for transcript, boot in zip(self._transcripts, self._boots, strict=False):
            if failure := _QEMU_FAILED.search(transcript.console):
                raise InfrastructureError(f"QEMU failed under LAVA: {failure[0].decode()}")
            self._check_boot(transcript, boot)
        if len(self._transcripts) < len(self._boots):
            raise InfrastructureError(self._cause())
        return [bytes(transcript.console) for transcript in self._transcripts]

    def _check_boot(self, transcript: Transcript, boot: Boot) -> None:
        # Only a timeout counts as a hang. If the output just stops, the lab may have failed.
        check_guest(Transcript(transcript.console, exit_code=None if self._timed_out else 0), boot)
        if boot.has_finished(transcript.console):
            return
        if transcript.exit_code is None:
            raise InfrastructureError(f"{self._cause()}\n{tail(transcript.console)}")
        raise boot_error(transcript, boot, "reset before it had finished")

    def _cause(self) -> str:
        if not self._outcome:
            return "\n".join(["the LAVA job ended without a result", *self._other])
        kind, message = self._outcome.get("error_type"), self._outcome.get("error_msg")
        return f"the LAVA job failed ({kind}): {message}"


def _record(line: str) -> dict[str, object] | None:
    """Parse a record, which is one line of YAML. In a server's log it starts with "- "."""
    try:
        record = yaml.load(line.removeprefix("- "), _LOADER)
    except (yaml.YAMLError, ValueError):
        return None
    return record if isinstance(record, dict) and "lvl" in record else None
