"""Guests of a few instructions, which boot in real QEMU in a fraction of a second."""

import re
import signal
from dataclasses import replace
from pathlib import Path

from kbench.model.library import compile_plugin, plugin_arguments
from kbench.model.profile import load_profile
from kbench.model.report import END_PATTERN, FIGURE_PATTERN
from kbench.runners.host import read_text
from kbench.runners.probe import GREETING, compile_guest
from kbench.runners.runner import Boot, Plugin
from kbench.system.files import digest
from tests.support.waiting import wait_until

_MACROS = r"""
.macro mark n
    .byte 0x0f, 0x1f, 0x84, 0, \n, 0x62, 0x6b, 0x7f
.endm
.macro say text
    mov $8f, %esi
    call print
    jmp 9f
8:  .asciz "\text"
9:
.endm
"""

HANG = 'say "about to hang\\n"\n cli\n hlt'
PANIC = 'say "Kernel panic - not syncing: planted\\n"\n cli\n hlt'
FLOOD = '1: say "again and again and again\\n"\n jmp 1b'
RESET = 'say "about to reset\\n"\n lidt no_idt\n ud2'


def scenario(batch: str, *, setup: str = "", warmup: int = 0, batches: int = 100) -> str:
    """Marks `batch` as the module does. It may use any register but %r15."""
    return f"""
        {setup}
        mark 1
        mov ${warmup + batches}, %r15d
        jmp 90f
    90: cmp ${batches}, %r15d
        jne 91f
        mark 2
    91: mark 3
        {batch}
        mark 4
        dec %r15d
        jnz 90b
        mark 5
    """


class Guests:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def boot(self, code: str = "", **fields: object) -> Boot:
        source = self._folder / f"{digest(code)}.S"
        source.write_text(_MACROS + code + "\n")
        boot = Boot(
            name="a tiny guest",
            kernel=compile_guest(self._folder, [source]),
            memory_mb=128,
            timed=False,
            deadline_s=60,
            end_pattern=GREETING.decode(),
        )
        return replace(boot, **fields)

    def modelled(self, code: str, *names: str) -> Boot:
        plugin = Plugin(compile_plugin(self._folder), plugin_arguments(load_profile(), names))
        return self.boot(
            code, plugin=plugin, end_pattern=END_PATTERN, figure_pattern=FIGURE_PATTERN
        )


def session_guests(tmp_path_factory) -> Guests:
    """One folder for all tests, so that the plugin is compiled once. Its name is awkward."""
    folder = tmp_path_factory.getbasetemp() / "tiny, with space"
    folder.mkdir(exist_ok=True)
    return Guests(folder)


def processes_naming(text: str) -> list[int]:
    found = []
    for entry in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if text.encode() in entry.read_bytes():
                found.append(int(entry.parent.name))
        except OSError:
            continue
    return found


def running_qemu(mark: str) -> int:
    """The QEMU that has `mark` on its command line, once it has set up its signal handlers."""

    def find() -> int | None:
        for pid in processes_naming(mark):
            status = read_text(Path(f"/proc/{pid}/status"))
            caught = re.search(r"SigCgt:\t(\w+)", status)
            if "Name:\tqemu" in status and int(caught[1], 16) >> (signal.SIGTERM - 1) & 1:
                return pid
        return None

    return wait_until(find)
