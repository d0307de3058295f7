"""A run on the terminal, or as plain text."""

import io
import sys
import textwrap
from collections.abc import Iterable, Sequence

import rich.box
import rich.table
from rich.console import Console
from rich.text import Text

from kbench.core.runs import Run, Verdict
from kbench.outputs import run_report
from kbench.outputs.blocks import (
    Block,
    Code,
    Items,
    Paragraph,
    Phrase,
    Report,
    Table,
    Verbatim,
    clean,
    one_line,
    plain,
    spans,
)
from kbench.outputs.points import Result

_UNBOUNDED = 10_000
_COLOURS: dict[Verdict | str | None, str] = {
    "broken": "red",
    "regression": "red",
    "inconclusive": "yellow",
    "improvement": "green",
}
_RULED = rich.box.Box("    \n    \n -  \n    \n    \n    \n    \n    \n", ascii=True)


def show(run: Run, measurements: Iterable[Result] = ()) -> None:
    """Print the report on standard output. `measurements` are the run's own."""
    report = run_report.compose(run, measurements)
    if sys.stdout.isatty():
        _Printer(Console(highlight=False)).report(report)
    else:
        encoding = sys.stdout.encoding or "utf-8"
        sys.stdout.write(as_text(report).encode(encoding, "replace").decode(encoding))


def as_text(report: Report, wrap: int | None = None) -> str:
    """Lay out the report without colour. `wrap` wraps prose, but no table or verbatim text."""
    buffer = io.StringIO()
    console = Console(file=buffer, width=_UNBOUNDED, force_terminal=False, color_system=None)
    _Printer(console, wrap).report(report)
    # GitHub Actions obeys "::" at the start of a line, and "##[" anywhere in one.
    lines = (line.rstrip().replace("##[", "## [") for line in buffer.getvalue().splitlines())
    return "".join(f"> {x}\n" if x.lstrip().startswith("::") else f"{x}\n" for x in lines)


class _Printer:
    def __init__(self, console: Console, wrap: int | None = None) -> None:
        self.console = console
        self.wrap = wrap

    def report(self, report: Report) -> None:
        if self.wrap is None:
            style = f"bold {_COLOURS.get(report.verdict, '')}"
            self.console.print(Text(plain(report.title), style))
        else:
            self.prose(report.title)
        self.blocks(report.lead)
        for section in report.sections:
            if not section.folded:
                self.heading(section.title)
                self.blocks(section.blocks)
        self.heading("Repeat it")
        self.blocks([Verbatim(report.command)])

    def heading(self, title: str) -> None:
        self.console.print()
        self.console.print(Text(plain(title), "bold underline"))

    def blocks(self, blocks: Sequence[Block]) -> None:
        for block in blocks:
            self.console.print()
            match block:
                case Paragraph(text):
                    self.prose(text)
                case Items(items):
                    for item in items:
                        self.prose(item, "- ")
                case Verbatim(text):
                    listing = textwrap.indent(clean(text).strip("\n"), "    ")
                    self.console.print(Text(listing), soft_wrap=True)
                case Table():
                    self.console.print(_table(block))

    def prose(self, line: Phrase, bullet: str = "") -> None:
        if self.wrap is None:
            self.console.print(Text(bullet) + _text(line))
            return
        wrapper = textwrap.TextWrapper(
            self.wrap, bullet, " " * len(bullet), break_long_words=False, break_on_hyphens=False
        )
        self.console.print(Text(wrapper.fill(plain(line))))


def _text(line: Phrase) -> Text:
    parts = [
        (one_line(span), "cyan" if isinstance(span, Code) else _COLOURS.get(span, ""))
        for span in spans(line)
    ]
    return Text.assemble(*parts)


def _table(table: Table) -> rich.table.Table:
    drawn = rich.table.Table(box=_RULED, show_edge=False, pad_edge=False, collapse_padding=True)
    for title, side in zip(table.header, table.align, strict=True):
        drawn.add_column(Text(title), justify="right" if side == "r" else "left", overflow="fold")
    for row in table.rows:
        drawn.add_row(*map(_text, row))
    return drawn
