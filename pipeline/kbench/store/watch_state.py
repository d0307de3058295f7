"""Which tags `kbench watch` has dealt with.

This lives with the results, so it outlasts the cache. Each tag gets a file of its own, so that
two runners' states merge by copying, as their measurements do.
"""

from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager
from pathlib import Path

import msgspec

from kbench.core.releases import release_key
from kbench.store.codec import read_state
from kbench.system import progress
from kbench.system.files import digest, write_atomic
from kbench.system.locks import locked


class WatchState:
    def __init__(self, results: Path) -> None:
        self._folder = results / "watch"
        self._skipped = self._folder / "skipped.json"

    def turn(self) -> AbstractContextManager[None]:
        """Hold this from listing the tags until the next of them is done."""
        if not (self._folder / ".gitignore").exists():
            write_atomic(self._folder / ".gitignore", "lock\n.*.partial\n")
        return locked(self._folder / "lock", "another kbench watch")

    def begin(self, tags: Mapping[str, str], pushed: Collection[str] = ()) -> None:
        """The first time, note the tags that are there, to skip them. Never skip a pushed one."""
        first = not self._skipped.exists()
        before = tags if first else self._read_skipped()
        skipped = {tag: commit for tag, commit in before.items() if tag not in pushed}
        if first:
            progress.say(f"first watch: skipping the tags that are already there ({len(skipped)})")
        if first or skipped != before:
            write_atomic(self._skipped, _encode(skipped))

    def pending(self, tags: Mapping[str, str]) -> list[str]:
        """Return the new tags in release order. One that has been moved is new again."""
        skipped = self._read_skipped()
        new = (tag for tag, commit in tags.items() if skipped.get(tag) != commit)
        return sorted(
            (tag for tag in new if not self._done(tag, tags[tag]).exists()), key=release_key
        )

    def finish(self, tag: str, commit: str, run_id: str) -> None:
        write_atomic(
            self._done(tag, commit), _encode({"tag": tag, "commit": commit, "run": run_id})
        )

    def fail(self, tag: str, commit: str) -> bool:
        """Note that the tag could not be dealt with, and say whether that has happened before."""
        path = self._folder / "failed" / self._done(tag, commit).name
        if path.exists():
            return True
        write_atomic(path, _encode({"tag": tag, "commit": commit}))
        return False

    def _done(self, tag: str, commit: str) -> Path:
        return self._folder / "done" / f"{digest(tag, commit)}.json"

    def _read_skipped(self) -> dict[str, str]:
        return read_state(self._skipped, dict[str, str], "watch from the present tags on")


def _encode(fields: Mapping[str, str]) -> bytes:
    return msgspec.json.format(msgspec.json.encode(fields, order="sorted")) + b"\n"
