"""The files through which a step answers GitHub Actions."""

import os
from collections.abc import Sequence
from pathlib import Path

from kbench.core.runs import Run
from kbench.outputs import markdown
from kbench.outputs.points import Result
from kbench.system.files import write_output

_SUMMARY_LIMIT = 1 << 20


def add_summary(runs: Sequence[Run], history: Sequence[Result]) -> None:
    """GitHub drops a whole summary that is too long, so the runs share what room is left."""
    if not (runs and (path := os.environ.get("GITHUB_STEP_SUMMARY"))):
        return
    summary = Path(path)
    used = summary.stat().st_size if summary.exists() else 0
    if (room := (_SUMMARY_LIMIT - used) // len(runs) - 1) > 0:
        text = "".join(f"\n{markdown.render(run, history, room)}" for run in runs)
        write_output(summary, text, append=True)


def set_output(name: str, value: bool) -> None:
    if path := os.environ.get("GITHUB_OUTPUT"):
        write_output(Path(path), f"{name}={str(value).lower()}\n", append=True)
