"""Lists the mails or patches in a folder, and refuses it if any other file holds a patch."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from kbench.inputs.mailboxes import BadSeries
from kbench.system.text import decode

_MAILDIR = ("cur", "new")
_PATCHES = (".patch", ".diff", ".cover")
_MAILS = (".eml", ".mbox", ".mbx")
_PACKED = re.compile(r"\.(gz|bz2|xz|zst)$")
_BACKUP = re.compile(r"(~|\.orig|\.bak)$")
_PATCH = re.compile(rb"^(diff --git |@@ -\d|\*{15}\s*\n\*\*\* \d|Subject: *\[.*PATCH)", re.M)
_HEAD_BYTES = 1 << 20
_COMMENT = re.compile(r"(?:^|\s)#")
_APPLY_OPTION = re.compile(r"-p\d{1,2}|-R")


@dataclass(frozen=True)
class PatchFolder:
    path: Path
    kind: Literal["quilt", "maildir", "mails", "patches"]
    files: list[tuple[Path, tuple[str, ...]]]  # in order, each with its options for `git apply`
    notes: list[str] = field(default_factory=list)


def open_folder(path: Path) -> PatchFolder | None:
    """`path` may be a folder or its quilt `series` file. Return None for any other file."""
    if not path.is_dir():
        return _quilt(path) if path.name == "series" and not _holds_patch(path) else None
    if (path / "series").is_file():
        return _quilt(path / "series")
    if any((path / name).is_dir() for name in _MAILDIR):
        files = sorted(file for name in _MAILDIR for file in path.glob(f"{name}/[!.]*"))
        _refuse_others(path, {*files, *path.glob("tmp/*")}, "a Maildir's mails are in cur and new")
        return PatchFolder(path, "maildir", [(file, ()) for file in files])
    files = sorted(file for file in path.glob("[!.]*") if _suffix(file) in _PATCHES + _MAILS)
    _refuse_others(
        path,
        set(files),
        "only the folder's own *.patch, *.diff, *.eml and *.mbox are read, unless a file named "
        "series lists the patches in order",
    )
    saved = any(_suffix(file) in _MAILS for file in files)
    return PatchFolder(path, "mails" if saved else "patches", [(file, ()) for file in files])


def _quilt(series: Path) -> PatchFolder:
    folder, data = series.parent, _head(series)
    if len(data) == _HEAD_BYTES:
        raise BadSeries(f"{series}: too large for a list of patches")
    files, disabled = [], []
    for number, line in enumerate(decode(data).splitlines(), 1):
        entry, *comment = _COMMENT.split(line, maxsplit=1)
        if not entry.strip():
            disabled += "".join(comment).lstrip("#").split()[:1]
            continue
        name, *options = entry.split()
        place = f"{series}: line {number}"
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise BadSeries(f"{place}: {name[:200]!r} is outside the folder")
        if not (folder / name).is_file():
            raise BadSeries(f"{place}: there is no file {name[:200]!r}")
        if unknown := [each for each in options if not _APPLY_OPTION.fullmatch(each)]:
            raise BadSeries(f"{place}: only -pN and -R may follow a name, not {unknown[0][:40]!r}")
        files.append((folder / name, tuple(each for each in options if each != "-p1")))
    listed = {file for file, _ in files}
    left_out = sorted({folder / name for name in disabled} & set(_walk(folder)) - listed)
    advice = "series does not list it; add its name there, after a # to leave it out"
    _refuse_others(folder, {*listed, *left_out}, advice)
    notes = [f"Commented out in series: {file.relative_to(folder)}" for file in left_out]
    return PatchFolder(folder, "quilt", files, notes)


def _refuse_others(folder: Path, known: set[Path], why: str) -> None:
    """Refuse a patch outside `known`, unless it is an editor's backup of a known file."""
    same = {os.path.realpath(file) for file in known}
    for file in _walk(folder):
        if {os.path.realpath(name) for name in (file, _BACKUP.sub("", str(file)))} & same:
            continue
        if _suffix(file) in _PATCHES + _MAILS or _holds_patch(file):
            raise BadSeries(f"{file} holds a patch that would be left out: {why}")


def _walk(folder: Path) -> Iterator[Path]:
    """Yield all files below a folder, except hidden ones such as those of git and quilt."""
    waiting, seen = [folder], {folder.resolve()}
    while waiting:
        for each in sorted(waiting.pop().iterdir()):
            if each.name.startswith("."):
                continue
            if not each.is_dir():
                yield each
            elif each.resolve() not in seen:
                seen.add(each.resolve())
                waiting.append(each)


def _suffix(file: Path) -> str:
    return Path(_PACKED.sub("", file.name.lower())).suffix


def _holds_patch(file: Path) -> bool:
    return file.is_file() and bool(_PATCH.search(_head(file).replace(b"\0", b"")))


def _head(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(_HEAD_BYTES)
