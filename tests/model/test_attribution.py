from kbench.core.kernel import Kernel
from kbench.model.attribution import function_costs
from kbench.model.distribution import histogram, percentiles
from kbench.model.profile import CpuProfile
from kbench.model.report import Simulation
from kbench.model.symbols import UNKNOWN, Symbols
from kbench.system import process

SYSTEM_MAP = """\
0000000000001000 T __sched_text_start
0000000000001000 T schedule
0000000000001100 t walk.isra.0
00000000000011f0 t __pfx_after
0000000000001200 t walk.cold
0000000000002000 D some_data
"""
MODULE = b"""
.type first, @function; first: .fill 16
.type second, @function; second: .fill 16
"""


def test_addresses_get_their_functions_name(tmp_path):
    kernel = Kernel(None, tmp_path)
    kernel.symbols.write_text(SYSTEM_MAP)
    assert process.run(["as", "-o", kernel.module], data=MODULE).returncode == 0
    symbols = Symbols(kernel, 0x9000)
    addresses = 0xFFF, 0x1000, 0x1100, 0x11F8, 0x1204, 0x2000, 0x900F, 0x9010, 0x9020
    names = [UNKNOWN, "schedule", "walk", "walk", "walk", UNKNOWN, "first", "second", UNKNOWN]
    assert [symbols.function(address) for address in addresses] == names


def test_sites_add_up_by_function_with_the_dearest_first():
    profile = CpuProfile("test", {}, {"instructions": 1.0, "l2_misses": 10.0})
    sites = [(1, (100, 0, 0)), (2, (20, 10, 100_000)), (3, (30, 5, 20_000))]
    simulation = Simulation(10, events=("instructions", "l2_misses", "stall_ps"), sites=sites)
    costs = function_costs(simulation, profile, {1: "a", 2: "b", 3: "b"}.get)
    rows = [(c.name, c.instructions, c.misses, c.modelled_ns) for c in costs]
    assert rows == [("b", 5, 1.5, 17), ("a", 10, 0, 10)]


def test_the_distribution_holds_every_batch():
    times = [n / 2 for n in range(1, 1002)]
    expected = {"min": 0.5, "p50": 250.5, "p90": 450.5, "p95": 475.5, "p99": 495.5, "max": 500.5}
    assert percentiles(times) == expected | {"mean": 250.5}
    buckets = histogram(times)
    assert sum(count for _, _, count in buckets) == len(times)
    assert all(count == sum(low <= t < high for t in times) for low, high, count in buckets)
