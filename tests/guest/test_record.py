from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kbench.core.errors import BootError
from kbench.core.records import Round
from kbench.core.scenarios import Scenario
from tests.support.guest import frame, make_load

LOAD = make_load([Scenario(name="a", function="fib_lookup")], routes=20, extra=["0.0.0.0/0"])
LINES = [
    "memory 1000 1448",
    "slab ip_fib_trie 2048 2125 48 85 1 : tunables 0 0 0 : slabdata 25 25 0",
    "slab fib6_nodes 32 32 128 32 1 : tunables 0 0 0 : slabdata 1 1 0",
    "trie Basic info: size of leaf: 48 bytes, size of tnode: 40 bytes.",
    "trie Local:",
    "trie Aver depth: 1.50",
    "trie Main:",
    "trie Aver depth: 2.18",
    "trie Leaves: 20",
    "trie 1: 4 2: 1",
    "trie Null ptrs: 7",
    "trie Total size: 285 kB",
    "trie Id 100:",
    "trie Leaves: 99",
    "table 21 16900000 0 0 0",
    "text 18446744072098938880",
    "check 0 0 0 0 0",
    "round 0 2000 80",
    "round 0 2201 40",
    "centre 0 2100 200",
    "mean 0 500 2400 0",
    "spread 0 100 110000 900 1200 1300 1400 5000",
    "buckets 0 896 99 4864 1",
    "clock 250000000 100000000",
]
CONSOLE = frame(LINES, LOAD.id)
MESSAGE = b"[    1.234567] clocksource: Switched to clocksource tsc\r\n"


def read(old="", new=""):
    assert not old or old in LINES
    lines = [new if line == old else line for line in LINES]
    return LOAD.read(frame(lines, LOAD.id)).readings(0.5, 1)["a"]


def test_cycles_for_a_batch_become_nanoseconds_for_a_lookup():
    record = LOAD.read(CONSOLE)
    assert (record.tsc_khz, record.module_text) == (2_500_000, 0xFFFFFFFFA0000000)
    reading = record.readings(0.5, 1)["a"]
    assert (reading.status, reading.detail, reading.sample_mad_ns) == ("ok", "", 5)
    assert reading.rounds == (Round(median_ns=105, sample_mad_ns=5),)
    assert reading.percentiles == {
        **{"min": 90, "p50": 105, "p90": 120, "p95": 130, "p99": 140, "max": 500},
        "mean": 110,
    }
    assert reading.histogram == ((89.6, 92.8, 99), (486.4, 512, 1))
    assert [each.median_ns for each in record.readings(0.5, 20)["a"].rounds] == [100, 110.05]


def test_the_shape_is_the_main_tables_and_this_familys():
    assert read().shape == {
        "average_depth": 2.18,
        "leaves": 20,
        "null_pointers": 7,
        "size_kb": 285,
        "slab_ip_fib_trie_kb": 96,
        "slab_growth_kb": 448,
        "load_ms": 16.9,
    }


@pytest.mark.parametrize(
    ("old", "new", "detail"),
    [
        (
            "table 21 16900000 0 0 0",
            "table 19 1 2 0 22",
            "2 of 21 routes, the first being 0.0.0.0/0",
        ),
        ("table 21 16900000 0 0 0", "table 20 1 0 0 0", "accepted 21 routes, but its table has 20"),
        ("check 0 0 0 0 0", "check 0 3 0 0 0", "3 of 500 timed lookups found no route"),
        ("check 0 0 0 0 0", "check 0 0 2 1 15", "2 of 50 checked lookups gave the wrong next hop"),
        ("check 0 0 0 0 0", "check 0 0 1 1 16", "got no gateway, not gateway"),
    ],
)
def test_a_failed_self_check_is_broken_and_keeps_its_figures(old, new, detail):
    reading = read(old, new)
    assert reading.status == "broken"
    assert detail in reading.detail
    assert reading.rounds


def test_an_unavailable_scenario_has_no_figures():
    reading = read("check 0 0 0 0 0", "unavailable 0 function")
    assert (reading.status, reading.rounds) == ("unavailable", ())
    assert "fib_lookup" in reading.detail


def test_what_a_kernel_lacks_is_named():
    reading = read("check 0 0 0 0 0", "unavailable 0 IPv4 policy rules")
    assert (reading.status, reading.detail) == (
        "unavailable",
        "this kernel has no IPv4 policy rules",
    )


@pytest.mark.parametrize(
    "line", ["metric 0 a nan", "metric 0 a 1e999", "metric 0 a", "metric 0 a b"]
)
def test_a_metric_must_be_a_number(line):
    with pytest.raises(BootError, match="makes no sense"):
        read("memory 1000 1448", line)


def test_a_record_answers_only_its_own_load():
    (lookups,) = LOAD.lookups
    other = replace(LOAD, lookups=(replace(lookups, timed=lookups.timed[::-1]),))
    with pytest.raises(BootError, match="another load"):
        other.read(CONSOLE)


@pytest.mark.parametrize(
    ("console", "first_line"),
    [
        (b"", "the guest printed no record"),
        (
            b"kbench: Unknown symbol\r\nkbench init: cannot load the module (errno 2)\r\n",
            "the guest printed no record: kbench init: cannot load the module (errno 2)",
        ),
        (CONSOLE[:400], "the guest's record is cut off or damaged"),
    ],
)
def test_a_failure_names_its_cause_first(console, first_line):
    with pytest.raises(BootError) as caught:
        LOAD.read(console)
    assert str(caught.value).splitlines()[0] == first_line


def test_a_failure_shows_the_end_of_the_console_without_control_characters():
    with pytest.raises(BootError) as caught:
        LOAD.read(b"first\n" + b"more\n" * 1000 + b"\x1b[2Jlast\xff\r\n")
    assert str(caught.value).endswith("more\n[2Jlast\ufffd")
    assert "first" not in str(caught.value)


def test_pieces_of_two_boots_do_not_make_a_record():
    other = frame(["memory 1000 1449", *LINES[1:]], LOAD.id)
    with pytest.raises(BootError, match="damaged"):
        LOAD.read(CONSOLE + other[:250])


@given(st.integers(0, len(CONSOLE)), st.sampled_from([b"\n", b"\r\n", b"\r\r\n"]), st.binary())
def test_the_record_survives_a_kernel_message_anywhere(place, newline, noise):
    console = noise + CONSOLE[:place] + MESSAGE + CONSOLE[place:] + noise
    assert LOAD.read(console.replace(b"\n", newline)) == LOAD.read(CONSOLE)


@given(st.lists(st.tuples(st.integers(0, len(CONSOLE) - 1), st.binary(max_size=3)), max_size=12))
def test_damage_never_changes_a_figure(edits):
    console = bytearray(CONSOLE)
    for place, replacement in edits:
        console[place : place + 1] = replacement
    with suppress(BootError):
        assert LOAD.read(bytes(console)) == LOAD.read(CONSOLE)


@given(st.sampled_from(LINES), st.lists(st.integers(-1, 1 << 70) | st.integers(0, 2), max_size=9))
def test_any_numbers_give_a_reading_or_a_boot_error(old, numbers):
    with suppress(BootError):
        reading = read(old, " ".join([old.split()[0], *map(str, numbers)]))
        assert reading.rounds
