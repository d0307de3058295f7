"""Names the function or the variable at a guest address."""

import io
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from operator import itemgetter
from pathlib import Path

from kbench.core.errors import BuildError
from kbench.core.kernel import Kernel

UNKNOWN = "(unknown)"

_FIELD = re.compile(rb"field (struct \w+) (\d{1,9}) ([\w.]+)\n")  # as kmod/fields.sh writes it


class Symbols:
    def __init__(self, kernel: Kernel, module_text: int) -> None:
        try:
            symbols = [*_kernel_symbols(kernel.symbols.read_bytes())]
            symbols += _in_order(_module_symbols(kernel.module, module_text))
        except ValueError as error:
            raise BuildError(f"the build left symbols that cannot be read: {error}") from None
        symbols.sort(key=itemgetter(0))
        self._starts = [address for address, _ in symbols]
        self._names = [name for _, name in symbols]
        self._system_map = kernel.symbols
        self._module = kernel.module
        self.module_text = module_text

    def function(self, address: int) -> str:
        # The compiler's clones (.isra.0, .part.3, .cold) are renumbered by unrelated changes.
        return self.symbol(address)[0].partition(".")[0]

    def symbol(self, address: int) -> tuple[str, int]:
        """The full name of the symbol that holds the address, and the address of its start."""
        index = bisect_right(self._starts, address)
        return (self._names[index - 1], self._starts[index - 1]) if index else (UNKNOWN, 0)

    def spell(self, address: int) -> str:
        name, start = self.symbol(address)
        return f"{name}+{address - start:#x}" if address > start else name

    def variable(self, address: int) -> tuple[str, int] | None:
        """The name of the kernel's static variable that holds the address, and the offset in it."""
        starts, names = self._variables
        index = bisect_right(starts, address)
        if not 0 < index < len(starts):
            return None
        return names[index - 1].partition(".")[0], address - starts[index - 1]

    def field(self, structure: str, offset: int) -> str:
        """The field at that offset, if the module knows the structure. Of a union, the first."""
        starts = self._fields.get(structure, {})
        return starts.get(max((at for at in starts if at <= offset), default=-1), "")

    @cached_property
    def _fields(self) -> dict[str, dict[int, str]]:
        found: dict[str, dict[int, str]] = {}
        for structure, offset, name in _FIELD.findall(self._module.read_bytes()):
            found.setdefault(structure.decode(), {}).setdefault(int(offset), name.decode())
        return found

    @cached_property
    def _variables(self) -> tuple[list[int], list[str]]:
        rows = (line.split() for line in self._system_map.read_text(errors="replace").splitlines())
        data = [(int(row[0], 16), row[2]) for row in rows if len(row) == 3 and row[1] in "bBdD"]
        # Per-CPU variables are listed by their offsets, far below the kernel.
        data = [each for each in data if each[0] >= 1 << 63]
        data.sort(key=lambda each: (each[0], not each[1].startswith("_"), each[1]))
        return [address for address, _ in data], [name for _, name in data]


def _in_order(symbols: Iterable[tuple[int, str]]) -> list[tuple[int, str]]:
    """If an address has several names, prefer a function to a marker like __sched_text_start."""
    return sorted(symbols, key=lambda s: (s[0], s[1] != UNKNOWN, not s[1].startswith("_"), s[1]))


@lru_cache(maxsize=2)  # a kernel is booted several times in a row
def _kernel_symbols(system_map: bytes) -> list[tuple[int, str]]:
    rows = map(str.split, system_map.decode(errors="replace").splitlines())
    return _in_order(
        (int(row[0], 16), row[2] if row[1] in "tTwW" else UNKNOWN)
        for row in rows
        if len(row) == 3 and not row[2].startswith((".", "__pfx_"))
    )


def _module_symbols(module: Path, text_address: int) -> Iterator[tuple[int, str]]:
    # Imported here, because it is slow to load and most commands need no symbols.
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile
    from elftools.elf.sections import SymbolTableSection

    try:
        elf = ELFFile(io.BytesIO(module.read_bytes()))
        text = elf.get_section_index(".text")
        table = elf.get_section_by_name(".symtab")
        if text is None or not isinstance(table, SymbolTableSection):
            return
        for symbol in table.iter_symbols():
            if symbol["st_shndx"] == text and symbol["st_info"]["type"] == "STT_FUNC":
                yield text_address + symbol["st_value"], symbol.name
        yield text_address + elf.get_section(text)["sh_size"], UNKNOWN
    except ELFError as error:
        raise ValueError(error) from None
