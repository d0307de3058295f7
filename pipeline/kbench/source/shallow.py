"""Git's list of the commits at which a mirror's history is cut off.

A fetch adds the cuts that the server names, even in history that is here already, and git has no
command that takes one back without fetching that history again. So those lines are removed here.
The file is a list of ids, whichever way refs are stored.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kbench.source.repository import Repository
from kbench.system.files import write_atomic


class ShallowFile:
    """The caller must hold the mirror's lock to change the file."""

    def __init__(self, repo: Repository, git_dir: Path) -> None:
        self._repo = repo
        self._path = git_dir / "shallow"

    def read(self) -> set[str]:
        try:
            return set(self._path.read_text().split())
        except FileNotFoundError:
            return set()

    @contextmanager
    def only_growing(self) -> Iterator[None]:
        """Undo a fetch's cuts in history that was here, which another kbench may be searching."""
        cuts = self.read()
        whole = set(self._repo.git("rev-list", "--all").split()) - cuts if cuts else set()
        yield
        self._keep(self.read() - whole)

    def recover(self) -> None:
        """Drop the packs of a killed fetch, whose commits may lack parents and not be cut."""
        if self._path.with_suffix(".lock").exists():
            for mark in list(self._path.parent.glob("objects/pack/*.keep")):
                for file in sorted(mark.parent.glob(f"{mark.stem}.*"), key=lambda f: f == mark):
                    file.unlink()
        for mark in self._path.parent.glob("objects/pack/*.keep"):
            mark.unlink()
        self._keep(self.read())

    def _keep(self, cuts: set[str]) -> None:
        # A server also names cuts that it never sends, and git later fails to undo those.
        cuts = self._repo.present(cuts) if cuts else cuts
        if not cuts:
            self._path.unlink(missing_ok=True)
        elif cuts != self.read():
            write_atomic(self._path, "".join(f"{commit}\n" for commit in sorted(cuts)))
