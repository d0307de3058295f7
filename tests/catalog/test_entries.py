"""Scenarios and metrics that are wrongly described are refused with the file, key and choices."""

import shutil
from pathlib import Path

import pytest

from kbench import catalog
from kbench.cli.merging import merge
from kbench.core.errors import UsageError
from kbench.core.scenarios import Probe, Scenario
from kbench.system.files import shipped
from kbench.workloads.probes import scenario
from kbench.workloads.probes.scenario import built_in_probes
from tests.support.guest import prepare, read_scenarios

MINE = '[[scenarios]]\nname = "mine"\nprobe = "fib_lookup"\n'
TIME = '[[metrics]]\nname = "time"\n'


def settings_of(tmp_path, text, **given):
    (tmp_path / "kbench.toml").write_text(text)
    return merge(given, tmp_path / "kbench.toml")


def test_a_users_scenario_keeps_a_name_that_has_become_built_in(tmp_path):
    mine = MINE.replace("mine", "ipv6-rules") + "rules = 4\n"
    chosen = {each.name: each for each in settings_of(tmp_path, mine, rules=7).scenarios}
    assert (chosen["ipv6-rules"].probe, chosen["ipv6-rules"].rules) == ("fib_lookup", 4)
    assert chosen["ipv4-rules"].rules == 7


def test_every_probe_has_a_line_in_the_table_and_a_file():
    assert set(built_in_probes()) == {path.stem for path in shipped("kmod").glob("probes/*.c")}
    assert built_in_probes()["ip6_route_output"].family == 6
    assert built_in_probes()["fib_lookup"].family == 4


def test_a_line_in_the_modules_table_is_all_that_python_needs(tmp_path, monkeypatch):
    (tmp_path / "probes").mkdir()
    (tmp_path / "probes/table.h").write_text("/*\n * PROBE(a, 4, 1, 0) */\nPROBE(new,  6, 3, 9)\n")
    monkeypatch.setattr(scenario, "shipped", lambda name: tmp_path)
    table = scenario.built_in_probes.__wrapped__()
    assert table == {"new": Probe("new", 6, 3)}
    monkeypatch.setitem(built_in_probes(), "new", table["new"])
    (load,) = prepare(read_scenarios([{"name": "a", "probe": "new"}]), None, 10)
    assert (load.family, load.lookups[0].workload.probe_version) == (6, 3)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"topology": "vrf"}, "topology: .* ip_forward or ip6_forward"),
        ({"topology": "ring"}, "unknown topology 'ring'; choose from 'plain'"),
        ({"cpus": 2}, "cpus: .* ip_rt_put or ip6_rt_put"),
        ({"operations": 101}, "operations: .* multiple of 5"),
    ],
)
def test_what_a_probe_cannot_do_is_refused(keys, cause):
    with pytest.raises(ValueError, match=cause):
        read_scenarios([{"name": "a", "probe": "fib_lookup"} | keys])


def test_function_is_the_released_name_of_probe(tmp_path):
    for text in MINE, MINE.replace("probe", "function"):
        mine = settings_of(tmp_path, text + 'metrics = ["time"]').scenarios[-1]
        assert mine == Scenario(name="mine", function="fib_lookup", metrics=("time",))


def test_a_users_metric_keeps_the_keys_that_it_leaves_out(tmp_path):
    settings = settings_of(tmp_path, TIME + "floor = 9")
    (time,) = settings.metrics
    assert (time.floor, time.unit, time.modelled) == (9, "ns", True)
    assert settings.rule.threshold_ns == 9
    assert "--settings" in settings.flags
    assert settings_of(tmp_path, TIME + "floor = 9", threshold_ns=2).rule.threshold_ns == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            MINE.replace("fib_lookup", "fib"),
            "'mine': unknown probe 'fib'; choose from 'fib_lookup'",
        ),
        (MINE.replace('probe = "fib_lookup"', "function = 4"), "unknown function 4; choose from"),
        ('[[scenarios]]\nname = "mine"', "'mine': no probe; choose from 'fib_lookup'"),
        ('[[scenarios]]\nprobe = "fib_lookup"', "entry 1: .*missing required field `name`"),
        (MINE + 'function = "fib_lookup"', "give only probe"),
        (MINE + "tabel = 1", "unknown key 'tabel'; choose from 'probe', .*'table'"),
        (MINE + "table = 48", "unknown table 48; choose from .*'48'"),
        (MINE + 'table = "48"', "table: .* needs an IPv6 probe"),
        (MINE + 'pattern = ["scan"]', "unknown pattern .*choose from .*'scan'"),
        (MINE + "rules = -1", "'mine': rules: Expected `int` >= 0"),
        (MINE + 'metrics = ["speed"]', "unknown metric 'speed'; choose from 'time'"),
        (MINE + 'metrics = ["growth"]', "growth is judged with time"),
        (MINE + 'metrics = "time"', "'mine': metrics: Expected `array`"),
        (MINE.replace("mine", "ipv4-bgp"), "ipv4-bgp is defined twice"),
        (TIME.replace("time", "speed"), "metrics: .*unknown name 'speed'; choose from 'time'"),
        (TIME + 'better = "less"', "unknown better 'less'; choose from .*'lower'"),
        (TIME + "floor = 0", "'time': floor: Expected `float` > 0"),
        (TIME + "floor = nan", "'time': floor: "),
        (TIME + "flor = 1", "unknown key 'flor'; choose from .*'floor'"),
        (TIME + TIME, "time is defined twice"),
        ('metrics = ["time"]', "metrics: expected a table"),
    ],
)
def test_a_wrong_entry_is_refused(tmp_path, text, cause):
    with pytest.raises(UsageError, match=f"kbench.toml: .*{cause}"):
        settings_of(tmp_path, text)


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("scenarios.toml", MINE.replace("fib_lookup", "fib"), "unknown probe 'fib'"),
        ("scenarios.toml", "[[scenario]]", "unknown key 'scenario'; choose from 'scenarios'"),
        ("quick.toml", "[[scenarios", "end of document"),
    ],
)
def test_a_wrong_built_in_entry_is_refused_before_a_build(
    cli, tmp_path, monkeypatch, file, text, cause
):
    folder = shutil.copytree(Path(catalog.__file__).parent, tmp_path / "catalog")
    with (folder / file).open("a") as data:
        data.write(text)
    monkeypatch.setattr(catalog, "_FOLDER", folder)
    done = cli("run", "v1.0")
    assert done.code == 2
    assert file in done.error and cause in done.error
    assert "building" not in done.err


@pytest.mark.parametrize(
    "keys",
    [
        {"function": "fib"},
        {"function": "fib_lookup", "table": "48"},
        {"function": "inet_dump_fib", "rules": 3},
    ],
)
def test_a_wrong_scenario_from_python_is_refused_too(keys):
    with pytest.raises(UsageError, match=r"the scenario mine[: ]"):
        prepare([Scenario(name="mine", **keys)], None, 10)
