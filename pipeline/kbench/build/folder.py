"""Bringing a work tree from the kernel that it last built to the next one."""

import re
import shutil
from collections.abc import Container
from dataclasses import replace
from pathlib import Path

from kbench.build import kconfig
from kbench.build.diagnosis import failed_to_link
from kbench.build.inputs import Inputs, collect
from kbench.build.make import Make
from kbench.build.shadows import Shadows
from kbench.core.errors import BuildError
from kbench.source.repository import Repository
from kbench.source.worktree import WorkTree
from kbench.system import progress
from kbench.system.files import module_sources, write_atomic


class BuildFolder:
    """A folder with the work tree of one config and compiler. The caller holds its lock."""

    def __init__(
        self, repo: Repository, path: Path, request: kconfig.Request, ccache: Path
    ) -> None:
        self.path = path
        self.tree = WorkTree(repo, path)
        self.shadows = Shadows(self.tree.path, ccache)
        self._repo = repo
        self._request = request
        self._module = path / "kmod"

    def build(
        self, name: str, tree_id: str, tracked: Container[str], make: Make
    ) -> tuple[Path, Inputs]:
        """Return a folder with the kernel's files, and which of the `tracked` files went in."""
        with self.tree.in_use(), progress.task(f"building {name}", make.steps_done):
            try:
                self._compile(name, tree_id, make)
            except BuildError as error:
                # An #ifdef may have seen a macro from a header that its file never included.
                if not (make.pch and failed_to_link(error)):
                    raise
                progress.say("that did not link; trying without precompiled headers")
                self._compile(name, tree_id, replace(make, pch=""))
            inputs = collect(self.tree.path, [self._module], tracked)
            self.shadows.built(inputs)
            return self._gather(make), inputs

    @property
    def release(self) -> str:
        return (self.tree.path / "include/config/kernel.release").read_text().strip()

    def _compile(self, name: str, tree_id: str, make: Make) -> None:
        path = self.tree.path
        # `configured` says that .config and all generated files fit the checked-out Makefiles.
        configured = path / ".kbench-configured"
        version = path / ".kbench-version"
        was_configured = configured.exists() and configured.read_text() == repr(make.fixes)
        configured.unlink(missing_ok=True)
        changed, added = self.tree.check_out(tree_id)
        self.shadows.notice(added)
        _forget_removed_sources(path, changed)
        only_code = was_configured and all(map(_is_plain_code, changed))

        # A file that another release generated can shadow this one's, without any error.
        # Nor does make see whether headers were precompiled.
        makefile = (path / "Makefile").read_text(errors="replace")
        release = repr(re.findall(r"^(?:VERSION|PATCHLEVEL) *=.*", makefile, re.M)) + make.pch
        fresh = not version.exists() or version.read_text() != release
        for from_scratch in (fresh, True):
            if from_scratch:
                self.tree.clean()
                version.write_text(release)
            try:
                if from_scratch or not only_code:
                    self._configure(name, tree_id, make)
                configured.write_text(repr(make.fixes))
                self._make_kernel(name, make)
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
                for where in (places, ["arch/Kconfig", "arch/x86/*Kconfig*"])
            )

        self._request.verify(kconfig.read(self.tree.path / ".config"), defines)

    def _make_kernel(self, name: str, make: Make) -> None:
        # Not `modules`: a distribution's config has thousands, and the benchmark needs none.
        make(name, _image(make).name, "modules_prepare")
        if (exports := make.tree / "vmlinux.symvers").exists():
            shutil.copyfile(exports, make.tree / "Module.symvers")
        shutil.rmtree(self._module, ignore_errors=True)
        self._module.mkdir()
        for source in module_sources():
            shutil.copyfile(source, self._module / source.name)
        make(f"the module for {name}", f"M={self._module}", "modules")

    def _gather(self, make: Make) -> Path:
        files = self.path / "built"
        shutil.rmtree(files, ignore_errors=True)
        files.mkdir()
        shutil.copy(_image(make), files / "image")
        shutil.copy(self._module / "kbench.ko", files)
        shutil.copy(make.tree / "System.map", files)
        shutil.copy(make.tree / ".config", files / "config")
        return files


def _image(make: Make) -> Path:
    """Its name is also the target that makes it."""
    return make.tree / ("vmlinux" if make.arch == "um" else "arch/x86/boot/bzImage")


def _forget_removed_sources(tree: Path, changed: list[str]) -> None:
    """If x.c has become x.S, the record of x.o would still have make ask for x.c."""
    for source in (tree / path for path in changed if path.endswith((".c", ".S"))):
        if not source.exists() and source.parent.is_dir():
            source.with_suffix(".o").unlink(missing_ok=True)
            source.with_name(f".{source.stem}.o.cmd").unlink(missing_ok=True)


def _is_plain_code(path: str) -> bool:
    return path.endswith((".c", ".h", ".S", ".rst", ".txt")) and not path.startswith("scripts/")
