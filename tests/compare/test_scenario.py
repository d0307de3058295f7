import pytest
from msgspec.structs import replace

from kbench.compare.scenario import judge_scenario
from kbench.core.rule import Rule
from tests.support.reports import measurement


@pytest.mark.parametrize(
    ("fields", "kernel", "lost"),
    [
        ({}, {}, True),
        ({}, {"release": "6.12.0-rc1"}, True),
        ({}, {"release": "4.19.0"}, False),
        ({}, {"requested_config": "other"}, False),
        ({"variant": "up", "append": "nosmp"}, {}, False),
    ],
)
def test_only_a_head_that_should_offer_a_scenario_can_lose_it(fields, kernel, lost):
    head = measurement("head", None, **fields)
    head = replace(head, kernel=replace(head.kernel, **kernel))
    result = judge_scenario(Rule(), [], measurement("base", 100.0), head, {})
    assert (result.verdict, bool(result.breakage)) == ("unavailable", lost)
