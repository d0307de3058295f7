"""Paths as they may be shown to others."""

import os
from pathlib import Path


def nearby(path: Path) -> str | None:
    """The path relative to the current folder, if it lies there and reveals no home folder."""
    here, whole = Path.cwd(), Path(os.path.normpath(path.absolute()))
    if here in Path.home().parents or not whole.is_relative_to(here):
        return None
    return str(whole.relative_to(here))


def public_path(path: Path) -> str:
    """A file elsewhere is shown by its name alone: whoever repeats a run must bring it."""
    return nearby(path) or Path(os.path.normpath(path.absolute())).name
