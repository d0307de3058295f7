"""Programs that Debian 12 lacks, or has too old."""

import asyncio
import sys
from pathlib import Path

import rattler

from kbench.system.locks import locked

NEW_GIT = "git==2.56.0"  # it knows reftable


def program(spec):
    """The path of the program of a package such as `git==2.56.0`, in the virtual environment."""
    prefix = Path(sys.prefix) / spec.replace("==", "-")
    done = prefix / "installed"

    async def install():
        host = rattler.VirtualPackage.detect()
        packages = await rattler.solve(["conda-forge"], [spec], virtual_packages=host)
        await rattler.install(packages, prefix, show_progress=False)

    with locked(prefix.with_name(f"{prefix.name}.lock"), f"another test to install {spec}"):
        if not done.exists():
            asyncio.run(install())
            done.touch()
    return prefix / "bin" / spec.partition("==")[0]


def use_new_git(folder, monkeypatch):
    """Put it first on PATH, without the other programs of its environment."""
    (folder / "bin").mkdir()
    (folder / "bin/git").symlink_to(program(NEW_GIT))
    monkeypatch.setenv("PATH", str(folder / "bin"), prepend=":")
