"""Gets a commit's kernel and module, and builds only what no earlier build has made."""

import dataclasses
import time
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from kbench.build import housekeeping, kconfig, toolchain
from kbench.build.blame import build_or_blame
from kbench.build.cache import BuildCache, Built
from kbench.build.debug_objects import DebugObjects, compile_for_debugging
from kbench.build.farm import Farm
from kbench.build.folder import BuildFolder
from kbench.build.job import BuildJob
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
from kbench.source.worktree import WorkTree
from kbench.system import process, progress
from kbench.system.files import digest, digest_files
from kbench.system.locks import host_lock, locked
from kbench.system.settings import BuildSettings, Variant

_METHOD = "3"  # raise this after fixing a bug in the build, so that no faulty kernel is reused


def lock_folder(folder: Path) -> AbstractContextManager[None]:
    """Lock a build folder, and wait if another kbench is using it."""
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
        self._kernels = BuildCache(settings.cache, self._tree_name, self._patches.digest)
        self._sources = sources(settings.probes, settings.probe_files)
        module_name = digest(self._tree_name, *self._sources, *self._sources.values())
        self._modules = BuildCache(settings.cache, module_name, self._patches.digest, "module")
        # The recipe and the commit decide the kernel, the module and the notes on their config.
        whole = [kconfig.render(self._request.whole)] if self._request.whole else []
        self.recipe = digest(module_name, self._patches.digest, *whole)
        self._remote = RemoteCache(settings.remote_cache) if settings.remote_cache else None
        self._farm = Farm(settings.build_with, settings.cc) if settings.build_with else None
        self._known: dict[str, Built] = {}

    def get(self, commit: str) -> Built:
        if commit not in self._known:
            module, kernel = self._modules.by_commit(commit), self._kernels.by_commit(commit)
            if not (kernel and module):
                kernel, module = self._find_or_build(self._job(commit))
            self._known[commit] = self._joined(kernel, module)
            if self._remote:
                self._remote.offer(self._kernels, commit, kernel.kernel)
                self._remote.offer(self._modules, commit, module.kernel)
        return self._known[commit]

    def has(self, commit: str) -> bool:
        """Whether `get` would build nothing."""
        caches = self._kernels, self._modules
        return commit in self._known or all(each.by_commit(commit) for each in caches)

    def reads_the_host(self, commit: str) -> bool:
        """Whether the host's headers went into the kernel, besides the commit and the recipe."""
        return self._modules.reads_the_host(commit)

    @contextmanager
    def debug_objects(
        self, commit: str, symbols: Collection[str], *, build: bool
    ) -> Iterator[DebugObjects]:
        """The objects that define the symbols. With `build`, first build the commit in the tree."""
        inputs, job = self.get(commit).inputs, self._job(commit)
        with lock_folder(self._path), host_lock(alone=False):
            if build:
                self._bring_tree_to(job)
            else:
                self._trees.take_nearest(job.tree, or_empty=False)
            make = self._debug_make(job, self._path / "debug")
            with compile_for_debugging(
                self._repo, job.tree, inputs, self._sources, self._path, make, symbols
            ) as objects:
                yield objects

    def _bring_tree_to(self, job: BuildJob) -> None:
        self._trees.take_nearest(job.tree)
        self._folder.build(job, self._make(job))

    def _debug_make(self, job: BuildJob, copy: Path) -> Make:
        return dataclasses.replace(self._make(job), tree=copy / "linux")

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

    @property
    def _folder(self) -> BuildFolder:
        tree = WorkTree(self._repo, self._path)
        return BuildFolder(self._repo, tree, self._request, self._sources)

    def release(self) -> None:
        """Let the cache evict the kernels handed out so far."""
        self._known.clear()
        self._kernels.close()
        self._modules.close()

    def _job(self, commit: str) -> BuildJob:
        return BuildJob.of(self._repo, commit, self._patches)

    def _find_or_build(self, job: BuildJob) -> tuple[Built, Built]:
        """Returns the kernel and the module."""
        with lock_folder(self._path):
            kernel, module = self._by_inputs(job)
            if kernel and module:
                return kernel, module
            if self._remote:
                kernel = kernel or self._remote.fetch(self._kernels, job.commit)
                module = module or self._remote.fetch(self._modules, job.commit)
            if kernel and module:
                progress.say(f"took {job.name} from the remote cache")
            else:
                self._trees.take_nearest(job.tree)
                # The failure is kept with the module, since an edit to the module may fix it.
                with self._noting_failure(self._modules, job, self._folder), host_lock(alone=False):
                    kernel, module = build_or_blame(
                        partial(self._build, job, kernel), self._build_good_commit
                    )
            self._trim_cache()
            return kernel, module

    def _by_inputs(self, job: BuildJob) -> tuple[Built | None, Built | None]:
        kernel, module = self._kernels.by_inputs(job), self._modules.by_inputs(job)
        if kernel and module:
            progress.say(f"{job.name} has the same build inputs as a cached kernel")
        return kernel, module

    def _trim_cache(self) -> None:
        housekeeping.trim(self._settings.cache, self._settings.cache_limit_gb)

    @contextmanager
    def _noting_failure(
        self, cache: BuildCache, job: BuildJob, folder: BuildFolder
    ) -> Iterator[None]:
        try:
            yield
        except BuildError as error:
            # User-Mode Linux includes the host's headers, and an object that failed has no record.
            error.is_certain &= self._arch != UML.arch
            cache.add_failure(job.commit, error, folder.state.inputs)
            raise

    def _build_good_commit(self) -> bool:
        """Go back to a commit that has built before, taking no object from ccache."""
        commit = self._built_before() or next(reversed(self._known), None)
        if commit:
            job = self._job(commit)
            progress.say(f"building {job.name} again, to see whether this host still can")
            self._folder.build(job, dataclasses.replace(self._make(job), recompile=True))
        return bool(commit)

    def _make(self, job: BuildJob) -> Make:
        settings = self._settings
        for tool in toolchain.TOOLS:
            process.require(tool)
        return Make(
            tree=self._folder.tree.path,
            arch=self._arch,
            cc=process.require(settings.cc) if "/" in settings.cc else settings.cc,
            jobs=settings.jobs,
            ccache=settings.cache.absolute() / "kbench-ccache",
            ccache_limit_gb=settings.cache_limit_gb * housekeeping.CCACHE_SHARE,
            fixes=job.fixes,
            align=self._align,
            pch=self._pch,
            ccache_namespace=digest(self._tools, job.namespace),
            keep_objects=not job.absent,  # a ccache hit would hide a search for absent files
            has_toolchain=self.has_toolchain,
            remote_services=[each.for_make for each in (self._remote, self._farm) if each],
        )

    def has_toolchain(self) -> bool:
        """Whether the host still has the toolchain that this builder started with."""
        return toolchain.identify(self._settings.cc, self._settings.cache) == self._toolchain

    def _build(self, job: BuildJob, kernel: Built | None) -> tuple[Built, Built]:
        """If the `kernel` is cached already, only the module is built."""
        start, folder, make = time.monotonic(), self._folder, self._make(job)
        if kernel:
            info = kernel.kernel.info
            inputs = folder.build_module(job, make, kernel.kernel.folder) | kernel.inputs
            job.check_absent(inputs)
        else:
            files, inputs = folder.build(job, make)
            job.check_absent(inputs)
            self._count(job, start, self._kernels.holds_equal(job, files, inputs))
            info = self._info(job, files, folder.release)
            (files / "kbench.ko").unlink()
            kernel = self._kernels.add(job, files, info, inputs)
        return kernel, self._modules.add(job, folder.module_files(), info, inputs)

    def _count(self, job: BuildJob, start: float, is_known: bool, where: str = "") -> None:
        """Count and announce a build, unless it gave a kernel that was cached already."""
        if is_known:
            progress.say(f"{job.name} adds or removes files, and none that changes the kernel")
        else:
            self.builds += 1
            took = progress.duration(time.monotonic() - start)
            progress.say(f"built {job.name}{where} in {took}")

    def _info(self, job: BuildJob, files: Path, release: str) -> KernelInfo:
        return KernelInfo(
            release=release,
            digest=digest_files(files / "image"),
            config_hash=digest_files(files / "config"),
            requested_config=self._requested,
            compiler=self._toolchain.compiler,
            toolchain=self._toolchain.generators,
            patches=tuple(fix.name for fix in job.fixes),
        )

    def _joined(self, cached_kernel: Built, cached_module: Built) -> Built:
        """Pair a kernel with its module, whose inputs include the kernel's."""
        (kernel, _), (module, inputs) = cached_kernel, cached_module
        # These are not cached: configs that differ only in what kbench forces share a kernel.
        final = kconfig.read(kernel.config) if self._request.whole else {}
        info = replace(
            kernel.info,
            digest=digest_files(kernel.image, module.module),
            headers="precompiled" if self._pch else "plain",
            forced=self._request.forced(final),
            lost=self._request.lost(final),
        )
        return Built(Kernel(info, kernel.folder, module.folder), inputs)
