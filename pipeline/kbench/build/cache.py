"""Built kernels and modules in the cache, found by commit or by equal inputs."""

import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

from kbench.build.inputs import Inputs
from kbench.build.job import BuildJob
from kbench.build.patches import fixes_digest
from kbench.core.errors import BuildError
from kbench.core.kernel import Kernel
from kbench.core.records import KernelInfo
from kbench.system import progress
from kbench.system.files import digest, digest_files, load, write_atomic
from kbench.system.locks import lock

_RECORD = "entry.json"
_FAILURE_LIFE_S = 24 * 3600


class Built(NamedTuple):
    """A cached kernel or module, and what its build read."""

    kernel: Kernel
    inputs: Inputs


class _BuildRecord(Struct, frozen=True):
    info: KernelInfo
    fixes: str
    inputs: Inputs
    contents: str  # `Inputs.contents` of the tree that it was built from
    names: str  # `BuildJob.names` of that tree
    files_digest: str


class _Failure(Struct, frozen=True):
    message: str
    log: bytes
    inputs: Inputs


class BuildCache:
    """The kernels, or the modules, of one recipe.

    Each build that it returns is locked against eviction until `close`.
    """

    def __init__(
        self,
        cache: Path,
        recipe: str,
        patches: str,
        kind: Literal["kernel", "module"] = "kernel",
        *,
        by_content: bool = True,
    ) -> None:
        """`patches` is a digest of all build fixes, since they decide which a commit gets.

        Without `by_content`, each commit has its own folder, even if its inputs equal another's.
        """
        self.kind = kind
        self.recipe = recipe
        self._patches = patches
        self._by_content = by_content
        self._builds = cache / f"{kind}s"
        self._commits = cache / "commits" / recipe
        self._held: dict[Path, ExitStack] = {}

    def key(self, commit: str) -> str:
        return f"{commit}-{self._patches}"

    def by_commit(self, commit: str) -> Built | None:
        """Raises `BuildError` if the commit has recently failed to build."""
        path = self._commits / f"{self.key(commit)}.failed"
        failure = load(path, _Failure, msgpack=True)
        if failure and not failure.inputs.host_has_changed:
            with suppress(FileNotFoundError):
                if 0 <= time.time() - path.stat().st_mtime < _FAILURE_LIFE_S:
                    error = BuildError(failure.message, log=failure.log)
                    error.is_certain = True
                    raise error
        folder = self._linked(commit)
        found = self._take(folder, commit) if folder else None
        return None if found and found.inputs.host_has_changed else found

    def by_inputs(self, job: BuildJob, among: Sequence[str] = ()) -> Built | None:
        """A build with equal inputs. If `among` names commits, only their builds count."""
        for folder, record in self._records(job, among):
            if record.names == job.names and record.inputs.contents(job.listing) == record.contents:
                return self._take(folder, job.commit)
        return None

    def holds_equal(
        self, job: BuildJob, files: Path, inputs: Inputs, among: Sequence[str] = ()
    ) -> bool:
        """Whether a tree that differs only in files that nothing read has given the same kernel."""
        image = digest_files(files / "image")
        return any(
            record.info.digest == image
            and inputs.read.keys() <= record.inputs.read.keys()
            and record.inputs.contents(job.listing) == record.contents
            for _, record in self._records(job, among)
        )

    def _records(self, job: BuildJob, among: Sequence[str]) -> Iterator[tuple[Path, _BuildRecord]]:
        fixes = fixes_digest(job.fixes)
        folders = map(self._linked, among) if among else self._builds.glob(f"{self.recipe}-*")
        for folder in filter(None, folders):
            record = _load(folder)
            if record and record.fixes == fixes and not record.inputs.host_has_changed:
                yield folder, record

    def add(self, job: BuildJob, files: Path, info: KernelInfo, inputs: Inputs) -> Built:
        """Move the folder `files` into the cache."""
        tree = inputs.contents(job.listing), job.names
        record = _BuildRecord(info, fixes_digest(job.fixes), inputs, *tree, _content(files))
        return self._place(job.commit, files, record)

    def reads_the_host(self, commit: str) -> bool:
        """Whether the commit was built here, and with headers of the host."""
        record = _load(folder) if (folder := self._linked(commit)) else None
        return bool(record and record.inputs.outside)

    def adopt(self, commit: str, files: Path) -> Built | None:
        """Move a build from another machine into the cache, unless it is damaged or outdated."""
        record = _load(files)
        if not record or _content(files) != record.files_digest or record.inputs.host_has_changed:
            return None
        (files / _RECORD).unlink()
        return self._place(commit, files, record)

    def _place(self, commit: str, files: Path, record: _BuildRecord) -> Built:
        tree = record.contents, record.names, record.fixes
        folder = self._folder(digest(*tree) if self._by_content else digest(self.key(commit)))
        self._builds.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(folder, ignore_errors=True)
        shutil.move(files, folder)
        self._hold(folder)
        write_atomic(folder / _RECORD, msgspec.json.encode(record))  # this marks it complete
        self._link(commit, folder)
        return Built(Kernel(record.info, folder), record.inputs)

    def add_failure(self, commit: str, error: BuildError, inputs: Inputs) -> None:
        """Remember the failure, but only if it is certainly the commit's fault."""
        if error.is_certain:
            failure = _Failure(str(error), error.log, Inputs(outside=inputs.outside))
            path = self._commits / f"{self.key(commit)}.failed"
            write_atomic(path, msgspec.msgpack.encode(failure))

    def close(self) -> None:
        while self._held:
            self._held.popitem()[1].close()

    def _folder(self, name: str) -> Path:
        return self._builds / f"{self.recipe}-{name}"

    def _linked(self, commit: str) -> Path | None:
        try:
            name = (self._commits / self.key(commit)).read_text(errors="replace")
        except FileNotFoundError:
            return None
        return self._folder(name) if name.isalnum() else None

    def _link(self, commit: str, folder: Path) -> None:
        write_atomic(self._commits / self.key(commit), folder.name.rpartition("-")[2])

    def _hold(self, folder: Path) -> None:
        held = ExitStack()
        held.enter_context(lock(folder, shared=True))
        if folder in self._held:
            self._held[folder].close()
        self._held[folder] = held
        os.utime(folder)

    def _take(self, folder: Path, commit: str) -> Built | None:
        if not folder.is_dir():
            return None
        try:
            self._hold(folder)
            record = _load(folder)
            if record and _content(folder) == record.files_digest:
                self._link(commit, folder)
                return Built(Kernel(record.info, folder), record.inputs)
        except FileNotFoundError:
            pass
        progress.say(f"the cached {self.kind} of {commit[:12]} is damaged; building it again")
        shutil.rmtree(folder, ignore_errors=True)
        return None


def _content(folder: Path) -> str:
    return digest_files(*sorted(path for path in folder.iterdir() if path.name != _RECORD))


def _load(folder: Path) -> _BuildRecord | None:
    return load(folder / _RECORD, _BuildRecord)
