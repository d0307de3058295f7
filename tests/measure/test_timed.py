"""Whose fault a failure under KVM is. The guests are scripted."""

from pathlib import Path

import pytest

from kbench.core.errors import BootError, HostError, KvmError
from kbench.core.kernel import Kernel
from kbench.core.scenarios import Scenario
from kbench.measure.meter import Trial
from kbench.measure.timed import TimedMeter
from kbench.runners.runner import Batch
from tests.support.guest import frame, make_load

LOAD = make_load([Scenario(name="a", function="fib_lookup")])
RECORD = (
    *("check 0 0 0 0 0", "round 0 2000 0", "centre 0 2000 0", "mean 0 5 2000 0"),
    *("spread 0 1 1000 1000 1000 1000 1000 1000", "clock 250 100", "host_tsc 2000000"),
)


class Host:
    """Every kernel works when it is emulated."""

    def __init__(self, *crashing, error=BootError):
        self.crashing, self._error = set(crashing), error

    def boot(self, trials, timed):
        for trial in trials:
            if trial.kernel.folder.name in self.crashing:
                raise self._error("it panicked", kernel=trial.kernel.image)
        return Batch(None, [frame(RECORD, LOAD.id)] * len(trials))

    def boots_when_emulated(self, trial):
        return True


@pytest.fixture
def trials(tmp_path):
    def make(*names):
        for name in names:
            (tmp_path / name).mkdir(exist_ok=True)
            (tmp_path / name / "image").touch()
        return [Trial(Kernel(None, tmp_path / name), LOAD) for name in names]

    return make


@pytest.mark.parametrize("error", [BootError, KvmError])
@pytest.mark.parametrize("order", [("base", "head"), ("head", "base")])
def test_a_head_that_crashes_only_under_kvm_is_at_fault(trials, order, error):
    meter = TimedMeter("kvm", Host("head", error=error))
    for batch in order, ["head"]:  # then alone, as in a search
        with pytest.raises(BootError) as caught:
            meter.read(trials(*batch))
        assert Path(caught.value.kernel).parent.name == "head"


def test_a_host_that_runs_neither_kernel_is_at_fault(trials):
    with pytest.raises(KvmError, match="boots when emulated"):
        TimedMeter("kvm", Host("base", "head")).read(trials("base", "head"))


def test_a_host_that_stops_working_accuses_nobody_and_keeps_the_meter(trials):
    meter = TimedMeter("kvm", host := Host())
    meter.read(trials("base"))
    host.crashing = {"base", "head"}
    with pytest.raises(HostError, match="no longer boots") as caught:
        meter.read(trials("head"))
    assert not isinstance(caught.value, KvmError)
