"""The plugin in real QEMU, on guests so small that every count can be worked out by hand."""

import pytest

from kbench.core.errors import HostError
from kbench.core.rule import mad
from kbench.core.scenarios import BATCH
from kbench.model.attribution import events_per_operation
from kbench.model.profile import load_profile
from kbench.model.report import parse_report, split_report
from kbench.runners.qemu import QemuRunner
from tests.support.tiny_guests import scenario, session_guests

MEMORY = 0x1000000
RANDOM = "imul $1664525, %r14d\n add $1013904223, %r14d"


def cycle(count, stride, base=MEMORY):
    """Loads `count` addresses in every batch, after one batch to warm up."""
    loads = f"""
        mov ${base}, %esi
        mov ${count}, %ecx
    1:  mov (%rsi), %eax
        add ${stride}, %rsi
        dec %ecx
        jnz 1b
    """
    return scenario(loads, warmup=1, batches=2)


def chase(padding=0, base=MEMORY):
    """A random load and a random branch in every batch."""
    body = f"""
        {RANDOM}
        mov %r14d, %eax
        shr $12, %eax
        and $~7, %eax
        mov {base}(%rax), %rbx
        bt $31, %r14d
        jc 1f
        nop
    1:  nop
    """
    setup = f"xor %r14d, %r14d\n jmp 2f\n .balign 4096\n .fill {padding}\n 2:"
    return scenario(body, setup=setup, warmup=1000, batches=8000)


CASES = {
    "plain": scenario("nop\n nop\n add %eax, %ebx", warmup=7),
    "special": scenario(
        f"""lock incl {MEMORY}
        xchg %eax, {MEMORY}
        xchg %ecx, %ebx
        lfence
        xor %edx, %edx
        mov $3, %ecx
        div %ecx""",
        warmup=1,
    ),
    "string": scenario(f"mov ${MEMORY}, %edi\n mov $10, %ecx\n rep stosq\n nop", warmup=1),
    "stack": scenario(
        f"push %r12\n mov %rax, 8(%rsp)\n mov ${MEMORY}, %r12d\n mov 8(%r12), %rax\n pop %r12",
        batches=1,
    ),
    "after a lead": scenario(
        f"mark 8\n imul $4096, %r15d, %esi\n mov {MEMORY}(%rsi), %eax\n mark 4\n"
        f"mark 3\n mov {MEMORY}(%rsi), %eax"
    ),
    "in l1": cycle(256, 64),
    "in l2": cycle(2048, 64),
    "beyond l3": cycle(32768, 2048),
    "sequential": cycle(32768, 64),
    "pages": cycle(1000, 4096 + 64),
    "long code": scenario("jmp 1f\n .balign 64\n 1: .fill 65536, 1, 0x90", warmup=1, batches=2),
    "alternating": scenario("test $1, %r15b\n jz 1f\n nop\n 1: nop", warmup=100),
    "return": scenario("call 1f\n jmp 2f\n 1: ret\n 2: nop", warmup=1),
    "retpoline": scenario("call 1f\n ud2\n 1: movq $2f, (%rsp)\n ret\n 2: nop", warmup=1),
    "indirect": scenario("mov $1f, %eax\n jmp *%rax\n ud2\n 1: nop", warmup=1),
    "chase": chase(),
    # The code now straddles a page, where QEMU cuts its blocks.
    "chase, moved": chase(padding=4096 - 50, base=MEMORY + 0x345000),
    "chase, odd": chase(padding=13, base=MEMORY + 24),
}


@pytest.fixture(scope="module")
def guests(tmp_path_factory):
    return session_guests(tmp_path_factory)


def output_of(boot):
    return QemuRunner().run([boot]).consoles[0]


def simulate(guests, code):
    return parse_report(split_report(output_of(guests.modelled(code)))[1])


@pytest.fixture(scope="module")
def simulations(guests):
    return dict(zip(CASES, simulate(guests, "\n".join(CASES.values())), strict=True))


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("plain", {"instructions": 3, "accesses": 0, "l1i_misses": 0, "taken_branches": 0}),
        ("special", {"instructions": 7, "atomics": 2, "slow_instructions": 1, "divisions": 1}),
        ("string", {"instructions": 4, "accesses": 10, "slow_instructions": 1}),
        ("stack", {"accesses": 4, "l1d_misses": 1}),
        ("after a lead", {"instructions": 1, "accesses": 1, "l1d_misses": 0}),
        ("in l1", {"instructions": 2 + 4 * 256, "accesses": 256, "l1d_misses": 0}),
        ("in l2", {"l1d_misses": 2048, "l2_misses": 0, "tlb_misses": 0}),
        ("beyond l3", {"l2_misses": 32768, "l3_misses": 32768, "page_walks": 16384}),
        ("sequential", {"l2_misses": 1024, "prefetches": 32768 - 1024, "l3_misses": 0}),
        ("pages", {"tlb_misses": 1000, "page_walks": 0}),
        ("alternating", {"mispredicts": 0, "taken_branches": 0.5}),
        ("return", {"mispredicts": 0, "taken_branches": 3}),
        ("retpoline", {"mispredicts": 1}),
        ("indirect", {"mispredicts": 0, "taken_branches": 1}),
    ],
)
def test_counts_in_a_batch(simulations, case, expected):
    events = events_per_operation(simulations[case])
    assert {name: events[name] * BATCH for name in expected} == pytest.approx(expected, abs=1e-3)


def test_code_larger_than_the_instruction_cache_misses_on_every_line(simulations):
    assert events_per_operation(simulations["long code"])["l1i_misses"] * BATCH in (
        1024,
        1025,
        1026,
    )


def test_a_random_branch_is_guessed_half_of_the_time(simulations):
    assert 0.45 < events_per_operation(simulations["chase"])["mispredicts"] * BATCH < 0.55


def test_the_warm_up_is_not_counted(simulations):
    assert simulations["plain"].operations == 100 * BATCH
    assert len(simulations["plain"].times_ns) == 100


def test_batch_times_are_the_events_at_the_profiles_costs(simulations):
    chased = simulations["chase"]
    mean = sum(chased.times_ns) / len(chased.times_ns)
    assert mean == pytest.approx(load_profile().nanoseconds(events_per_operation(chased)), abs=0.06)


def test_drift_from_warming_caches_is_no_noise(simulations):
    chased = simulations["chase"]
    assert len(chased.rounds) == 20
    assert mad([each.median_ns for each in chased.rounds]) < 0.5


def test_moving_code_and_whole_pages_changes_nothing(simulations):
    assert simulations["chase, moved"].rounds == simulations["chase"].rounds


def test_moving_data_within_its_pages_changes_little(simulations):
    one, other = (events_per_operation(simulations[case]) for case in ("chase", "chase, odd"))
    assert one == pytest.approx(other, abs=0.01, rel=0.01)


def test_a_scenario_reads_the_same_alone(guests, simulations):
    (alone,) = simulate(guests, CASES["chase"])
    assert (alone.rounds, alone.times_ns) == (
        simulations["chase"].rounds,
        simulations["chase"].times_ns,
    )


def test_figures_are_named_only_if_every_scenario_ran(guests):
    assert b"figure one 0." in output_of(guests.modelled(CASES["plain"], "one"))
    assert b"figure timed-1 0." in output_of(guests.modelled(CASES["plain"], "one", "two"))


def test_a_damaged_report_is_the_hosts_failure(guests):
    report = split_report(output_of(guests.modelled(CASES["plain"])))[1]
    assert parse_report(report.replace(b"\n", b"\r\n")) == parse_report(report)
    for damaged in b"", report[:-20], report.replace(b"scenario 500", b"scenario 400"):
        with pytest.raises(HostError, match="missing or damaged"):
            parse_report(damaged)
