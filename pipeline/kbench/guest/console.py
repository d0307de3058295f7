"""Finds init's record among whatever else a console holds. init/record.c describes the framing."""

import re
from itertools import count, takewhile
from zlib import crc32

from kbench.core.errors import BootError
from kbench.system.progress import printable

END_MARK = "kbench-record-end"

_PIECE = re.compile(rb"(@kb (\d{1,6}) ([ -?A-~]{1,160})) ([0-9a-f]{8})@")
_WHOLE = re.compile(rb"(.*\|)end ([0-9a-f]{8})\|")
_CAUSE = re.compile(r"(?:kbench init: |Kernel panic|BUG: |general protection fault).*")
_TAIL_LINES = 40


def failure(console: bytes, problem: str) -> BootError:
    """An error with the problem, its cause if the console names one, and the console's end."""
    text = printable(console[-(1 << 16) :].decode(errors="replace"))
    cause = _CAUSE.search(text)
    tail = [line[:200] for line in text.split("\n") if line.strip() and "@kb " not in line]
    headline = f"{problem}: {cause[0][:200]}" if cause else problem
    ending = ["The console ends:", *tail[-_TAIL_LINES:]] if tail else ["The console is empty."]
    return BootError("\n".join([headline, *ending]), log=console)


def record_lines(console: bytes, load_id: str) -> list[str]:
    """Returns the record's lines. Raises `BootError` unless it is whole and of this load."""
    pieces = {
        int(number): text
        for checked, number, text, crc in _PIECE.findall(console)
        if crc32(checked) == int(crc, 16)
    }
    if not pieces:
        raise failure(console, "the guest printed no record")
    numbers = takewhile(pieces.__contains__, count())
    whole = _WHOLE.fullmatch(b"".join(pieces[number] for number in numbers))
    if not whole or crc32(whole[1]) != int(whole[2], 16):
        raise failure(console, "the guest's record is cut off or damaged")
    *lines, last = whole[1].decode()[:-1].split("|")
    if last != f"load {load_id}":
        raise failure(console, "the guest's record answers another load")
    return lines
