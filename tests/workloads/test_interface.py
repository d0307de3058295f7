"""A workload without a routing table needs nothing but its own classes and its entry in KINDS."""

import json

import pytest

from kbench import workloads
from kbench.core.metrics import Metric
from kbench.core.records import Workload
from kbench.store.results import Store
from kbench.system.files import digest
from kbench.workloads.interface import Load, ScenarioRecord, WorkloadKind
from tests.support.toy import cost


class ScriptScenario(ScenarioRecord, frozen=True, kw_only=True):
    function: str = "shell"
    script: str
    kconfig: tuple[str, ...] = ()


class ScriptLoad(Load):
    """The toy meter boots nothing, so it asks for no files and reads no record."""

    id = windows = memory_mb = files = outcomes = None

    def __init__(self, record):
        self._record = record

    @property
    def workloads(self):
        content = digest(self._record.script)
        return (Workload(scenario=self._record.stored(), source="", routes=0, digest=content),)


class Scripts(WorkloadKind):
    record = ScriptScenario
    metrics = (Metric(name="sleep", unit="ms", floor=1.0),)
    relative_floor = 0.2

    def probes(self):
        return ["shell"]

    def takes(self, table):
        return "script" in table

    def recipe(self, scenario, tables):
        return ""

    def prepare(self, scenarios, tables):
        return [ScriptLoad(ScriptScenario.of(each)) for each in scenarios]


@pytest.fixture(autouse=True)
def scripts(tmp_path, monkeypatch):
    kind = Scripts()
    monkeypatch.setattr(workloads, "KINDS", [kind, *workloads.KINDS])
    table = 'name = "mine"\nscript = "true"\nkconfig = ["CONFIG_PREEMPT=y"]\n'
    (tmp_path / "kbench.toml").write_text(f"[[scenarios]]\n{table}")


def test_it_is_searched_by_its_own_floor_and_metric_on_its_own_config(cli, toy, meters, tmp_path):
    def sleeps(ms):
        return {"net/ipv4/other.c": f'char sleep[] = "metric sleep={ms};";\n'}

    toy.commit(sleeps(3), tag="v1.1")
    toy.commit(cost(115))
    plant = toy.commit(sleeps(9))
    toy.commit({"Documentation/notes.rst": "More\n"}, tag="v1.2")
    run = cli("ci", "v1.2", "--scenario", "mine", "--json").json
    verdicts = {each["name"]: each["verdict"] for each in run["scenarios"][0]["metrics"]}
    assert verdicts == {"time": "unchanged", "sleep": "regression"}
    assert [(each["commit"], each["verified"]) for each in run["culprits"]] == [(plant, True)]
    assert "CONFIG_PREEMPT=y" in meters["model"].booted[0].kernel.config.read_text()

    (stored,) = {each.workload.scenario for each in Store(tmp_path / "results").measurements()}
    assert ScriptScenario.of(stored) == ScriptScenario(
        name="mine", script="true", kconfig=("CONFIG_PREEMPT=y",)
    )


def test_other_scenarios_get_neither_its_config_nor_a_new_key(cli, meters):
    run = cli("run", "v1.0", "--json").json
    assert "options" not in json.dumps(run["measurements"][0]["workload"])
    assert "CONFIG_PREEMPT=y" not in meters["model"].booted[0].kernel.config.read_text()
