"""Splits CSV as spreadsheets save it. The caller picks the delimiter that yields its header."""

import csv
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from _csv import Reader

DELIMITERS = ",;\t|"
# A cell such as #N/A or #REF! is a spreadsheet's error, and its row still counts.
HASH_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")


def rows(lines: Iterable[str], delimiter: str, *, strict: bool = True) -> "Reader":
    """The reader takes no more lines than each row needs, and may raise `csv.Error`."""
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def splits(line: str) -> Iterator[tuple[str, list[str]]]:
    """Yield each delimiter that splits the line, the commonest first, with its cells."""
    for delimiter in sorted(DELIMITERS, key=line.count, reverse=True):
        try:
            row = next(rows([line], delimiter, strict=False), [])
        except csv.Error:
            continue
        if len(row) > 1:
            yield delimiter, row
