"""Splits CSV as spreadsheets save it. The caller picks the delimiter that yields its header."""

import csv
import re
from collections.abc import Iterator
from functools import partial

DELIMITERS = ",;\t|"
# A cell such as #N/A or #REF! is a spreadsheet's error, and its row still counts.
HASH_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")
# The reader takes no more lines than each row needs, and may raise `csv.Error`.
rows = partial(csv.reader, skipinitialspace=True, strict=True)


def splits(line: str) -> Iterator[tuple[str, list[str]]]:
    """Yield each delimiter that splits the line, the commonest first, with its cells."""
    for delimiter in sorted(DELIMITERS, key=line.count, reverse=True):
        try:
            row = next(rows([line], delimiter=delimiter, strict=False), [])
        except csv.Error:
            continue
        if len(row) > 1:
            yield delimiter, row
