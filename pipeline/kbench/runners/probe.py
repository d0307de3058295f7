"""Finds out what this host's QEMU can do, by booting a tiny guest.

/dev/kvm may open and still run no guest, and a QEMU may have been built without plugins.
"""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from kbench.core.errors import BootError, HostError
from kbench.core.machines import NATIVE
from kbench.runners.host import boot_id, cpu_flags, read_text
from kbench.runners.qemu import QEMU, QemuRunner
from kbench.runners.runner import Boot, Plugin
from kbench.system import process
from kbench.system.files import digest, write_atomic

SOURCE = Path(__file__).with_name("probe.S")
GREETING = b"kbench probe: long mode"
KVM_DEVICE = Path("/dev/kvm")

_LINK = ("-nostdlib", "-static", "-Wl,--oformat=binary,-Ttext=0x100000,--build-id=none")
_DEADLINE_S = 60  # only a hang reaches this: the guest needs a fraction of a second
_WORKS = "works"


def compile_guest(folder: Path, payload: Sequence[Path] = ()) -> Path:
    flags = [str(SOURCE), *_LINK, *(f'-DPAYLOAD="{path}"' for path in payload)]
    return process.compile_program([SOURCE, *payload], flags, folder, "probe")


def kvm_problem(cache: Path, *, recheck: bool = False) -> str | None:
    """Return the reason why KVM is unusable, or None. `recheck` ignores a cached failure."""
    if not KVM_DEVICE.exists():
        return f"there is no {KVM_DEVICE}"
    if not os.access(KVM_DEVICE, os.R_OK | os.W_OK):
        return f"this user may not open {KVM_DEVICE}"
    if cpu_flags().isdisjoint(NATIVE.virtualisation_flags):
        # Such a KVM runs only kernels that were made for it, and interprets the others.
        flags = " or ".join(NATIVE.virtualisation_flags)
        return f"{KVM_DEVICE} opens, but the CPU has no hardware virtualisation (no {flags} flag)"

    def problem() -> str | None:
        try:
            return _boot(cache, "kvm", timed=True)
        except BootError:
            return f"{KVM_DEVICE} opens, but a test guest does not boot under it"

    return _cached(_answer_file(cache, "kvm"), problem, recheck=recheck)


def plugin_problem(cache: Path, plugin: Plugin) -> str | None:
    """Return the reason why QEMU does not load this plugin, or None."""
    file = _answer_file(cache, "plugin", plugin.library.name)
    try:
        return _cached(file, lambda: _boot(cache, "plugin", plugin=plugin))
    except BootError as error:
        raise HostError(f"QEMU cannot emulate a test guest: {error}") from None


def _boot(
    cache: Path, feature: str, *, timed: bool = False, plugin: Plugin | None = None
) -> str | None:
    """Boot the test guest. If QEMU fails with a message that names `feature`, return that."""
    boot = Boot(
        name="a test guest",
        kernel=compile_guest(cache / "programs"),
        memory_mb=32,
        timed=timed,
        plugin=plugin,
        deadline_s=_DEADLINE_S,
    )
    try:
        (console,) = QemuRunner().run([boot]).consoles
    except HostError as error:
        if feature in (message := str(error).splitlines()[0]).lower():
            return message
        raise  # any other failure may be temporary, and must not change the meter
    if GREETING not in console:
        raise BootError("it reset before it reached long mode")
    return None


def _answer_file(cache: Path, feature: str, *details: str) -> Path:
    """An answer stays valid until the host reboots or QEMU is replaced."""
    qemu = Path(process.require(QEMU)).resolve()
    key = digest(boot_id(), str(qemu), str(qemu.stat().st_mtime_ns), *details)
    return cache / "probes" / f"{feature}-{key}"


def _cached(file: Path, problem: Callable[[], str | None], *, recheck: bool = False) -> str | None:
    answer = read_text(file)
    if not answer or (recheck and answer != _WORKS):
        answer = problem() or _WORKS
        with suppress(OSError):  # the next run probes again
            write_atomic(file, answer)
    return None if answer == _WORKS else answer
