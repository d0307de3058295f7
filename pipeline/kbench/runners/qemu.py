"""Boots guests in QEMU on this machine, with no network, disk or shared folder."""

import re
import signal
import socket
import subprocess
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from functools import cache

from kbench.core.errors import HostError, KvmError
from kbench.core.machines import NATIVE
from kbench.runners import monitor
from kbench.runners.console import PANIC, Transcript, check_guest, follow, hung, tail
from kbench.runners.host import pinned, this_host, timing_cpus
from kbench.runners.runner import Batch, Boot, Plugin
from kbench.system import process

QEMU = NATIVE.qemu

_BARE = "-nodefaults -no-user-config -nic none -display none -no-reboot"
_TIMED = NATIVE.qemu_timed


def _smp(cpus: int, timed: bool) -> str:
    """The value of -smp. An emulated guest gets a spare core beside each CPU that it uses.

    Before QEMU 8.1, a vCPU under -icount uses up the time slice of the next vCPU, so the next one
    must be idle. With acpi=off the kernel does not see the spare cores: it then reads the
    firmware's MP table, which lists one core of each socket.
    """
    cores = 1 if timed else 2
    return f"{cpus * cores},sockets={cpus},cores={cores}" if cpus > 1 else "1"


def machine_options(*, timed: bool, cpus: int = 1, slowed: bool = False) -> list[str]:
    cpu = _TIMED if timed else NATIVE.qemu_emulated.format(shift=int(slowed))
    return f"{NATIVE.qemu_board} -smp {_smp(cpus, timed)} {_BARE} {cpu} -serial stdio".split()


def guest_command_line(boot: Boot) -> str:
    hide_cores = ["acpi=off"] if boot.cpus > 1 and not boot.timed else []
    return " ".join([NATIVE.console, *hide_cores, boot.command_line]).strip()


def plugin_option(plugin: Plugin) -> str:
    return ",".join(["file=" + str(plugin.library).replace(",", ",,"), *plugin.arguments])


def command(boot: Boot) -> list[str]:
    machine = machine_options(timed=boot.timed, cpus=boot.cpus, slowed=boot.slowed)
    argv = [QEMU, *machine, "-m", str(boot.memory_mb)]
    # The name is relative, since QEMU splits a multiboot kernel's path at spaces.
    argv += ["-kernel", boot.kernel.name, "-append", guest_command_line(boot)]
    if boot.initramfs:
        argv += ["-initrd", str(boot.initramfs.absolute())]
    if boot.plugin:
        argv += ["-plugin", plugin_option(boot.plugin)]
    return argv


@cache
def qemu_version() -> str:
    done = process.run([QEMU, "--version"])
    found = re.search(rb"version (\d[\d.]*)", done.stdout)
    if not found:
        raise HostError(f"{QEMU} does not start: {tail(done.stdout + done.stderr)}")
    return found[1].decode()


class QemuRunner:
    def __init__(self, jobs: int = 1) -> None:
        process.require(QEMU)
        self._jobs = max(jobs, 1)

    def run(self, boots: Sequence[Boot]) -> Batch:
        host = this_host(f"qemu {qemu_version()}")
        cancel = threading.Event()
        if any(boot.timed for boot in boots):
            return Batch(host, [_boot(boot, cancel) for boot in boots])
        with ThreadPoolExecutor(self._jobs) as pool:
            futures = [pool.submit(_boot, boot, cancel) for boot in boots]
            try:
                for future in as_completed(futures):
                    future.result()
            finally:
                cancel.set()
                pool.shutdown(cancel_futures=True)
        return Batch(host, [future.result() for future in futures])


def _boot(boot: Boot, cancel: threading.Event) -> bytes:
    if not boot.kernel.is_file():
        raise HostError(f"cannot boot {boot.name}: {boot.kernel} is gone")
    cpus = timing_cpus(boot.cpus) if boot.timed else []
    boot = replace(boot, cpus=len(cpus) or boot.cpus)
    with ExitStack() as stack:
        ours, theirs = map(stack.enter_context, socket.socketpair())
        argv = [*command(boot), *monitor.options(theirs.fileno())]
        argv += ["-S"] if len(cpus) > 1 else []
        with pinned(cpus[0]) if cpus else nullcontext():
            qemu = process.spawn(
                argv, stderr=subprocess.PIPE, cwd=boot.kernel.parent, inherit=[theirs.fileno()]
            )
            child = stack.enter_context(qemu)
        theirs.close()
        if len(cpus) > 1:
            monitor.start_pinned(ours, cpus)
        transcript = follow(child, boot, cancel)
        if hung(transcript, boot) and not PANIC.search(transcript.console):
            transcript.console += monitor.logged_panic(ours, boot.memory_mb)
    _check_qemu(transcript, boot)
    check_guest(transcript, boot)
    return bytes(transcript.console)


def _check_qemu(transcript: Transcript, boot: Boot) -> None:
    """Raise `HostError` if QEMU itself failed, so that no commit is blamed for it."""
    code, messages = transcript.exit_code, tail(transcript.messages)
    # QEMU exits with 0 on SIGTERM, SIGINT and SIGHUP.
    caught = re.search(r"terminating on signal (\d+)", messages)
    if caught or (code and code < 0):
        number = int(caught[1]) if caught else -(code or 0)
        cause = f"signal {number}, {signal.strsignal(number)}"
        raise HostError(f"QEMU was killed ({cause}) while it ran {boot.name}")
    # After these errors QEMU does not exit. It pauses the guest.
    if kvm := re.search(rb"KVM internal error.*|KVM: entry failed.*", transcript.messages):
        message = f"KVM failed while it ran {boot.name}: {kvm[0].decode(errors='replace')}"
        raise KvmError(message, log=bytes(transcript.console), kernel=boot.kernel)
    if code:
        raise HostError(f"QEMU failed: {messages.splitlines()[-1]}\n{messages}")
