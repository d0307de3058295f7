"""A program that uses each name in the manual's table of the Python API."""

import dataclasses

import pytest

from kbench.cli.main import invoke
from kbench.core.errors import KbenchError, UsageError
from kbench.core.records import Measurement
from kbench.core.runs import Culprit, Patch, Run, ScenarioResult
from kbench.jobs.bisect import bisect
from kbench.jobs.ci import ci
from kbench.jobs.compare import compare
from kbench.jobs.each import judge_each
from kbench.measure.bench import Bench
from kbench.store.results import Store
from kbench.system.settings import Settings
from tests.support.toy import cost


@pytest.fixture
def bench(toy, meters, tmp_path):
    folders = {"cache": tmp_path / "cache", "results": tmp_path / "results"}
    settings = Settings(repo=str(toy.path), meter="model", route_count=100, **folders)
    return Bench(dataclasses.replace(settings, scenarios=settings.scenarios[:1]))


def test_each_name_works(bench, toy, capsys):
    slow = toy.commit(cost(130))
    harmless = toy.commit({"net/ipv4/other.c": "int other = 1;\n"}, tag="v1.1")
    target = bench.resolver.target

    run = compare(bench, target("v1.0"), target("v1.1"))
    assert isinstance(run, Run) and isinstance(run.scenarios[0], ScenarioResult)
    assert (run.verdict, run.base, run.head) == ("regression", toy.base, harmless)
    assert run.scenarios[0].delta_ns == 30

    for run in bisect(bench, "v1.0", "v1.1"), ci(bench, "v1.1"):
        (culprit,) = run.culprits
        assert isinstance(culprit, Culprit) and (culprit.commit, culprit.verified) == (slow, True)

    patches = judge_each(bench, "v1.0", [slow, harmless])
    assert [(type(each), each.verdict) for each in patches] == [
        (Patch, "regression"),
        (Patch, "unchanged"),
    ]

    (toy.path / "include/cost.h").write_text(cost(100)["include/cost.h"])
    assert compare(bench, target("v1.1"), bench.resolver.work_tree()).verdict == "improvement"

    store = Store(bench.settings.results)
    assert [each.kind for each in store.runs()] == ["compare", "bisect", "ci"]
    assert store.runs()[-1] == run
    assert {type(each) for each in store.measurements()} == {Measurement}
    assert invoke(["report", "--results", str(store.path), "--run", run.id]) == 0
    assert slow[:12] in capsys.readouterr().out

    with pytest.raises(UsageError) as refused:
        target("no-such-tag")
    assert isinstance(refused.value, KbenchError)


def test_each_command_returns_and_stores_its_run_when_the_head_fails(bench, toy):
    broken = toy.commit({"net/ipv4/other.c": "#error no\n"}, tag="v1.1")
    runs = [
        compare(bench, *map(bench.resolver.target, ("v1.0", "v1.1"))),
        bisect(bench, "v1.0", "v1.1"),
        ci(bench, "v1.1"),
    ]
    for run in runs:
        assert (run.verdict, run.breakage.kind, list(run.failures)) == (
            "unavailable",
            "build",
            ["v1.1"],
        )
        assert "#error no" in run.error
    assert [[each.commit for each in run.culprits] for run in runs] == [[], [broken], [broken]]
    assert [each.id for each in bench.store.runs()] == [each.id for each in runs]
