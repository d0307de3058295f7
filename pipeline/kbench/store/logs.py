"""The build log or console of each commit that failed."""

from pathlib import Path

from kbench.core.errors import KernelError
from kbench.store.local_paths import without_folders
from kbench.system.files import digest, write_atomic


class FailureLogs:
    def __init__(self, results: Path) -> None:
        self.kept: dict[str, str] = {}  # by commit, the path within the store
        self._results = results

    def keep(self, commit: str, kind: str, error: KernelError) -> None:
        """Write the error's log to a file, and name the file in the error."""
        if error.log:
            self.kept[commit] = name = f"logs/{commit[:12]}-{kind}-{digest(error.log)[:8]}.log"
            text = without_folders(error.log.decode(errors="surrogateescape"))
            write_atomic(self._results / name, text.encode(errors="surrogateescape"))
            error.args = (f"{error}\nThe whole log is in {self._results / name}",)
