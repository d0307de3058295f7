"""Small git repositories for the tests of watch, the hook and mailed series."""

import os
import subprocess

from kbench.store.results import Store
from tests.support.waiting import wait_until

_ENV = {"GIT_CONFIG_GLOBAL": os.devnull} | {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "kbench test"), ("EMAIL", "test@example.invalid"))
}


def git(folder, *args):
    """Standard output and error together."""
    command = ["git", "-C", folder, *args]
    env = os.environ | _ENV
    return subprocess.check_output(command, env=env, stderr=subprocess.STDOUT, text=True).strip()


def new_repository(folder, *options):
    folder.mkdir(parents=True)
    git(folder, "init", "--quiet", "--initial-branch=main", *options)
    return folder


def commit(folder, subject, files=None, tag=None):
    for name, content in (files or {}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--allow-empty", "-m", subject)
    if tag:
        git(folder, "tag", "--force", "-m", tag, tag)
    return git(folder, "rev-parse", "HEAD")


def wait_for_runs(results, count, seconds=120):
    """The runs of a watch in the background, once it has finished this many tags."""
    wait_until(lambda: len(list(results.glob("watch/done/*.json"))) >= count, seconds)
    return Store(results).runs()
