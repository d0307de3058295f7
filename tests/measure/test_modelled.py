"""The meters on a real kernel, with a small table."""

import resource
from dataclasses import replace
from statistics import median

import pytest

from kbench import catalog
from kbench.core.errors import BootError, HostError, KvmError
from kbench.measure.meter import Trial
from kbench.measure.meters import open_meter
from kbench.measure.timed import TimedMeter
from kbench.measure.trials import Booter
from kbench.runners import qemu
from kbench.system.settings import Settings
from tests.support.guest import counted_instructions, make_load
from tests.support.lava import needs_lava_run

pytestmark = pytest.mark.kernel

SCENARIOS = {each.name: each for each in catalog.listing().choose()}
LOAD = make_load([SCENARIOS["ipv4-bgp"], SCENARIOS["ipv4-output"]], routes=2000, timed=10_000)


def figure(reading):
    return median(each.median_ns for each in reading.rounds)


@pytest.fixture(scope="module")
def settings(cache):
    return Settings(cache=cache, meter="model", jobs=2)


@pytest.fixture(scope="module")
def readings(settings, kernel):
    """Both scenarios twice, then the second alone."""
    alone = replace(LOAD, lookups=LOAD.lookups[1:])
    return open_meter(settings).read([Trial(kernel, load) for load in (LOAD, LOAD, alone)]).trials


def test_figures_repeat_to_the_digit(readings):
    assert readings[0] == readings[1]
    assert [(r.status, len(r.rounds)) for r in readings[0].values()] == [("ok", 20)] * 2


def test_a_scenario_hardly_notices_its_company(readings):
    together, alone = (figure(readings[n]["ipv4-output"]) for n in (0, 2))
    assert together == pytest.approx(alone, abs=1)


def test_the_time_is_attributed_to_functions(readings):
    reading = readings[0]["ipv4-bgp"]
    assert reading.functions[0].name == "fib_table_lookup"
    assert "time_fib_lookup" in [each.name for each in reading.functions]
    total = sum(each.modelled_ns for each in reading.functions)
    # The functions also hold the timers of an idle kernel: at most 50 µs, over 10,000 lookups.
    assert -0.1 < total - reading.percentiles["mean"] < 5
    assert reading.metrics["mean"][0] == pytest.approx(reading.percentiles["mean"], abs=1)
    assert sum(count for _, _, count in reading.histogram) == 2000


def test_the_plugin_and_the_counted_clock_agree_on_instructions(settings, kernel, readings):
    counted = counted_instructions(settings, Trial(kernel, LOAD), "ipv4-bgp")
    # The clock also counts the markers and its own reading, once in a batch.
    assert 0 < counted - readings[0]["ipv4-bgp"].events["instructions"] < 5


def test_a_guest_that_is_not_under_kvm_gives_no_timing(settings, kernel, monkeypatch):
    monkeypatch.setattr(qemu, "_TIMED", "-accel tcg")
    meter = TimedMeter("kvm", Booter(qemu.QemuRunner(), settings))
    with pytest.raises(KvmError, match="found no KVM host"):
        meter.read([Trial(kernel, LOAD)])


@pytest.mark.parametrize(("append", "fault"), [("", KvmError), ("rdinit=/nothing", BootError)])
def test_only_a_kernel_that_also_fails_when_emulated_is_at_fault(
    settings, kernel, monkeypatch, append, fault
):
    monkeypatch.setattr(qemu, "_TIMED", "-accel tcg -S")  # stands for a KVM that runs nothing
    meter = TimedMeter("kvm", Booter(qemu.QemuRunner(), replace(settings, boot_timeout=1)))
    with pytest.raises(fault, match="hung") as caught:
        meter.read([Trial(kernel, LOAD, append)])
    assert caught.value.kernel == kernel.image


@needs_lava_run
def test_lava_run_gives_the_same_figures(settings, kernel, readings):
    result = open_meter(replace(settings, runner="lava")).read([Trial(kernel, LOAD)])
    assert result.trials == readings[:1]
    assert result.host.runner.startswith("lava ")


def test_a_real_panic_is_the_kernels_fault(settings, kernel):
    with pytest.raises(BootError, match=r"^Linux \S+ panicked \(Kernel panic - not syncing"):
        open_meter(settings).read([Trial(kernel, LOAD, append="rdinit=/nothing")])


def test_no_room_for_the_initramfs_is_the_hosts_fault(settings, kernel, readings):
    meter = open_meter(settings)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))
    try:
        with pytest.raises(HostError, match="cannot boot a guest: File too large"):
            meter.read([Trial(kernel, LOAD)])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
