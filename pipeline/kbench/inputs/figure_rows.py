"""Reads a CSV of figures into rows of cells, named by its header."""

import csv
import io
import re
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from kbench.inputs.figures import Cells, time_unit
from kbench.system import delimited
from kbench.system.input_files import Refusal
from kbench.system.text import decode

_MAX_BYTES = 64 << 20
_MAX_ROWS = 200_000
_MAX_CELLS = 5_000_000
_TITLE_LINES = 50
_REQUIRED = {"kernel": "kernel", "median": "median_ns"}  # each with the name that errors show
_FIGURE = re.compile(r"\W*(median|mad)(?!s\W*$)(.*)", re.S)


@dataclass(frozen=True)
class Sheet:
    delimiter: str
    columns: list[str]
    units: dict[str, str]  # of the median and the MAD, where the header gives them
    rows: dict[int, Cells]  # by line number


def column(cell: str) -> str:
    """Normalise the name of a column, so that case and punctuation do not matter."""
    return "_".join(re.findall(r"[^\W_]+|%", cell.lower()))


def read_sheet(path: Path, ignored: Collection[str]) -> Sheet:
    """Titles above the header, empty rows, comments and repeats of the header are left out."""
    lines = io.StringIO(_text(path), newline=None)
    start, delimiter, header = _find_header(lines)
    names = [column(cell) or str(place) for place, cell in enumerate(header, 1)]
    if unknown := [name for name in ignored if name not in names]:
        raise Refusal(f"--ignore-column: no column is named {unknown[0]}")
    places: dict[str, int] = {}
    units: dict[str, str] = {}
    for place, name in enumerate(names):
        if name in ignored:
            continue
        key, unit = _figure(header[place]) or (name, None)
        if places.setdefault(key, place) != place:
            raise Refusal(
                f"line {start}: two columns are named {key[:40]}; rename one, or give "
                "--ignore-column"
            )
        units |= {key: unit} if unit else {}

    rows: dict[int, Cells] = {}
    most = min(_MAX_ROWS, _MAX_CELLS // len(header))
    reader = delimited.rows(lines, delimiter=delimiter)
    try:
        for cells in reader:
            line = start + reader.line_num
            if not "".join(cells).strip() or delimited.HASH_COMMENT.match(cells[0]):
                continue
            if "".join(cells[len(header) :]).strip():
                raise Refusal(
                    f"line {line} has {len(cells)} cells and the header {len(header)}; "
                    f"a value that holds {delimiter!r} needs quotes"
                )
            if len(rows) == most:
                raise Refusal(f"too many rows: the limit is {most:,}")
            if cells != header:
                cells += [""] * len(header)
                rows[line] = {name: " ".join(cells[at].split()) for name, at in places.items()}
    except csv.Error as error:
        raise Refusal(f"line {start + reader.line_num}: bad CSV: {error}") from error
    return Sheet(delimiter, list(places), units, rows)


def _text(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(_MAX_BYTES + 1)
    if len(data) > _MAX_BYTES:
        raise Refusal(f"too large: the limit is {_MAX_BYTES >> 20} MiB")
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise Refusal("a workbook, not CSV; save the sheet as CSV")
    text = decode(data)
    if "\0" in text:
        raise Refusal("not a text file")
    return unicodedata.normalize("NFC", text.replace("\ufeff", ""))


def _find_header(lines: Iterator[str]) -> tuple[int, str, list[str]]:
    """Return the number, delimiter and cells of the first line with both required columns."""
    missing = list(_REQUIRED.values())
    for number, line in enumerate(islice(lines, _TITLE_LINES), 1):
        for delimiter, cells in delimited.splits(line[:10_000]):
            names = {(_figure(cell) or [column(cell)])[0] for cell in cells}
            lacks = [shown for name, shown in _REQUIRED.items() if name not in names]
            if not lacks:
                return number, delimiter, cells
            missing = min(missing, lacks, key=len)
    raise Refusal(
        f"no column named {' or '.join(missing)}; "
        "the header is series,scenario,kernel,median_ns,mad_ns"
    )


def _figure(cell: str) -> tuple[str, str | None] | None:
    """If this header names the median or the MAD, return which one, and any unit in the name."""
    if not (found := _FIGURE.fullmatch(cell.lower())):
        return None
    unit = time_unit(found[2])
    return (found[1], unit) if unit or not column(found[2]) else None
