"""Locks between processes. All are flock(2), so the kernel frees one whose holder dies."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path

from kbench.system import progress

# This is not TMPDIR or the cache, since every kbench on the host must find the same files.
_HOST_FOLDER = Path("/tmp")


@contextmanager
def lock(
    path: Path, *, shared: bool = False, wait: bool = True, waiting_for: str = ""
) -> Iterator[None]:
    """Hold a file or folder that exists. Without `wait`, a busy one raises `BlockingIOError`."""
    mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    descriptor = _open(path)
    try:
        try:
            fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
        except BlockingIOError:
            if not wait:
                raise
            with progress.task(f"waiting for {waiting_for}") if waiting_for else nullcontext():
                fcntl.flock(descriptor, mode)
        yield
    finally:
        os.close(descriptor)


def locked(path: Path, waiting_for: str, *, shared: bool = False) -> AbstractContextManager[None]:
    """Hold a lock file. A missing one is made, so that every user can lock it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError), path.open("xb") as file:
        os.fchmod(file.fileno(), 0o644)
    return lock(path, shared=shared, waiting_for=waiting_for)


@contextmanager
def host_lock(*, alone: bool) -> Iterator[None]:
    """Builds may run side by side; a timing runs alone on its host."""
    other = "another kbench on this host"
    with ExitStack() as held:
        # Whoever waits holds the queue, so a stream of builds cannot starve a timing.
        with locked(_HOST_FOLDER / "kbench-queue.lock", other):
            held.enter_context(locked(_HOST_FOLDER / "kbench-host.lock", other, shared=not alone))
        yield


def _open(path: Path) -> int:
    if path.is_dir():
        return os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    # NFS locks only a file that is open for writing. Elsewhere it may be another user's.
    access = os.O_RDWR if os.access(path, os.W_OK) else os.O_RDONLY
    return os.open(path, access | os.O_NOFOLLOW | os.O_NONBLOCK)
