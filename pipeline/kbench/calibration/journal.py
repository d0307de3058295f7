"""The timings so far, from which an interrupted calibration goes on."""

from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from kbench.calibration.latencies import Latencies
from kbench.core.records import FORMAT
from kbench.store import codec
from kbench.system.files import write_atomic


class Journal(Struct, kw_only=True):
    format: int = FORMAT
    latencies: Latencies
    boots: list[dict[str, float]] = []  # measured ns, by workload
    too_noisy: int = 0  # the number of rounds that was judged so

    def save(self, path: Path) -> None:
        write_atomic(path, codec.encode(self))


def resume(path: Path, rounds: int) -> Journal | None:
    """Noisy rounds serve only to be added to: whoever asks for no more has quietened the host."""
    with suppress(FileNotFoundError, codec.Damaged, codec.TooNew):
        found = codec.decode(path.read_bytes(), Journal)
        return found if rounds > found.too_noisy else None
    return None
