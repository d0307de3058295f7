from pathlib import Path

import pytest

from kbench import catalog
from kbench.cli.merging import merge
from kbench.core.errors import UsageError

DEFAULT = [each.name for each in catalog.listing().choose()]
MINE = '[[scenarios]]\nname = "mine"\nfunction = "fib_lookup"\nsize = 10\npattern = "ordered"\n'


def settings_of(tmp_path, text):
    path = tmp_path / "kbench.toml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return merge({}, path)


def test_flag_over_variable_over_file(cli, tmp_path, monkeypatch):
    def threshold(*flags):
        return cli("compare", "v1.0", "v1.0", "--json", *flags).json["scenarios"][0]["threshold_ns"]

    (tmp_path / "kbench.toml").write_text("threshold_ns = 7\n")
    assert threshold() == 7
    monkeypatch.setenv("KBENCH_THRESHOLD_NS", "8")
    assert threshold() == 8
    assert threshold("--threshold-ns", 9) == 9


@pytest.mark.parametrize(
    "text",
    [
        'route_count = 1_000\nscenario = ["ipv6-48"]\n',
        '\ufeffroute-count = "1000"\r\nscenario = "ipv6-48"\r\n',
        'route_count = 1000\nscenarios = ["ipv6-48"]'.encode("utf-16"),
        'route_count = 1000  # café\nscenario = "ipv6-48"'.encode("cp1252"),
    ],
)
def test_spellings_of_the_file(tmp_path, text):
    settings = settings_of(tmp_path, text)
    assert (settings.route_count, [s.name for s in settings.scenarios]) == (1000, ["ipv6-48"])


def test_a_users_scenario_joins_the_built_in_ones(tmp_path):
    scenarios = settings_of(tmp_path, "rules = 50\n" + MINE).scenarios
    assert [each.name for each in scenarios] == [*DEFAULT, "mine"]
    assert (scenarios[-1].size, scenarios[2].rules) == (10, 50)


def test_paths_are_relative_to_the_file(tmp_path):
    settings = settings_of(tmp_path, 'results = "out"\nrepo = "linux"\n')
    assert (settings.results, Path(settings.repo)) == (tmp_path / "out", tmp_path / "linux")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("treshold_ns = 5", "did you mean threshold_ns"),
        ("meter = fast", "line 1"),
        ('meter = "fast"', "meter: 'fast' is not one of"),
        ("route_count = [1]", "expected one"),
        ('[[accept]]\ncommit = "abc"\nscenario = "ipv4-bgp"', "reason"),
        (
            '[[accept]]\ncommit = "abc"\nscenario = "x"\nreason = "r"',
            "accept: unknown scenario 'x'",
        ),
        (
            'accept = [{commit="a", scenario="ipv4-bgp", metric="x", reason=""}]',
            "metric 'x'; choose",
        ),
        (MINE + 'table = "48"', "needs an IPv6 probe"),
        (MINE.replace("mine", "My own"), "the name 'My own' is not"),
        (MINE + MINE, "defined twice"),
        (b"\x1f\x8b\x08\x00", "not valid TOML"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(UsageError, match=cause):
        settings_of(tmp_path, text)


def test_a_file_of_one_family_leaves_out_the_other(cli, tmp_path, monkeypatch):
    monkeypatch.delenv("KBENCH_SCENARIO")
    (tmp_path / "table").write_text("10.0.0.0/8\n")
    measured = cli("run", "v1.0", "--routes", "table", "--json").json["measurements"]
    left_out = set(DEFAULT) - {each["scenario"] for each in measured}
    assert "ipv6-bgp" in left_out and "ipv6-48" not in left_out
    assert not any(name.startswith("ipv4") for name in left_out)
    assert cli("run", "v1.0", "--routes", "table", "--scenario", "ipv6-bgp").code == 2
