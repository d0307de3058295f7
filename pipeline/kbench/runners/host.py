"""Identifies this host, and chooses the CPUs that timed guests run on."""

import os
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kbench.core.records import Host
from kbench.system.files import digest

ROOT = Path("/")


def read_text(path: Path) -> str:
    """Read a file such as one in /proc or /sys. A missing file reads as an empty string."""
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""


def cpu_list(text: str) -> set[int]:
    """Parse a list of CPUs such as "0-3,8"."""
    spans = re.findall(r"(\d+)(?:-(\d+))?", text)
    return {cpu for first, last in spans for cpu in range(int(first), int(last or first) + 1)}


def _cpu_field(name: str) -> str:
    found = re.search(rf"^{name}\s*: (.*)", read_text(ROOT / "proc/cpuinfo"), re.MULTILINE)
    return found[1] if found else ""


def cpu_flags() -> set[str]:
    return set(_cpu_field("flags").split())


def boot_id() -> str:
    return read_text(ROOT / "proc/sys/kernel/random/boot_id")


def is_hosted() -> bool:
    """Whether this is a throw-away CI machine. Other CI services can set GitHub's variable too."""
    return os.environ.get("RUNNER_ENVIRONMENT") == "github-hosted"


def this_host(runner: str) -> Host:
    """Identify this host, since measured figures are compared only within one host.

    Clones of one image share their machine id, and often their name, so the id includes the MAC
    addresses. It includes the boot id instead if no card is visible, or if a CI pool may give the
    address to another machine. The two kinds of core in a hybrid CPU count as two hosts.
    """
    cpu = _cpu_field("model name") or platform.machine()
    addresses = (_permanent_address(each.parent) for each in ROOT.glob("sys/class/net/*/device"))
    cards = sorted(filter(None, addresses))
    marks = [boot_id()] if is_hosted() or not cards else cards
    if (slow := efficiency_cpus()) and timing_cpu() not in slow:
        marks.append("performance core")
    identity = digest(read_text(ROOT / "etc/machine-id"), platform.node(), cpu, *marks)
    return Host(id=identity[:12], cpu=cpu, runner=runner, hosted=is_hosted())


def _permanent_address(card: Path) -> str:
    """The card's factory MAC address, or "". Wi-Fi cards and bond ports may be using another."""
    if read_text(card / "addr_assign_type") in ("0", ""):
        return read_text(card / "address")
    return read_text(card / "phy80211/macaddress") or read_text(card / "bonding_slave/perm_hwaddr")


def efficiency_cpus() -> set[int]:
    """The E-cores of a hybrid CPU. Other CPUs have none."""
    return cpu_list(read_text(ROOT / "sys/devices/cpu_atom/cpus"))


def timing_cpu() -> int:
    return timing_cpus(1)[0]


def timing_cpus(count: int) -> list[int]:
    """Choose up to `count` CPUs for a timed guest.

    For the first, prefer an isolated CPU, then a performance core, then a high number, since CPU 0
    takes the most interrupts. For the others, prefer a core that is not chosen yet, then the same
    kind of core as the first, then an L2 cache that is not shared with a chosen CPU.
    """
    folder = ROOT / "sys/devices/system/cpu"
    isolated = set(filter(_may_use, cpu_list(read_text(folder / "isolated"))))
    slow = efficiency_cpus()
    left = isolated | os.sched_getaffinity(0)
    chosen: list[int] = []
    same_core: set[int] = set()
    same_cache: set[int] = set()

    def drawbacks(cpu: int) -> tuple[int, ...]:
        other_kind = bool(chosen) and (cpu in slow) != (chosen[0] in slow)
        shares = (cpu in same_core, other_kind, cpu in same_cache)
        return (*shares, cpu not in isolated, cpu in slow, -cpu)

    while left and len(chosen) < count:
        cpu = min(left, key=drawbacks)
        left.remove(cpu)
        chosen.append(cpu)
        same_core |= cpu_list(read_text(folder / f"cpu{cpu}/topology/thread_siblings_list"))
        same_cache |= cpu_list(read_text(folder / f"cpu{cpu}/cache/index2/shared_cpu_list"))
    return chosen


def _may_use(cpu: int) -> bool:
    try:
        with pinned(cpu):
            return True
    except OSError:  # the CPU is outside this process's cpuset
        return False


@contextmanager
def pinned(cpu: int) -> Iterator[None]:
    """Pin this thread to one CPU. Programs that it starts in the block inherit that affinity."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {cpu})
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)
