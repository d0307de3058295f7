"""This host's caches and the times of single events, and the profile that they suggest."""

from pathlib import Path

from msgspec import Struct, structs

from kbench.core.errors import HostError
from kbench.model.profile import Profile
from kbench.runners.host import pinned, read_text, timing_cpu
from kbench.system import process
from kbench.system.locks import host_lock

LINE = 64
_LARGEST = 512 << 20  # several times any L3 cache that one core can fill
_LEVELS = {("1", "Instruction"): "l1i", ("1", "Data"): "l1d", ("2", "Unified"): "l2"}


class Latencies(Struct, frozen=True, kw_only=True):
    """Times are measured ns."""

    caches: dict[str, tuple[int, int]]  # lines and ways, of those below L3 that the host names
    loads: dict[int, float]  # one dependent load, by the bytes of the working set
    small_pages: float  # the last of those, without huge pages
    atomic: float
    division: float
    mispredict: float


def measure(cache: Path) -> Latencies:
    source = Path(__file__).with_name("latency.c")
    program = process.compile_program([source], ["-O2"], cache / "programs", "latency")
    cpu = timing_cpu()
    with host_lock(alone=True), pinned(cpu):
        done = process.run([program, str(_LARGEST)])
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip() or "it was killed"
        raise HostError(f"cannot time loads from {_LARGEST >> 20} MB of memory: {cause}")
    rows = [line.split() for line in done.stdout.decode().splitlines()]
    return Latencies(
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


def first_guess(default: Profile, host: Latencies) -> Profile:
    """L3 is as large as loads show it to be: a shared host gives far less than it names."""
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
        "mispredicts": host.mispredict,
    }
    # Noise can make a difference vanish, and a fit cannot scale a price of nothing.
    costs = {name: round(max(ns, default.costs[name] / 4), 2) for name, ns in measured.items()}
    return structs.replace(default, name="fitted", geometry=geometry, costs=default.costs | costs)
