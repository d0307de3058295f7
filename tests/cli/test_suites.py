import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace

from kbench import catalog
from kbench.cli.merging import merge
from kbench.core.errors import UsageError
from kbench.core.suites import DEFAULT_SUITES


def entry(name, suites=None):
    text = f'[[scenarios]]\nname = "{name}"\nprobe = "fib_lookup"\n'
    return text + (f"suites = {suites}\n" if suites is not None else "")


OWN = entry("a", ["edge"]) + entry("b", ["edge", "lookup"]) + entry("c")


def chosen(tmp_path, text=OWN, **given):
    (tmp_path / "kbench.toml").write_text(text)
    return [each.name for each in merge(given, tmp_path / "kbench.toml").scenarios]


def test_the_default_is_the_default_suites_and_what_has_no_suite(tmp_path):
    names = chosen(tmp_path)
    assert {"ipv4-bgp", "ipv4-input", "b", "c"} <= set(names) and "a" not in names


def test_quick_has_small_copies_from_every_default_suite():
    listing = catalog.listing()
    suites = set()
    for small in listing.choose(suites=["quick"]):
        whole = listing.entries[small.name.removeprefix("quick-")]
        assert small not in listing.choose() and small.size <= 5000
        sized = replace(
            whole.scenario, name=small.name, size=small.size, operations=small.operations
        )
        assert small == sized
        suites.update(whole.suites)
    assert suites == set(DEFAULT_SUITES)


def test_suites_and_scenarios_add_up(tmp_path):
    assert chosen(tmp_path, suite=("edge",), scenario=("ipv6-48,a",)) == ["ipv6-48", "a", "b"]
    lookups = chosen(tmp_path, suite=("lookup",))
    assert "b" in lookups and not {"ipv4-input", "a", "c"} & set(lookups)


def test_a_flag_overrides_both_variables_and_both_keys(cli, tmp_path, monkeypatch):
    def ran(*flags):
        run = cli("compare", "v1.0", "v1.0", "--json", *flags).json
        return [each["name"] for each in run["scenarios"]], run["command"]

    (tmp_path / "kbench.toml").write_text('suite = "edge"\n' + OWN)
    assert ran()[0] == ["ipv4-host"]  # by KBENCH_SCENARIO
    names, command = ran("--suite", "edge", "--suite", "edge")
    assert names == ["a", "b"]
    assert command.count("--suite edge") == 1 and "--scenario" not in command
    monkeypatch.delenv("KBENCH_SCENARIO")
    assert ran()[0] == ["a", "b"]
    monkeypatch.setenv("KBENCH_SUITE", "lookup")
    assert ran("--scenario", "c")[0] == ["c"]


def test_a_scenario_that_changes_its_suite_is_not_measured_again(cli, tmp_path, meters):
    for suite in "edge", "core":
        (tmp_path / "kbench.toml").write_text(entry("a", [suite]))
        assert cli("run", "v1.0", "--suite", suite).code == 0
    assert len(meters["model"].booted) == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('suite = "lokup"', "unknown suite 'lokup'; choose from lookup, packet"),
        (entry("a", '"edge"'), "'a': suites: expected a list"),
        (entry("a", ["a,b"]), "suites: 'a,b' is not a name"),
    ],
)
def test_a_wrong_suite_is_refused(tmp_path, text, cause):
    with pytest.raises(UsageError, match=cause):
        chosen(tmp_path, text)


def test_every_file_of_the_catalog_is_read(tmp_path, monkeypatch):
    folder = shutil.copytree(Path(catalog.__file__).parent, tmp_path / "catalog")
    monkeypatch.setattr(catalog, "_FOLDER", folder)
    (folder / "more.toml").write_text(entry("a", ["edge"]))
    assert catalog.listing().suites()["edge"] == ["a"]
    (folder / "twice.toml").write_text(entry("ipv4-bgp"))
    catalog._built_in.cache_clear()
    with pytest.raises(UsageError, match=r"twice\.toml: .*ipv4-bgp is defined twice"):
        catalog.listing()


def test_the_listing(cli, tmp_path):
    (tmp_path / "kbench.toml").write_text(OWN)
    listed = cli("scenarios", "--json").json
    assert {"name": "edge", "default": False, "scenarios": ["a", "b"]} in listed["suites"]
    by_name = {each["name"]: each for each in listed["scenarios"]}
    assert (by_name["a"]["default"], by_name["a"]["probe"]) == (False, "fib_lookup")
    rows = [line.split() for line in cli("scenarios").out.splitlines()]
    assert ["b", "yes", "edge,lookup", "fib_lookup", "internet"] in rows
