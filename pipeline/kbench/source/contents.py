"""The files that a commit is built from: its own, and those of its submodules."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from kbench.source.repository import LINK, SUBMODULE, Repository, as_lines

# If a tree tracks these, a checkout would overwrite kbench's config with them.
_LEFT_OUT = (".config", ".config.old")


@dataclass(frozen=True)
class CompleteTree:
    tree: str
    listing: dict[str, str]  # as `Repository.listing` gives it
    # The paths that the repository lacks, each as "file" or "submodule". The tree has a dangling
    # link in the place of each, whose access time shows whether a build looked for it.
    absent: dict[str, str]


def complete_tree(repo: Repository, commit: str) -> CompleteTree:
    tree = repo.tree_of(commit)
    listing = repo.listing(tree)
    submodules = _submodules(listing)
    absent = dict.fromkeys(_lacking(repo, tree, listing), "file")
    if not (submodules or absent or listing.keys() & _LEFT_OUT):
        return CompleteTree(tree, listing, absent)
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
    return CompleteTree(tree, repo.listing(tree), absent)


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
