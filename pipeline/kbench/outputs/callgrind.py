"""A profile in callgrind's format, for KCachegrind and callgrind_annotate."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from kbench.core.profiles import Cost
from kbench.core.stacks import Address, Stacks, total
from kbench.outputs.blocks import one_line

_OPERATIONS = 1000  # the format has only whole numbers
_UNKNOWN_FILE = "???"


def render(stacks: Stacks, title: str) -> str:
    own: defaultdict[Address, list[Cost]] = defaultdict(list)
    calls: defaultdict[Address, defaultdict[Address, list[Cost]]] = defaultdict(
        lambda: defaultdict(list)
    )
    runs: defaultdict[int, float] = defaultdict(float)  # by the last byte of the instruction
    starts = {}
    for each in stacks.samples:
        own[each.address].append(each.cost)
        runs[last := each.address.absolute + len(each.code) - 1] += each.cost.instructions
        starts[last] = each.address.absolute
        for call, callee in pairwise((*each.callers, each.address)):
            calls[call][callee._replace(offset=0)].append(each.cost)

    counts = {address: _counts(costs) for address, costs in own.items()}
    lines = [
        "# callgrind format",
        "version: 1",
        "creator: kbench",
        f"cmd: {one_line(title)}, {_OPERATIONS:,} operations",
        "positions: instr line",
        "event: ns : Modelled nanoseconds",
        "event: Ir : Instructions",
        "event: L2m : L2 misses",
        "event: Bm : Mispredicted branches",
        "events: ns Ir L2m Bm",
        f"summary: {_spelt([sum(column) for column in zip(*counts.values(), strict=True)])}",
    ]
    names = _Names(stacks)
    for address in sorted({*own, *calls}):
        lines += names.move_to(address)
        line = stacks.frames_at(address)[-1].line
        if address in counts:
            lines.append(f"{address.absolute:#x} {line} {_spelt(counts[address])}")
        for callee, costs in sorted(calls.get(address, {}).items()):
            call_start = starts.get(address.absolute, address.absolute)
            count = max(round(runs[address.absolute] * _OPERATIONS), 1)
            lines += [
                f"cfi={names.file(names.home(callee))}",
                f"cfn={names.function(callee)}",
                f"calls={count} {callee.start:#x} {stacks.frames_at(callee)[0].line}",
                f"{call_start:#x} {line} {_spelt(_counts(costs))}",
            ]
    return "\n".join(lines) + "\n"


def _counts(costs: list[Cost]) -> list[int]:
    cost = total(costs)
    values = cost.ns, cost.instructions, cost.misses, cost.mispredicts
    return [round(value * _OPERATIONS) for value in values]


def _spelt(counts: list[int]) -> str:
    return " ".join(map(str, counts))


class _Names:
    """Every name gets a number, or one that starts with a bracket would be read as one."""

    def __init__(self, stacks: Stacks) -> None:
        self._stacks = stacks
        self._homes = {at.symbol: frames[0].file for at, frames in stacks.inlined.items() if frames}
        self._numbers: dict[tuple[str, str], int] = {}
        self._symbol = self._file = ""

    def home(self, address: Address) -> str:
        return self._homes.get(address.symbol, "")

    def file(self, path: str) -> str:
        return self._numbered("file", path or _UNKNOWN_FILE)

    def function(self, address: Address) -> str:
        return self._numbered("function", address.symbol)

    def move_to(self, address: Address) -> Iterator[str]:
        """Yield the lines that name the file and function of the next cost, if those change."""
        if address.symbol != self._symbol:
            self._symbol, self._file = address.symbol, self.home(address)
            yield from ("", f"fl={self.file(self._file)}", f"fn={self.function(address)}")
        if (file := self._stacks.frames_at(address)[-1].file) != self._file:
            self._file = file
            yield f"fi={self.file(file)}"

    def _numbered(self, kind: str, name: str) -> str:
        if (kind, name) in self._numbers:
            return f"({self._numbers[kind, name]})"
        self._numbers[kind, name] = len(self._numbers) + 1
        return f"({len(self._numbers)}) {one_line(name)}"
