"""A `model` boot keeps one CPU busy and minds no neighbour, so the next build can start."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from kbench.core.errors import CommitError, KbenchError


@contextmanager
def beside(build: Callable[[], object]) -> Iterator[None]:
    """Run `build` during the block. If it fails, whoever asks for its kernel later hears why."""

    def quietly() -> None:
        with suppress(KbenchError, OSError):
            build()

    thread = threading.Thread(target=quietly, daemon=True)
    thread.start()
    # Any other way out of the block ends the job, which then does not wait for the build.
    try:
        yield
    except CommitError:
        thread.join()
        raise
    thread.join()
