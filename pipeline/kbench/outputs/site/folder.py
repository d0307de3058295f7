"""The folder of a site, which may hold the user's own files too."""

import re
from collections.abc import Iterable
from pathlib import Path

from kbench.core.errors import UsageError
from kbench.system.files import write_output

_RUN_PAGE = re.compile(r"run-[0-9a-f]{24}\.html")
_HEAD = b' - kbench</title>\n<link rel="icon" href="data:,">'  # every release put this in each page


class SiteFolder:
    def __init__(self, path: Path, names: Iterable[str]) -> None:
        """Refuse, before anything is written, if a file of the user's has one of the `names`."""
        self._path = path
        self._written: set[str] = set()
        path.mkdir(parents=True, exist_ok=True)
        has_site = any(map(_is_our_page, path.glob("*.html")))
        for file in (path / name for name in names):
            ours = _is_our_page(file) if file.suffix == ".html" else has_site
            if not ours and file.exists() and file.stat().st_size:
                raise UsageError(
                    f"the site would replace {file}, which kbench did not make; "
                    "move it away, or choose another --output"
                )

    def put(self, name: str, text: str) -> None:
        file, data = self._path / name, text.encode()
        if not (file.is_file() and file.read_bytes() == data):
            write_output(file, data)
        self._written.add(name)

    def remove_stale_pages(self) -> None:
        """Remove the pages of runs that the store no longer has."""
        for file in self._path.iterdir():
            if _RUN_PAGE.fullmatch(file.name) and file.name not in self._written:
                file.unlink()


def _is_our_page(file: Path) -> bool:
    return file.is_file() and _HEAD in file.read_bytes()
