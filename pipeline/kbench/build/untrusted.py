"""Builds of a stranger's commits. They start from trusted work, and add nothing to it."""

import dataclasses
import errno
import time
from pathlib import Path

import msgspec
from msgspec import Struct

from kbench.build import housekeeping, tree_copy
from kbench.build.blame import build_or_blame
from kbench.build.builder import Builder, Built, in_turn
from kbench.build.cache import BuildCache
from kbench.build.confined import ConfinedMake, CopiedFolder
from kbench.build.folder import PARTS, BuildFolder, is_plain_code
from kbench.build.inputs import Inputs
from kbench.build.job import Job
from kbench.build.leftovers import Misbehaved
from kbench.build.make import Make
from kbench.core.errors import BuildError, HostError, UsageError
from kbench.source.repository import Repository
from kbench.source.trust import Trust
from kbench.system import process, progress, sandbox
from kbench.system.files import digest, write_atomic
from kbench.system.locks import host_lock
from kbench.system.settings import BuildSettings, Variant

_HOST_FAULTS = (
    *(errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EROFS),
    *(errno.ENOMEM, errno.EAGAIN, errno.EMFILE, errno.ENFILE),
)


class _Progress(Struct, frozen=True):
    """What the copy has built since it was restored."""

    base: str
    last: str


class GuardedBuilder(Builder):
    """Builds trusted commits as `Builder` does, and keeps all others apart."""

    def __init__(
        self,
        settings: BuildSettings,
        repo: Repository,
        variant: Variant,
        arch: str,
        align: bool,
        trust: Trust,
    ) -> None:
        super().__init__(settings, repo, variant, arch, align)
        self._trust = trust
        self._apart = BuildCache(settings.cache, digest(self.recipe, "untrusted"), by_content=False)
        self._strangers: dict[str, Built] = {}

    def get(self, commit: str) -> Built:
        if self._trust.trusts(commit):
            return super().get(commit)
        if commit not in self._strangers:
            self._strangers[commit] = self._joined(*self._untrusted(commit))
        return self._strangers[commit]

    def has(self, commit: str) -> bool:
        if self._trust.trusts(commit):
            return super().has(commit)
        return commit in self._strangers or bool(self._apart.by_commit(self._key(commit)))

    def reads_the_host(self, commit: str) -> bool:
        return super().reads_the_host(commit) or self._apart.reads_the_host(self._key(commit))

    def release(self) -> None:
        super().release()
        self._strangers.clear()
        self._apart.close()

    @property
    def _home(self) -> Path:
        """Holds the copy of the build folder, and what kbench knows of it."""
        return self._path.with_name(f"{self._path.name}-untrusted")

    def _copy(self) -> CopiedFolder:
        return CopiedFolder(self._repo, self._home / self._path.name, self._request, self._sources)

    def _make(self, job: Job, folder: BuildFolder) -> Make:
        if not (isinstance(folder, CopiedFolder) or self._trust.trusts(job.commit)):
            raise UsageError(f"{job.name} is untrusted, so none of it is compiled in the work tree")
        return super()._make(job, folder)

    def _bring_tree_to(self, job: Job) -> None:
        """An untrusted commit brings it only as far as its base."""
        if self._trust.trusts(job.commit):
            super()._bring_tree_to(job)
        elif base := self._trust.start_of(job.commit):
            super()._bring_tree_to(self._job(base))

    def _debug_make(self, job: Job, copy: Path) -> Make:
        if self._trust.trusts(job.commit):
            return super()._debug_make(job, copy)
        if self._settings.sandbox != "off":
            sandbox.require(self._settings.cc)
        folder = CopiedFolder(self._repo, copy, self._request, self._sources)
        return self._confined(self._make(job, folder), original=copy)

    def _confined(self, make: Make, original: Path) -> ConfinedMake:
        # No remote cache, no farm, and no objects but those that were copied with the tree.
        alone = dataclasses.replace(make, helpers=(), ccache=make.tree.with_name("ccache"))
        return ConfinedMake(
            **vars(alone),
            original=original,
            sandboxed=self._settings.sandbox != "off",
            timeout=self._settings.build_timeout,
            start=time.monotonic(),
        )

    def _untrusted(self, commit: str) -> tuple[Built, Built]:
        """The kernel and the module."""
        key = self._key(commit)
        if found := self._apart.by_commit(key):
            return found, found
        job, base = self._job(commit), self._trust.start_of(commit)
        if base:
            try:
                super().get(base)
            except BuildError:  # the commit may mend it
                base = None
        wanted = key, job
        kernel, module = self._kernels.by_inputs(*wanted), self._modules.by_inputs(*wanted)
        if kernel and module:
            progress.say(f"{job.name} has the same build inputs as a cached kernel")
            return kernel, module
        with in_turn(self._home):
            # A build can lie about its inputs, so only its own children may rely on them.
            parents = [self._key(parent) for parent in self._repo.parents(commit)]
            if found := self._apart.by_inputs(*wanted, among=[key, *parents]):
                progress.say(f"{job.name} has the same build inputs as its parent")
                return found, found
            try:
                found = self._build_apart(job, base)
            except BuildError as error:
                self._remember(self._apart, job, error, self._copy())
                raise
            housekeeping.trim(self._settings.cache, self._settings.cache_limit_gb)
            return found, found

    def _build_apart(self, job: Job, base: str | None) -> Built:
        if self._settings.sandbox != "off":
            sandbox.require(self._settings.cc)
        self._home.mkdir(mode=0o700, exist_ok=True)
        note = self._home / "progress"
        goes_on = base and self._may_go_on(note, base, job.commit)
        note.unlink(missing_ok=True)
        if not goes_on:
            self._restore(job, base)
        folder = self._copy()
        start = time.monotonic()

        def build() -> tuple[Path, Inputs]:
            try:
                return self._compile(job, folder)
            except BuildError as error:
                job.check_absent(folder.state.inputs, error)
                raise

        def build_sound_commit() -> bool:
            if base:
                progress.say("building its base likewise, to see whether this host can")
                self._restore(job, base)
                self._compile(self._job(base), folder, recompile=True)
            return bool(base)

        try:
            files, inputs = build_or_blame(build, build_sound_commit)
            release = progress.printable(folder.release[:64])
        except (Misbehaved, OSError, UnicodeError, UsageError) as error:
            if isinstance(error, OSError) and error.errno in _HOST_FAULTS:
                raise
            process.remove_tree(folder.path)
            cause = str(error).replace(f"{folder.tree.path}/", "").replace(f"{folder.path}/", "")
            log = error.log if isinstance(error, Misbehaved) else b""
            raise BuildError(f"{job.name} does not build: {cause}", log=log) from None
        job.check_absent(inputs)
        parents = [self._key(parent) for parent in self._repo.parents(job.commit)]
        known = self._kernels.holds_equal(job, files, inputs)
        known = known or self._apart.holds_equal(job, files, inputs, parents)
        self._count(
            job, start, known, "" if self._settings.sandbox == "off" else " in the sandbox,"
        )
        for file in files.iterdir():
            file.chmod(0o755 if file.name == "image" else 0o644)  # no set-user-ID bit
        info = msgspec.structs.replace(self._info(job, files, release), untrusted=True)
        built = self._add(self._apart, job, files, info, inputs)
        if base:
            write_atomic(note, msgspec.json.encode(_Progress(base, job.commit)))
        return built

    def _compile(
        self, job: Job, folder: CopiedFolder, recompile: bool = False
    ) -> tuple[Path, Inputs]:
        with host_lock(alone=False):
            make = dataclasses.replace(self._make(job, folder), recompile=recompile)
            confined = self._confined(make, original=self._path)
            return folder.build(job, confined)

    def _may_go_on(self, note: Path, base: str, commit: str) -> bool:
        """Whether all the untrusted code that has run in the copy is this commit's own too.

        So the patches of a series need not each compile what the first one's header touched.
        """
        try:
            done = msgspec.json.decode(note.read_bytes(), type=_Progress)
        except (FileNotFoundError, msgspec.DecodeError):
            return False
        if done.base != base or not self._repo.find(done.last):
            return False
        earlier = set(self._repo.changed_paths(base, done.last))
        return all(map(is_plain_code, earlier)) and earlier.isdisjoint(
            self._repo.changed_paths(done.last, commit)
        )

    def _restore(self, job: Job, base: str | None) -> None:
        """Bring the trusted work tree to the base, and make the copy equal to it.

        A build can read all that is in the copy, so that holds no objects of other commits.
        """
        with in_turn(self._path), host_lock(alone=False):
            parts: tuple[str, ...] = PARTS
            if base:
                self._build_only(self._job(base))
            elif not (self._path.exists() and self._holds_only(self._trust.start_of(job.commit))):
                progress.say("no trusted tree to start from: `kbench run` on one would leave it")
                parts = ()
            with progress.task("copying the work tree"):
                tree_copy.restore(self._path, parts, self._copy().path, self._home / "stamps")

    def _build_only(self, base: Job) -> None:
        self._trees.take_nearest(base.tree)
        trusted = self._folder()
        if not self._holds_only(base.commit):
            trusted.forget()
        if (trusted.state.built, *trusted.state.commits[-1:]) != (base.commit, base.commit):
            try:
                trusted.build(base, self._make(base, trusted))
            except BuildError as error:
                raise HostError(f"this host has built it before, but {error}") from None

    def _holds_only(self, base: str | None) -> bool:
        """Whether the work tree has objects only of this repository, and of the base's history."""
        commits = self._folder().state.commits
        wanted = "".join(f"{each}\n" for each in (*commits, *([f"^{base}"] if base else [])))
        done = self._repo.try_git("rev-list", "-1", "--stdin", data=wanted.encode())
        return bool(commits) and done.returncode == 0 and not (base and done.stdout)
