"""Built kernels and modules in the cache, found by commit or by equal inputs."""

import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from kbench.build.inputs import Inputs
from kbench.build.job import Job
from kbench.build.patches import fixes_digest
from kbench.core.errors import BuildError
from kbench.core.kernel import Kernel
from kbench.core.records import KernelInfo
from kbench.system import progress
from kbench.system.files import digest, digest_files, write_atomic
from kbench.system.locks import lock

_ENTRY = "entry.json"
_FAILURE_LIFE_S = 24 * 3600


class Entry(Struct, frozen=True):
    info: KernelInfo
    fixes: str
    inputs: Inputs
    contents: str  # digests of the tree that it was built from: see `Inputs`
    names: str
    files_digest: str


class _Failure(Struct, frozen=True):
    message: str
    log: bytes
    inputs: Inputs


class BuildCache:
    """The kernels, or the modules, of one recipe.

    Those handed out are locked against eviction until `close`.
    """

    def __init__(
        self,
        cache: Path,
        recipe: str,
        kind: Literal["kernel", "module"] = "kernel",
        *,
        by_content: bool = True,
    ) -> None:
        """Unless `by_content`, no commit's build takes the place of another's with equal inputs."""
        self._by_content = by_content
        self.kind = kind
        self._builds = cache / f"{kind}s"
        self._commits = cache / "commits" / recipe
        self.recipe = recipe
        self._held: dict[Path, ExitStack] = {}

    def by_commit(self, commit: str) -> tuple[Kernel, Inputs] | None:
        path = self._commits / f"{commit}.failed"
        with suppress(FileNotFoundError, msgspec.DecodeError):
            failure = msgspec.msgpack.decode(path.read_bytes(), type=_Failure)
            is_recent = 0 <= time.time() - path.stat().st_mtime < _FAILURE_LIFE_S
            if is_recent and not failure.inputs.host_has_changed:
                error = BuildError(failure.message, log=failure.log)
                error.is_certain = True
                raise error
        folder = self._linked(commit)
        found = self._take(folder, commit) if folder else None
        return None if found and found[1].host_has_changed else found

    def by_inputs(
        self, commit: str, job: Job, among: Sequence[str] = ()
    ) -> tuple[Kernel, Inputs] | None:
        """Any build will do, or only one of the commits `among`."""
        for folder, entry in self._entries(job, among):
            if entry.names == job.names and entry.inputs.contents(job.listing) == entry.contents:
                return self._take(folder, commit)
        return None

    def holds_equal(self, job: Job, files: Path, inputs: Inputs, among: Sequence[str] = ()) -> bool:
        """Whether a tree that differs only in files that nothing read has given the same kernel."""
        image = digest_files(files / "image")
        return any(
            entry.info.digest == image
            and inputs.read.keys() <= entry.inputs.read.keys()
            and entry.inputs.contents(job.listing) == entry.contents
            for _, entry in self._entries(job, among)
        )

    def _entries(self, job: Job, among: Sequence[str]) -> Iterator[tuple[Path, Entry]]:
        fixes = fixes_digest(job.fixes)
        folders = map(self._linked, among) if among else self._builds.glob(f"{self.recipe}-*")
        for folder in filter(None, folders):
            entry = _entry(folder)
            if entry and entry.fixes == fixes and not entry.inputs.host_has_changed:
                yield folder, entry

    def add(
        self, commit: str, job: Job, files: Path, info: KernelInfo, inputs: Inputs
    ) -> tuple[Kernel, Inputs]:
        """Take over the folder `files`."""
        tree = inputs.contents(job.listing), job.names
        entry = Entry(info, fixes_digest(job.fixes), inputs, *tree, _content(files))
        return self._place(commit, files, entry)

    def reads_the_host(self, commit: str) -> bool:
        """Whether the commit was built here, and with headers of the host."""
        entry = _entry(folder) if (folder := self._linked(commit)) else None
        return bool(entry and entry.inputs.outside)

    def adopt(self, commit: str, files: Path) -> tuple[Kernel, Inputs] | None:
        """Take over the copy of another cache's folder, if it is whole."""
        entry = _entry(files)
        if not entry or _content(files) != entry.files_digest or entry.inputs.host_has_changed:
            return None
        (files / _ENTRY).unlink()
        return self._place(commit, files, entry)

    def _place(self, commit: str, files: Path, entry: Entry) -> tuple[Kernel, Inputs]:
        tree = entry.contents, entry.names, entry.fixes
        folder = self._folder(digest(*tree) if self._by_content else digest(commit))
        self._builds.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(folder, ignore_errors=True)
        shutil.move(files, folder)
        self._hold(folder)
        write_atomic(folder / _ENTRY, msgspec.json.encode(entry))  # last: it marks it whole
        self._link(commit, folder)
        return Kernel(entry.info, folder), entry.inputs

    def add_failure(self, commit: str, error: BuildError, inputs: Inputs) -> None:
        """Remember it only if it is certainly the commit's."""
        if error.is_certain:
            failure = _Failure(str(error), error.log, Inputs(outside=inputs.outside))
            write_atomic(self._commits / f"{commit}.failed", msgspec.msgpack.encode(failure))

    def close(self) -> None:
        while self._held:
            self._held.popitem()[1].close()

    def _folder(self, name: str) -> Path:
        return self._builds / f"{self.recipe}-{name}"

    def _linked(self, commit: str) -> Path | None:
        try:
            name = (self._commits / commit).read_text(errors="replace")
        except FileNotFoundError:
            return None
        return self._folder(name) if name.isalnum() else None

    def _link(self, commit: str, folder: Path) -> None:
        write_atomic(self._commits / commit, folder.name.rpartition("-")[2])

    def _hold(self, folder: Path) -> None:
        held = ExitStack()
        held.enter_context(lock(folder, shared=True))
        if folder in self._held:
            self._held[folder].close()
        self._held[folder] = held
        os.utime(folder)

    def _take(self, folder: Path, commit: str) -> tuple[Kernel, Inputs] | None:
        if not folder.is_dir():
            return None
        try:
            self._hold(folder)
            entry = _entry(folder)
            if entry and _content(folder) == entry.files_digest:
                self._link(commit, folder)
                return Kernel(entry.info, folder), entry.inputs
        except FileNotFoundError:
            pass
        progress.say(f"the cached {self.kind} of {commit[:12]} is damaged; building it again")
        shutil.rmtree(folder, ignore_errors=True)
        return None


def _content(folder: Path) -> str:
    return digest_files(*sorted(path for path in folder.iterdir() if path.name != _ENTRY))


def _entry(folder: Path) -> Entry | None:
    try:
        return msgspec.json.decode((folder / _ENTRY).read_bytes(), type=Entry)
    except (OSError, msgspec.DecodeError, UnicodeError):
        return None
