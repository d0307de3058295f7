"""Prepares the source tree of one commit for a build, with its submodules and build fixes."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from kbench.build.inputs import Inputs, is_empty
from kbench.build.patches import Fix, Patches
from kbench.core.errors import BuildError, HostError
from kbench.source.repository import LANDMARKS, LINK, SUBMODULE, Repository, as_lines
from kbench.system import progress
from kbench.system.files import digest

# If a tree tracks these, a checkout would overwrite kbench's config with them.
_LEFT_OUT = (".config", ".config.old")
_NEVER_INCLUDED = re.compile(r"Makefile|Kbuild|Kconfig|\.gitignore|.*\.(rst|yaml|json|sh|py)")
_REMEDIES = {"file": "clone it again", "submodule": "run git submodule update --init --recursive"}


def is_kernel_tree(repo: Repository, commit: str) -> bool:
    return repo.listing(commit, *LANDMARKS).keys() == set(LANDMARKS)


@dataclass(frozen=True)
class BuildJob:
    repo: Repository
    commit: str
    name: str
    tree: str  # git's id of the files to build, with submodules and fixes
    fixes: tuple[Fix, ...]
    listing: dict[str, str]
    # The paths that the repository lacks, each as "file" or "submodule". The tree has a dangling
    # link in the place of each, whose access time shows whether a build looked for it.
    absent: dict[str, str]

    @classmethod
    def of(cls, repo: Repository, commit: str, patches: Patches) -> "BuildJob":
        name = repo.describe(commit).name
        if not is_kernel_tree(repo, commit):
            raise BuildError(f"{name} is not a Linux tree")
        own, listing, absent = _complete_tree(repo, commit)
        tree, fixes = patches.apply(repo, own)
        listing = listing if tree == own else repo.listing(tree)
        return cls(repo, commit, name, tree, fixes, listing, absent)

    @cached_property
    def release(self) -> str:
        """The lines of the top Makefile that name the release."""
        text = self.repo.read(self.tree, "Makefile") or ""
        return repr(re.findall(r"^(?:VERSION|PATCHLEVEL) *=.*", text, re.M))

    @cached_property
    def names(self) -> str:
        """A digest of what a build may learn of the tree without opening a file."""
        entries = self.listing.items()
        return digest("\0".join(f"{path} {e[:6]} {is_empty(e)}" for path, e in entries))

    @cached_property
    def namespace(self) -> str:
        """The ccache namespace. ccache does not notice when a new file shadows an included one.

        Shadowing takes a link, two files of one name, or a header with the name of a generated one.
        So only trees that agree in all of those share objects.
        """
        names = {path: posixpath.basename(path) for path in self.listing}
        shared = {
            name
            for name, count in Counter(names.values()).items()
            if name.endswith(".h") or (count > 1 and not _NEVER_INCLUDED.fullmatch(name))
        }
        links = (path + entry for path, entry in self.listing.items() if entry.startswith(LINK))
        return digest("\0".join(path for path, name in names.items() if name in shared), *links)

    def check_absent(self, inputs: Inputs, error: BuildError | None = None) -> None:
        """Raise `HostError` if the build may have looked for a file that the repository lacks."""
        if not self.absent:
            return
        # A ccache hit searches no include path, so any name in the path of an input counts too.
        parts = set("/".join(inputs.read).split("/"))
        needed = [p for p in self.absent if inputs.may_read(p) or posixpath.basename(p) in parts]
        first, *others = needed or self.absent
        kind, more = self.absent[first], f" and {len(others)} more" if others else ""
        lack = f"the repository lacks the {kind} {first}{more} of {self.name}"
        if needed:
            cause = f"\n{error}" if error else ""
            raise HostError(
                f"{lack}, which the build may read: {_REMEDIES[kind]}{cause}"
            ) from error
        if not error:
            progress.say(f"{lack}; the build does not look for it")


def _complete_tree(repo: Repository, commit: str) -> tuple[str, dict[str, str], dict[str, str]]:
    """The commit's tree with its submodules, the listing of that, and the absent paths."""
    tree = repo.tree_of(commit)
    listing = repo.listing(tree)
    submodules = _submodules(listing)
    absent = dict.fromkeys(_lacking(repo, tree, listing), "file")
    if not (submodules or absent or listing.keys() & _LEFT_OUT):
        return tree, listing, absent
    with repo.scratch_index(tree) as env:
        _remove(repo, _LEFT_OUT, env)
        while submodules:
            path, recorded = submodules.popitem()
            if own := _fetch_tree(repo, path, recorded):
                _remove(repo, [path], env)
                repo.git("read-tree", f"--prefix={path}/", own, env=env)
                inner = _submodules(repo.listing(own))
                submodules |= {f"{path}/{name}": each for name, each in inner.items()}
            else:
                absent[path] = "submodule"
        dangling = repo.git("hash-object", "-w", "--stdin", data=b".kbench-absent")
        entries = "".join(f"{LINK} {dangling}\t{path}\0" for path in absent)
        repo.git("update-index", "-z", "--index-info", data=entries.encode(), env=env)
        tree = repo.git("write-tree", env=env)
    return tree, repo.listing(tree), absent


def _submodules(listing: dict[str, str]) -> dict[str, str]:
    return {path: e.split()[-1] for path, e in listing.items() if e.startswith(SUBMODULE)}


def _remove(repo: Repository, paths: Iterable[str], env: dict[str, str]) -> None:
    names = "\0".join(paths).encode()
    repo.git("update-index", "--force-remove", "-z", "--stdin", data=names, env=env)


def _lacking(repo: Repository, tree: str, listing: dict[str, str]) -> list[str]:
    # A partial clone lacks files by design, and git fetches them when they are read.
    if repo.config(r"^(remote\..*\.promisor|extensions\.partialclone)$"):
        return []
    blobs = repo.git("rev-list", "--objects", "--quiet", "--missing=print", tree).split()
    lacking = {blob.removeprefix("?") for blob in blobs}
    return [path for path, e in listing.items() if e.split()[-1] in lacking] if lacking else []


def _fetch_tree(repo: Repository, path: str, commit: str) -> str | None:
    """The tree of a submodule's commit, copied into the cache from wherever the user has it."""
    find_tree = "rev-parse", "--verify", "--quiet", f"{commit}^{{tree}}"
    if tree := repo.ask(*find_tree):
        return tree
    for folder in _git_folders(repo, path):
        submodule = Repository(folder, folder / "objects", str(folder))
        if not (tree := submodule.ask(*find_tree)):
            continue
        if not repo.present([tree]):
            pack = "pack-objects", "--quiet", "--revs", "--stdout"
            packed = submodule.try_git(*pack, data=as_lines([tree]))
            if packed.returncode:
                continue
            repo.git("index-pack", "--stdin", data=packed.stdout)
        return tree
    return None


def _git_folders(repo: Repository, path: str) -> Iterator[Path]:
    """Git keeps a submodule under its name, which need not be its path, so all are tried."""
    if repo.work_tree and (own := repo.work_tree / path / ".git").is_dir():
        yield own
    common = repo.common_dir
    for top in (common / "modules", *common.glob("worktrees/*/modules")):
        for folder, below, names in os.walk(top):
            if "HEAD" in names and "objects" in below:
                yield Path(folder)
                below[:] = {"modules"}.intersection(below)
