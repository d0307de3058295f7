"""What a tree's own store takes over from the one that earlier releases shared among all trees."""

import shlex
from collections.abc import Mapping
from pathlib import Path

import msgspec

from kbench.source.mirror import open_repository
from kbench.source.repository import Repository
from kbench.store.codec import read_state
from kbench.store.results import Store
from kbench.system import progress
from kbench.system.files import write_atomic
from kbench.system.settings import Settings

_SKIPPED = "watch/skipped.json"


def mention_runs(settings: Settings, *, always: bool) -> None:
    """A run does not say which tree it is of, so the runs stay where they are."""
    shared = settings.shared_store
    if shared and _has_runs(shared) and (always or not _has_runs(settings.results)):
        progress.say(
            f"this tree's results are in {settings.results}; to read the earlier runs, which all "
            f"trees shared, give --results {shlex.quote(str(shared))}"
        )


def take_over_watch(settings: Settings) -> None:
    """Copy only what is about this tree's tags, since the state is pushed with the results."""
    shared, own = settings.shared_store, settings.results
    if not shared or not (shared / _SKIPPED).exists() or (own / _SKIPPED).exists():
        return
    repo = open_repository(settings.repo, settings.cache)
    tags = repo.tags()
    skipped = dict(read_state(shared / _SKIPPED, dict[str, str]).items() & tags.items())
    files = [path for path in shared.glob("watch/*/*.json") if _is_about(path, tags)]
    if skipped or files:
        for path in files:
            write_atomic(own / path.relative_to(shared), path.read_bytes())
        _take_over_findings(repo, shared, own)
        write_atomic(own / _SKIPPED, msgspec.json.encode(skipped, order="sorted"))
        progress.say(f"going on from the watch in {shared}")


def take_over_checks(settings: Settings) -> None:
    shared, own = settings.shared_store, settings.results
    if not shared or not (shared / "patchwork").exists():
        return
    for path in shared.glob("patchwork/*/*.json"):
        if not (copy := own / path.relative_to(shared)).exists():
            write_atomic(copy, path.read_bytes())
    if any(shared.glob("outbox/*.run")):
        _take_over_findings(open_repository(settings.repo, settings.cache), shared, own)


def _take_over_findings(repo: Repository, shared: Path, own: Path) -> None:
    """Move this tree's findings that still wait for --notify, and copy their runs."""
    waiting = {path.read_text(errors="replace"): path for path in shared.glob("outbox/*.run")}
    old, new = Store(shared), Store(own)
    for run in old.runs() if waiting else ():
        if run.id in waiting and run.head and repo.find(run.head):
            for measurement in filter(None, map(old.measurement, run.measurement_ids)):
                new.add(measurement)
            new.add_run(run)
            write_atomic(own / waiting[run.id].relative_to(shared), run.id)
            waiting[run.id].unlink()


def _has_runs(store: Path) -> bool:
    return any(store.glob("*runs/*.json"))


def _is_about(path: Path, tags: Mapping[str, str]) -> bool:
    entry = read_state(path, dict[str, str])
    return (entry.get("tag"), entry.get("commit")) in tags.items()
