"""Uses QEMU's monitor to pin vCPUs, and to find a panic from before the console was up."""

import json
import os
import re
import socket
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

# The kernel's image and its log are in low memory, since the kernel is not relocated.
_LOW_MEMORY_MB = 128
_TIMEOUT_S = 60
# This matches a panic message, but not its format string. The first copy in the log buffer runs on
# into stale bytes, so prefer the second copy, which newer kernels end with " ]---".
_MESSAGE = rb"Kernel panic - not syncing: [ -$&-~][ -~]*"
_PANICS = re.compile(_MESSAGE + rb"?(?= \]---)"), re.compile(_MESSAGE)


def options(descriptor: int) -> list[str]:
    """The options that make QEMU serve its monitor on an inherited socket."""
    return ["-chardev", f"socket,id=monitor,fd={descriptor}", "-qmp", "chardev:monitor"]


def _execute(monitor: socket.socket, command: str, **arguments: object) -> Any:
    """Run a QMP command. Raise `OSError` if QEMU is stuck or has exited."""
    monitor.settimeout(_TIMEOUT_S)
    with monitor.makefile("rw") as stream:
        print(json.dumps({"execute": "qmp_capabilities"}), file=stream)  # harmless a second time
        print(json.dumps({"execute": command, "arguments": arguments, "id": 1}), file=stream)
        stream.flush()
        for reply in map(json.loads, stream):
            if "id" in reply:
                return reply.get("return")
    raise ConnectionError("QEMU has closed its monitor")


def start_pinned(monitor: socket.socket, cpus: Sequence[int]) -> None:
    """Pin each vCPU of a paused QEMU (-S) to one of the CPUs, and start the guest."""
    with suppress(ConnectionError):  # QEMU did not start, and its messages say why
        for vcpu in _execute(monitor, "query-cpus-fast"):
            os.sched_setaffinity(vcpu["thread-id"], {cpus[vcpu["cpu-index"]]})
        _execute(monitor, "cont")


def logged_panic(monitor: socket.socket, memory_mb: int) -> bytes:
    """Search the guest's memory for a panic line. Return b"" if there is none or QEMU is stuck."""
    with tempfile.TemporaryDirectory(prefix="kbench-memory-") as folder:
        dump = Path(folder, "memory")
        size = min(memory_mb, _LOW_MEMORY_MB) << 20
        try:
            _execute(monitor, "pmemsave", val=0, size=size, filename=str(dump))
            memory = dump.read_bytes()
        except OSError:
            return b""
    return next((found[0] + b"\n" for each in _PANICS if (found := each.search(memory))), b"")
