"""What the model waits for. For misses, that is what benchmarks/misses.c finds on a real CPU."""

from itertools import pairwise
from statistics import mean

import pytest

from kbench.core.rule import mad
from kbench.core.scenarios import BATCH
from kbench.model.attribution import events_per_operation
from kbench.model.profile import load_profile
from kbench.model.report import parse_report, split_report
from kbench.runners.qemu import QemuRunner
from tests.support.tiny_guests import scenario, session_guests

COSTS = load_profile().costs
CYCLE = COSTS["chain_cycles"]
MISS = 4 * CYCLE + sum(COSTS[name] for name in ("l1d_misses", "l2_misses", "l3_misses"))
WALK = COSTS["tlb_misses"] + COSTS["page_walks"]
FIRST = "mov (%rsi), %rax"
SECOND = "mov 1024(%rsi), %rbx"
RANDOM = "imul $1664525, %r14d\n add $1013904223, %r14d\n"


def cold(code, batches=100):
    """%rsi is in the middle of a page that nothing has touched. All memory reads as 0."""
    setup = "mov $0x1000800, %esi\n xor %r14d, %r14d"
    return scenario(f"add $4096, %rsi\n {code}", setup=setup, warmup=20, batches=batches)


def nops(count):
    return f"\n .fill {count}, 1, 0x90\n"


def needing(way):
    """The second miss takes its address from %rbx, which `way` makes from the first one's %rax."""
    return cold(f"xor %ebx, %ebx\n {FIRST}\n {way}\n mov 1024(%rsi, %rbx), %rbx")


def lines(*order):
    return cold("xor %eax, %eax\n" + "\n".join(f"mov {n * 64}(%rsi, %rax), %rax" for n in order))


DEPENDENT = [
    "mov %rax, %rbx",
    "mov %eax, %r9d\n lea 0(, %r9, 8), %rbx",
    "mov %ah, %bl",
    "movzbl %ah, %ebx",
    "add %rax, %rbx",
    "mov %eax, %ecx\n shl %cl, %ebx",
    "imul $3, %eax, %ebx",
    "bswap %eax\n xchg %rax, %rbx",
    "test %eax, %eax\n setne %bl",
    "cmp $1, %eax\n cmova %rsi, %rbx",
    "cmpq $0, 8(%rsi)\n sbb %ebx, %ebx",
    "mul %esi\n mov %edx, %ebx",
    "push %rax\n pop %rbx",
    "lea -16(%rsp), %r13\n mov %rax, (%r13)\n mov -16(%rsp), %ebx",
    "mov %eax, 0x900000\n movzwl 0x900002, %ebx",
]
INDEPENDENT = [
    "nop",
    "cmp %rax, %rbx",
    "mov %rax, %rbx\n xor %ebx, %ebx",
    "mov %rax, %rbx\n mov $0, %ebx",
    "mov %rax, %r11",
    "test %eax, %eax\n jnz 1f\n 1:",
    "mov %eax, 0x900000\n mov 0x900004, %ebx",
    "mov %eax, 0x900000\n movl $0, 0x900000\n mov 0x900000, %ebx",
    "lock incl 0x900010",
]
GAPS = range(90, 340, 10)
MISPREDICT = RANDOM + "{}\n test %r14d, %r14d\n js 1f\n nop\n 1:" + SECOND
DIVIDE = "xor %edx, %edx\n mov $3, %ecx\n div %ecx\n"
BY_DIVISION = {
    "divisions alone": (6 * DIVIDE, 6),
    "unrelated divisions": (6 * f"mov $9, %eax\n {DIVIDE}", 6),
    "divisions, work": (2 * DIVIDE + nops(90), 0),
    "divisions, fence, work": (2 * DIVIDE + "lfence" + nops(90), 2),
}
ATOMIC = "lock incl 0x900010\n"
BY_ATOMIC = {
    "atomics alone": (8 * ATOMIC, 7.2),
    "atomics, work": (3 * ATOMIC + nops(90), 0),
    "atomics, fence, work": (3 * "lock xadd %ebx, 0x900010\n" + "lfence" + nops(90), 3),
}
# Forty of each, with the cycles that one takes. All memory reads as 0.
CHAINS = {
    "mov 0x900000(%rbx), %rbx": 4,
    "add 0x900000(%rbx), %rbx": 5,
    "movzwl 0x900000(, %rbx, 8), %ebx": 5,
    "imul %rbx, %rbx": 3,
    "movzbl %bl, %ebx": 1,
    "movslq %ebx, %rbx": 1,
    "add %rbx, %rbx": 1,
    "mov 0x900000, %rbx": 0,
    "mov %rbx, %rcx\n mov %rcx, %rbx": 0,
    "push %rbx\n pop %rbx": 0,
}

CASES = {
    **{case: scenario(code, warmup=20) for case, (code, _) in BY_ATOMIC.items()},
    **{link: scenario("xor %ebx, %ebx\n" + 40 * f"{link}\n", warmup=20) for link in CHAINS},
    "chain, work": scenario("xor %ebx, %ebx\n" + 8 * "imul %rbx, %rbx\n" + nops(90), warmup=20),
    **{case: scenario(code, warmup=20) for case, (code, _) in BY_DIVISION.items()},
    "divisions, miss": cold(6 * DIVIDE + SECOND),
    "miss, divisions of it": cold(f"{FIRST}\n" + 6 * DIVIDE),
    "divisions, miss of them": cold("xor %eax, %eax\n" + 6 * DIVIDE + "mov (%rsi, %rax), %rbx"),
    "one": cold(FIRST),
    **{way: needing(way) for way in DEPENDENT + INDEPENDENT},
    **{gap: cold(FIRST + nops(gap) + SECOND) for gap in GAPS},
    "many": cold("\n".join(f"mov {n * 0x100000}(%rsi), %rax" for n in range(48))),
    "fence": cold(f"{FIRST}\n lfence\n {SECOND}"),
    "branch on a miss": cold(MISPREDICT.format("add (%rsi), %r14d"), batches=2000),
    "branch on other": cold(MISPREDICT.format(FIRST), batches=2000),
    "store": cold("movq $0, (%rsi)" + nops(400)),
    "store, read back": cold("movq $0, (%rsi)\n mov (%rsi), %rax"),
    "store, read beside": cold("movq $0, (%rsi)\n mov 8(%rsi), %rax"),
    "store, atomic": cold("movq $0, (%rsi)\n lock incl 0x900000"),
    "store, many more": cold("movq $0, (%rsi)\n" + "movq $0, 0x900000\n" * 70),
    "up": cold(f"{FIRST}\n mov 64(%rsi), %rbx"),
    "down": cold(f"mov 64(%rsi), %rbx\n {FIRST}"),
    **{order: lines(*order) for order in [(0, 1), (1, 0), (0, 1, 2), (4, 2, 0), (0, 1, 3)]},
    "spread": scenario(
        RANDOM + "mov %r14d, %ecx\n shr $22, %ecx\n inc %ecx\n 1: loop 1b", batches=5000
    ),
    "periodic": scenario(
        "mov %r15d, %ecx\n and $3, %ecx\n imul $200, %ecx\n inc %ecx\n 1: loop 1b", batches=20_000
    ),
}


@pytest.fixture(scope="module")
def simulations(tmp_path_factory):
    boot = session_guests(tmp_path_factory).modelled("\n".join(CASES.values()))
    report = split_report(QemuRunner().run([boot]).consoles[0])[1]
    return dict(zip(CASES, parse_report(report), strict=True))


@pytest.fixture(scope="module")
def misses(simulations):
    """How many misses in a row a batch waits for, after the walk to its page."""
    return {
        case: (events_per_operation(simulation)["stall_ns"] * BATCH - WALK) / MISS
        for case, simulation in simulations.items()
    }


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("one", 1),
        *((way, 2) for way in DEPENDENT),
        *((way, 1) for way in INDEPENDENT),
        ("many", 1.95),
        ("fence", 2),
        ("branch on a miss", 1.5),
        ("branch on other", 1),
        ("store, read beside", 1),
        ("store, atomic", 1),
        ("store, many more", 0.9),
        ("up", 1),
        ("down", 1),
        ((0, 1), 2),
        ((1, 0), 2),
        ((0, 1, 2), 2.1),
        ((4, 2, 0), 2.1),
        ((0, 1, 3), 3),
    ],
)
def test_misses_that_are_waited_for(misses, case, expected):
    assert misses[case] == pytest.approx(expected, abs=0.06)


@pytest.mark.parametrize("case", BY_DIVISION)
def test_other_work_hides_divisions(simulations, case):
    stall = events_per_operation(simulations[case])["stall_ns"] * BATCH
    assert stall / COSTS["divisions"] == pytest.approx(BY_DIVISION[case][1], abs=0.5)


@pytest.mark.parametrize("case", BY_ATOMIC)
def test_other_work_hides_atomics_unless_it_needs_them(simulations, case):
    stall = events_per_operation(simulations[case])["stall_ns"] * BATCH
    assert stall / COSTS["atomics"] == pytest.approx(BY_ATOMIC[case][1], abs=0.5)


@pytest.mark.parametrize(("link", "cycles"), CHAINS.items())
def test_a_chain_takes_the_sum_of_its_latencies(simulations, link, cycles):
    if cycles:
        assert mean(simulations[link].times_ns) * BATCH / CYCLE == pytest.approx(40 * cycles, abs=4)
    else:
        assert events_per_operation(simulations[link])["chain_cycles"] * BATCH <= 4


def test_other_work_hides_a_short_chain(simulations):
    assert events_per_operation(simulations["chain, work"])["chain_cycles"] * BATCH <= 1


@pytest.mark.parametrize(
    ("case", "expected"),
    [("divisions, miss", 0), ("miss, divisions of it", 6), ("divisions, miss of them", 6)],
)
def test_divisions_add_to_a_miss_only_if_one_needs_the_other(misses, case, expected):
    assert (misses[case] - 1) * MISS / COSTS["divisions"] == pytest.approx(expected, abs=0.5)


@pytest.mark.parametrize("case", ["store", "store, read back"])
def test_nothing_waits_for_a_store(simulations, case):
    events = events_per_operation(simulations[case])
    assert (events["l3_misses"] * BATCH, events["stall_ns"]) == (1, 0)


def test_overlap_ends_by_degrees_as_misses_move_apart(simulations):
    times = [mean(simulations[gap].times_ns) * BATCH for gap in GAPS]
    assert times[-1] - times[0] > 0.8 * MISS
    assert max(after - before for before, after in pairwise(times)) < 0.1 * MISS


def test_periodic_work_is_no_noise(simulations):
    """Every fourth batch is alike, and the four kinds lie 10 ns apart."""
    assert mad([each.median_ns for each in simulations["periodic"].rounds]) < 2


def test_the_mad_is_the_uncertainty_of_the_whole_figure(simulations):
    """The median of n values, spread evenly over a range, has a deviation of range / 2√n."""
    spread = simulations["spread"]
    deviation = (max(spread.times_ns) - min(spread.times_ns)) / 2 / len(spread.times_ns) ** 0.5
    assert 0.3 * deviation < mad([each.median_ns for each in spread.rounds]) < 1.2 * deviation
