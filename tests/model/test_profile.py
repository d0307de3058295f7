import pytest

from kbench.core.errors import UsageError
from kbench.model.library import model_version
from kbench.model.profile import DEFAULT, load_profile


def edited(tmp_path, old, new, encoding="utf-8"):
    assert old in DEFAULT.read_text()
    path = tmp_path / "mine.toml"
    path.write_text(DEFAULT.read_text().replace(old, new), encoding=encoding)
    return path


def test_a_profile_without_queues_gets_the_default_ones(tmp_path):
    mine = edited(tmp_path, "[queues]\nwindow = 320\nstores = 64\nmisses = 24\n", "")
    assert load_profile(mine) == load_profile()


def test_a_profile_without_divisions_prices_them_as_slow_instructions(tmp_path):
    mine = edited(tmp_path, "slow_instructions = 4.0\ndivisions = 4.0", "slow_instructions = 9.0")
    assert load_profile(mine).costs["divisions"] == 9


def test_a_profile_without_cycles_gets_the_default_ones(tmp_path):
    assert load_profile(edited(tmp_path, "chain_cycles = 0.27", "")) == load_profile()


def test_the_default_profile_keeps_its_series():
    assert model_version(load_profile()) == "41d4b5a70f4324c8e59952be"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_other_costs_start_another_series(tmp_path, encoding):
    mine = load_profile(edited(tmp_path, "atomics = 2.5", "atomics = 7", encoding))
    assert mine.costs["atomics"] == 7
    assert model_version(mine) != model_version(load_profile())


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("atomics = 2.5", "", "atomics"),
        ("atomics = 2.5", "atomics = -1", ">= 0"),
        ("atomics = 2.5", "atomics = nan", ">= 0"),
        ("atomics = 2.5", "atomics = ", "not a CPU profile"),
        ("window = ", "windows = ", "windows"),
        ("l1i = ", "l0i = ", "l0i"),
        ("l2 = [16384, 8]", "l2 = [24576, 8]", "power of two"),
        ("l2 = [16384, 8]", "l2 = [16384, 0]", ">= 1"),
        ('"zen4"', '"a,b"', "name"),
    ],
)
def test_a_bad_profile_is_refused_with_its_cause(tmp_path, old, new, cause):
    with pytest.raises(UsageError, match=cause):
        load_profile(edited(tmp_path, old, new))
