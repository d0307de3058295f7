"""Settings that could only hang, crash or mislead are refused, or replaced with a word."""

import resource
import shlex

import pytest

from tests.support.command import run_kbench
from tests.support.toy import cost


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (500 << 20, 500 << 20))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("jobs = " + "[" * 50_000 + "]" * 50_000, "nested too deeply"),
        ("a." * 50_000 + "a = 1", "nested too deeply"),
        ("jobs = " + "9" * 5000, "not valid TOML"),
        ("#" * 2_000_000, "larger than"),
    ],
    ids=["arrays", "dotted key", "long number", "large"],
)
def test_a_monstrous_settings_file_is_refused_within_caps(tmp_path, text, cause):
    (tmp_path / "kbench.toml").write_text(text)
    done = run_kbench("report", cwd=tmp_path, preexec_fn=capped)
    assert done.code == 2 and cause in done.error and "kbench.toml" in done.error


def test_a_program_that_is_no_compiler_is_refused(toy, tmp_path):
    options = "--repo", toy.path, "--cache", "cache", "--meter", "uml", "--cc", "/bin/true"
    done = run_kbench("run", "v1.0", *options, "--route-count", 9, cwd=tmp_path, preexec_fn=capped)
    assert done.code == 2 and "/bin/true is not a C compiler" in done.error


def test_more_jobs_than_make_can_count_are_cut(cli, toy, tmp_path):
    toy.commit({"hook.sh": f'echo "$MAKEFLAGS" > {tmp_path}/flags'}, tag="v1.1")
    done = cli("run", "v1.1", "--jobs", 70_000)
    assert "--jobs 70000: using 4096" in done.err
    assert "-j4096" in (tmp_path / "flags").read_text().split()


def test_too_few_pairs_for_any_verdict_are_raised(cli, toy):
    done = cli("compare", "v1.0", toy.commit(cost(900)), "--meter", "kvm", "--max-pairs", 4)
    assert done.code == 1 and "--max-pairs 4 is too few for any verdict: using 5" in done.err


def test_a_scenario_given_twice_is_repeated_once(cli):
    twice = ("--scenario", "ipv4-host", "--scenario", "ipv4-host,ipv4-host")
    command = cli("run", "v1.0", *twice, "--json").json["command"]
    assert command.count("ipv4-host") == shlex.split(command).count("--scenario") == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "too large"),
        ("kernel,median_ns\na," + "9" * 3_000_000 + "\nb,1\n", "bad CSV"),
        ("," * 3_000_000 + "\n", "series.csv"),
        ("kernel,af,median_ns\n" + "a,4,30\na,6,300\n" * 10_000, "column 'af'"),
        ("kernel,median_ns\n" + "a,1\n" * 3_000_000, "too many rows"),
    ],
    ids=["endless", "long cell", "wide", "mixed rows", "many rows"],
)
def test_a_monstrous_series_is_refused_within_caps(tmp_path, text, cause):
    with (tmp_path / "series.csv").open("w") as file:
        file.write(text) if text else file.truncate(1 << 33)
    done = run_kbench("detect", "series.csv", cwd=tmp_path, preexec_fn=capped)
    assert done.code == 2 and cause in done.error
