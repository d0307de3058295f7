"""Progress, as plain lines on standard error."""

import re
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_HEARTBEAT_S = 30
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Remove control characters, so that commit subjects and logs cannot drive the terminal."""
    return _CONTROL.sub("", text)


def say(message: str) -> None:
    # Every line is prefixed: GitHub Actions obeys lines that start with "::".
    lines = printable(message).split("\n")
    sys.stderr.write("".join(f"kbench: {line}\n" for line in lines))
    sys.stderr.flush()


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


@contextmanager
def task(title: str, status: Callable[[], str] | None = None) -> Iterator[None]:
    """Announce long work, and show twice a minute that it goes on."""
    say(title)
    start = time.monotonic()
    done = threading.Event()

    def beat() -> None:
        while not done.wait(_HEARTBEAT_S):
            detail = f", {status()}" if status else ""
            say(f"  still {title} ({duration(time.monotonic() - start)}{detail})")

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        done.set()
