"""The build log or console of each commit that failed."""

from pathlib import Path

from kbench.core.errors import KernelError, first_line
from kbench.store.local_paths import without_folders
from kbench.system.files import digest, write_atomic


class FailureLogs:
    """One command keeps one log for each commit and cause of failure: the first.

    A command may try a build again, and parallel jobs then print their lines in another order.
    """

    def __init__(self, results: Path) -> None:
        self.kept: dict[str, str] = {}  # the path in the store of each commit's last failure
        self._names: dict[str, dict[str, str]] = {}  # the same, for each cause
        self._results = results

    def keep(self, commit: str, kind: str, error: KernelError) -> None:
        """See that the failure has a log, and name its file in the error."""
        if not error.log:
            return
        if commit not in self.kept:  # a caller may have dropped a failure that was not the commit's
            self._names[commit] = {}
        names, cause = self._names[commit], kind + first_line(error)
        if cause not in names or not (self._results / names[cause]).exists():
            name = names.get(cause, f"logs/{commit[:12]}-{kind}-{digest(error.log)[:8]}.log")
            text = without_folders(error.log.decode(errors="surrogateescape"))
            write_atomic(self._results / name, text.encode(errors="surrogateescape"))
            names[cause] = name
        self.kept[commit] = names[cause]
        error.args = (f"{error}\nThe whole log is in {self._results / names[cause]}",)
