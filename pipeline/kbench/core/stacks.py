"""A profile before it is added up: each instruction that ran, with the calls that led to it."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from kbench.core.profiles import Cost


class Frame(NamedTuple):
    """Without debug information a frame has only the name of its symbol."""

    function: str
    file: str = ""
    line: int = 0


class Address(NamedTuple):
    symbol: str  # with any suffix that the compiler gave it, such as .isra.0
    start: int
    offset: int

    @property
    def function(self) -> str:
        return self.symbol.partition(".")[0]

    @property
    def absolute(self) -> int:
        return self.start + self.offset


class Sample(Struct, frozen=True):
    address: Address
    callers: tuple[Address, ...]  # the last byte of each call, the outermost first
    code: bytes  # as it ran, after the kernel had patched itself
    cost: Cost


class Stacks(Struct, frozen=True):
    """The samples of one scenario on one kernel."""

    samples: tuple[Sample, ...]
    inlined: dict[Address, tuple[Frame, ...]]  # the outermost first

    def frames_at(self, address: Address) -> tuple[Frame, ...]:
        return self.inlined.get(address) or (Frame(address.function),)

    def stack(self, sample: Sample) -> tuple[Frame, ...]:
        """Return the frames of both calls and inlining, the outermost first."""
        return tuple(f for each in (*sample.callers, sample.address) for f in self.frames_at(each))


def total(costs: Iterable[Cost], less: Iterable[Cost] = ()) -> Cost:
    signed = [*((1, each) for each in costs), *((-1, each) for each in less)]
    sums = {
        name: sum(sign * getattr(each, name) for sign, each in signed)
        for name in Cost.__struct_fields__
    }
    return Cost(**sums)
