"""Does `model` see a change as real time does? Times User-Mode Linux, so run it on an idle host.

    python benchmarks/model_changes.py --cpu-profile cpu-profile.toml

Each change is one commit on Linux 6.1. It is modelled with the default profile and with the given
one, which `kbench calibrate` fits on the unchanged kernel, and timed in pairs of boots.
"""

import dataclasses
import math
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import NamedTuple

from msgspec.structs import replace
from planted import TRIE, at_start, before, parser, spin, swap, workshop
from router_plants import COUNTER, FORWARD, FORWARD6, FRONTEND, NEIGHBOUR, ROUTE, ROUTE6

from kbench import catalog
from kbench.compare.sequential import clip_outliers
from kbench.core.figures import read_figures
from kbench.core.metrics import TIME
from kbench.core.records import Reading
from kbench.core.scenarios import Scenario
from kbench.jobs.demo.commit_writer import FileEdit
from kbench.jobs.demo.history import add_helper, slow_lookup
from kbench.measure.bench import Bench
from kbench.measure.targets import Target

SMALL_NS, SMALL_MODELLED_NS = 5, 15
ERRORS = 2.7  # standard errors in half of a 99% interval, for 40 pairs or more
PAIRS = 40  # at a time
NARROW_NS, NARROW_PART = 1.5, 0.25  # half an interval that needs no more pairs

_HINTS = """
u32 planted_hints[1 << 22];

static int __init fill_hints(void)
{
	u32 i;

	for (i = 0; i < ARRAY_SIZE(planted_hints); i++)
		planted_hints[i] = i * 2654435761u;
	return 0;
}
late_initcall(fill_hints);
"""
_DRAW = "static u32 state; u32 x = state = state * 1664525 + 1013904223; int i;"
_CHAIN = "for (i = 0; i < 3; i++) x += READ_ONCE(planted_hints[x >> 10]);"
_APART = "for (i = 1; i < 7; i += 2) (void)READ_ONCE(planted_hints[x * i >> 10]);"
_BRANCHES = _DRAW + " ".join(f'if (x >> {bit} & 1) asm volatile("nop");' for bit in range(24, 32))
# Spelt out, since a kernel for one CPU drops the prefix from its own atomics.
_ATOMICS = 'static int n; int i; for (i = 0; i < 8; i++) asm volatile("lock incl %0" : "+m"(n));'
_DIVISIONS = "static u32 by = 3; u64 x = ~0ull; int i; for (i = 0; i < 6; i++) x /= READ_ONCE(by);"
_KEEP = 'asm volatile("" : : "r"(x));'
_UNRELATED = (
    "static u32 by = 1021; int i;"
    f" for (i = 0; i < 12; i++) {{ u32 x = (flp->daddr + i) % READ_ONCE(by); {_KEEP} }}"
)
_SUMS = (
    "static u64 n; u64 x = 1; int i;"
    ' for (i = 0; i < 8; i++) asm volatile("lock xadd %0, %1" : "+r"(x), "+m"(n));'
)
# Adds nothing to the pointer to the flow, but only once x is known.
_AWAIT = 'asm volatile("and $0, %1; add %1, %0" : "+r"(flp), "+r"(x));'
_CHOICE = "next = dir ? rcu_dereference(fn->right) :\n\t\t\t     rcu_dereference(fn->left);"
_NO_BRANCH = "next = rcu_dereference((&fn->left)[!!dir]);"


def misses(function: str, loads: str) -> FileEdit:
    """Reads of a 16 MB array, at places that no CPU can guess."""
    edit = at_start(function, f"extern u32 planted_hints[]; {_DRAW} {loads} {_KEEP}")
    return lambda text: edit(text) + _HINTS


def on(name: str, size: int) -> Scenario:
    return replace(catalog.scenarios()[name], size=size)


V4, V6, LARGE = on("ipv4-bgp", 3000), on("ipv6-bgp", 1000), on("ipv4-bgp", 200_000)
PACKET4, PACKET6 = on("ipv4-forward", 3000), on("ipv6-forward", 1000)
TREE6 = "net/ipv6/ip6_fib.c"
_LOOKUP = "fib_table_lookup"
_RULES = swap("has_custom_rules = false", "has_custom_rules = true")

# fmt: off
CHANGES: dict[str, tuple[Scenario, str, FileEdit]] = {
    "f4530fa574df and 0ddcf43d5d4a undone": (V4, "net/ipv4/fib_rules.c", _RULES),
    "feca7d8c135b undone: rules are always evaluated": (V6, ROUTE6, _RULES),
    "d2d68ba9fe8b undone: input routes are not cached":
        (PACKET4, ROUTE, swap("do_cache = res->fi && !itag", "do_cache = false")),
    "A loop of 60 turns": (V4, TRIE, at_start(_LOOKUP, spin(60))),
    "A chain of 40 multiplications": (V4, TRIE, slow_lookup(40)),
    "Six divisions": (V4, TRIE, at_start(_LOOKUP, _DIVISIONS + _KEEP)),
    "Three dependent misses": (V4, TRIE, misses(_LOOKUP, _CHAIN)),
    "Three independent misses": (V4, TRIE, misses(_LOOKUP, _APART)),
    "Eight random branches": (V4, TRIE, at_start(_LOOKUP, _BRANCHES)),
    "Eight atomics": (V4, TRIE, at_start(_LOOKUP, _ATOMICS)),
    "A walk without branches": (on("ipv6-bgp", 20_000), TREE6, swap(_CHOICE, _NO_BRANCH)),
    "A counter": (V4, TRIE, at_start(_LOOKUP, COUNTER)),
    "An unused function": (V4, FRONTEND, add_helper(1)),
    "A route that spans cache lines":
        (LARGE, "net/ipv4/fib_lookup.h", before("\tu8\t\t\tfa_slen;", "\tu8 fa_notes[128];")),
    "A deeper trie": (LARGE, TRIE, swap("inflate_threshold = 50", "inflate_threshold = 100")),
    "A loop of 100 turns": (PACKET4, FORWARD, at_start("ip_forward", spin(100))),
    "The checksum is computed anew":
        (PACKET4, FORWARD, swap("ip_decrease_ttl(iph);", "iph->ttl--; ip_send_check(iph);")),
    "A link's header is never cached":
        (PACKET6, NEIGHBOUR, before("\t\tdev->header_ops->cache(", "if (0)")),
    "Three dependent misses in forwarding": (PACKET6, FORWARD6, misses("ip6_forward", _CHAIN)),
    "A loop of 1,000 turns":
        (on("ipv4-insert", 8000), FRONTEND, at_start("inet_rtm_newroute", spin(1000))),
    "A zeroed buffer of 8 KB": (on("ipv6-insert", 8000), ROUTE6,
        at_start("inet6_rtm_newroute", "kfree(kzalloc(8192, GFP_KERNEL));")),
    "Eight random branches in a dump":
        (on("ipv6-dump", 8000), ROUTE6, at_start("rt6_dump_route", _BRANCHES)),
}

# These try out some rules further. They were chosen later, so they are not counted.
FURTHER = {
    "Six divisions that the lookup waits for": (V4, TRIE, at_start(_LOOKUP, _DIVISIONS + _AWAIT)),
    "Twelve unrelated divisions": (V4, TRIE, at_start(_LOOKUP, _UNRELATED)),
    "A chain of 24 divisions":
        (V4, TRIE, at_start(_LOOKUP, _DIVISIONS.replace("i < 6", "i < 24") + _KEEP)),
    "Eight atomics that the lookup waits for": (V4, TRIE, at_start(_LOOKUP, _SUMS + _AWAIT)),
    "That walk in a small table": (V6, TREE6, swap(_CHOICE, _NO_BRANCH)),
}
# fmt: on


class Timing(NamedTuple):
    delta: float
    half: float  # of its interval
    pairs: int


def nanoseconds(reading: Reading) -> float:
    if reading.status != "ok":
        sys.exit(f"a scenario is {reading.status}: {reading.detail}")
    return read_figures(reading)[TIME].median


def modelled(bench: Bench, ends: Sequence[Target], scenario: Scenario) -> float:
    old, new = (nanoseconds(bench.measurer.measure(end, [scenario])[0]) for end in ends)
    return new - old


def timed(uml: Bench, ends: Sequence[Target], scenario: Scenario, minutes: float) -> Timing:
    """Adds pairs until the interval is narrow, or the time is up."""
    changes: list[float] = []
    for end in ends:
        uml.kernels.get(end)
    deadline = time.monotonic() + 60 * minutes
    while True:
        pairs = uml.sampler.read_pairs(ends[0], ends[1], [scenario], PAIRS)[scenario.name]
        changes += [nanoseconds(new) - nanoseconds(old) for old, new in pairs]
        clipped = clip_outliers(changes, SMALL_NS)
        delta, half = fmean(clipped), ERRORS * stdev(clipped) / math.sqrt(len(clipped))
        if half <= max(NARROW_NS, NARROW_PART * abs(delta)) or time.monotonic() > deadline:
            return Timing(delta, half, len(changes))


def passes(title: str, both: Sequence[tuple[Timing, float]]) -> bool:
    """`both` has each change as timed, and in modelled ns. Showing no change to be small fails."""
    ratios = [ns / real.delta for real, ns in both if abs(real.delta) > real.half]
    signs, near = sum(each > 0 for each in ratios), sum(0.5 <= each <= 2 for each in ratios)
    small = [abs(ns) for real, ns in both if abs(real.delta) + real.half < SMALL_NS]
    print(
        f"{title}: of {len(ratios)} that uml tells from zero, {signs} have its sign and {near} are"
        f" within a factor of two; of {len(small)} that it shows to be under {SMALL_NS} ns, the"
        f" largest is {max(small, default=0):.1f} modelled ns"
    )
    quiet = max(small, default=math.inf) <= SMALL_MODELLED_NS
    return bool(ratios) and signs == len(ratios) and near >= 0.75 * len(ratios) and quiet


def main() -> int:
    options = parser(__doc__)
    options.add_argument("--cpu-profile", type=Path, required=True)
    options.add_argument("--minutes", type=float, default=6, help="of timing, for each change")
    options.add_argument("--change", action="append", choices=CHANGES | FURTHER)
    arguments = options.parse_args()
    default, fitted = [], []
    print("| Change | Scenario | Routes | Pairs | `uml`, measured ns | Default | Calibrated |")
    with workshop(arguments) as (writer, settings):
        bench = Bench(settings)
        own = Bench(dataclasses.replace(settings, cpu_profile=arguments.cpu_profile))
        uml = bench.under("uml")
        for name in arguments.change or CHANGES | FURTHER:
            scenario, file, edit = (CHANGES | FURTHER)[name]
            ends = bench.resolver.target("base"), Target(writer.commit("base", name, {file: edit}))
            plain, tuned = (modelled(each, ends, scenario) for each in (bench, own))
            real = timed(uml, ends, scenario, arguments.minutes)
            print(
                f"| {name} | `{scenario.name}` | {scenario.size:,} | {real.pairs} |"
                f" {real.delta:+.1f} ± {real.half:.1f} | {plain:+.1f} | {tuned:+.1f} |",
                flush=True,
            )
            if name in CHANGES:
                default.append((real, plain))
                fitted.append((real, tuned))
    passes("default", default)
    return int(not passes("calibrated", fitted))


if __name__ == "__main__":
    sys.exit(main())
