"""Other work does not disturb a modelled boot, so the next build can run beside it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from kbench.core.errors import KbenchError


@contextmanager
def beside(build: Callable[[], object]) -> Iterator[None]:
    """Run `build` during the block. If it fails, asking for its kernel later raises the error."""

    def quietly() -> None:
        with suppress(KbenchError, OSError):
            build()

    thread = threading.Thread(target=quietly, daemon=True)
    thread.start()
    # A signal ends kbench, which then does not wait for the build.
    try:
        yield
    except Exception:
        thread.join()
        raise
    thread.join()
