"""Does `model` repeat, ignore shifts of code and data, and see cache misses? All at full size."""

import random
import re
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from planted import TRIE, cache_misses, padding, parser, workshop

from kbench import catalog, workloads
from kbench.jobs.demo.commit_writer import CommitWriter, FileEdit
from kbench.jobs.demo.history import add_helper
from kbench.measure.bench import Bench
from kbench.measure.targets import Target

BGP = [scenario for scenario in catalog.listing().choose() if scenario.name.endswith("-bgp")]


def link_first(name: str) -> FileEdit:
    return lambda text: re.sub(r"(obj-y\s*:=)", rf"\1 {name}", text.replace(name, ""), count=1)


def inner_padding(text: str) -> str:
    """Makes fib_table_lookup start 24 bytes into a cache line."""
    align = "__aligned(64) __attribute__((patchable_function_entry(24, 24)))\n"
    return text.replace("\nint fib_table_lookup(", f"\n{align}int fib_table_lookup(")


SHIFTS = {
    "16 bytes of code": ("kernel/sys.c", padding(".text", 16)),
    "2,000 bytes of code": ("kernel/sys.c", padding(".text", 2000)),
    "70,000 bytes of code": ("net/ipv4/tcp.c", padding(".text", 70_000)),
    "40 bytes of data": ("kernel/sys.c", padding(".data", 40)),
    "5,000 bytes of constants": ("kernel/sys.c", padding(".rodata", 5000)),
    "3 MB of zeroed data": ("kernel/sys.c", padding(".bss", 3_000_000)),
    "fib_trie.o linked first": ("net/ipv4/Makefile", link_first("fib_trie.o")),
    "fib_semantics.o linked first": ("net/ipv4/Makefile", link_first("fib_semantics.o")),
    "an unused function beside the lookup": (TRIE, add_helper(7)),
    "the lookup starts inside a cache line": (TRIE, inner_padding),
}


def plant(writer: CommitWriter, subject: str, path: str, edit: FileEdit) -> Target:
    return Target(writer.commit("base", subject, {path: edit}))


def repeats(writer: CommitWriter, bench: Bench) -> Iterator[tuple[bool, str]]:
    base = bench.resolver.target("base")
    boots = bench.sampler.boot([base] * 3, BGP[:1])
    # Code that no cache has seen, so that the build really compiles.
    paths = [f"net/ipv4/{name}.c" for name in ("tcp", "tcp_input", "tcp_output", "udp", "igmp")]
    edits = {path: add_helper(random.randrange(1 << 30)) for path in paths}
    busy = Target(writer.commit("base", "Rebuild", edits))
    with ThreadPoolExecutor() as threads:
        build = threads.submit(Bench(bench.settings).kernels.get, busy)
        boots += bench.sampler.boot([base] * 2, BGP[:1])
        build.result()
    readings = [boot["ipv4-bgp"].reading for boot in boots]
    same = all(reading == readings[0] for reading in readings)
    yield same, "five runs, two beside a build, agree in every stored digit"


def alone(writer: CommitWriter, bench: Bench) -> Iterator[tuple[bool, str]]:
    base = bench.resolver.target("base")
    sharing = [each for each in catalog.listing().choose() if workloads.file_family(each) == 4]
    (together,) = bench.sampler.boot([base], sharing)
    for scenario in sharing:
        (single,) = bench.sampler.boot([base], [scenario])
        one, other = (
            bench.recorder.record(base, seen[scenario.name]).median_ns
            for seen in (single, together)
        )
        assert one is not None and other is not None
        yield abs(one - other) <= 1, f"{scenario.name}: {one} ns alone, {other} with the others"


def shifts(writer: CommitWriter, bench: Bench) -> Iterator[tuple[bool, str]]:
    base = bench.resolver.target("base")
    for name, (path, edit) in SHIFTS.items():
        head = plant(writer, name, path, edit)
        results = bench.comparer.compare(base, head, BGP)
        moved = bench.kernels.get(head).info.digest != bench.kernels.get(base).info.digest
        changes = ", ".join(f"{result.name} {result.delta_ns:+.2f} ns" for result in results)
        yield moved and all(r.verdict == "unchanged" for r in results), f"{name}: {changes}"


def misses(writer: CommitWriter, bench: Bench) -> Iterator[tuple[bool, str]]:
    sides = bench.resolver.target("base"), plant(writer, "Miss", TRIE, cache_misses)
    (result,) = bench.comparer.compare(*sides, BGP[:1])
    old, new = (bench.measurer.measure(side, BGP[:1])[0].events["instructions"] for side in sides)
    blamed = result.functions[0].name
    yield (
        result.verdict == "regression" and new < 1.03 * old and blamed == "fib_table_lookup",
        f"planted misses: {result.delta_ns:+.1f} ns, {new / old - 1:+.1%} instructions, {blamed}",
    )


def main() -> int:
    checks = {check.__name__: check for check in (repeats, alone, shifts, misses)}
    options = parser(__doc__)
    options.add_argument("--only", choices=checks, action="append")
    arguments = options.parse_args()
    failed = False
    with workshop(arguments) as (writer, settings):
        bench = Bench(settings)
        for name in arguments.only or checks:
            for passed, line in checks[name](writer, bench):
                print("ok  " if passed else "MISS", line, flush=True)
                failed |= not passed
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
