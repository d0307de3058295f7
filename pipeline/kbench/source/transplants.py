"""Commits that have some files of another, made in the cache for a measurement."""

from collections.abc import Sequence

from kbench.source.repository import Repository


def versions(repo: Repository, path: str, commits: Sequence[str]) -> list[str | None]:
    """The file's blob in each commit that has it."""
    names = "".join(f"{commit}:{path}\n" for commit in commits).encode()
    rows = repo.git("cat-file", "--batch-check=%(objectname)", data=names).split("\n")
    return [row if row.isalnum() else None for row in rows]


def transplant(repo: Repository, paths: Sequence[str], donor: str, onto: str) -> str | None:
    """The same commit for any donor with the same files. None if it lacks one."""
    blobs = {path: versions(repo, path, [donor])[0] for path in paths}
    if all(versions(repo, path, [onto]) == [blob] for path, blob in blobs.items()):
        return onto
    with repo.scratch_index(onto) as env:
        for path, blob in blobs.items():
            if not blob:
                return None
            repo.git("update-index", "--add", "--cacheinfo", "100644", blob, path, env=env)
        tree = repo.git("write-tree", env=env)
    return repo.commit_tree(tree, [onto], f"Take another {', '.join(paths)}")
