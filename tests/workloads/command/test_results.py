"""Printed metrics, the number of seeds, and the verdict on a script that fails."""

import random
from collections import Counter

import pytest
from msgspec.structs import replace

from kbench.catalog.judged import judged_metrics
from kbench.compare.rule import judge_metric
from kbench.compare.run import run_verdict
from kbench.compare.scenario import judge_scenario
from kbench.core.errors import UsageError
from kbench.core.figures import read_figures
from kbench.core.metrics import TIME, Metric
from kbench.core.records import Reading, Round
from kbench.core.rule import Rule
from kbench.measure.readings import pool_readings
from kbench.system.settings import RuleSettings
from kbench.workloads.command.printed import read_metrics
from kbench.workloads.scripts.seeds import until_steady
from tests.support.reports import measurement

FLOOR = Metric(name=TIME, unit="ns", floor=5.0, relative_floor=0.02)


def line(name, value, goal="lower"):
    return f'# ktap-metric-json: {{"goal":"{goal}","name":"{name}","value":{value}}}\n'


def test_printed_metrics_get_plain_names_of_their_own():
    text = line("Round Trip", 3) + line("time", 7) + "# " + line("Round Trip", 9) + line("4k", 0)
    found = {each.name: value for each, value in read_metrics("a", text).items()}
    assert found == {"round-trip": 6, "own-time": 7, "own-4k": 0}


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (line("a", ""), ValueError),
        (line("a", 1, "up"), ValueError),
        (line("a", 0.0001), UsageError),  # it would be stored as 0
        (line("a b", 1) + line("a_b", 2), UsageError),
        (line("a", 1) * 1000, UsageError),
    ],
)
def test_a_metric_that_could_mislead_is_refused(text, error):
    with pytest.raises(error):
        read_metrics("a", text)


@pytest.mark.parametrize(
    ("time_of", "boots"),
    [
        (lambda seed: 1000 + seed, 2),
        (lambda seed: 1000 + seed % 2 * 10, 5),
        (lambda seed: 1000 + seed % 2 * 30, 15),
        (lambda seed: None, 5),
        (lambda seed: seed % 2 or None, 2),
    ],
)
def test_there_are_as_many_seeds_as_it_takes(time_of, boots):
    seen = []

    def boot(numbers, slowed):
        seen.extend(numbers)
        times = (time_of(each % 100) for each in numbers)
        return [
            Reading(rounds=(Round(median_ns=ns, sample_mad_ns=0),))
            if ns
            else Reading(status="broken")
            for ns in times
        ]

    assert len(until_steady(boot, 0, [FLOOR])) == boots
    until_steady(boot, 1, [FLOOR])
    assert len(set(seen)) == 2 * boots


def test_noisy_seeds_seldom_make_a_change_and_do_not_hide_a_large_one():
    def figure(mean):
        def boot(numbers, slowed):
            times = (random.gauss(mean, 80) for _ in numbers)
            return [Reading(rounds=(Round(median_ns=ns, sample_mad_ns=0),)) for ns in times]

        return read_figures(pool_readings(until_steady(boot, 0, [FLOOR])))[TIME]

    def found(head):
        return Counter(
            judge_metric(Rule(), FLOOR, figure(1000), figure(head)).verdict for _ in range(500)
        )

    same = found(1000)
    assert same["unchanged"] >= 400 and same["regression"] + same["improvement"] <= 5
    assert found(1300)["regression"] >= 495


def verdicts(base, head):
    sound = measurement("v1", 100)
    sound = replace(sound, workload=replace(sound.workload, scripted=True))
    sides = replace(sound, **base), replace(sound, **head)
    result = judge_scenario(Rule(), judged_metrics(RuleSettings()), *sides, {})
    return run_verdict([result]), result


def test_only_a_failure_of_the_head_alone_with_every_seed_is_the_kernels():
    fails = {"status": "broken", "detail": "it exits with 1", "output": "no route"}
    verdict, result = verdicts({}, fails)
    assert (verdict, result.output) == ("broken", "no route")
    verdict, result = verdicts(fails, fails)
    assert (verdict, result.note) == ("unavailable", "it fails on the base too: it exits with 1")
    for status in "broken", "unavailable":
        flaky = fails | {"status": status, "intermittent": True}
        assert verdicts({}, flaky)[0] == verdicts(flaky, {})[0] == "inconclusive"


def test_a_printed_metric_is_judged_by_its_goal_and_must_be_on_both_sides():
    (rate,) = read_metrics("a", line("rate", 1, "higher"))

    def side(value):
        return {"metrics": {"rate": (value,)}, "own_metrics": (rate,)}

    found = [verdicts(side(100), head)[0] for head in (side(97), side(99), side(103), {})]
    assert found == ["regression", "unchanged", "improvement", "inconclusive"]
