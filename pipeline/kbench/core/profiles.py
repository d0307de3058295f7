"""Where an operation's modelled time goes, as it is stored. Fields may be added, with defaults."""

from typing import Literal

from msgspec import Struct

Edit = Literal["", "added", "removed"]  # what the diff does to a line


class Cost(Struct, frozen=True, kw_only=True):
    """The cost for each operation. With two revisions, it is the head's minus the base's."""

    ns: float
    instructions: float
    misses: float = 0.0  # of the L2 cache
    mispredicts: float = 0.0


class FunctionShare(Cost, frozen=True, kw_only=True):
    """A function as the compiler left it, with all that is inlined into it."""

    function: str


class LineCost(Cost, frozen=True, kw_only=True):
    """Without debug information, a whole function counts as line 0 of no file."""

    file: str
    line: int  # in the head; in the base if it is removed
    function: str  # in which the line is written, though that may be inlined
    text: str = ""
    edit: Edit = ""
    callee: str = ""  # the function in which most of the cost lies, if the line only calls it


class InstructionCost(Cost, frozen=True, kw_only=True):
    """An instruction has no counterpart in another kernel, so its cost is never a difference."""

    side: Literal["base", "head"]
    symbol: str
    offset: int
    text: str
    file: str  # of its `LineCost`
    line: int
    edit: Edit = ""


class SourceLine(Struct, frozen=True, kw_only=True):
    line: int  # as in `LineCost`
    text: str
    edit: Edit = ""
    ns: float | None = None  # None if no cost is known for it


class Excerpt(Struct, frozen=True, kw_only=True):
    """Consecutive lines of a file, or of its diff."""

    file: str
    lines: tuple[SourceLine, ...]


class SourceProfile(Struct, frozen=True, kw_only=True):
    """One scenario on one revision, or its change between two. The largest costs come first."""

    scenario: str
    head: str
    head_ns: float
    base: str | None = None
    base_ns: float | None = None
    functions: tuple[FunctionShare, ...] = ()
    lines: tuple[LineCost, ...] = ()  # a culprit keeps only the first few
    instructions: tuple[InstructionCost, ...] = ()  # of the first lines
    excerpts: tuple[Excerpt, ...] = ()  # around the first lines, and of the diff
    reasons: tuple[str, ...] = ()  # what changed for code that the diff does not touch
    notes: tuple[str, ...] = ()

    @property
    def ns(self) -> float:
        """The costs of all lines add up to this."""
        return self.head_ns - (self.base_ns or 0.0)
