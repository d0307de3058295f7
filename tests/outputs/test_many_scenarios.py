from msgspec.structs import replace

from kbench.compare.scenario import with_metrics
from kbench.core.runs import Check, MetricResult, ScenarioResult
from kbench.outputs import markdown, run_report, terminal
from tests.support.reports import regression


def scenario(number, delta):
    def metric(name, delta):
        verdict = "regression" if delta > 5 else "unchanged"
        figures = {"base": 100, "head": 100 + delta, "delta": delta, "threshold": 5}
        return MetricResult(name=name, unit="ns", verdict=verdict, **figures)

    bare = ScenarioResult(name=f"s{number}", verdict="unchanged", shape={"depth": (6, 7)})
    return with_metrics(bare, [metric("memory", 0), metric("time", delta), metric("waits", 0)])


def test_what_moved_comes_first_and_the_rest_is_short():
    slower = [scenario(number, number) for number in range(20, 30)]
    names = tuple(each.name for each in slower)
    lacking = [ScenarioResult(name=f"u{n}", verdict="unavailable", note="no VRF") for n in range(5)]
    culprit = replace(
        regression().culprits[0],
        scenarios=names,
        deltas={f"{name}/time": 25 for name in names},
        checks=tuple(Check(name="revert", outcome="agrees", detail=name) for name in names),
    )
    scenarios = (*lacking, *(scenario(number, 0) for number in range(20)), *slower)
    run = regression(scenarios=scenarios, culprits=(culprit,))

    text = terminal.as_text(run_report.compose(run))
    lines = text.splitlines()
    assert lines[0].startswith(
        "Regression: 10 scenarios got slower since v3.11, above all s29 by 29"
    )
    assert [line.split()[0] for line in lines if " regression " in line] == list(names[::-1])
    assert "Unchanged: s0, s1, " in text and "- u0, u1, u2, u3, u4: no VRF" in text
    assert text.count("Culprit") == text.count("Reverted") == 1 and len(lines) < 55
    shown, _, folded = markdown.render(run).partition("<summary>80 unchanged figures")
    assert "`s7/waits`" in folded and "`s7/waits`" not in shown


def test_a_small_threshold_gets_the_decimals_that_it_needs():
    figures = {"base": 1.0, "head": 1.26, "delta": 0.26, "threshold": 0.25}
    growth = MetricResult(name="growth", unit="times", verdict="regression", **figures)
    run = regression(scenarios=(with_metrics(scenario(1, 0), [growth]),))
    assert "| 1.00 | 1.26 | +0.26 (+26.0%) | 0.25 |" in markdown.render(run)
