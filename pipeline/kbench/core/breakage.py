"""Ways in which a head can be worse than its base without being slower."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from kbench.core.errors import BuildError, CommitError, first_line

MODULE_OF = "the module for "  # how a message about its build starts
# These are in the message of a build that fails because of what kbench asks of it.
OPTION_LOST = "was asked for, but this tree's Kconfig gives"
FIX_REFUSED = "is needed, but its patch does not apply"
TIMED_OUT = "(see --build-timeout)"

# This matches the heading of a WARN, in each form that it has had, and of a BUG. It must start its
# line, which leaves out a subsystem's advice such as "Spectre V2 : WARNING: ...".
_WARNING = re.compile(r"^(?:\[[^]\n]*\] ?)*((?:WARNING|BUG): [ -~]*)", re.M)
_STALL = re.compile(r"\b(lockup|stall)")  # a busy host can cause these
_PLACE = re.compile(r"([\w+./-]+\.[chS]):(\d+)")
_NUMBER = re.compile(r"\b(?:0x)?[0-9a-f]*\d[0-9a-f]*\b")
_SUBJECT = re.compile(r"^Linux \S+|^.*? does not build")
_MOST = 50


class Breakage(Struct, frozen=True, kw_only=True):
    # "module": kbench's module does not build for the head, or cannot offer one of its scenarios.
    kind: Literal["build", "boot", "warning", "module"]
    detail: str

    @property
    def only_for_kbench(self) -> bool:
        """Whether the kernel may well build and work for others."""
        ours = any(each in self.detail for each in (OPTION_LOST, FIX_REFUSED, TIMED_OUT))
        return self.kind == "module" or (self.kind == "build" and ours)


def warnings_in(console: str) -> tuple[str, ...]:
    """Return each warning once, as `file.c:line` or else as its text without numbers."""
    lines = (line for line in _WARNING.findall(console) if not _STALL.search(line))
    found = (
        place[0] if (place := _PLACE.search(line)) else _NUMBER.sub("N", line) for line in lines
    )
    return tuple(sorted({each[:200] for each in found}))[:_MOST]


def new_warnings(base: Iterable[str], head: Iterable[str]) -> list[str]:
    """Lines move, so a warning is new only if its file warns in more places than before."""
    known, head = set(base), sorted(head)
    more = Counter(map(_source, head)) - Counter(map(_source, known))
    return [each for each in head if _source(each) in more and each not in known]


def _source(warning: str) -> str:
    return place[1] if (place := _PLACE.fullmatch(warning)) else warning


def of_failure(error: CommitError) -> Breakage:
    detail = first_line(error)
    if not isinstance(error, BuildError):
        return Breakage(kind="boot", detail=detail)
    return Breakage(kind="module" if detail.startswith(MODULE_OF) else "build", detail=detail)


def same_failure(one: Breakage, other: Breakage) -> bool:
    """Whether both tell of one fault, whichever commits, lines and addresses they name."""
    causes = {_NUMBER.sub("N", _SUBJECT.sub("", each.detail)) for each in (one, other)}
    return one.kind == other.kind and len(causes) == 1
