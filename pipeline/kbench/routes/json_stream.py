"""Decodes JSON one route at a time, since FRR prints most of a gigabyte for a full table.

A streaming library such as ijson cannot skip a shell's prompts, or name the line of an error.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from kbench.routes import limits
from kbench.routes.printed import PROMPT
from kbench.system.input_files import CHUNK, Refusal

_FILLER = re.compile(rf"(?:[\s\ufeff]+|(?:[#$]|//|```).*|{PROMPT.pattern})*+", re.M)
_START = re.compile(r'\[\s*[{\]]|\{\s*["}]')


def json_start(text: str) -> str | None:
    """Skip any comments and prompts, and return the rest of the text if it is JSON."""
    start = _after_filler(text, 0)
    return text[start:] if _START.match(text, start) else None


def _after_filler(text: str, position: int) -> int:
    match = _FILLER.match(text, position)
    return match.end() if match else position


class JsonStream:
    """Documents may follow each other, with comments and prompts between them."""

    def __init__(self, file: TextIO, decoder: json.JSONDecoder) -> None:
        self._file = file
        self._decoder = decoder
        self._text = ""
        self._at = 0
        self._lines_before = 0
        self._columns_before = 0
        self._at_end = False
        self._steps = 0

    @property
    def line(self) -> int:
        return self._place(self._at)[0] + 1

    def peek(self) -> str:
        """Return the next character of JSON without taking it, or "" at the end of the file."""
        if (character := self._text[self._at : self._at + 1]) in ('"', ":", ",", "{"):
            return character
        while True:
            at = _after_filler(self._text, self._at)
            # Near the end of the buffer, a comment or a number may be only partly there.
            if self._at_end or at + CHUNK // 2 < len(self._text):
                self._at = at
                return self._text[at : at + 1]
            self._at = max(self._at, self._text.rfind("\n", self._at, at) + 1)
            self._read_more()

    def value(self) -> Any:
        self._step()
        self.peek()
        while True:
            try:
                value, self._at = self._decoder.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                if self._at_end or len(self._text) - self._at > limits.ENTRY_BYTES:
                    raise self._bad(error.msg, error.pos) from error
                self._read_more()
            except (RecursionError, ValueError) as error:
                raise Refusal("JSON that is nested too deeply or has too long a number") from error
            else:
                return value

    def keys(self) -> Iterator[str]:
        """Yield each key of an object, even a repeated one. The caller must read its value."""
        for _ in self.items("{", "}"):
            if self.peek() != '"':
                raise self._bad("Expecting a name in double quotes", self._at)
            key = self.value()
            self._take(":")
            yield key

    def items(self, opening: str, closing: str) -> Iterator[None]:
        """Stop before each item between these brackets. The caller must read the item."""
        self._step()
        self._take(opening)
        while self.peek() != closing:
            yield
            if self.peek() != closing:
                self._take(",")
        self._take(closing)

    def _take(self, character: str) -> None:
        if self.peek() != character:
            raise self._bad(f"Expecting {character!r}", self._at)
        self._at += 1

    def _step(self) -> None:
        self._steps += 1
        if self._steps > limits.LINES:
            raise limits.too_many("JSON values", limits.LINES)

    def _read_more(self) -> None:
        rest = self._text[self._at :]
        if len(rest) > limits.ENTRY_BYTES + CHUNK:
            raise Refusal(f"line {self.line} is too long to be a route")
        self._lines_before, self._columns_before = self._place(self._at)
        chunk = self._file.read(CHUNK)
        self._text, self._at, self._at_end = rest + chunk, 0, not chunk

    def _place(self, at: int) -> tuple[int, int]:
        """Count the lines and columns of the file that precede this index in the buffer."""
        start = self._text.rfind("\n", 0, at) + 1
        column = at - start if start else self._columns_before + at
        return self._lines_before + self._text.count("\n", 0, at), column

    def _bad(self, what: str, at: int) -> Refusal:
        rest = self._text[at:].rstrip()
        is_whole = not self._at_end or rest.endswith(("}", "]"))
        line, column = self._place(at)
        cause = "bad JSON" if is_whole else "cut off, or bad JSON"
        return Refusal(f"line {line + 1}, column {column + 1}: {cause}: {what}")
