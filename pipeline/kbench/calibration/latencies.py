"""Measures this host's caches and latencies, and makes a first CPU profile from them."""

from pathlib import Path

from msgspec import Struct, structs

from kbench.core.errors import HostError
from kbench.model.profile import CpuProfile
from kbench.runners.host import pinned, read_text, timing_cpu
from kbench.system import process
from kbench.system.locks import host_lock

LINE = 64
_LARGEST = 512 << 20  # several times any L3 cache that one core can fill
_LOAD_CYCLES = 4
_LEVELS = {("1", "Instruction"): "l1i", ("1", "Data"): "l1d", ("2", "Unified"): "l2"}


class HostLatencies(Struct, frozen=True, kw_only=True):
    """All times are measured nanoseconds."""

    caches: dict[str, tuple[int, int]]  # the lines and ways of each L1 and L2 cache in sysfs
    loads: dict[int, float]  # one dependent load, by the bytes of the working set
    small_pages: float  # a load in the largest working set, without huge pages
    atomic: float
    division: float
    mispredict: float


def measure(cache: Path) -> HostLatencies:
    source = Path(__file__).with_name("latency.c")
    program = process.compile_program([source], ["-O2"], cache / "programs", "latency")
    cpu = timing_cpu()
    with host_lock(alone=True), pinned(cpu):
        done = process.run([program, str(_LARGEST)])
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip() or "it was killed"
        raise HostError(f"cannot time loads from {_LARGEST >> 20} MB of memory: {cause}")
    rows = [line.split() for line in done.stdout.decode().splitlines()]
    return HostLatencies(
        caches=caches(Path(f"/sys/devices/system/cpu/cpu{cpu}/cache")),
        loads={int(size): float(ns) for name, size, ns in rows if name == "load"},
        **{name: float(ns) for name, _, ns in rows if name != "load"},
    )


def caches(folder: Path) -> dict[str, tuple[int, int]]:
    found = {}
    for index in folder.glob("index*"):
        level, kind, sets, ways = (
            read_text(index / name)
            for name in ("level", "type", "number_of_sets", "ways_of_associativity")
        )
        if (name := _LEVELS.get((level, kind))) and int(sets or 0) and int(ways or 0):
            # The model needs a power of two of sets.
            found[name] = int(ways) << int(sets).bit_length() - 1, int(ways)
    return found


def first_guess(default: CpuProfile, host: HostLatencies) -> CpuProfile:
    """The size of L3 comes from the loads, since a shared host gives far less than sysfs says."""
    geometry = default.geometry | host.caches
    l2_bytes = geometry["l2"][0] * LINE
    beyond = [size for size in host.loads if size >= 2 * l2_bytes]
    l1, l3, memory = host.loads[min(host.loads)], host.loads[beyond[0]], host.loads[beyond[-1]]
    l2 = host.loads[max(size for size in host.loads if size <= l2_bytes // 2)]
    l3_bytes = max((s for s in beyond if host.loads[s] < (l3 + memory) / 2), default=beyond[0])
    geometry["l3"] = l3_bytes // LINE, 16
    measured = {
        "l1i_misses": l2 - l1,
        "l1d_misses": l2 - l1,
        "l2_misses": l3 - l2,
        "l3_misses": memory - l3,
        "page_walks": host.small_pages - memory,
        "atomics": host.atomic,
        "divisions": host.division,
        "mispredicts": host.mispredict - l1,  # that branch first waited for a load
        "chain_cycles": l1 / _LOAD_CYCLES,
    }
    # Noise can make a difference vanish, and a fit cannot scale a cost of zero.
    costs = {name: round(max(ns, default.costs[name] / 4), 2) for name, ns in measured.items()}
    return structs.replace(default, name="fitted", geometry=geometry, costs=default.costs | costs)
