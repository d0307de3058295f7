"""`--notify`: the user's command gets each finding's report. It waits in the store until then."""

import os
import subprocess
import tempfile
from pathlib import Path

from kbench.core.errors import UsageError
from kbench.core.runs import Run
from kbench.jobs.report import ReportRequest, report
from kbench.store.results import Store
from kbench.system import process, progress
from kbench.system.files import write_atomic
from kbench.system.locks import locked
from kbench.system.settings import NotifySettings

_DEADLINE_S = 300


class Outbox:
    def __init__(self, settings: NotifySettings, results: Path) -> None:
        self._settings = settings
        self._store = Store(results)
        self._folder = results / "outbox"
        self._failed: set[Path] = set()

    def add(self, finding: str, run: Run) -> None:
        """Queue a stored run, in place of one that waits under the same name."""
        if self._settings.notify:
            write_atomic(self._folder / f"{finding}.run", run.id)

    def send(self) -> None:
        """If the command fails for a report, that one is not tried again before `end_round`."""
        if not (self._settings.notify and self._folder.exists()):
            return
        with locked(self._folder / "lock", "another kbench to notify"):
            waiting = sorted(self._folder.glob("*.run"), key=lambda path: path.stat().st_mtime_ns)
            for entry in waiting:
                if entry not in self._failed and not self._send(self._settings.notify, entry):
                    self._failed.add(entry)

    def end_round(self) -> bool:
        """Send the rest, and say whether all have gone."""
        self.send()
        failed, self._failed = self._failed, set()
        return not failed

    def _send(self, command: str, entry: Path) -> bool:
        id = entry.read_text(errors="replace")
        with tempfile.TemporaryDirectory(prefix="kbench-notify-") as scratch:
            # The report goes through a file, since git send-email reads its input twice.
            text = Path(scratch, "report")
            request = ReportRequest(format=self._settings.notify_format, output=text, run=id)
            try:
                report(self._store, request)
            except UsageError as error:
                progress.say(f"dropping {entry}: {error}")
                entry.unlink()
                return False
            failure = _run(command, text, {**os.environ, "KBENCH_RUN": id})
        if failure:
            progress.say(f"error: the --notify command {failure}; {entry} waits for the next try")
        else:
            entry.unlink()
            progress.say(f"the --notify command has the report of run {id}")
        return not failure


def _run(command: str, text: Path, env: dict[str, str]) -> str:
    """Run the command, show its output, and return how it failed, or nothing."""
    with text.open("rb") as source, tempfile.TemporaryFile() as said:
        with process.spawn(["/bin/sh", "-c", command], stdin=source, stdout=said, env=env) as child:
            try:
                failure = f"ended with {child.returncode}" if child.wait(_DEADLINE_S) else ""
            except subprocess.TimeoutExpired:
                failure = f"did not end in {progress.duration(_DEADLINE_S)}"
        said.seek(0)
        if output := said.read(10_000).decode(errors="replace").strip():
            progress.say(output)
    return failure
