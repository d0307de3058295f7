"""Bringing a work tree from the kernel that it last built to the next one."""

import re
import shutil
from collections.abc import Callable, Container, Mapping
from dataclasses import replace
from pathlib import Path

from kbench.build import kconfig
from kbench.build.diagnosis import failed_to_link
from kbench.build.hidden_headers import HiddenHeaders
from kbench.build.inputs import Inputs, collect, with_module
from kbench.build.make import Make
from kbench.build.module import sources
from kbench.core.breakage import MODULE_OF
from kbench.core.errors import BuildError
from kbench.source.repository import Repository
from kbench.source.worktree import WorkTree
from kbench.system import progress
from kbench.system.files import write_atomic

_EXPORTS = "Module.symvers"


class BuildFolder:
    """A folder with the work tree of one config and compiler. The caller holds its lock."""

    def __init__(
        self,
        repo: Repository,
        path: Path,
        request: kconfig.Request,
        ccache: Path,
        module: Mapping[str, bytes] | None = None,
    ) -> None:
        self.path = path
        self.tree = WorkTree(repo, path)
        self.hidden_headers = HiddenHeaders(self.tree.path, ccache)
        self._repo = repo
        self._request = request
        self._module = path / "kmod"
        self._sources = module or sources()

    def build(
        self, name: str, tree_id: str, tracked: Container[str], make: Make
    ) -> tuple[Path, Inputs]:
        """Return a folder with the kernel and its module, and which `tracked` files went in."""
        with self.tree.in_use(), progress.task(f"building {name}", make.steps_done):
            try:
                self._compile(name, tree_id, make, self._make_kernel)
            except BuildError as error:
                # An #ifdef may have seen a macro from a header that its file never included.
                if not (make.pch and failed_to_link(error)):
                    raise
                progress.say("that did not link; trying without precompiled headers")
                self._compile(name, tree_id, replace(make, pch=""), self._make_kernel)
            inputs = collect(self.tree.path, [self._module], tracked, make.recorded_tree)
            self.hidden_headers.built(inputs)
            return self._gather(make), inputs

    def build_module(
        self,
        name: str,
        tree_id: str,
        tracked: Container[str],
        make: Make,
        kernel: Path,
        inputs: Inputs,
    ) -> Inputs:
        """Build only the module, for a `kernel` that was built from this tree with these `inputs`.

        The work tree may have built others since. The module needs none of the kernel's objects,
        only its headers and its list of exports.
        """

        def make_module(name: str, make: Make) -> None:
            make(name, "modules_prepare")
            _copy_exports(kernel, make.tree)
            self._make_module(name, make)

        with self.tree.in_use(), progress.task(f"building the module for {name}"):
            self._compile(name, tree_id, make, make_module)
            return with_module(inputs, self.tree.path, self._module, tracked)

    def module_files(self) -> Path:
        """A folder with the module that was built last."""
        files = _empty(self.path / "built-module")
        shutil.copy(self._module / "kbench.ko", files)
        return files

    @property
    def release(self) -> str:
        return (self.tree.path / "include/config/kernel.release").read_text().strip()

    def _compile(
        self, name: str, tree_id: str, make: Make, work: Callable[[str, Make], None]
    ) -> None:
        path = self.tree.path
        # `configured` says that .config and all generated files fit the checked-out Makefiles.
        configured = path / ".kbench-configured"
        version = path / ".kbench-version"
        was_configured = configured.exists() and configured.read_text() == repr(make.fixes)
        configured.unlink(missing_ok=True)
        changed, added = self.tree.check_out(tree_id)
        self.hidden_headers.notice(added)
        _forget_removed_sources(path, changed)
        only_code = was_configured and all(map(is_plain_code, changed))

        # A file that another release generated can shadow this one's, without any error.
        # Nor does make see whether headers were precompiled.
        release = release_of((path / "Makefile").read_bytes()) + make.pch
        fresh = not version.exists() or version.read_text() != release
        for from_scratch in (fresh, True):
            if from_scratch:
                self.tree.clean()
                version.write_text(release)
            try:
                if from_scratch or not only_code:
                    self._configure(name, tree_id, make)
                configured.write_text(repr(make.fixes))
                work(name, make)
                return
            except BuildError as error:
                in_changed_file = not set(changed).isdisjoint(
                    re.findall(r": (\S+?):\d", str(error))
                )
                if from_scratch or only_code or in_changed_file:
                    raise
                progress.say("that failed in a tree that was built before; trying a clean one")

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
        _empty(self._module)
        for path, content in self._sources.items():
            (self._module / path).parent.mkdir(exist_ok=True)
            (self._module / path).write_bytes(content)
        make(MODULE_OF + name, f"M={self._module}", "modules")

    def _gather(self, make: Make) -> Path:
        files = _empty(self.path / "built")
        shutil.copy(make.tree / make.machine.image, files / "image")
        shutil.copy(self._module / "kbench.ko", files)
        shutil.copy(make.tree / "System.map", files)
        shutil.copy(make.tree / ".config", files / "config")
        _copy_exports(make.tree, files)
        return files


def release_of(makefile: bytes) -> str:
    text = makefile.decode(errors="replace")
    return repr(re.findall(r"^(?:VERSION|PATCHLEVEL) *=.*", text, re.M))


def _empty(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    return folder


def _copy_exports(source: Path, target: Path) -> None:
    """If a kernel has no such list, the module's build is the one to say so."""
    (target / _EXPORTS).unlink(missing_ok=True)
    if (source / _EXPORTS).exists():
        shutil.copyfile(source / _EXPORTS, target / _EXPORTS)


def _forget_removed_sources(tree: Path, changed: list[str]) -> None:
    """If x.c has become x.S, the record of x.o would still have make ask for x.c."""
    for source in (tree / path for path in changed if path.endswith((".c", ".S"))):
        if not source.exists() and source.parent.is_dir():
            source.with_suffix(".o").unlink(missing_ok=True)
            source.with_name(f".{source.stem}.o.cmd").unlink(missing_ok=True)


def is_plain_code(path: str) -> bool:
    return path.endswith((".c", ".h", ".S", ".rst", ".txt")) and not path.startswith("scripts/")
