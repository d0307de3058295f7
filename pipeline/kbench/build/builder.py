"""From a commit to its kernel and module, building only what no earlier build made."""

import dataclasses
import time
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from kbench.build import housekeeping, kconfig
from kbench.build.blame import build_or_blame
from kbench.build.cache import BuildCache
from kbench.build.debug_objects import DebugObjects, compile_for_debugging
from kbench.build.farm import Farm
from kbench.build.folder import BuildFolder
from kbench.build.hidden_headers import possible_hiders
from kbench.build.inputs import Inputs
from kbench.build.kept_trees import KeptTrees
from kbench.build.make import TOOLS, Make, compiler_version, pch_version
from kbench.build.module import sources
from kbench.build.patches import Patched, Patches, fixes_digest
from kbench.build.remote_cache import RemoteCache, binutils_version
from kbench.core.errors import BuildError, HostError
from kbench.core.kernel import Kernel
from kbench.core.records import KernelInfo
from kbench.source.absent import without_absent
from kbench.source.repository import Repository
from kbench.system import process, progress
from kbench.system.files import digest, digest_files, write_atomic
from kbench.system.locks import host_lock, locked
from kbench.system.settings import BuildSettings, Variant

Built = tuple[Kernel, Inputs]

_METHOD = "2"  # raised when a fault of the build is mended, so that nothing it made is reused
_LAST_BUILT = "last-built"
_LANDMARKS = ("Makefile", "net/ipv4/fib_frontend.c")


def in_turn(folder: Path) -> AbstractContextManager[None]:
    """The lock of a build folder."""
    return locked(folder.with_suffix(".lock"), "another kbench to finish its build")


def is_kernel_tree(repo: Repository, commit: str) -> bool:
    found = repo.git("ls-tree", "--full-tree", "--name-only", commit, "--", *_LANDMARKS)
    return len(found.split()) == len(_LANDMARKS)


@dataclass(frozen=True)
class Job:
    commit: str
    name: str
    patched: Patched
    listing: dict[str, str]
    absent: list[str]  # the repository lacks their contents, so they are in no work tree

    def blame_absent(self, error: BuildError, inputs: Inputs | None) -> None:
        """A build that failed, perhaps for want of a file, does not count against the commit."""
        if needed := [
            path
            for path in self.absent
            if not inputs or inputs.may_read(path) or Path(path).name in str(error)
        ]:
            raise HostError(f"{self._lacks(needed)}, which may be why {error}") from error

    def check_absent(self, inputs: Inputs) -> None:
        """A build that passed may still have come out differently for want of a file."""
        if needed := list(filter(inputs.may_read, self.absent)):
            raise HostError(f"{self._lacks(needed)}, which the build may read: clone it again")
        if self.absent:
            progress.say(f"{self._lacks(self.absent)}; the build reads no such file")

    def _lacks(self, paths: list[str]) -> str:
        more = f" and {len(paths) - 1} more" if paths[1:] else ""
        return f"the repository lacks the file {paths[0]}{more} of {self.name}"


class Builder:
    """Builds any commit of a repository with one compiler and one requested config."""

    def __init__(
        self,
        settings: BuildSettings,
        repo: Repository,
        variant: Variant,
        arch: str,
        align: bool = False,
    ) -> None:
        self.builds = 0
        self._settings = settings
        self._repo = repo
        self._ccache = settings.cache.absolute() / "ccache"
        self._arch = arch
        self._align = align
        self._request = kconfig.request(settings, variant, arch)
        self._patches = Patches(settings.patch_dir)
        self._compiler = compiler_version(settings.cc)
        self._requested = digest(arch, kconfig.render(self._request.options), str(align))
        self._pch = pch_version(settings.cc) if settings.headers == "precompiled" else ""
        self._tree_name = digest(self._requested, self._compiler, self._pch, _METHOD)
        # A kernel is cached with the fixes that it got, so it outlives an edit to any other fix.
        self._kernels = BuildCache(settings.cache, self._tree_name)
        self._sources = sources(settings.probes, settings.probe_files)
        module_name = digest(self._tree_name, *self._sources, *self._sources.values())
        self._modules = BuildCache(settings.cache, module_name, "module")
        # With the commit, this decides the kernel, the module and what is said of their config.
        theirs = [kconfig.render(self._request.theirs)] if self._request.theirs else []
        self.recipe = digest(module_name, self._patches.digest, *theirs)
        self._remote = RemoteCache(settings.remote_cache) if settings.remote_cache else None
        self._farm = Farm(settings.build_with, settings.cc) if settings.build_with else None
        self._known: dict[str, Built] = {}

    def get(self, commit: str) -> tuple[Kernel, Inputs]:
        if commit not in self._known:
            module = self._modules.by_commit(self._key(commit))
            kernel = self._kernels.by_commit(self._key(commit))
            both = (kernel, module) if kernel and module else self._find_or_build(commit)
            self._known[commit] = self._joined(*both)
            if self._remote:
                self._remote.offer(self._kernels, self._key(commit), both[0][0])
                self._remote.offer(self._modules, self._key(commit), both[1][0])
        return self._known[commit]

    def has(self, commit: str) -> bool:
        """Whether `get` would build nothing."""
        caches = self._kernels, self._modules
        return commit in self._known or all(each.by_commit(self._key(commit)) for each in caches)

    @contextmanager
    def debug_objects(
        self, commit: str, symbols: Collection[str], *, build: bool
    ) -> Iterator[DebugObjects]:
        """Those that define the symbols. With `build`, the work tree first builds the commit."""
        inputs, job = self.get(commit)[1], self._job(commit)
        with (
            in_turn(self._path),
            host_lock(alone=False),
        ):
            if build:
                self._bring_tree_to(job)
            else:
                self._trees.take_nearest(job.patched.tree, or_empty=False)
            make = self._debug_make(job, self._path / "debug")
            with compile_for_debugging(
                self._repo, job.patched.tree, inputs, self._sources, self._path, make, symbols
            ) as objects:
                yield objects

    def _bring_tree_to(self, job: Job) -> None:
        self._trees.take_nearest(job.patched.tree)
        folder = self._folder()
        folder.build(job.name, job.patched.tree, job.listing, self._make(job, folder))
        write_atomic(folder.path / _LAST_BUILT, job.commit)

    def _debug_make(self, job: Job, copy: Path) -> Make:
        return dataclasses.replace(self._make(job, self._folder()), tree=copy / "linux")

    @property
    def is_warm(self) -> bool:
        """Whether a work tree has built a commit of this repository, to start from."""
        return self._built_before() is not None

    def _built_before(self) -> str | None:
        return next(filter(None, map(self._last_built, self._trees.folders)), None)

    @property
    def _trees(self) -> KeptTrees:
        return KeptTrees(self._repo, self._path, self._ccache, self._settings.cache_limit_gb)

    @property
    def _path(self) -> Path:
        return housekeeping.trees_folder(self._settings.cache) / self._tree_name

    def _folder(self) -> BuildFolder:
        return BuildFolder(self._repo, self._path, self._request, self._ccache, self._sources)

    def _last_built(self, folder: Path) -> str | None:
        note = folder / _LAST_BUILT
        return self._repo.find(note.read_text(errors="replace")) if note.exists() else None

    def release(self) -> None:
        """Let the cache evict the kernels handed out so far."""
        self._known.clear()
        self._kernels.close()
        self._modules.close()

    def _key(self, commit: str) -> str:
        return f"{commit}-{self._patches.digest}"

    def _job(self, commit: str) -> Job:
        name = self._repo.describe(commit).name
        if not is_kernel_tree(self._repo, commit):
            raise BuildError(f"{name} is not a Linux tree")
        tree, absent = without_absent(self._repo, commit)
        patched = self._patches.apply(self._repo, tree)
        return Job(commit, name, patched, self._repo.listing(patched.tree) | absent, list(absent))

    def _find_or_build(self, commit: str) -> tuple[Built, Built]:
        """The kernel and the module."""
        job = self._job(commit)
        name, patched = job.name, job.patched
        with in_turn(self._path):
            wanted = self._key(commit), job.listing, fixes_digest(patched.fixes)
            kernel, module = self._kernels.by_inputs(*wanted), self._modules.by_inputs(*wanted)
            if kernel and module:
                progress.say(f"{name} has the same build inputs as a cached kernel")
                return kernel, module
            if self._remote:
                kernel = kernel or self._remote.fetch(self._kernels, self._key(commit))
                module = module or self._remote.fetch(self._modules, self._key(commit))
                if kernel and module:
                    progress.say(f"took {name} from the remote cache")
                    housekeeping.trim(self._settings.cache, self._settings.cache_limit_gb)
                    return kernel, module
            for tool in TOOLS:
                process.require(tool)
            self._trees.take_nearest(patched.tree)
            folder = self._folder()

            def build() -> tuple[Built, Built]:
                try:
                    if kernel:
                        return kernel, self._build_module(job, folder, kernel)
                    return self._build(job, folder)
                except BuildError as error:
                    job.blame_absent(error, folder.hidden_headers.last_inputs())
                    raise

            try:
                with host_lock(alone=False):
                    both = build_or_blame(build, lambda: self._build_sound_commit(folder))
            except BuildError as error:
                # With the module, since an edit to that may mend it.
                self._modules.add_failure(self._key(commit), error)
                raise
            write_atomic(folder.path / _LAST_BUILT, commit)
            housekeeping.trim(self._settings.cache, self._settings.cache_limit_gb)
            return both

    def _build_sound_commit(self, folder: BuildFolder) -> bool:
        """Go back to one that has been built, really compiling all that differs."""
        commit = self._built_before() or next(reversed(self._known), None)
        if commit:
            job = self._job(commit)
            progress.say(f"building {job.name} again, to see whether this host still can")
            make = dataclasses.replace(self._make(job, folder), recompile=True)
            folder.build(job.name, job.patched.tree, job.listing, make)
        return bool(commit)

    def _make(self, job: Job, folder: BuildFolder) -> Make:
        settings = self._settings
        # Other machines have seen other headers hide, and may have another assembler.
        shared = digest(binutils_version(), *possible_hiders(job.listing)) if self._remote else ""
        return Make(
            tree=folder.tree.path,
            arch=self._arch,
            cc=process.require(settings.cc) if "/" in settings.cc else settings.cc,
            jobs=settings.jobs,
            ccache=self._ccache,
            ccache_limit_gb=settings.cache_limit_gb * housekeeping.CCACHE_SHARE,
            fixes=job.patched.fixes,
            align=self._align,
            pch=self._pch,
            ccache_namespace=lambda: folder.hidden_headers.namespace() + shared,
            helpers=[each.for_make for each in (self._remote, self._farm) if each],
        )

    def _build(self, job: Job, folder: BuildFolder) -> tuple[Built, Built]:
        start, make = time.monotonic(), self._make(job, folder)
        files, inputs = folder.build(job.name, job.patched.tree, job.listing, make)
        job.check_absent(inputs)
        self.builds += 1
        progress.say(f"built {job.name} in {progress.duration(time.monotonic() - start)}")
        info = self._info(job, files, folder.release)
        (files / "kbench.ko").unlink()
        return (
            self._add(self._kernels, job, files, info, inputs),
            self._add(self._modules, job, folder.module_files(), info, inputs),
        )

    def _info(self, job: Job, files: Path, release: str) -> KernelInfo:
        return KernelInfo(
            release=release,
            digest=digest_files(files / "image"),
            config_hash=digest_files(files / "config"),
            requested_config=self._requested,
            compiler=self._compiler,
            patches=tuple(fix.name for fix in job.patched.fixes),
        )

    def _build_module(self, job: Job, folder: BuildFolder, cached: Built) -> Built:
        (kernel, inputs), make = cached, self._make(job, folder)
        tree = job.patched.tree
        inputs = folder.build_module(job.name, tree, job.listing, make, kernel.folder, inputs)
        job.check_absent(inputs)
        return self._add(self._modules, job, folder.module_files(), kernel.info, inputs)

    def _add(
        self, cache: BuildCache, job: Job, files: Path, info: KernelInfo, inputs: Inputs
    ) -> Built:
        fixes = fixes_digest(job.patched.fixes)
        return cache.add(self._key(job.commit), files, info, inputs, job.listing, fixes)

    def _joined(self, cached_kernel: Built, cached_module: Built) -> Built:
        """The module's inputs include the kernel's."""
        (kernel, _), (module, inputs) = cached_kernel, cached_module
        # These are not cached: configs that differ only in what kbench forces share a kernel.
        final = kconfig.read(kernel.config) if self._request.theirs else {}
        info = replace(
            kernel.info,
            digest=digest_files(kernel.image, module.module),
            headers="precompiled" if self._pch else "plain",
            forced=self._request.forced(final),
            lost=self._request.lost(final),
        )
        return Kernel(info, kernel.folder, module.folder), inputs
