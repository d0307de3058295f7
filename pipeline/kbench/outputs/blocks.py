"""What a report is made of, before it takes a format.

No string here is markup. Each format escapes all of them, so a report is safe whoever wrote
the subjects, the notes or the stored run itself.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from kbench.core.profiles import Excerpt
from kbench.core.runs import Verdict
from kbench.system.progress import printable

_REORDERING = re.compile("[\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class Code(str):
    """A name or a quotation, set in fixed width."""


Phrase = str | tuple[str, ...]  # one span of text, or several that follow each other


@dataclass(frozen=True)
class Items:
    items: Sequence[Phrase]


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[Phrase]]
    align: str  # "l" or "r" for each column


@dataclass(frozen=True)
class Verbatim:
    """Lines to be copied as they are."""

    text: str


@dataclass(frozen=True)
class AnnotatedSource(Verbatim):
    """A format may lay out the excerpts itself, in place of the text."""

    excerpts: Sequence[Excerpt]
    change: bool  # the costs are differences


Block = Phrase | Items | Table | Verbatim  # a phrase by itself is a paragraph


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    folded: bool = False  # detail that a format may hide or leave out
    anchor: str = ""  # a lasting name for links, where the title is none


@dataclass(frozen=True)
class Report:
    title: str
    verdict: Verdict | None
    lead: Sequence[Block]
    sections: Sequence[Section]
    command: str


def spans(line: Phrase) -> tuple[str, ...]:
    return (line,) if isinstance(line, str) else line


def clean(text: str) -> str:
    """Remove the characters that drive a terminal or reverse the text around them."""
    return _REORDERING.sub("", printable(text))


def one_line(text: str) -> str:
    return re.sub(r"\s+", " ", clean(text))


def plain(line: Phrase) -> str:
    return one_line("".join(spans(line)))
