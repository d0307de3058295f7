"""Reads what guest/init/script.c records of a script: how it ended, and what it printed."""

import os
import re
import signal

from kbench.core.errors import UsageError
from kbench.guest.record import RecordLines, ScenarioOutcome
from kbench.system.progress import printable
from kbench.workloads.scripts.root import Root, find_program

_SKIP = 4  # the exit code by which a kernel selftest says so
_TIMED_OUT = 0xFFFF_FFFF
_NOT_FOUND = re.compile(r"^\S.*?: (?:line )?\d+: (\S+): (?:command )?not found$", re.M)
_SIGNALLED = 128  # a shell exits with this and the signal that ended its command


def text_of(lines: RecordLines, tag: str) -> str:
    return bytes.fromhex("".join(lines.get(tag, ()))).decode(errors="replace")


def output(lines: RecordLines) -> str:
    return printable(text_of(lines, "output")).strip("\n")


def failure(scenario: str, lines: RecordLines, root: Root) -> ScenarioOutcome | None:
    """Returns None if the scripts succeeded. Raises `UsageError` if one lacked a program."""
    missing = [*lines.get("absent", ()), *_NOT_FOUND.findall(text_of(lines, "missing"))]
    for name in (printable(each) for each in missing if not root.has_program(each)):
        remedy = "add it with" if "/" in name or find_program(name) else "install it, and add"
        raise UsageError(
            f"the scenario {scenario} runs {name}, which the guest lacks: "
            f"{remedy} --program {name} (or the key programs)"
        )
    for script, status, out_of_memory in map(str.split, lines.get("script", ())):
        skips = int(status) == _SKIP << 8
        if int(out_of_memory):
            how = "ran out of memory (see the key memory_mb)"
        elif int(status):
            how = "skips" if skips else _ending(int(status))
        else:
            continue
        printed = output(lines)
        last = printed.rpartition("\n")[2].strip()[:200]
        detail = f"its {script} {how}" + (f', after it printed "{last}"' if last else "")
        return ScenarioOutcome("unavailable" if skips else "broken", detail, output=printed)
    return None


def _ending(status: int) -> str:
    if status == _TIMED_OUT:
        return "does not end (see the key timeout)"
    code = os.waitstatus_to_exitcode(status)
    number = -code if code < 0 else code - _SIGNALLED
    if 0 < number < signal.SIGSYS:
        return f"is killed by {signal.Signals(number).name}"
    return f"exits with {code}"
