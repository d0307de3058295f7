"""Fixes that let a tree build with today's tools, chosen by the tree's contents."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from kbench.core.breakage import FIX_REFUSED
from kbench.core.errors import BuildError, UsageError
from kbench.source.repository import FILE, PROGRAM, Repository
from kbench.system.files import digest, digest_files, shipped
from kbench.system.toml import read_toml


class Condition(Struct, frozen=True, forbid_unknown_fields=True):
    """Holds if `file` matches `has` and not `lacks`; with `absent`, if there is no such file."""

    file: str
    has: str = ""
    lacks: str | None = None
    absent: bool = False
    executable: bool | None = None

    def __post_init__(self) -> None:
        try:
            re.compile(self.has)
            re.compile(self.lacks or "")
        except re.error as error:
            raise ValueError(f"bad regular expression: {error}") from error

    def holds(self, repo: Repository, commit: str, text: str | None) -> bool:
        """`text` is what the commit has in `file`."""
        if text is None or self.absent:
            return text is None and self.absent
        if self.executable is not None:
            entry = repo.listing(commit, self.file).get(self.file, "")
            if entry.startswith(PROGRAM) != self.executable:
                return False
        lacking = self.lacks is None or not re.search(self.lacks, text, re.M)
        return lacking and bool(re.search(self.has, text, re.M))


class Fix(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """One `[[fix]]` of a manifest."""

    name: str
    symptom: str = ""
    upstream: str = ""
    needed: tuple[Condition, ...] = ()  # all must hold; with none, a patch is used where it applies
    patch: str = ""
    executable: tuple[str, ...] = ()  # folders whose scripts get their execute bit
    cflags: tuple[str, ...] = ()
    optional_cflags: tuple[str, ...] = ()  # only for a compiler that knows them
    hostcflags: tuple[str, ...] = ()
    ldflags: tuple[str, ...] = ()
    make: tuple[str, ...] = ()  # variables for make's command line


class Manifest(Struct, frozen=True, forbid_unknown_fields=True):
    fix: tuple[Fix, ...] = ()


class Patched(NamedTuple):
    tree: str
    fixes: tuple[Fix, ...]


def _load(folder: Path) -> list[Fix]:
    if not folder.is_dir():
        raise UsageError(f"--patch-dir {folder}: no such folder")
    manifest = folder / "manifest.toml"
    if manifest.exists():
        try:
            fixes = list(msgspec.convert(read_toml(manifest), Manifest).fix)
        except (ValueError, msgspec.ValidationError) as error:
            raise UsageError(f"{manifest}: {error}") from error
    else:
        fixes = [Fix(name=path.stem, patch=path.name) for path in sorted(folder.glob("*.patch"))]
        if not fixes:
            raise UsageError(f"--patch-dir {folder}: no manifest.toml and no *.patch file")
    for fix in fixes:
        if fix.patch and not (folder / fix.patch).is_file():
            raise UsageError(f"{manifest}: the patch {fix.patch} of {fix.name} is missing")
    return [
        msgspec.structs.replace(fix, patch=str(folder.absolute() / fix.patch)) if fix.patch else fix
        for fix in fixes
    ]


class Patches:
    """The fixes that ship with kbench, then the user's."""

    def __init__(self, folders: Sequence[Path] = ()) -> None:
        self.fixes = [fix for folder in (shipped("patches"), *folders) for fix in _load(folder)]
        self.digest = digest(*(_identity(fix) + repr(fix.needed) for fix in self.fixes))

    def apply(self, repo: Repository, commit: str) -> Patched:
        """Patch in git's object store, so that a checkout leaves patched files' times alone."""
        texts = repo.read_many(commit, {test.file for fix in self.fixes for test in fix.needed})
        wanted = [
            fix
            for fix in self.fixes
            if all(test.holds(repo, commit, texts.get(test.file)) for test in fix.needed)
        ]
        if not any(fix.patch or fix.executable for fix in wanted):
            return Patched(repo.tree_of(commit), tuple(wanted))
        with repo.scratch_index(commit) as env:
            used = [fix for fix in wanted if not fix.patch or _apply(repo, fix, env)]
            if folders := [folder for fix in used for folder in fix.executable]:
                _make_executable(repo, folders, env)
            return Patched(repo.git("write-tree", env=env), tuple(used))


def _apply(repo: Repository, fix: Fix, env: dict[str, str]) -> bool:
    done = repo.try_git("apply", "--cached", "--whitespace=nowarn", fix.patch, env=env)
    complaint = done.stderr.decode(errors="replace").strip()
    if done.returncode == 128:
        raise UsageError(f"cannot use the patch {fix.patch}: {complaint}")
    if done.returncode and fix.needed:
        raise BuildError(f"the fix {fix.name} {FIX_REFUSED}\n{complaint}")
    return done.returncode == 0


def _make_executable(repo: Repository, folders: Sequence[str], env: dict[str, str]) -> None:
    """Set the bit on every file below `folders` that has a #! line."""
    found = repo.try_git("grep", "--cached", "-lzI", "^#! */", "--", *folders, env=env)
    scripts = set(found.stdout.split(b"\0"))
    entries = repo.try_git("ls-files", "--stage", "-z", "--", *folders, env=env).stdout
    executable = [
        PROGRAM.encode() + entry.removeprefix(FILE.encode()) + b"\0"
        for entry in entries.split(b"\0")
        if entry.startswith(FILE.encode()) and entry.partition(b"\t")[2] in scripts
    ]
    repo.git("update-index", "-z", "--index-info", data=b"".join(executable), env=env)


def _identity(fix: Fix) -> str:
    """All that a fix does to a build. Its description and its conditions are left out."""
    content = digest_files(Path(fix.patch)) if fix.patch else ""
    return repr(msgspec.structs.replace(fix, symptom="", upstream="", needed=(), patch=content))


def fixes_digest(fixes: Sequence[Fix]) -> str:
    return digest(*map(_identity, fixes))
