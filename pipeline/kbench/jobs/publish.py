"""Results on a git branch that many runs share.

No two results share a name and only a damaged file is ever replaced, so merging is a union. A push
that loses a race adds its files to the winner's commit and tries again.
"""

import base64
import os
import random
import re
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from kbench.core.errors import HostError, UsageError
from kbench.core.grouping import grouped
from kbench.core.records import Measurement
from kbench.core.runs import Run
from kbench.outputs import words
from kbench.outputs.redaction import redacted
from kbench.source.repository import Repository
from kbench.source.urls import masked
from kbench.store import codec
from kbench.store.results import Store
from kbench.system import process, progress
from kbench.system.files import write_atomic

_KINDS: dict[str, type] = {"measurements": Measurement, "runs": Run}
_RESULT = re.compile(
    r"(?:measurements/\w+|runs|watch|watch/done|watch/failed)/\w[\w.-]*\.json", re.ASCII
)
_PULLED = "pulled.txt"  # no dotfile, since an artifact drops those
_RACES = 30
_FAILURES = 3
_BATCH = 2000  # files that are in memory at once
_TIP = "refs/kbench/tip"
_IDENTITY = "-c", "user.name=kbench", "-c", "user.email=kbench@example.invalid"
_OTHER_HASH = "hash algorithm"  # in git's refusal of a push to a remote of another object format


def pull(store: Store, remote: str, branch: str) -> int:
    """Add the branch's results to the store, repair its damaged ones, and count both.

    The branch may not exist yet.
    """
    with _open(remote, branch) as shared:
        names = sorted(shared.blobs)
        # This comes first, or the runs of a pull that fails half way would be taken for new ones.
        runs = "".join(f"{name}\n" for name in names if name.startswith("runs/"))
        write_atomic(store.path / _PULLED, runs)
        pulled = sum(_take(store.path / name, name, data) for name, data in shared.read(names))
    progress.say(f"pulled {words.count(pulled, 'file')} from {branch}")
    return pulled


def _take(path: Path, name: str, data: bytes) -> bool:
    """Write the branch's file, if the store lacks it or a damaged one gives way to it."""
    if path.is_file():
        old = path.read_bytes()
        if old == data or not _damage(name, old) or _damage(name, data):
            return False
        progress.say(f"replacing {path}, which is damaged")
        if not data.startswith(old):  # it is more than cut off
            write_atomic(path.with_suffix(".damaged"), old)
    write_atomic(path, data, sync=False)
    return True


def new_runs(store: Store) -> list[Run]:
    """Return the runs that the last `pull` did not find on the branch, the last for each head."""
    record = store.path / _PULLED
    names = record.read_text(errors="replace").split() if record.is_file() else []
    pulled = {Path(name).stem.partition("-")[2] for name in names}
    new = {run.head or run.id: run for run in store.runs() if run.id not in pulled}
    return list(new.values())


def push(folder: Path, remote: str, branch: str) -> int:
    """Add to the branch what it lacks, from every store in or under `folder`, and count it."""
    if not folder.is_dir():
        raise UsageError(f"--results {folder}: not a folder")
    copies = list(_result_files(folder))
    with _open(remote, branch) as shared:
        failures = 0
        for race in range(_RACES):
            files = _lacking(shared, copies)
            if not files:
                progress.say(f"{branch} has every result already")
                return 0
            try:
                shared.push(files)
            except HostError:
                time.sleep(random.uniform(0, min(5, 0.2 * 2**race)))
                before = shared.tip
                shared.fetch()
                failures += shared.tip == before  # then no other push was in the way
                if failures == _FAILURES:
                    raise
            else:
                progress.say(f"pushed {words.count(len(files), 'file')} to {branch}")
                return len(files)
    raise HostError(f"other pushes to {branch} won {_RACES} times; the results stay in {folder}")


def _result_files(folder: Path) -> Iterator[tuple[str, Path]]:
    for path in sorted(folder.resolve().rglob("*.json")):
        for name in ("/".join(path.parts[-depth:]) for depth in (2, 3)):
            if _RESULT.fullmatch(name) and path.is_file() and not path.is_symlink():
                yield name, path


def _lacking(shared: "_ResultsBranch", copies: list[tuple[str, Path]]) -> dict[str, Path]:
    """Return a sound copy of each result that the branch lacks, or has in a damaged file."""
    there, paths = shared.blobs, grouped(copies)
    damaged = {
        name
        for name, data in shared.read([name for name in paths if name in there])
        if any(path.read_bytes() != data for path in paths[name]) and _damage(name, data)
    }
    files: dict[str, Path] = {}
    for name, path in copies:
        if name in files or (name in there and name not in damaged):
            continue
        data = path.read_bytes()
        if cause := _damage(name, data):
            progress.say(f"leaving out {path}: {cause}")
            continue
        if name in damaged:
            progress.say(f"replacing {name}, which is damaged on the branch")
        files[name] = path
        if name.startswith("runs/") and (public := _redacted_file(data)):
            files[name] = shared.folder / name
            write_atomic(files[name], public, sync=False)
    return files


def _redacted_file(data: bytes) -> bytes | None:
    """Return the run's file as others may see it, or None if it has nothing to hide."""
    try:
        run = codec.decode(data, Run)
    except codec.TooNew:
        return None
    public = redacted(run)
    return None if public == run else codec.encode(public, indent=2)


def _damage(name: str, data: bytes) -> str | None:
    try:
        if kind := _KINDS.get(name.partition("/")[0]):
            codec.decode(data, kind)
        else:
            codec.parse(data, dict[str, str])
    except codec.Damaged as error:
        return str(error)
    except codec.TooNew:
        pass  # only the release that wrote it can tell
    return None


@contextmanager
def _open(remote: str, branch: str) -> Iterator["_ResultsBranch"]:
    if process.run(["git", "check-ref-format", f"refs/heads/{branch}"]).returncode:
        raise UsageError(f"--branch {branch}: not a name that git allows")
    with tempfile.TemporaryDirectory(prefix="kbench-results-") as scratch:
        yield _ResultsBranch(Path(scratch), remote, f"refs/heads/{branch}")


class _ResultsBranch:
    """The tip of a remote branch, in a bare repository of its own."""

    def __init__(self, folder: Path, remote: str, ref: str) -> None:
        self.folder = folder
        self._remote = remote
        self._ref = ref
        self._use("sha1")
        self.fetch()

    def _use(self, object_format: str) -> None:
        """Git pushes and fetches only between repositories of one object format."""
        self._repo = Repository.create(self.folder / f"{object_format}.git", object_format)

    def _ask_remote(self, *arguments: str) -> str:
        """An error has all that git said, since a server's hook gives its reason there."""
        # The remote may be a relative path.
        done = self._repo.try_git("-C", Path.cwd(), *arguments, env=_credentials())
        if done.returncode:
            error = masked(done.stderr.decode(errors="replace").strip(), self._remote)
            raise HostError(f"git {arguments[0]} failed for the results branch: {error}")
        return os.fsdecode(done.stdout)

    def fetch(self) -> None:
        """Set `tip`, which is None if the branch does not exist, and the blob of each result."""
        listing = self._ask_remote("ls-remote", "--heads", "--", self._remote)
        tips = {ref: id for id, _, ref in (row.partition("\t") for row in listing.splitlines())}
        if tips:
            self._use("sha256" if len(min(tips.values())) == 64 else "sha1")
        self.tip: str | None = None
        if self._ref in tips:
            options = "--quiet", "--no-tags", "--depth=1", "--no-write-fetch-head"
            self._ask_remote("fetch", *options, "--", self._remote, f"+{self._ref}:{_TIP}")
            self.tip = self._repo.git("rev-parse", _TIP)
        self.blobs = {
            name: entry.split()[-1]
            for name, entry in (self._repo.listing(self.tip) if self.tip else {}).items()
            if entry.startswith("100") and _RESULT.fullmatch(name)
        }

    def read(self, names: list[str]) -> Iterator[tuple[str, bytes]]:
        """Yield each name with the content of its file."""
        for start in range(0, len(names), _BATCH):
            batch = names[start : start + _BATCH]
            contents = self._repo.read_blobs([self.blobs[name] for name in batch])
            yield from ((name, data or b"") for name, data in zip(batch, contents, strict=True))

    def push(self, files: Mapping[str, Path]) -> None:
        git = self._repo.git
        paths = b"\n".join(os.fsencode(path.absolute()) for path in files.values())
        blobs = git("hash-object", "-w", "--no-filters", "--stdin-paths", data=paths).split()
        entries = (f"100644 {blob}\t{name}\n" for blob, name in zip(blobs, files, strict=True))
        git("read-tree", self.tip or "--empty")
        git("update-index", "--index-info", data="".join(entries).encode())
        message = f"Add {words.count(len(files), 'result')}"
        parent = ["-p", self.tip] if self.tip else []
        commit = git(*_IDENTITY, "commit-tree", *parent, "-m", message, git("write-tree"))
        try:
            self._ask_remote("push", "--quiet", "--", self._remote, f"{commit}:{self._ref}")
        except HostError as error:
            if _OTHER_HASH in str(error):  # a remote without branches lists no id that shows it
                self._use("sha256")  # for the next try
            raise


def _credentials() -> dict[str, str]:
    """Give git GITHUB_TOKEN for GitHub's address alone, and keep it off the command line."""
    token = os.environ.get("GITHUB_TOKEN", "").strip()
    if not token:
        return {}
    server = (os.environ.get("GITHUB_SERVER_URL") or "https://github.com").rstrip("/")
    secret = base64.b64encode(f"x-access-token:{token}".encode()).decode()
    index = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    return {
        "GIT_CONFIG_COUNT": str(index + 1),
        f"GIT_CONFIG_KEY_{index}": f"http.{server}/.extraHeader",
        f"GIT_CONFIG_VALUE_{index}": f"Authorization: Basic {secret}",
    }
