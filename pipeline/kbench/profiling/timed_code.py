"""Checks that a recompiled object has the same code as the kernel that was timed."""

import io
import struct
import zlib
from functools import cached_property
from pathlib import Path

from elftools.elf.elffile import ELFFile
from elftools.elf.relocation import RelocationSection
from elftools.elf.sections import SymbolTableSection

from kbench.core.kernel import Kernel

# These are offsets in the header of a bzImage.
_SETUP_SECTORS = 0x1F1
_PAYLOAD_OFFSET = 0x248
_SECTOR = 512

_RELOCATION_BYTES = {1: 8, 24: 8}  # R_X86_64_64 and R_X86_64_PC64; the others in code have 4


class ObjectFile:
    def __init__(self, path: Path) -> None:
        self._elf = ELFFile(io.BytesIO(path.read_bytes()))
        self._holes: dict[str, list[slice]] = {}
        table = self._elf.get_section_by_name(".symtab")
        symbols = table.iter_symbols() if isinstance(table, SymbolTableSection) else ()
        self._symbols = [each for each in symbols if isinstance(each["st_shndx"], int)]

    def find(self, name: str) -> list[tuple[str, int, int]]:
        """List the section, offset and size of each such symbol. In assembly the size may be 0."""
        return [
            (self._elf.get_section(each["st_shndx"]).name, each["st_value"], each["st_size"])
            for each in self._symbols
            if each.name == name
        ]

    def read(self, section: str, start: int, size: int) -> bytes:
        found = self._elf.get_section_by_name(section)
        return bytes(found.data()[start : start + size]) if found else b""

    def links_to(self, section: str, start: int, size: int, linked: bytes) -> bool:
        """Whether the code at that place equals `linked`, apart from its relocations."""
        own = bytearray(self.read(section, start, size))
        if not len(own) == len(linked) == size:
            return False
        for hole in self._relocations(section):
            if 0 <= hole.start - start < size:
                inside = slice(hole.start - start, hole.stop - start)
                own[inside] = linked[inside]
        return own == linked

    def _relocations(self, section: str) -> list[slice]:
        if section not in self._holes:
            table = self._elf.get_section_by_name(f".rela{section}")
            entries = table.iter_relocations() if isinstance(table, RelocationSection) else ()
            self._holes[section] = [
                slice(r["r_offset"], r["r_offset"] + _RELOCATION_BYTES.get(r["r_info_type"], 4))
                for r in entries
            ]
        return self._holes[section]


class TimedCode:
    """The kernel and the module as they were built, before the kernel patched itself."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel

    def versions(self, symbol: str, address: int, size: int) -> list[bytes]:
        """Read the symbol's first bytes. The module may have several symbols of that name."""
        for offset in self._vmlinux.address_offsets(address, size):
            self._vmlinux.stream.seek(offset)
            return [self._vmlinux.stream.read(size)]
        module = self._module
        return [module.read(section, start, size) for section, start, _ in module.find(symbol)]

    @cached_property
    def _vmlinux(self) -> ELFFile:
        """Unpack the bzImage. kbench's config always selects gzip."""
        image = self._kernel.image.read_bytes()
        (offset,) = struct.unpack_from("<I", image, _PAYLOAD_OFFSET)
        payload = image[(image[_SETUP_SECTORS] + 1) * _SECTOR + offset :]
        return ELFFile(io.BytesIO(zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(payload)))

    @cached_property
    def _module(self) -> ObjectFile:
        return ObjectFile(self._kernel.module)
