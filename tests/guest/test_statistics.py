"""Init's own C, run on the host, against Python's statistics."""

import struct
from pathlib import Path
from statistics import mean, median

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from kbench.core.rule import mad
from kbench.core.scenarios import BATCH, ROUNDS, Scenario
from kbench.guest.initramfs import compile_init
from kbench.guest.record import WholeCost
from kbench.system import process
from tests.support.guest import make_load

LOAD = make_load([Scenario(name="a", function="fib_lookup")])


@pytest.fixture(scope="module")
def summarise(tmp_path_factory):
    program = compile_init([Path(__file__).with_name("summarise.c")], tmp_path_factory.mktemp("c"))

    def call(samples):
        data = struct.pack(f"<I{len(samples)}I32s", len(samples), *samples, LOAD.id.encode())
        return LOAD.read(process.run([program], data=data).stdout)

    return call


@given(st.lists(st.integers(0, 2**32 - 1) | st.integers(900, 1100), min_size=1, max_size=150))
@example(samples=[7])
@example(samples=[0, 2**32 - 1])
def test_the_guest_sums_up_samples_exactly(summarise, samples):
    record = summarise(samples)
    reading = record.readings(BATCH, 1)["a"]
    assert (reading.rounds[0].median_ns, reading.sample_mad_ns) == (median(samples), mad(samples))
    ranks = {"min": 0, "p90": 90, "p95": 95, "p99": 99, "max": 100}
    for name, percent in ranks.items():
        assert (
            reading.percentiles[name]
            == sorted(samples)[max(-(-len(samples) * percent // 100) - 1, 0)]
        )
    assert reading.percentiles["mean"] == pytest.approx(mean(samples), abs=1e-3)
    assert sum(count for _, _, count in reading.histogram) == len(samples)
    for low, high, count in reading.histogram:
        assert count == sum(low <= sample < high for sample in samples)


def test_a_round_is_a_twentieth_of_the_samples_in_their_order(summarise):
    samples = np.random.default_rng(1).integers(500, 3000, 20_000)
    rounds = summarise(samples.tolist()).readings(BATCH, ROUNDS)["a"].rounds
    parts = [part.tolist() for part in np.split(samples, ROUNDS)]
    assert [(each.median_ns, each.sample_mad_ns) for each in rounds] == [
        (median(part), mad(part)) for part in parts
    ]


def test_text_from_proc_cannot_break_the_framing(summarise):
    assert summarise([1]).lines["trie"] == ["Main:", "Leaves: 3", "a b c "]


def test_a_metric_of_any_name_reaches_its_scenarios_reading(summarise):
    metrics = summarise([5]).readings(1.0, 1)["a"].metrics
    assert metrics == {"up": (666666666666.667,), "down": (-0.125,), "mean": (1.0,)}


def test_the_mean_holds_rare_work_but_not_the_hosts(summarise):
    def figures(samples):
        reading = summarise(samples).readings(BATCH, 1)["a"]
        return reading.rounds[0].median_ns, *reading.metrics["mean"]

    rare = ([1000] * 49 + [6000]) * 80
    assert figures(rare) == (1000, 1100)
    for batch in 7, 1500, 3999:
        rare[batch] += 10_000_000
    assert figures(rare) == (1000, 1100)


@pytest.mark.parametrize(("deferred", "expected"), [(0, 100), (40_000, 100), (250_000, 120)])
def test_deferred_work_counts_beyond_that_of_an_idle_kernel(deferred, expected):
    assert WholeCost(10_000, 2_000_000, 2 * deferred).mean(0.5) == {"mean": (expected,)}
