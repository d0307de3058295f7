"""Brings a work tree from the kernel that it last built to the next one."""

import re
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from kbench.build import access_times, kconfig
from kbench.build.dependencies import Dependencies
from kbench.build.diagnosis import failed_to_link
from kbench.build.inputs import Inputs
from kbench.build.job import BuildJob
from kbench.build.make import Make
from kbench.build.state import RECORD, TreeState
from kbench.core.breakage import MODULE_OF
from kbench.core.errors import BuildError, HostError
from kbench.source.repository import LINK, Repository
from kbench.source.worktree import FileChange, WorkTree
from kbench.system import process, progress
from kbench.system.files import write_atomic

_EXPORTS = "Module.symvers"
_MODULE_CCACHE_GB = 0.2
PARTS = ("linux", "index", "busy", RECORD, "stamps", "ccache")  # all that the next build needs


class BuildFolder:
    """A folder with the work tree of one config and toolchain. The caller holds its lock."""

    def __init__(
        self,
        repo: Repository,
        tree: WorkTree,
        request: kconfig.ConfigRequest,
        module: Mapping[str, bytes],
    ) -> None:
        self.tree = tree
        self.path = tree.path.parent
        # The module's objects are cached here, where a copy for untrusted builds gets them too.
        self.ccache = self.path / "ccache"
        self._repo = repo
        self._request = request
        self._module = self.path / "kmod"
        self._sources = module

    @property
    def state(self) -> TreeState:
        return TreeState.load(self.path)

    def build(self, job: BuildJob, make: Make) -> tuple[Path, Inputs]:
        """Return a folder with the kernel and its module, and what went into them."""
        with self._in_use(job) as intact, progress.task(f"building {job.name}", make.steps_done):
            try:
                state = self._compile(job, make, self._make_kernel, intact)
            except BuildError as error:
                # An #ifdef may have seen a macro from a header that its file never included.
                if not (make.pch and failed_to_link(error)):
                    raise
                progress.say("that did not link; trying without precompiled headers")
                state = self._compile(job, replace(make, pch=""), self._make_kernel, intact)
            structs.replace(state, built=job.commit).save(self.path)
            return self._gather(make), state.inputs

    def build_module(self, job: BuildJob, make: Make, kernel: Path) -> Inputs:
        """Build only the module, for the cached `kernel` of this job.

        The work tree may have built others since. The module needs none of the kernel's objects,
        only its headers and its list of exports.
        """

        def make_module(name: str, make: Make) -> None:
            make(name, "modules_prepare")
            _copy_exports(kernel, make.tree)
            self._make_module(name, make)

        with self._in_use(job) as intact, progress.task(f"building the module for {job.name}"):
            return self._compile(job, make, make_module, intact).inputs

    def forget(self) -> None:
        """Have the next build start from clean sources."""
        TreeState(built=self.state.built).save(self.path)

    def module_files(self) -> Path:
        """A folder with the module that was built last."""
        files = _empty(self.path / "built-module")
        shutil.copy(self._module / "kbench.ko", files)
        return files

    @property
    def release(self) -> str:
        return (self.tree.path / "include/config/kernel.release").read_text().strip()

    @contextmanager
    def _in_use(self, job: BuildJob) -> Iterator[bool]:
        try:
            with self.tree.in_use() as intact:
                yield intact
        except BuildError as error:
            job.check_absent(self.state.inputs, error)
            raise

    def _compile(
        self, job: BuildJob, make: Make, work: Callable[[str, Make], None], intact: bool
    ) -> TreeState:
        state, changes = self.state, self.tree.differences(job.tree)
        # A file that another release generated can shadow this one's, without any error.
        basis = release_of(self._repo, job.tree) + make.flags
        if state.basis == basis and state.make_follows(self._repo, changes):
            only_code = intact and state.configured and all(map(is_plain_code, changes))
            self._tell_make(state.inputs, changes, make)
            try:
                return self._run(job, make, work, structs.replace(state, configured=only_code))
            except BuildError as error:
                if only_code or changes.keys() & re.findall(r": (\S+?):\d", str(error)):
                    raise
                progress.say("that failed in a tree that was built before; trying a clean one")
        self.forget()
        process.remove_tree(self.ccache)
        # New attributes can change what git writes, even for a file whose blob is the same.
        self.tree.clean(sources_too=any(path.endswith(".gitattributes") for path in changes))
        return self._run(job, make, work, TreeState(basis, built=state.built))

    def _tell_make(self, inputs: Inputs, changes: Mapping[str, FileChange], make: Make) -> None:
        """Act on the changes that no prerequisite's mtime shows. ccache.sh reads the stamps."""
        added = {path for path, each in changes.items() if not each.old_mode}
        removed = {path for path, each in changes.items() if not each.new_mode}
        links = {path for path, each in changes.items() if each.new_mode == LINK}
        if any(map(inputs.may_read, changes)):
            write_atomic(self.path / "stamps/contents", "")
        if added or removed or links:
            write_atomic(self.path / "stamps/names", "")
            Dependencies(make.tree, make.recorded_tree).drop_outdated(added, removed, links)

    def _run(
        self, job: BuildJob, make: Make, work: Callable[[str, Make], None], state: TreeState
    ) -> TreeState:
        """Check out and run make. Even if that fails, the state records all that was read."""
        commits = (*(each for each in state.commits if each != job.commit), job.commit)
        state = structs.replace(state, commits=commits)
        state.save(self.path)
        self.tree.check_out(job.tree)
        for stamp in (self.path / "stamps" / name for name in ("contents", "names")):
            if not stamp.exists():
                write_atomic(stamp, "")
        access_times.reset(self.tree.path, job.listing, {*state.inputs.read, *state.inputs.opened})
        write_atomic(self.path / "stamps/start", "")
        try:
            if not state.configured:
                self._configure(job.name, job.tree, make)
                state = structs.replace(state, configured=True)
            work(job.name, make)
        except BuildError:
            self._record(job, make, state)
            raise
        return self._record(job, make, state)

    def _record(self, job: BuildJob, make: Make, state: TreeState) -> TreeState:
        if not make.has_toolchain():
            self.forget()
            make.drop_cached_objects()
            raise HostError("the toolchain has changed while kbench ran: repeat the command")
        read, written = access_times.read_and_written(self.tree.path, self.path / "stamps/start")
        if not access_times.are_kept(self.path):
            read = set(job.listing)
        read.update(path for path in job.listing if path.endswith(".gitattributes"))
        dependencies = Dependencies(self.tree.path, make.recorded_tree)
        named, tracks_commands = dependencies.collect(self._module, job.listing)
        # A file that only an earlier build's records named still counts as opened.
        opened = read.union(state.inputs.read, state.inputs.opened) & job.listing.keys()
        state = structs.replace(
            state,
            # If the build wrote a tracked file, the next checkout undoes that behind make's back.
            basis=state.basis if written.isdisjoint(job.listing) else "",
            inputs=Inputs(opened=frozenset(opened)) | named,
            tracks_commands=tracks_commands,
        )
        state.save(self.path)
        return state

    def _configure(self, name: str, tree_id: str, make: Make) -> None:
        asked = self.path / "asked.config"
        write_atomic(asked, kconfig.render(self._request.options))
        make(f"the config of {name}", f"KCONFIG_ALLCONFIG={asked}", "alldefconfig")

        def defines(option: str) -> bool:
            pattern = rf"^\s*(menu)?config\s+{option}\s*$"
            places = ["*Kconfig*", ":!arch", ":!Documentation", ":!scripts"]
            return any(
                self._repo.try_git("grep", "-qE", pattern, tree_id, "--", *where).returncode == 0
                for where in (places, ["arch/Kconfig", f"{make.machine.source_folder}/*Kconfig*"])
            )

        self._request.verify(kconfig.read(self.tree.path / ".config"), defines)

    def _make_kernel(self, name: str, make: Make) -> None:
        # Not `modules`: a distribution's config has thousands, and the benchmark needs none.
        make(name, Path(make.machine.image).name, "modules_prepare")
        if (exports := make.tree / "vmlinux.symvers").exists():
            shutil.copyfile(exports, make.tree / _EXPORTS)
        self._make_module(name, make)

    def _make_module(self, name: str, make: Make) -> None:
        write_files(_empty(self._module), self._sources)
        make = replace(make, ccache=self.ccache, ccache_limit_gb=_MODULE_CCACHE_GB)
        make(MODULE_OF + name, f"M={self._module}", "modules")

    def _gather(self, make: Make) -> Path:
        files = _empty(self.path / "built")
        shutil.copy(make.tree / make.machine.image, files / "image")
        shutil.copy(self._module / "kbench.ko", files)
        shutil.copy(make.tree / "System.map", files)
        shutil.copy(make.tree / ".config", files / "config")
        _copy_exports(make.tree, files)
        return files


def release_of(repo: Repository, tree: str) -> str:
    text = repo.read(tree, "Makefile") or ""
    return repr(re.findall(r"^(?:VERSION|PATCHLEVEL) *=.*", text, re.M))


def _empty(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    return folder


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)


def _copy_exports(source: Path, target: Path) -> None:
    """A missing list is no error here: the module's build reports it."""
    (target / _EXPORTS).unlink(missing_ok=True)
    if (source / _EXPORTS).exists():
        shutil.copyfile(source / _EXPORTS, target / _EXPORTS)


def is_plain_code(path: str) -> bool:
    return path.endswith((".c", ".h", ".S", ".rst", ".txt")) and not path.startswith("scripts/")
