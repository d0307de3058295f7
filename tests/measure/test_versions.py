"""Each version that names a series has a known figure.

If one of these fails, an edit moved a figure. Raise the version, and add its figure beside the old
ones. Only if the scenarios' figures are shown to be the same may the known figure change instead.
"""

import re
from pathlib import Path
from statistics import mean

import pytest
from msgspec.structs import replace

from kbench import catalog
from kbench.core.kernel import Kernel
from kbench.core.scenarios import Scenario
from kbench.core.topology import router
from kbench.guest import steps
from kbench.measure import versions
from kbench.measure.meter import Trial
from kbench.measure.meters import open_meter
from kbench.measure.timed import TimedMeter
from kbench.model.profile import load_profile
from kbench.model.report import parse_report, split_report
from kbench.outputs.points import MeasurementSummary
from kbench.runners.qemu import QemuRunner
from kbench.runners.runner import Batch
from kbench.store.results import Store
from kbench.system.files import digest, shipped
from kbench.system.settings import Settings
from kbench.workloads import routing
from kbench.workloads.probes.scenario import ProbeScenario, built_in_probes
from tests.support.guest import counted_instructions, frame, make_load, prepare
from tests.support.tiny_guests import scenario, session_guests

WORKLOAD = {1: {"tables": "a3aac789b79d2b21d32d8e87", "router": "8053b6d7504717299850e363"}}
PACKET_WORKLOAD = {1: "847976e54f5cdb489c139694"}
MODEL_NS = {6: 15.892}
TIMED_NS = {("kvm", 4): 100, ("uml", 3): 80}
# What the guest's clock counts beyond the model's window, for each lookup, by the meters' versions.
FRAME_INSTRUCTIONS = {(4, 3): 1.8}

STORED = Path(__file__).resolve().parents[2] / "results"


def test_the_workloads():
    chosen = [
        Scenario(name="a", function=function, table=table, pattern=pattern)
        for function, table, patterns in (
            ("fib_lookup", "internet", ("random", "ordered", "scan")),
            ("fib_lookup", "host", ("random",)),
            ("ip6_route_output", "internet", ("random", "scan")),
            ("ip6_route_output", "48", ("random",)),
            ("ip6_route_output", "host", ("random",)),
        )
        for pattern in patterns
    ]
    loads = prepare(chosen, None, 2000)
    lists = [(each.warmup, each.timed) for load in loads for each in load.lookups]
    messages = [
        step
        for family in (4, 6)
        for step in (
            *steps.build(router(family)),
            *steps.prepare(router(family, 2), router(family)),
        )
    ]
    assert WORKLOAD[routing.VERSION] == {
        "tables": digest(*(load.routes for load in loads), *map(b"".join, lists)),
        "router": digest(*messages),
    }


def test_the_workloads_of_other_routers():
    chosen = [
        replace(each, operations=800)
        for each in catalog.listing().choose(suites=["packet", "smp"])
        if each.probe != "ip_route_input_noref"
    ]
    found = []
    for load in prepare(chosen, None, 100):
        for each in load.lookups:
            topology = load.router_for(each.scenario)
            found += [each.workload.digest, *steps.build(topology), *steps.prepare(topology, None)]
    assert PACKET_WORKLOAD[routing.VERSION] == digest(*found)


def test_the_model(tmp_path_factory):
    """Random loads over 64 MB, some of them in pairs, among all else that has a price."""
    batch = """
        imul $1664525, %r14d
        add $1013904223, %r14d
        mov %r14d, %eax
        shr $6, %eax
        and $~7, %eax
        mov 0x1000000(%rax), %rbx
        bt $31, %r14d
        jc 1f
        mov 0x1000040(%rax), %rbx
        lock incl 0x1000000
        lfence
    1:  nop
        xor %edx, %edx
        lea 1(%rdx), %ecx
        div %ecx
    """
    setup = "xor %r14d, %r14d\n jmp 2f\n .balign 4096\n 2:"
    boot = session_guests(tmp_path_factory).modelled(
        scenario(batch, setup=setup, warmup=20_000, batches=20_000), "known"
    )
    (simulation,) = parse_report(split_report(QemuRunner().run([boot]).consoles[0])[1])
    assert mean(simulation.times_ns) == pytest.approx(MODEL_NS[versions.MODEL], abs=0.001)


class Replay:
    """Boots nothing: a batch took 1,000 cycles at 2.5 GHz by the guest, and at 2 GHz by KVM."""

    def __init__(self, *more):
        self._lines = [
            *("check 0 0 0 0 0", "round 0 2000 0", "centre 0 2000 0", "mean 0 5 2000 0"),
            *("spread 0 1 1000 1000 1000 1000 1000 1000", "clock 250 100", *more),
        ]

    def boot(self, trials, timed):
        return Batch(None, [frame(self._lines, trial.load.id) for trial in trials])


def test_the_meters_that_read_the_guests_clock():
    trial = Trial(Kernel(None, Path()), make_load([Scenario(name="a", function="fib_lookup")]))

    def figure(meter):
        return meter.read([trial]).trials[0]["a"].rounds[0].median_ns

    for name, booter in ("kvm", Replay("host_tsc 2000000")), ("uml", Replay()):
        assert figure(TimedMeter(name, booter)) == TIMED_NS[name, versions.TIMED[name]]


@pytest.fixture(scope="module")
def probed(kernel, cache):
    """Each probe's reading under the model, and its instructions by the guest's clock."""
    settings = Settings(cache=cache, meter="model", jobs=2)
    scenarios = [Scenario(name=name, function=name) for name in built_in_probes()]
    trials = [
        Trial(
            kernel,
            make_load(
                [each for each in scenarios if ProbeScenario.of(each).probe.family == family],
                timed=400,
            ),
        )
        for family in (4, 6)
    ]
    ipv4, ipv6 = open_meter(settings).read(trials).trials
    return ipv4 | ipv6, counted_instructions(settings, trials[0], "fib_lookup")


@pytest.mark.kernel
@pytest.mark.parametrize("probe", built_in_probes())
def test_the_probes(probed, probe):
    """The known figure is the last column of the module's table. Compilers differ a little."""
    table = (shipped("kmod") / "probes/table.h").read_text()
    known = int(re.search(rf"^PROBE\({probe},.*?(\d+)\)$", table, re.M)[1])
    reading = probed[0][probe]
    assert reading.status == "ok", reading.detail
    own = sum(each.instructions for each in reading.functions if each.name.startswith("time_"))
    assert own == pytest.approx(known, abs=2)


@pytest.mark.kernel
def test_the_frame_of_a_timed_batch(probed):
    modelled, counted = probed
    known = FRAME_INSTRUCTIONS[versions.TIMED["kvm"], versions.TIMED["uml"]]
    assert counted - modelled["fib_lookup"].events["instructions"] == pytest.approx(known, abs=1)


def test_a_raised_version_gives_the_meter_another_name(monkeypatch):
    def names():
        return {versions.model(load_profile()), versions.timed("uml")}

    before = names()
    monkeypatch.setattr(versions, "MODEL", versions.MODEL + 1)
    monkeypatch.setitem(versions.TIMED, "uml", versions.TIMED["uml"] + 1)
    assert not before & names()


def test_a_stored_result_is_of_the_first_workload_and_probe():
    old = next(m for m in Store(STORED).measurements() if (m.scenario, m.format) == ("ipv6-48", 1))
    (load,) = prepare([catalog.scenarios()["ipv6-48"]], None, old.routes)
    workload = replace(load.lookups[0].workload, version=1, probe_version=1)
    assert replace(old, workload=workload).series == old.series
    assert old.series in {point.series for point in Store(STORED).scan(MeasurementSummary)}
    rules = replace(workload.scenario, rules=1)
    for change in {"version": 2}, {"probe_version": 2}, {"scenario": rules}:
        assert replace(old, workload=replace(workload, **change)).series != old.series
