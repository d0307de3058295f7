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

    def save(self, path: Path) -> None:
        write_atomic(path, codec.encode(self))


def resume(path: Path) -> Journal | None:
    with suppress(FileNotFoundError, codec.Damaged, codec.TooNew):
        return codec.decode(path.read_bytes(), Journal)
    return None
