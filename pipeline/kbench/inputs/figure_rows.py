"""The rows of a CSV of figures, by the names in its header."""

import csv
import io
import re
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from kbench.inputs.quantities import time_unit
from kbench.system import delimited
from kbench.system.text import decode

_MAX_BYTES = 64 << 20
_MOST_ROWS = 200_000
_MOST_CELLS = 5_000_000
_TITLE_LINES = 50
_FIGURE = re.compile(r"\W*(median|mad)(?!s\W*$)(.*)", re.S)


class BadInput(Exception):
    """The caller adds the file's name."""


@dataclass(frozen=True)
class Table:
    delimiter: str
    columns: list[str]
    units: dict[str, str]  # of the median and the MAD, where the header gives them
    rows: dict[int, dict[str, str]]  # the cells by column, for each line's number


def column(cell: str) -> str:
    """The name of a column, whatever its case and punctuation."""
    return "_".join(re.findall(r"[^\W_]+|%", cell.lower()))


def read_table(path: Path, ignored: Collection[str]) -> Table:
    """Titles above the header, empty rows, comments and repeats of the header are left out."""
    lines = io.StringIO(_text(path), newline=None)
    start, delimiter, header = _find_header(lines)
    names = [column(cell) or str(place) for place, cell in enumerate(header, 1)]
    if unknown := [name for name in ignored if name not in names]:
        raise BadInput(f"--ignore-column: no column is named {unknown[0]}")
    places: dict[str, int] = {}
    units: dict[str, str] = {}
    for place, name in enumerate(names):
        if name in ignored:
            continue
        key, unit = _figure(header[place]) or (name, None)
        if places.setdefault(key, place) != place:
            raise BadInput(
                f"line {start}: two columns are named {key[:40]}; rename one, or give "
                "--ignore-column"
            )
        units |= {key: unit} if unit else {}

    rows: dict[int, dict[str, str]] = {}
    most = min(_MOST_ROWS, _MOST_CELLS // len(header))
    reader = delimited.rows(lines, delimiter)
    try:
        for cells in reader:
            line = start + reader.line_num
            if not "".join(cells).strip() or delimited.HASH_COMMENT.match(cells[0]):
                continue
            if "".join(cells[len(header) :]).strip():
                raise BadInput(
                    f"line {line} has {len(cells)} cells and the header {len(header)}; "
                    f"a value that holds {delimiter!r} needs quotes"
                )
            if len(rows) == most:
                raise BadInput(f"too many rows: the limit is {most:,}")
            if cells != header:
                cells += [""] * len(header)
                rows[line] = {name: " ".join(cells[at].split()) for name, at in places.items()}
    except csv.Error as error:
        raise BadInput(f"line {start + reader.line_num}: bad CSV: {error}") from error
    return Table(delimiter, list(places), units, rows)


def _text(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(_MAX_BYTES + 1)
    if len(data) > _MAX_BYTES:
        raise BadInput(f"too large: the limit is {_MAX_BYTES >> 20} MiB")
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise BadInput("a workbook, not CSV; save the sheet as CSV")
    text = decode(data)
    if "\0" in text:
        raise BadInput("not a text file")
    return unicodedata.normalize("NFC", text.replace("\ufeff", ""))


def _find_header(lines: Iterator[str]) -> tuple[int, str, list[str]]:
    """The first line that names both required columns: its number, delimiter and cells."""
    missing = ["kernel", "median_ns"]
    for number, line in enumerate(islice(lines, _TITLE_LINES), 1):
        for delimiter, cells in delimited.splits(line[:10_000]):
            names = {(_figure(cell) or [column(cell)])[0] for cell in cells}
            lacks = ["kernel"] * ("kernel" not in names) + ["median_ns"] * ("median" not in names)
            if not lacks:
                return number, delimiter, cells
            missing = min(missing, lacks, key=len)
    raise BadInput(
        f"no column named {' or '.join(missing)}; "
        "the header is series,scenario,kernel,median_ns,mad_ns"
    )


def _figure(cell: str) -> tuple[str, str | None] | None:
    """Whether a column holds the median or the MAD, and the unit in its name."""
    if not (found := _FIGURE.fullmatch(cell.lower())):
        return None
    unit = time_unit(found[2])
    return (found[1], unit) if unit or not column(found[2]) else None
