"""Runs addr2line, readelf and objdump, and parses their output."""

import posixpath
import re
import tempfile
from collections.abc import Callable, Sequence
from itertools import accumulate
from pathlib import Path

from kbench.build.debug_objects import DebugObjects
from kbench.core.stacks import Frame
from kbench.system import process

_STRUCTURE = re.compile(
    r"\(DW_TAG_structure_type\)\n.*DW_AT_name .*: (\w+)\n.*DW_AT_byte_size +: (\w+)"
)
_DISASSEMBLED = re.compile(r"^ *([0-9a-f]+):\t(.*)", re.M)
_TARGET = re.compile(r"^((?:\w+ +)?(?:j|call|loop)\S* +)0x([0-9a-f]+)$")


def inlined_frames(
    objects: DebugObjects, path: Path, section: str, offsets: Sequence[int]
) -> list[tuple[Frame, ...]]:
    """Return each offset's inlined frames, the outermost first, with absolute file names."""
    output = objects.output("addr2line", "-afi", "-j", section, "-e", path, *map(hex, offsets))
    return [
        tuple(
            Frame(function.partition(".")[0], posixpath.normpath(file), int(line))
            for function, file, line in re.findall(r"^(.*)\n(.*):([1-9]\d*).*", answer, re.M)[::-1]
        )
        for answer in re.split(r"^0x[0-9a-f]+\n", output, flags=re.M)[1:]
    ]


def structure_sizes(objects: DebugObjects, path: Path) -> dict[str, int]:
    output = objects.output("readelf", "--debug-dump=info", "--dwarf-depth=2", path)
    return {name: int(size, 0) for name, size in _STRUCTURE.findall(output)}


def disassemble(code: Sequence[tuple[int, bytes]], name: Callable[[int], str]) -> list[str]:
    """`code` has each instruction's address and bytes. `name` turns a branch target into text."""
    if not code:
        return []
    with tempfile.NamedTemporaryFile() as file:
        file.write(b"".join(each for _, each in code))
        file.flush()
        options = ["-Dz", "-b", "binary", "-m", "i386:x86-64", "--no-show-raw-insn"]
        output = process.run(["objdump", *options, file.name]).stdout.decode(errors="replace")
    found = {
        int(at, 16): text.partition("#")[0].strip() for at, text in _DISASSEMBLED.findall(output)
    }
    texts = []
    places = accumulate((len(each) for _, each in code), initial=0)
    for (address, each), at in zip(code, places, strict=False):
        text = found.get(at, each.hex())
        if branch := _TARGET.match(text):
            text = branch[1] + name((int(branch[2], 16) - at + address) % (1 << 64))
        texts.append(" ".join(text.split()))
    return texts
