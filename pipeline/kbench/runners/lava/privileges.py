"""Finds out whether this user can run the installed lava-run, and with which options."""

import os
import secrets
import shutil
import tempfile
from pathlib import Path

from kbench.system import process

LAVA_RUN = "lava-run"
WITHOUT_ROOT = "--skip-sudo-warning"
# lava-run makes a folder here for each job. Newer releases do so whatever they are configured with.
SCRATCH = Path("/var/lib/lava/dispatcher/tmp")


def lava_run_problem() -> tuple[str, str] | None:
    """Return the reason why this user cannot run lava-run and the remedy, or None."""
    if not shutil.which(LAVA_RUN):
        return f"{LAVA_RUN} is not installed", "apt install lava-dispatcher"
    if not user_options():
        return None
    if WITHOUT_ROOT.encode() not in process.run([LAVA_RUN, "--help"]).stdout:
        remedy = "use sudo, or --lava-url, or a LAVA release from December 2024 on"
        return f"this {LAVA_RUN} works only as root", remedy
    if not os.access(SCRATCH, os.W_OK | os.X_OK):
        remedy = f"run `sudo install -d -o $USER {SCRATCH}`, or use sudo or --lava-url"
        return f"{LAVA_RUN} needs to write to {SCRATCH}, and this user may not", remedy
    return None


def user_options() -> tuple[str, ...]:
    """The options that lava-run needs without root. A wrapper that gains root needs none."""
    if os.geteuid() == 0:
        return ()
    with tempfile.TemporaryDirectory(prefix="kbench-lava-") as folder:
        options = [f"--job-id={new_job_id()}", f"--output-dir={folder}", f"--device={os.devnull}"]
        answer = process.run([LAVA_RUN, *options, "--validate", os.devnull])
    return (WITHOUT_ROOT,) if b"should be executed as root" in answer.stdout else ()


def new_job_id() -> str:
    """The id is random, since it names a folder in the shared SCRATCH that lava-run may wipe."""
    return str(secrets.randbelow(10**15))
