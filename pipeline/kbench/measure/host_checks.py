"""Checks /proc and /sys for what disturbs timings on this host, and names the remedies."""

import re
import time
from pathlib import Path

from msgspec import Struct

from kbench.runners import host
from kbench.runners.host import cpu_flags, cpu_list, efficiency_cpus, read_text

_SAMPLE_S = 0.5
_BUSY_SHARE = 0.1
_STEAL_SHARE = 0.02  # a single stolen tick in a sample stays within this


class HostCheck(Struct, frozen=True, kw_only=True):
    name: str
    ok: bool
    detail: str
    remedy: str = ""
    required: bool = False  # if it fails, nothing can be measured with these settings


def check(
    name: str, ok: bool, detail: str, remedy: str = "", *, required: bool = False
) -> HostCheck:
    remedy = "" if ok else remedy
    return HostCheck(name=name, ok=ok, detail=detail, remedy=remedy, required=required)


def timing_checks(cpu: int) -> list[HostCheck]:
    """Run the checks for guests that are timed on `cpu`."""
    cpus = host.ROOT / "sys/devices/system/cpu"
    before = _ticks()
    time.sleep(_SAMPLE_S)
    after = _ticks()
    spent = {
        n: [new - old for old, new in zip(before[n], after[n], strict=True)]
        for n in before.keys() & after.keys()
    }
    return [
        _governor(cpus, cpu),
        _turbo(cpus),
        _sibling(cpus, cpu, spent),
        *([_hybrid(cpu, slow)] if (slow := efficiency_cpus()) else []),
        _tsc(),
        _steal(spent.get(cpu), after.get(cpu)),
        _nesting(),
    ]


def _ticks() -> dict[int, list[int]]:
    """Read each CPU's ticks in user, nice, system, idle, iowait, irq, softirq and steal."""
    rows = re.findall(r"^cpu(\d+) (.*)", read_text(host.ROOT / "proc/stat"), re.MULTILINE)
    return {int(cpu): [int(field) for field in fields.split()[:8]] for cpu, fields in rows}


def _nesting() -> HostCheck:
    virtual = "hypervisor" in cpu_flags()
    detail = "this host is a virtual machine" if virtual else "this host is bare metal"
    remedy = "time on bare metal: a nested guest pays more for TLB misses, and has neighbours"
    return check("nesting", not virtual, detail, remedy)


def _governor(cpus: Path, cpu: int) -> HostCheck:
    governor = read_text(cpus / f"cpu{cpu}/cpufreq/scaling_governor")
    return check(
        "governor",
        governor in ("", "performance"),
        f"CPU {cpu} has the {governor} governor" if governor else "no frequency control is visible",
        "cpupower frequency-set --governor performance",
    )


def _turbo(cpus: Path) -> HostCheck:
    for switch, off in ("intel_pstate/no_turbo", "1"), ("cpufreq/boost", "0"):
        if state := read_text(cpus / switch):
            detail = (
                "turbo is off" if state == off else "turbo is on, so the clock follows the heat"
            )
            remedy = f"echo {off} > /sys/devices/system/cpu/{switch}"
            return check("turbo", state == off, detail, remedy)
    return check("turbo", True, "no turbo control is visible")


def _sibling(cpus: Path, cpu: int, spent: dict[int, list[int]]) -> HostCheck:
    threads = cpu_list(read_text(cpus / f"cpu{cpu}/topology/thread_siblings_list")) - {cpu}
    busy = {n: 1 - sum(spent[n][3:5]) / sum(spent[n]) for n in threads if sum(spent.get(n, []))}
    if not busy:
        return check("sibling", True, f"CPU {cpu} has its core to itself")
    sibling = max(busy, key=busy.__getitem__)
    return check(
        "sibling",
        busy[sibling] < _BUSY_SHARE,
        f"CPU {sibling} shares a core with CPU {cpu}, and is {busy[sibling]:.0%} busy",
        "stop other work, or: echo off > /sys/devices/system/cpu/smt/control",
    )


def _hybrid(cpu: int, slow: set[int]) -> HostCheck:
    kind = "an efficiency core, which shares its L2 cache" if cpu in slow else "a performance core"
    remedy = "isolate or allow one of the CPUs in /sys/devices/cpu_core/cpus"
    return check("hybrid", cpu not in slow, f"CPU {cpu} is on {kind}", remedy)


def _tsc() -> HostCheck:
    source = host.ROOT / "sys/devices/system/clocksource/clocksource0"
    clocks = read_text(source / "available_clocksource")
    if missing := sorted({"constant_tsc", "nonstop_tsc"} - cpu_flags()):
        remedy = "use a host with an invariant TSC; a virtual one needs the CPU flag invtsc"
        return check("tsc", False, f"the CPU lacks {' and '.join(missing)}", remedy)
    stable = not clocks or "tsc" in clocks.split()
    detail = "the TSC is invariant" if stable else "the host's kernel has marked the TSC unstable"
    return check("tsc", stable, detail, "see dmesg | grep -i tsc, and update the firmware")


def _steal(recent: list[int] | None, since_boot: list[int] | None) -> HostCheck:
    share = max((t[7] / sum(t) for t in (recent, since_boot) if t and sum(t)), default=0.0)
    return check(
        "steal",
        share <= _STEAL_SHARE,
        f"a hypervisor takes {share:.1%} of the CPU's time",
        "move to a machine with dedicated cores",
    )
