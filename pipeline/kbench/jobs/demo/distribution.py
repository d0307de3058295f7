"""A distribution's kernel source as a git repository of one commit, tagged `base`."""

import shutil
from pathlib import Path

from kbench.core.errors import HostError, UsageError
from kbench.core.releases import release_key
from kbench.source.repository import Repository
from kbench.system import process, progress
from kbench.system.files import digest
from kbench.system.locks import locked


def installed_source() -> Path:
    """Return the oldest tarball, which is the quickest to build."""
    found = list(Path("/usr/src").glob("linux-source-*.tar.*"))
    if not found:
        raise HostError("no kernel source in /usr/src: apt install linux-source, or give --source")
    return min(found, key=lambda path: release_key(path.name))


def import_source(cache: Path, source: Path | None = None) -> Path:
    source = (source or installed_source()).resolve()
    status = source.stat()
    target = cache / "sources" / digest(str(source), str(status.st_size), str(status.st_mtime))
    with locked(target.with_suffix(".lock"), "another kbench to import the source"):
        if not target.exists():
            scratch = target.with_suffix(".partial")
            shutil.rmtree(scratch, ignore_errors=True)
            try:
                with progress.task(f"importing {source} into git"):
                    _import(source, scratch).rename(target)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
    return target


def _import(source: Path, scratch: Path) -> Path:
    files = source
    if source.is_file():
        files = scratch / "files"
        files.mkdir(parents=True)
        done = process.run(["tar", "-x", "-f", source, "-C", files, "--strip-components=1"])
        if done.returncode:
            complaint = done.stderr.decode(errors="replace").partition("\n")[0]
            raise HostError(f"cannot unpack {source}: {complaint}")
    if not (files / "net/ipv4/fib_trie.c").exists():
        raise UsageError(f"{source} is not a Linux kernel tree")

    repo = Repository.create(scratch / "git")
    env = {"GIT_WORK_TREE": str(files), "GIT_INDEX_FILE": str(scratch / "index")}
    # Straight into one lightly compressed pack, rather than a file for each of 80,000 objects.
    packed = ["-c", "core.bigFileThreshold=0", "-c", "core.compression=1"]
    repo.git(*packed, "add", "--force", "--all", env=env)
    commit = repo.commit_tree(repo.git("write-tree", env=env), [], f"Import {source.name}")
    repo.git("update-ref", "refs/heads/main", commit)
    repo.git("update-ref", "refs/tags/base", commit)
    return scratch / "git"
