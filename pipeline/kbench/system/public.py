"""Paths as they may be shown to others."""

import os
from pathlib import Path


def nearby(path: Path) -> str | None:
    """The way from the present folder, if the path lies in it. That says nothing of this host."""
    here, whole = Path.cwd(), Path(os.path.normpath(path.absolute()))
    if here in Path.home().parents or not whole.is_relative_to(here):
        return None
    return str(whole.relative_to(here))


def public_path(path: Path) -> str:
    """Of a file elsewhere, only the name: whoever repeats a run brings it along."""
    return nearby(path) or Path(os.path.normpath(path.absolute())).name
