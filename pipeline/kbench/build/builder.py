"""From a commit to its kernel and module, building only what no earlier build made."""

import re
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

from kbench.build import housekeeping, kconfig
from kbench.build.inputs import Inputs, collect
from kbench.build.make import TOOLS, Make, compiler_version
from kbench.build.patches import Patched, Patches, fixes_digest
from kbench.build.shadows import Shadows
from kbench.build.shelf import Shelf
from kbench.core.errors import BuildError, HostError
from kbench.core.kernel import Kernel
from kbench.core.records import KernelInfo
from kbench.source.absent import without_absent
from kbench.source.repository import Repository
from kbench.source.worktree import WorkTree
from kbench.system import process, progress
from kbench.system.files import digest, digest_files, locked, shipped, write_atomic
from kbench.system.settings import Settings, Variant
from kbench.system.turns import host_turn

_LANDMARKS = ("Makefile", "net/ipv4/fib_frontend.c")


def is_kernel_tree(repo: Repository, commit: str) -> bool:
    found = repo.git("ls-tree", "--full-tree", "--name-only", commit, "--", *_LANDMARKS)
    return len(found.split()) == len(_LANDMARKS)


def _module_sources() -> list[Path]:
    """The files of kmod/, less what a build by hand left there."""
    return sorted(
        path
        for path in shipped("kmod").rglob("*")
        if path.is_file()
        and (path.suffix in (".c", ".h", ".sh") or path.name in ("Kbuild", "Makefile"))
        and not path.name.endswith(".mod.c")
    )


@dataclass(frozen=True)
class _Job:
    commit: str
    name: str
    patched: Patched
    listing: dict[str, str]
    absent: list[str]  # the repository lacks their contents, so they are in no work tree

    def lacks(self, paths: list[str]) -> str:
        more = f" and {len(paths) - 1} more" if paths[1:] else ""
        return f"the repository lacks the file {paths[0]}{more} of {self.name}"


class Builder:
    """Builds any commit of a repository with one compiler and one requested config."""

    def __init__(
        self, settings: Settings, repo: Repository, variant: Variant, arch: str, align: bool = False
    ) -> None:
        self.builds = 0
        self._settings = settings
        self._repo = repo
        self._arch = arch
        self._align = align
        self._request = kconfig.request(settings, variant, arch)
        self._patches = Patches(settings.patch_dir)
        self._compiler = compiler_version(settings.cc)
        self._requested = digest(arch, kconfig.render(self._request.options), str(align))
        self._tree_name = digest(self._requested, self._compiler)
        # A kernel is shelved with the fixes that it got, so it outlives an edit to any other fix.
        shelf_name = digest(self._tree_name, digest_files(*_module_sources()))
        self._shelf = Shelf(settings.cache, shelf_name)
        # With the commit, this decides the kernel.
        self.recipe = digest(shelf_name, self._patches.digest)
        self._known: dict[str, tuple[Kernel, Inputs]] = {}

    def get(self, commit: str) -> tuple[Kernel, Inputs]:
        if commit not in self._known:
            found = self._shelf.by_commit(self._key(commit))
            self._known[commit] = found or self._find_or_build(commit)
        return self._known[commit]

    def release(self) -> None:
        """Let the cache evict the kernels handed out so far."""
        self._known.clear()
        self._shelf.close()

    def _key(self, commit: str) -> str:
        return f"{commit}-{self._patches.digest}"

    def _find_or_build(self, commit: str) -> tuple[Kernel, Inputs]:
        name = self._repo.describe(commit).label or commit[:12]
        if not is_kernel_tree(self._repo, commit):
            raise BuildError(f"{name} is not a Linux tree")
        tree, absent = without_absent(self._repo, commit)
        patched = self._patches.apply(self._repo, tree)
        job = _Job(commit, name, patched, self._repo.listing(patched.tree) | absent, list(absent))
        folder = housekeeping.trees_folder(self._settings.cache) / self._tree_name
        with locked(folder.with_suffix(".lock"), "another kbench to finish its build"):
            found = self._shelf.by_inputs(
                self._key(commit), job.listing, fixes_digest(patched.fixes)
            )
            if found:
                progress.say(f"{name} has the same build inputs as a cached kernel")
                return found
            for tool in TOOLS:
                process.require(tool)
            try:
                with host_turn(alone=False):
                    built = self._build(job, folder)
            except BuildError as error:
                inputs = self._shadows(folder).last_inputs()
                if needed := [
                    path
                    for path in absent
                    if not inputs or inputs.may_read(path) or Path(path).name in str(error)
                ]:
                    raise HostError(f"{job.lacks(needed)}, which may be why {error}") from error
                self._shelf.add_failure(self._key(commit), error)
                raise
            housekeeping.trim(self._settings.cache, self._settings.cache_limit_gb)
            return built

    def _shadows(self, folder: Path) -> Shadows:
        return Shadows(WorkTree(self._repo, folder).path, self._settings.cache / "ccache")

    def _build(self, job: _Job, folder: Path) -> tuple[Kernel, Inputs]:
        tree = WorkTree(self._repo, folder)
        shadows = self._shadows(folder)
        settings = self._settings
        make = Make(
            tree=tree.path,
            arch=self._arch,
            cc=process.require(settings.cc) if "/" in settings.cc else settings.cc,
            jobs=settings.jobs,
            ccache=settings.cache.absolute() / "ccache",
            ccache_limit_gb=settings.cache_limit_gb * housekeeping.CCACHE_SHARE,
            fixes=job.patched.fixes,
            align=self._align,
            ccache_namespace=shadows.namespace,
        )
        start = time.monotonic()
        with tree.in_use(), progress.task(f"building {job.name}", make.steps_done):
            self._compile(job, tree, make, shadows)
            files = self._gather(folder, tree.path)
            inputs = collect(tree.path, [folder / "kmod"], job.listing)
            shadows.built(inputs)
        if needed := list(filter(inputs.may_read, job.absent)):
            raise HostError(f"{job.lacks(needed)}, which the build may read: clone it again")
        if job.absent:
            progress.say(f"{job.lacks(job.absent)}; the build reads no such file")
        self.builds += 1
        progress.say(f"built {job.name} in {progress.duration(time.monotonic() - start)}")
        info = KernelInfo(
            release=(tree.path / "include/config/kernel.release").read_text().strip(),
            digest=digest_files(files / "image", files / "kbench.ko"),
            config_hash=digest_files(files / "config"),
            requested_config=self._requested,
            compiler=self._compiler,
            patches=tuple(fix.name for fix in job.patched.fixes),
            forced=self._request.forced(kconfig.read(files / "config")),
        )
        fixes = fixes_digest(job.patched.fixes)
        return self._shelf.add(self._key(job.commit), files, info, inputs, job.listing, fixes)

    def _compile(self, job: _Job, tree: WorkTree, make: Make, shadows: Shadows) -> None:
        # `configured` says that .config and all generated files fit the checked-out Makefiles.
        configured = tree.path / ".kbench-configured"
        version = tree.path / ".kbench-version"
        was_configured = configured.exists() and configured.read_text() == repr(make.fixes)
        configured.unlink(missing_ok=True)
        changed, added = tree.check_out(job.patched.tree)
        shadows.notice(added)
        _forget_removed_sources(tree.path, changed)
        only_code = was_configured and all(map(_is_plain_code, changed))

        # A file that another release generated can shadow this one's, without any error.
        makefile = (tree.path / "Makefile").read_text(errors="replace")
        release = repr(re.findall(r"^(?:VERSION|PATCHLEVEL) *=.*", makefile, re.M))
        fresh = not version.exists() or version.read_text() != release
        for from_scratch in (fresh, True):
            if from_scratch:
                tree.clean()
                version.write_text(release)
            try:
                if from_scratch or not only_code:
                    self._configure(job, make)
                configured.write_text(repr(make.fixes))
                self._make_kernel(job, make)
                return
            except BuildError as error:
                in_changed_file = not set(changed).isdisjoint(
                    re.findall(r": (\S+?):\d", str(error))
                )
                if from_scratch or only_code or in_changed_file:
                    raise
                progress.say("that failed in a tree that was built before; trying a clean one")

    def _configure(self, job: _Job, make: Make) -> None:
        asked = make.tree.parent / "asked.config"
        write_atomic(asked, kconfig.render(self._request.options))
        make(f"the config of {job.name}", f"KCONFIG_ALLCONFIG={asked}", "alldefconfig")

        def defines(option: str) -> bool:
            pattern = rf"^\s*(menu)?config\s+{option}\s*$"
            places = ["*Kconfig*", ":!arch", ":!Documentation", ":!scripts"]
            return any(
                self._repo.try_git(
                    "grep", "-qE", pattern, job.patched.tree, "--", *where
                ).returncode
                == 0
                for where in (places, ["arch/Kconfig", "arch/x86/*Kconfig*"])
            )

        self._request.verify(kconfig.read(make.tree / ".config"), defines)

    def _make_kernel(self, job: _Job, make: Make) -> None:
        # Not `modules`: a distribution's config has thousands, and the benchmark needs none.
        make(job.name, "vmlinux" if self._arch == "um" else "bzImage", "modules_prepare")
        if (exports := make.tree / "vmlinux.symvers").exists():
            shutil.copyfile(exports, make.tree / "Module.symvers")
        module = make.tree.parent / "kmod"
        shutil.rmtree(module, ignore_errors=True)
        for source in _module_sources():
            copy = module / source.relative_to(shipped("kmod"))
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, copy)
        make(f"the module for {job.name}", f"M={module}", "modules")

    def _gather(self, folder: Path, tree: Path) -> Path:
        files = folder / "built"
        shutil.rmtree(files, ignore_errors=True)
        files.mkdir()
        image = "vmlinux" if self._arch == "um" else "arch/x86/boot/bzImage"
        shutil.copy(tree / image, files / "image")
        shutil.copy(folder / "kmod/kbench.ko", files)
        shutil.copy(tree / "System.map", files)
        shutil.copy(tree / ".config", files / "config")
        return files


def _forget_removed_sources(tree: Path, changed: list[str]) -> None:
    """If x.c has become x.S, the record of x.o would still have make ask for x.c."""
    for source in (tree / path for path in changed if path.endswith((".c", ".S"))):
        if not source.exists() and source.parent.is_dir():
            source.with_suffix(".o").unlink(missing_ok=True)
            source.with_name(f".{source.stem}.o.cmd").unlink(missing_ok=True)


def _is_plain_code(path: str) -> bool:
    return path.endswith((".c", ".h", ".S", ".rst", ".txt")) and not path.startswith("scripts/")
