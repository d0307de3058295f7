"""Builds untrusted commits. They start from a copy of trusted work, and add nothing to it."""

import dataclasses
import errno
import time
from pathlib import Path

import msgspec
from msgspec import Struct

from kbench.build import tree_copy
from kbench.build.blame import build_or_blame
from kbench.build.builder import Builder, lock_folder
from kbench.build.cache import BuildCache, Built
from kbench.build.confined import ConfinedMake, UntrustedTree
from kbench.build.folder import PARTS, BuildFolder, is_plain_code
from kbench.build.inputs import Inputs
from kbench.build.job import BuildJob
from kbench.build.leftovers import LimitBroken
from kbench.build.make import Make
from kbench.core.errors import BuildError, HostError, UsageError
from kbench.source.repository import Repository, as_lines
from kbench.source.trust import Trust
from kbench.system import process, progress, sandbox
from kbench.system.files import digest, load, write_atomic
from kbench.system.locks import host_lock
from kbench.system.settings import BuildSettings, Variant

_HOST_FAULTS = (
    *(errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EROFS),
    *(errno.ENOMEM, errno.EAGAIN, errno.EMFILE, errno.ENFILE),
)


class _LastBuild(Struct, frozen=True):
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
        self._sandboxed = settings.sandbox != "off"
        self._untrusted_cache = BuildCache(
            settings.cache, digest(self.recipe, "untrusted"), self._patches.digest, by_content=False
        )
        self._known_untrusted: dict[str, Built] = {}

    def get(self, commit: str) -> Built:
        if self._trust.trusts(commit):
            return super().get(commit)
        if commit not in self._known_untrusted:
            self._known_untrusted[commit] = self._joined(*self._find_or_build_untrusted(commit))
        return self._known_untrusted[commit]

    def has(self, commit: str) -> bool:
        if self._trust.trusts(commit):
            return super().has(commit)
        return commit in self._known_untrusted or bool(self._untrusted_cache.by_commit(commit))

    def reads_the_host(self, commit: str) -> bool:
        return super().reads_the_host(commit) or self._untrusted_cache.reads_the_host(commit)

    def release(self) -> None:
        super().release()
        self._known_untrusted.clear()
        self._untrusted_cache.close()

    @property
    def _home(self) -> Path:
        """The folder with the copy of the build folder, and kbench's records of that copy."""
        return self._path.with_name(f"{self._path.name}-untrusted")

    @property
    def _copy(self) -> BuildFolder:
        tree = UntrustedTree(self._repo, self._home / self._path.name)
        return BuildFolder(self._repo, tree, self._request, self._sources)

    def _make(self, job: BuildJob) -> Make:
        if not self._trust.trusts(job.commit):
            raise UsageError(f"{job.name} is untrusted, so none of it is compiled in the work tree")
        return super()._make(job)

    def _bring_tree_to(self, job: BuildJob) -> None:
        """For an untrusted commit, the work tree builds only its base."""
        if self._trust.trusts(job.commit):
            super()._bring_tree_to(job)
        elif base := self._trust.start_of(job.commit):
            super()._bring_tree_to(self._job(base))

    def _debug_make(self, job: BuildJob, copy: Path) -> Make:
        if self._trust.trusts(job.commit):
            return super()._debug_make(job, copy)
        self._require_sandbox()
        return self._confined_make(job, copy, original=copy)

    def _require_sandbox(self) -> None:
        if self._sandboxed:
            sandbox.require(self._settings.cc)

    def _confined_make(self, job: BuildJob, copy: Path, original: Path) -> ConfinedMake:
        # It gets no remote cache, no farm, and only the objects that were copied with the tree.
        alone = dataclasses.replace(
            super()._make(job), tree=copy / "linux", ccache=copy / "ccache", remote_services=()
        )
        return ConfinedMake(
            **vars(alone),
            original=original,
            sandboxed=self._sandboxed,
            timeout=self._settings.build_timeout,
            start=time.monotonic(),
        )

    def _find_or_build_untrusted(self, commit: str) -> tuple[Built, Built]:
        """Returns the kernel and the module. An untrusted build keeps both in one folder."""
        if found := self._untrusted_cache.by_commit(commit):
            return found, found
        job, base = self._job(commit), self._trust.start_of(commit)
        if base:
            try:
                super().get(base)
            except BuildError:  # the commit may fix its base's build
                base = None
        kernel, module = self._by_inputs(job)
        if kernel and module:
            return kernel, module
        with lock_folder(self._home):
            # A build can lie about its inputs, so only its own children may rely on them.
            if found := self._untrusted_cache.by_inputs(job, [commit, *self._repo.parents(commit)]):
                progress.say(f"{job.name} has the same build inputs as its parent")
                return found, found
            with self._noting_failure(self._untrusted_cache, job, self._copy):
                found = self._build_in_copy(job, base)
            self._trim_cache()
            return found, found

    def _build_in_copy(self, job: BuildJob, base: str | None) -> Built:
        self._require_sandbox()
        self._home.mkdir(mode=0o700, exist_ok=True)
        note, folder = self._home / "progress", self._copy
        goes_on = base and self._may_go_on(load(note, _LastBuild), base, job.commit)
        note.unlink(missing_ok=True)
        if not goes_on:
            self._restore(job, base)
        start = time.monotonic()

        def build_good_commit() -> bool:
            if base:
                progress.say("building its base likewise, to see whether this host can")
                self._restore(job, base)
                self._compile(self._job(base), recompile=True)
            return bool(base)

        try:
            files, inputs = build_or_blame(lambda: self._compile(job), build_good_commit)
            release = progress.printable(folder.release[:64])
        except (LimitBroken, OSError, UnicodeError, UsageError) as error:
            if isinstance(error, OSError) and error.errno in _HOST_FAULTS:
                raise
            process.remove_tree(folder.path)
            cause = str(error).replace(f"{folder.tree.path}/", "").replace(f"{folder.path}/", "")
            log = error.log if isinstance(error, LimitBroken) else b""
            raise BuildError(f"{job.name} does not build: {cause}", log=log) from None
        job.check_absent(inputs)
        parents = self._repo.parents(job.commit)
        known = self._kernels.holds_equal(job, files, inputs)
        known = known or self._untrusted_cache.holds_equal(job, files, inputs, parents)
        self._count(job, start, known, " in the sandbox," if self._sandboxed else "")
        for file in files.iterdir():
            file.chmod(0o755 if file.name == "image" else 0o644)  # no set-user-ID bit
        info = msgspec.structs.replace(self._info(job, files, release), untrusted=True)
        built = self._untrusted_cache.add(job, files, info, inputs)
        if base:
            write_atomic(note, msgspec.json.encode(_LastBuild(base, job.commit)))
        return built

    def _compile(self, job: BuildJob, recompile: bool = False) -> tuple[Path, Inputs]:
        with host_lock(alone=False):
            make = self._confined_make(job, self._copy.path, original=self._path)
            return self._copy.build(job, dataclasses.replace(make, recompile=recompile))

    def _may_go_on(self, done: _LastBuild | None, base: str, commit: str) -> bool:
        """Whether this commit also holds all the untrusted code that has run in the copy.

        Then the patches of a series need not each recompile what the first one's header touched.
        """
        if not (done and done.base == base and self._repo.find(done.last)):
            return False
        earlier = set(self._repo.changed_paths(base, done.last))
        later = self._repo.changed_paths(done.last, commit)
        return all(map(is_plain_code, earlier)) and earlier.isdisjoint(later)

    def _restore(self, job: BuildJob, base: str | None) -> None:
        """Bring the trusted work tree to the base, and make the copy equal to it.

        A build can read all that is in the copy, so it must hold no objects of other commits.
        """
        with lock_folder(self._path), host_lock(alone=False):
            parts: tuple[str, ...] = PARTS
            if base:
                self._build_only(self._job(base))
            elif not (self._path.exists() and self._holds_only(self._trust.start_of(job.commit))):
                progress.say("no trusted tree to start from: `kbench run` on one would leave it")
                parts = ()
            with progress.task("copying the work tree"):
                tree_copy.restore(self._path, parts, self._copy.path, self._home / "stamps")

    def _build_only(self, base: BuildJob) -> None:
        self._trees.take_nearest(base.tree)
        trusted = self._folder
        if not self._holds_only(base.commit):
            trusted.forget()
        if (trusted.state.built, *trusted.state.commits[-1:]) != (base.commit, base.commit):
            try:
                trusted.build(base, self._make(base))
            except BuildError as error:
                raise HostError(f"this host has built it before, but {error}") from None

    def _holds_only(self, base: str | None) -> bool:
        """Whether the work tree has objects only of this repository, and of the base's history."""
        commits = self._folder.state.commits
        wanted = as_lines([*commits, f"^{base}"] if base else commits)
        done = self._repo.try_git("rev-list", "-1", "--stdin", data=wanted)
        return bool(commits) and done.returncode == 0 and not (base and done.stdout)
