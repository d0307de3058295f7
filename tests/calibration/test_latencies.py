import pytest
from msgspec.structs import replace

from kbench.calibration import latencies
from kbench.calibration.latencies import HostLatencies, first_guess
from kbench.model.profile import load_profile, render_profile

KB, MB = 1 << 10, 1 << 20
LEVELS = {32 * KB: 1.0, 512 * KB: 4.0, 4 * MB: 14.0, 512 * MB: 114.0}
HOST = HostLatencies(
    caches={"l2": (8192, 8)},
    loads={1 << n: next(ns for s, ns in LEVELS.items() if 1 << n <= s) for n in range(13, 30)},
    small_pages=144.0,
    atomic=6.0,
    division=9.0,
    mispredict=5.0,
)


def test_the_first_guess_is_the_steps_of_the_curve():
    guess = first_guess(load_profile(), HOST)
    assert (guess.geometry["l2"], guess.geometry["l3"]) == ((8192, 8), (4 * MB // 64, 16))
    names = "l1d_misses", "l2_misses", "l3_misses", "page_walks", "atomics", "mispredicts"
    assert [guess.costs[name] for name in names] == [3, 10, 100, 30, 6, 4]
    assert (guess.costs["divisions"], guess.costs["chain_cycles"]) == (9, 0.25)


def test_a_flat_curve_still_gives_a_profile_that_loads(tmp_path):
    flat = replace(HOST, loads=dict.fromkeys(HOST.loads, 9.0), small_pages=8.0, mispredict=-1.0)
    guess = first_guess(load_profile(), flat)
    (tmp_path / "p.toml").write_text(render_profile(guess))
    assert load_profile(tmp_path / "p.toml") == guess and min(guess.costs.values()) > 0


@pytest.mark.parametrize(
    ("sets", "ways", "found"),
    [
        ("64", "12", {"l1d": (768, 12)}),
        ("96", "8", {"l1d": (512, 8)}),
        ("1", "0", {}),
        ("", "", {}),
    ],
)
def test_a_caches_sets_are_a_power_of_two(tmp_path, sets, ways, found):
    (tmp_path / "index0").mkdir()
    files = {"level": "1", "type": "Data", "number_of_sets": sets, "ways_of_associativity": ways}
    for name, text in files.items():
        (tmp_path / "index0" / name).write_text(f"{text}\n")
    assert latencies.caches(tmp_path) == found
