"""Files whose contents a repository lacks, as in a mirror that leaves out large ones."""

from kbench.source.repository import Repository


def without_absent(repo: Repository, commit: str) -> tuple[str, dict[str, str]]:
    """The commit's tree less those files, and their part of `Repository.listing`."""
    tree = repo.git("rev-parse", f"{commit}^{{tree}}")
    # A partial clone lacks files by design, and git fetches them when they are read.
    promisor = r"^(remote\..*\.promisor|extensions\.partialclone)$"
    if repo.try_git("config", "--get-regexp", promisor).returncode == 0:
        return tree, {}
    blobs = repo.git("rev-list", "--objects", "--quiet", "--missing=print", tree).split()
    lacking = {blob.removeprefix("?") for blob in blobs}
    if not lacking:
        return tree, {}
    paths = {p: entry for p, entry in repo.listing(tree).items() if entry.split()[-1] in lacking}
    with repo.scratch_index(tree) as env:
        names = "\0".join(paths).encode()
        repo.git("update-index", "--force-remove", "-z", "--stdin", data=names, env=env)
        return repo.git("write-tree", env=env), paths
