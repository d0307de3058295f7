"""The measured meters on real kernels: `kvm` in an emulated KVM host, and `uml` on this one."""

import math
import os
import re

import pytest
from msgspec.structs import replace

from kbench.cli.main import invoke
from kbench.jobs.demo.commit_writer import CommitWriter
from kbench.jobs.demo.distribution import import_source
from kbench.jobs.demo.history import slow_lookup
from kbench.model.profile import load_profile
from tests.support.command import KBENCH, Done, run_kbench
from tests.support.debian import unpack
from tests.support.kvm_host import KvmHost

pytestmark = pytest.mark.kernel

# On real hardware a guest finds out its TSC's rate, and then does without the PIT. In the emulated
# host it must be told. This is far from any real rate, so no figure can rest on it unnoticed.
KNOWN_RATE = ["--append", "tsc_early_khz=1000000"]
# The emulated host cannot see that this one keeps it waiting.
PATIENT = ["--boot-timeout", 300]
TRIE = "net/ipv4/fib_trie.c"


@pytest.fixture(scope="module")
def kvm_host(cache):
    return KvmHost(cache / "debian", writable=[cache])


@pytest.fixture(scope="module")
def planted(kernel_repo, tmp_path_factory):
    path = tmp_path_factory.mktemp("planted") / "linux.git"
    writer = CommitWriter.fork(kernel_repo, path)

    # They differ outside any function: tracing an edited one reads every source file, which takes
    # the emulated host a quarter of an hour.
    def spin(text):
        return "#define ROUNDS 1\n" + slow_lookup(1)(text).replace("round < 1;", "round < ROUNDS;")

    longer = {TRIE: lambda text: text.replace("ROUNDS 1", "ROUNDS 2000")}
    writer.tag("fast", writer.commit("base", "Spin", {TRIE: spin}))
    writer.tag("slow", writer.commit("fast", "Spin longer", longer))
    return path


@pytest.fixture
def options(cache, tmp_path):
    places = ["--cache", cache, "--cache-limit-gb", "60", "--results", tmp_path]
    return [*places, "--scenario", "quick-ipv4-bgp", "--route-count", "1000", "--json"]


def test_kvm_finds_a_plant_in_a_guest_that_knows_its_tsc(kvm_host, planted, options):
    compare = ["compare", "fast", "slow", "--repo", planted, *options, *KNOWN_RATE]
    # Building and modelling would take hours in the emulated host, so they are done before.
    assert run_kbench(*compare, "--meter", "model").code == 1
    done = kvm_host.run(*KBENCH, *compare, "--meter", "kvm", *PATIENT)
    assert (done.code, done.json.get("verdict")) == (1, "regression"), done.err
    assert (done.json["meter"], done.json["builds"]) == ("kvm", 0)


def timed_in(kvm_host, run, *more):
    """The one measurement of a `run`, whose meter is left to `auto`."""
    assert run_kbench(*run, "--meter", "model").code == 0
    done = kvm_host.run(*KBENCH, *run, "--boots", 1, *PATIENT, *more)
    assert done.code == 0, done.err
    (measurement,) = done.json["measurements"]
    assert (measurement["meter"], measurement["status"]) == ("kvm", "ok")
    return measurement


def test_kvm_times_a_guest_that_does_not_know_its_tsc(kvm_host, kernel_repo, options):
    assert timed_in(kvm_host, ["run", "base", "--repo", kernel_repo, *options])["median_ns"] > 0


@pytest.mark.skipif(not os.environ.get("TEST_6_12"), reason="a cold build: make test-extra runs it")
def test_kvm_times_a_newer_kernel_that_knows_its_tsc(kvm_host, cache, options):
    (source,) = unpack("linux-source-6.12", cache / "debian").glob("usr/src/linux-source-*.tar.*")
    run = ["run", "base", "--repo", import_source(cache, source), *options]
    run += ["--cache", cache / "linux-6.12"]  # or the next build of 6.1 would be a cold one
    measurement = timed_in(kvm_host, run, *KNOWN_RATE)
    assert re.match(r"6\.12\.", measurement["kernel"]["release"])


def test_uml_finds_a_plant(planted, options):
    done = run_kbench("compare", "fast", "slow", "--repo", planted, *options, "--meter", "uml")
    assert (done.code, done.json.get("verdict")) == (1, "regression"), done.err
    assert done.json["meter"] == "uml" and done.json["scenarios"][0]["pairs"] >= 3


def test_uml_times_a_command_by_its_cpu_time_and_not_its_sleep(planted, options, tmp_path):
    script = tmp_path / "lookups.sh"
    script.write_text(
        "ip route add 198.51.100.0/24 dev lo table 7; ip route add default dev lo; sleep 0.3\n"
        "{ seq -f 'rule add pref %g table 7' 300; seq -f 'route get 192.0.2.%g' 250; } | ip -b -\n"
    )
    places = options[: options.index("--scenario")]
    compare = "compare", "fast", "slow", "--repo", planted, "--exec", script, "--json"
    done = run_kbench(*compare, *places, "--meter", "uml")
    assert (done.code, done.json.get("verdict")) == (1, "regression"), done.err
    time, sleep = done.json["scenarios"][0]["metrics"]
    assert time["base"] < 0.25e9 and 250 < sleep["base"] < 400


@pytest.mark.parametrize("before", ["smp_setup_processor_id", "console_init"])
def test_a_panic_before_the_console_starts_is_shown(kernel_repo, options, tmp_path, before):
    """Before the first of these the kernel has not even read its command line."""

    def panic(text):
        return text.replace(
            f"\t{before}();", f'\tif (jiffies)\n\t\tpanic("planted");\n\t{before}();'
        )

    writer = CommitWriter.fork(kernel_repo, tmp_path / "linux.git")
    commit = writer.commit("base", "Panic early", {"init/main.c": panic})
    where = ["--repo", tmp_path / "linux.git", "--meter", "model", "--boot-timeout", 10]
    done = run_kbench("run", commit, *options, *where)
    assert done.code == 4
    assert "panicked (Kernel panic - not syncing: planted)" in done.error
    (log,) = tmp_path.glob("logs/*")
    assert "planted" in log.read_text() and str(log) in done.err


def test_calibrate_under_uml_mends_wrong_prices(planted, options, tmp_path, monkeypatch, capsys):
    """The default prices are made 100 times too high, so a fit must win on any host.

    The limit on noise is lifted, since the host may be busy. tests/calibration covers that limit.
    """
    default, path = load_profile(), tmp_path / "profile.toml"
    wrong = replace(default, costs={name: 100 * ns for name, ns in default.costs.items()})
    monkeypatch.setattr("kbench.jobs.calibrate.load_profile", lambda: wrong)
    monkeypatch.setattr("kbench.calibration.fit.MOST_NOISE", math.inf)
    more = ["--route-count", 200, "--boots", 5, "--meter", "uml", "--output", path]
    code = invoke(list(map(str, ["calibrate", "fast", "--repo", planted, *options, *more])))
    done = Done(code, *capsys.readouterr())
    assert (done.code, done.json.get("verdict")) == (0, "fitted"), done.err
    assert done.json["fitted_error"] < done.json["default_error"] / 10
    assert load_profile(path).costs == done.json["profile"]["costs"]
    assert len(done.json["latencies"]["loads"]) == 17
    modelled = {each["name"]: each["default_ns"] for each in done.json["workloads"]}
    assert modelled["ipv4-10k"] < modelled["ipv4-10k-rules"] and len(modelled) == 10
