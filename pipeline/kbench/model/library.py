"""Compiles the QEMU plugin in plugin/, and builds its arguments."""

from collections.abc import Sequence
from pathlib import Path

from kbench.core.scenarios import BATCH, ROUNDS
from kbench.model.profile import CpuProfile
from kbench.system.files import digest
from kbench.system.process import compile_program

SOURCES = sorted(Path(__file__).with_name("plugin").glob("*.[ch]"))
_FLAGS = ("-std=gnu11", "-O2", "-flto", "-shared", "-fPIC", "-fvisibility=hidden", "-s")


def compile_plugin(cache: Path) -> Path:
    return compile_program(SOURCES, _FLAGS, cache / "programs", "model.so")


def plugin_arguments(
    profile: CpuProfile, windows: Sequence[str] = (), batches: Sequence[int] = ()
) -> tuple[str, ...]:
    """`windows` names what the guest will mark, and `batches` has the batch size of each."""
    return (
        *(f"{level}={entries}:{ways}" for level, (entries, ways) in profile.geometry.items()),
        *(f"{event}={round(cost * 1000)}" for event, cost in profile.costs.items()),
        *(f"{queue}={size}" for queue, size in profile.queues.items()),
        f"batch={BATCH}",
        f"rounds={ROUNDS}",
        *([f"names={':'.join(windows)}"] if windows else []),
        *([f"batches={':'.join(map(str, batches))}"] if batches else []),
    )


def model_version(profile: CpuProfile) -> str:
    """A digest of everything that the profile passes to the plugin."""
    return digest(*plugin_arguments(profile))
