"""Reads what GitHub Actions says about the event that started this workflow."""

import os
import re
from pathlib import Path

import msgspec
from msgspec import Struct

from kbench.core.errors import UsageError


class _Owner(Struct):
    login: str


class _HeadRepository(Struct):
    owner: _Owner


class WorkflowRun(Struct):
    """What GitHub itself says of a finished run. Unlike the run's artifact, it can be trusted."""

    event: str
    head_sha: str
    head_branch: str
    head_repository: _HeadRepository


class _Event(Struct):
    workflow_run: WorkflowRun


def workflow_run() -> WorkflowRun:
    path = os.environ.get("GITHUB_EVENT_PATH")
    if not path:
        raise UsageError("--workflow-run needs GITHUB_EVENT_PATH, which GitHub Actions sets")
    try:
        return msgspec.json.decode(Path(path).read_bytes(), type=_Event).workflow_run
    except (OSError, msgspec.DecodeError) as error:
        raise UsageError(f"{path} is no workflow_run event: {error}") from None


def origin(repository: str) -> tuple[str | None, str | None]:
    """Return the commit and the user of this workflow run, if it belongs to that repository."""
    if os.environ.get("GITHUB_REPOSITORY", "").lower() != repository.lower():
        return None, None
    commit = re.fullmatch(r"[0-9a-f]{40,64}", os.environ.get("GITHUB_SHA", ""))
    person = re.fullmatch(r"[\w-]{1,39}", os.environ.get("GITHUB_ACTOR", ""), re.ASCII)  # not a bot
    return commit[0] if commit else None, person[0] if person else None
