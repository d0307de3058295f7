"""From a commit to its kernel and module, building only what no earlier build made."""

import dataclasses
import time
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from msgspec.structs import replace

from kbench.build import housekeeping, kconfig, toolchain
from kbench.build.blame import build_or_blame
from kbench.build.cache import BuildCache
from kbench.build.debug_objects import DebugObjects, compile_for_debugging
from kbench.build.farm import Farm
from kbench.build.folder import BuildFolder
from kbench.build.inputs import Inputs
from kbench.build.job import Job
from kbench.build.kept_trees import KeptTrees
from kbench.build.make import Make, pch_version
from kbench.build.module import sources
from kbench.build.patches import Patches
from kbench.build.remote_cache import RemoteCache
from kbench.build.state import TreeState
from kbench.core.errors import BuildError
from kbench.core.kernel import Kernel
from kbench.core.machines import UML
from kbench.core.records import KernelInfo
from kbench.source.repository import Repository
from kbench.system import process, progress
from kbench.system.files import digest, digest_files
from kbench.system.locks import host_lock, locked
from kbench.system.settings import BuildSettings, Variant

Built = tuple[Kernel, Inputs]

_METHOD = "3"  # raised when a fault of the build is mended, so that nothing it made is reused


def in_turn(folder: Path) -> AbstractContextManager[None]:
    """The lock of a build folder."""
    return locked(folder.with_suffix(".lock"), "another kbench to finish its build")


class Builder:
    """Builds any commit of a repository with one toolchain and one requested config."""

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
        self._arch = arch
        self._align = align
        self._request = kconfig.request(settings, variant, arch)
        self._patches = Patches(settings.patch_dir)
        self._toolchain = toolchain.identify(settings.cc, settings.cache)
        self._requested = digest(arch, kconfig.render(self._request.options), str(align))
        self._pch = pch_version(settings.cc) if settings.headers == "precompiled" else ""
        self._tools = digest(self._toolchain.compiler, self._toolchain.digest, _METHOD)
        self._tree_name = digest(self._requested, self._tools, self._pch)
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

    def reads_the_host(self, commit: str) -> bool:
        """If so, the commit and the recipe are not all that decides the kernel."""
        return self._modules.reads_the_host(self._key(commit))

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
                self._trees.take_nearest(job.tree, or_empty=False)
            make = self._debug_make(job, self._path / "debug")
            with compile_for_debugging(
                self._repo, job.tree, inputs, self._sources, self._path, make, symbols
            ) as objects:
                yield objects

    def _bring_tree_to(self, job: Job) -> None:
        self._trees.take_nearest(job.tree)
        folder = self._folder()
        folder.build(job, self._make(job, folder))

    def _debug_make(self, job: Job, copy: Path) -> Make:
        return dataclasses.replace(self._make(job, self._folder()), tree=copy / "linux")

    @property
    def is_warm(self) -> bool:
        """Whether a work tree has built a commit of this repository, to start from."""
        return self._built_before() is not None

    def _built_before(self) -> str | None:
        commits = filter(None, (TreeState.load(each).built for each in self._trees.folders))
        return next(filter(None, map(self._repo.find, commits)), None)

    @property
    def _trees(self) -> KeptTrees:
        return KeptTrees(self._repo, self._path, self._settings.cache_limit_gb)

    @property
    def _path(self) -> Path:
        return housekeeping.trees_folder(self._settings.cache) / self._tree_name

    def _folder(self) -> BuildFolder:
        return BuildFolder(self._repo, self._path, self._request, self._sources)

    def release(self) -> None:
        """Let the cache evict the kernels handed out so far."""
        self._known.clear()
        self._kernels.close()
        self._modules.close()

    def _key(self, commit: str) -> str:
        return f"{commit}-{self._patches.digest}"

    def _job(self, commit: str) -> Job:
        return Job.of(self._repo, commit, self._patches)

    def _find_or_build(self, commit: str) -> tuple[Built, Built]:
        """The kernel and the module."""
        job = self._job(commit)
        name = job.name
        with in_turn(self._path):
            wanted = self._key(commit), job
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
            self._trees.take_nearest(job.tree)
            folder = self._folder()

            def build() -> tuple[Built, Built]:
                try:
                    if kernel:
                        return kernel, self._build_module(job, folder, kernel)
                    return self._build(job, folder)
                except BuildError as error:
                    job.check_absent(folder.state.inputs, error)
                    raise

            try:
                with host_lock(alone=False):
                    both = build_or_blame(build, lambda: self._build_sound_commit(folder))
            except BuildError as error:
                # With the module, since an edit to that may mend it.
                self._remember(self._modules, job, error, folder)
                raise
            housekeeping.trim(self._settings.cache, self._settings.cache_limit_gb)
            return both

    def _remember(
        self, cache: BuildCache, job: Job, error: BuildError, folder: BuildFolder
    ) -> None:
        # User-Mode Linux includes the host's headers, and an object that failed has no record.
        error.is_certain &= self._arch != UML.arch
        cache.add_failure(self._key(job.commit), error, folder.state.inputs)

    def _build_sound_commit(self, folder: BuildFolder) -> bool:
        """Go back to one that has been built, really compiling all that differs."""
        commit = self._built_before() or next(reversed(self._known), None)
        if commit:
            job = self._job(commit)
            progress.say(f"building {job.name} again, to see whether this host still can")
            make = dataclasses.replace(self._make(job, folder), recompile=True)
            folder.build(job, make)
        return bool(commit)

    def _make(self, job: Job, folder: BuildFolder) -> Make:
        settings = self._settings
        for tool in toolchain.TOOLS:
            process.require(tool)
        return Make(
            tree=folder.tree.path,
            arch=self._arch,
            cc=process.require(settings.cc) if "/" in settings.cc else settings.cc,
            jobs=settings.jobs,
            ccache=settings.cache.absolute() / "kbench-ccache",
            ccache_limit_gb=settings.cache_limit_gb * housekeeping.CCACHE_SHARE,
            fixes=job.fixes,
            align=self._align,
            pch=self._pch,
            ccache_namespace=digest(self._tools, job.namespace),
            keep_objects=not job.absent,  # a later hit would not show that it looked for those
            has_toolchain=self.has_toolchain,
            helpers=[each.for_make for each in (self._remote, self._farm) if each],
        )

    def has_toolchain(self) -> bool:
        """False once the host's is no longer the one that it started with."""
        return toolchain.identify(self._settings.cc, self._settings.cache) == self._toolchain

    def _build(self, job: Job, folder: BuildFolder) -> tuple[Built, Built]:
        start, make = time.monotonic(), self._make(job, folder)
        files, inputs = folder.build(job, make)
        job.check_absent(inputs)
        self._count(job, start, self._kernels.holds_equal(job, files, inputs))
        info = self._info(job, files, folder.release)
        (files / "kbench.ko").unlink()
        return (
            self._add(self._kernels, job, files, info, inputs),
            self._add(self._modules, job, folder.module_files(), info, inputs),
        )

    def _count(self, job: Job, start: float, is_known: bool, where: str = "") -> None:
        if is_known:
            progress.say(f"{job.name} adds or removes files, and none that changes the kernel")
        else:
            self.builds += 1
            progress.say(
                f"built {job.name}{where} in {progress.duration(time.monotonic() - start)}"
            )

    def _info(self, job: Job, files: Path, release: str) -> KernelInfo:
        return KernelInfo(
            release=release,
            digest=digest_files(files / "image"),
            config_hash=digest_files(files / "config"),
            requested_config=self._requested,
            compiler=self._toolchain.compiler,
            toolchain=self._toolchain.generators,
            patches=tuple(fix.name for fix in job.fixes),
        )

    def _build_module(self, job: Job, folder: BuildFolder, cached: Built) -> Built:
        kernel, inputs = cached
        inputs = folder.build_module(job, self._make(job, folder), kernel.folder) | inputs
        job.check_absent(inputs)
        return self._add(self._modules, job, folder.module_files(), kernel.info, inputs)

    def _add(
        self, cache: BuildCache, job: Job, files: Path, info: KernelInfo, inputs: Inputs
    ) -> Built:
        return cache.add(self._key(job.commit), job, files, info, inputs)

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
