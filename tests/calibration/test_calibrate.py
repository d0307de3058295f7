"""The command on a simulated host, whose times follow known prices."""

import random

import pytest
from msgspec.structs import replace

from kbench.core.errors import HostError, KvmError
from kbench.core.records import Reading, Round
from kbench.measure import versions
from kbench.measure.meter import Readings
from kbench.model.profile import OVERLAPPING, STALLS, load_profile
from kbench.runners.host import this_host
from tests.calibration.test_latencies import HOST

DEFAULT = load_profile()
SLOW = replace(DEFAULT, costs=DEFAULT.costs | {"l3_misses": 150.0, "instructions": 0.25})


class Host:
    def __init__(self):
        self.truth, self.noise, self.rounds, self.latencies = SLOW, 0.01, 0, 0
        self.fails = lambda name: None
        self.slower = {}
        self.random = random.Random(1)

    def measure(self, cache):
        self.latencies += 1
        return HOST


class Meter:
    def __init__(self, host, settings):
        self.name, self.host = settings.meter, host
        self.profile = load_profile(settings.cpu_profile) if self.name == "model" else host.truth
        self.version = versions.model(self.profile)

    def read(self, trials):
        if self.name != "model":
            self.host.fails(self.name)
            self.host.rounds += 1
        names = ([each.workload.scenario.name for each in t.load.lookups] for t in trials)
        return Readings(this_host("toy"), [{n: self.reading(n) for n in each} for each in names])

    def reading(self, name):
        draw, costs = random.Random(name), self.profile.costs
        events = {event: draw.uniform(0, 2) for event in costs}
        events |= {"instructions": draw.uniform(200, 1500), "atomics": 4 * (self.name != "uml")}
        events[STALLS] = sum(events[event] * costs[event] for event in OVERLAPPING) / 2
        ns = self.profile.nanoseconds(events)
        if self.name != "model":
            ns *= self.host.random.lognormvariate(0, self.host.noise) * self.host.slower.get(
                name, 1
            )
        return Reading(rounds=(Round(median_ns=ns, sample_mad_ns=1),), events=events)


@pytest.fixture
def host(cli, monkeypatch):
    host = Host()
    monkeypatch.setattr("kbench.measure.meters.open_meter", lambda settings: Meter(host, settings))
    monkeypatch.setattr("kbench.calibration.latencies.measure", host.measure)
    monkeypatch.setattr("kbench.jobs.calibrate.model_plugin_problem", lambda settings: None)
    monkeypatch.setattr("kbench.jobs.calibrate.kvm_problem", lambda cache: None)
    monkeypatch.setattr("kbench.workloads.probes.destinations.LOOKUPS", 500)  # for speed
    return host


def test_the_prices_of_a_slower_host_are_found(cli, host, tmp_path):
    done = cli("calibrate", "--json")
    assert (done.code, done.json["verdict"], done.json["meter"]) == (0, "fitted", "kvm")
    assert done.json["fitted_error"] < 0.05 and done.json["default_error"] > 0.8
    costs = load_profile(tmp_path / "cpu-profile.toml").costs
    assert costs["instructions"] == pytest.approx(0.25, rel=0.1)
    assert costs["l3_misses"] == pytest.approx(150, rel=0.2)
    assert "round 7 of 7" in done.err and not (tmp_path / "results").exists()


def test_the_judged_workloads_have_no_say_in_the_fit(cli, host):
    first = cli("calibrate", "--json").json
    host.random.seed(1)
    host.slower = {each["name"]: 1.5 for each in first["workloads"]}
    second = cli("calibrate", "--json").json
    assert second["profile"] == first["profile"] and second["fitted_error"] > 0.4


def test_a_profile_that_does_no_better_is_not_offered(cli, host, tmp_path):
    host.truth = DEFAULT
    done = cli("calibrate")
    assert done.code == 0 and "no better than the default" in done.out
    assert not (tmp_path / "cpu-profile.toml").exists()


def test_a_noisy_host_cannot_tell_and_keeps_an_earlier_profile(cli, host, tmp_path):
    (tmp_path / "cpu-profile.toml").write_text("earlier")
    host.noise = 0.4
    done = cli("calibrate")
    assert done.code == 3 and "Cannot tell" in done.out
    assert (tmp_path / "cpu-profile.toml").read_text() == "earlier"


def test_more_boots_add_to_noisy_ones_and_as_many_replace_them(cli, host):
    host.noise = 0.4
    assert (cli("calibrate").code, host.rounds) == (3, 7)
    done = cli("calibrate", "--boots", "9", "--json")
    assert (done.code, done.json["boots"], host.rounds, host.latencies) == (3, 9, 9, 1)
    host.noise = 0.01
    assert (cli("calibrate", "--boots", "9").code, host.rounds, host.latencies) == (0, 18, 2)


def test_it_goes_on_after_an_interruption_and_starts_anew_after_its_end(cli, host):
    def fail(name):
        if host.rounds == 3:
            raise HostError("planted")

    host.fails = fail
    assert cli("calibrate").code == 4
    host.fails = lambda name: None
    done = cli("calibrate")
    assert (done.code, host.rounds, host.latencies) == (0, 7, 1) and "after 3 rounds" in done.err
    assert (cli("calibrate").code, host.rounds, host.latencies) == (0, 14, 2)


def test_uml_follows_a_failed_kvm_and_leaves_the_price_of_an_atomic(cli, host):
    def fail(name):
        if name == "kvm":
            raise KvmError("planted")

    host.fails = fail
    assert cli("calibrate", "--meter", "kvm").code == 4
    found = cli("calibrate", "--json").json
    assert (found["meter"], found["profile"]["costs"]["atomics"]) == ("uml", HOST.atomic)
    assert found["fitted_error"] < 0.05


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--meter", "model"], "needs measured times"),
        (["--boots", "2"], "--boots 5 or more"),
        (["--runner", "lava"], "measures this host"),
        (["--output", "nowhere/profile.toml"], "no such folder"),
    ],
)
def test_what_cannot_work_is_refused_before_any_boot(cli, host, options, cause):
    done = cli("calibrate", *options)
    assert (done.code, host.rounds) == (2, 0) and cause in done.err
