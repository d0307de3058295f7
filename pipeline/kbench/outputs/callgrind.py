"""A profile in callgrind's format, for KCachegrind and callgrind_annotate."""

from itertools import groupby, pairwise

from kbench.core.grouping import grouped
from kbench.core.profiles import Cost
from kbench.core.stacks import Stacks, total
from kbench.outputs.blocks import one_line

_OPERATIONS = 1000  # the format has only whole numbers
_UNKNOWN_FILE = "???"


def render(stacks: Stacks, title: str) -> str:
    own = grouped((each.address, each.cost) for each in stacks.samples)
    calls = grouped(
        (call, (callee._replace(offset=0), each.cost))
        for each in stacks.samples
        for call, callee in pairwise((*each.callers, each.address))
    )
    # The address of a call is that of its last byte.
    ending_at = grouped((s.address.absolute + len(s.code) - 1, s) for s in stacks.samples)
    homes = {at.symbol: frames[0].file for at, frames in stacks.inlined.items() if frames}
    numbers: dict[tuple[str, str], int] = {}

    def numbered(kind: str, name: str) -> str:
        """Every name gets a number, or one that starts with a bracket would be read as one."""
        if (kind, name) in numbers:
            return f"({numbers[kind, name]})"
        numbers[kind, name] = len(numbers) + 1
        return f"({len(numbers)}) {one_line(name)}"

    def file(path: str | None) -> str:
        return numbered("file", path or _UNKNOWN_FILE)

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
    for symbol, addresses in groupby(sorted({*own, *calls}), lambda address: address.symbol):
        path = homes.get(symbol, "")
        lines += ["", f"fl={file(path)}", f"fn={numbered('function', symbol)}"]
        for address in addresses:
            frame = stacks.frames_at(address)[-1]
            if frame.file != path:
                path = frame.file
                lines.append(f"fi={file(path)}")
            if address in counts:
                lines.append(f"{address.absolute:#x} {frame.line} {_spelt(counts[address])}")
            for callee, costs in sorted(grouped(calls.get(address, ())).items()):
                runs = ending_at.get(address.absolute, [])
                start = runs[-1].address.absolute if runs else address.absolute
                count = max(round(sum(each.cost.instructions for each in runs) * _OPERATIONS), 1)
                lines += [
                    f"cfi={file(homes.get(callee.symbol))}",
                    f"cfn={numbered('function', callee.symbol)}",
                    f"calls={count} {callee.start:#x} {stacks.frames_at(callee)[0].line}",
                    f"{start:#x} {frame.line} {_spelt(_counts(costs))}",
                ]
    return "\n".join(lines) + "\n"


def _counts(costs: list[Cost]) -> list[int]:
    cost = total(costs)
    values = cost.ns, cost.instructions, cost.misses, cost.mispredicts
    return [round(value * _OPERATIONS) for value in values]


def _spelt(counts: list[int]) -> str:
    return " ".join(map(str, counts))
