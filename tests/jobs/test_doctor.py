import random
from types import SimpleNamespace

import pytest

from kbench.core.errors import UsageError
from kbench.core.records import Reading, Round
from kbench.jobs.doctor import doctor, noise
from kbench.runners import probe
from kbench.system.settings import Settings


@pytest.fixture(autouse=True)
def _no_kvm(tmp_path, monkeypatch):
    monkeypatch.setattr(probe, "KVM_DEVICE", tmp_path / "absent")


def test_kvm_is_needed_only_when_asked_for(tmp_path):
    diagnosis = doctor(Settings(cache=tmp_path))
    assert diagnosis.exit_code == 0
    assert [each.name for each in diagnosis.checks if not each.ok] == ["kvm"]
    assert "warn  kvm" in diagnosis.render()
    assert doctor(Settings(cache=tmp_path, meter="kvm")).exit_code == 4


def test_missing_tools_come_with_their_packages(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    diagnosis = doctor(Settings(cache=tmp_path, runner="lava"))
    assert diagnosis.exit_code == 4
    for package in "binutils", "qemu-system-x86", "lava-dispatcher", "bubblewrap":
        assert package in diagnosis.render()


def simulated_bench(tmp_path, deviations):
    rng = random.Random(1)

    def boot(deviation):
        return Reading(rounds=(Round(median_ns=rng.gauss(200, deviation), sample_mad_ns=0),))

    return SimpleNamespace(
        settings=Settings(cache=tmp_path),
        resolver=SimpleNamespace(target=str, name=str),
        kernels=SimpleNamespace(get=str),
        sampler=SimpleNamespace(
            deterministic=False,
            meter=SimpleNamespace(name="uml"),
            read_pairs=lambda base, head, scenarios, pairs: {
                name: [(boot(deviation), boot(deviation)) for _ in range(pairs)]
                for name, deviation in deviations.items()
            },
        ),
    )


def test_noise_raises_the_smallest_change(tmp_path):
    result = noise(simulated_bench(tmp_path, {"quiet": 0.5, "noisy": 40}), "HEAD", pairs=200)
    quiet, noisy = result.scenarios
    assert quiet.smallest_change_ns == 5
    assert noisy.pair_deviation_ns == pytest.approx(40 * 2**0.5, rel=0.15)
    assert 25 < noisy.smallest_change_ns < 45
    assert f"{noisy.smallest_change_ns:.1f} ns" in result.render()


def test_the_model_has_no_noise():
    with pytest.raises(UsageError, match="--meter kvm or --meter uml"):
        noise(SimpleNamespace(sampler=SimpleNamespace(deterministic=True)), "HEAD")
