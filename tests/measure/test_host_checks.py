import pytest

from kbench.measure.host_checks import timing_checks

CPUS = "sys/devices/system/cpu"
CLOCKS = "sys/devices/system/clocksource/clocksource0/available_clocksource"
QUIET = {
    "proc/cpuinfo": "flags\t\t: fpu constant_tsc nonstop_tsc",
    f"{CPUS}/cpu3/cpufreq/scaling_governor": "performance",
    f"{CPUS}/cpu3/topology/thread_siblings_list": "1,3",
    f"{CPUS}/cpufreq/boost": "0",
    CLOCKS: "tsc hpet",
    "proc/stat": "cpu1 900 0 0 100 0 0 0 0 0 0\ncpu3 0 0 0 9000 0 0 0 0 0 0",
}
IDLE = "cpu1 900 0 0 150 0 0 0 0 0 0\ncpu3 0 0 0 9050 0 0 0 0 0 0"


@pytest.fixture
def failures(tmp_path, monkeypatch):
    def on_a_host_with(files, later):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text + "\n")
        monkeypatch.setattr("kbench.runners.host.ROOT", tmp_path)
        monkeypatch.setattr("time.sleep", lambda _: (tmp_path / "proc/stat").write_text(later))
        checks = timing_checks(3)
        assert all(bool(each.remedy) != each.ok for each in checks)
        return [each.name for each in checks if not each.ok]

    return on_a_host_with


@pytest.mark.parametrize(
    ("changes", "later", "expected"),
    [
        ({}, IDLE, []),
        ({f"{CPUS}/cpu3/cpufreq/scaling_governor": "powersave"}, IDLE, ["governor"]),
        ({f"{CPUS}/cpufreq/boost": "1"}, IDLE, ["turbo"]),
        ({f"{CPUS}/intel_pstate/no_turbo": "0"}, IDLE, ["turbo"]),
        ({}, IDLE.replace("900 0 0 150", "940 0 0 110"), ["sibling"]),
        ({}, IDLE.replace("9050 0 0 0 0", "9040 0 0 0 10"), ["steal"]),
        ({"sys/devices/cpu_atom/cpus": "2-5"}, IDLE, ["hybrid"]),
        ({"sys/devices/cpu_atom/cpus": "4-7"}, IDLE, []),
        ({CLOCKS: "hpet"}, IDLE, ["tsc"]),
        ({"proc/cpuinfo": "flags : constant_tsc hypervisor"}, IDLE, ["tsc", "nesting"]),
    ],
)
def test_each_source_of_noise_is_found(failures, changes, later, expected):
    assert failures(QUIET | changes, later) == expected


def test_a_host_that_shows_next_to_nothing(failures):
    assert failures({"proc/stat": ""}, "") == ["tsc"]
