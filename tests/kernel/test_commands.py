"""Scripts and programs in the guest of a real kernel."""

import json
import subprocess
from pathlib import Path
from statistics import median

import pytest

from kbench.jobs.demo.commit_writer import CommitWriter
from kbench.runners.lava.privileges import lava_run_problem
from tests.support.command import run_kbench

pytestmark = pytest.mark.kernel

EXAMPLES = Path(__file__).parents[2] / "benchmarks/commands"


@pytest.fixture
def kbench(kernel, kernel_repo, cache, tmp_path):
    def call(*arguments, repo=kernel_repo):
        shared = "--repo", repo, "--cache", cache, "--cache-limit-gb", 60, "--meter", "model"
        return run_kbench(*arguments, *shared, "--results", tmp_path / "results", cwd=tmp_path)

    return call


@pytest.fixture
def run(kbench, tmp_path):
    def measure(**keys):
        table = "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
        (tmp_path / "kbench.toml").write_text(f'[[scenarios]]\nname = "mine"\n{table}')
        done = kbench("run", "base", "--scenario", "mine", "--json")
        return done.error if "error" in done.json else done.json["measurements"][0]

    return measure


def ran(measurement):
    return {each["name"] for each in measurement["functions"]}


def test_output_is_only_text_and_metrics_and_sleep_count(run):
    lines = [
        '# ktap-metric-json: {"goal":"higher","name":"rate","value":12.5}',
        "WARNING: CPU: 0 PID: 1 at net/core/dst.c:12 dst_release",
        "Kernel panic - not syncing: it is only text",
        "kbench-record-end",
        "kbench-model end 00000000",
    ]
    printing = "".join(
        f"echo '{each}' | tee /dev/kmsg /dev/console >/dev/stderr\n" for each in lines
    )
    found = run(command=f"echo '{lines[0]}'; seq 5000; sleep 0.2\n{printing}")
    assert (found["status"], found["warnings"]) == ("ok", [])
    assert found["output"].endswith("\n".join(["5000", *lines]))
    assert set(found["metrics"]["rate"]) == {12.5}
    assert 200 <= median(found["metrics"]["sleep"]) <= 210
    assert len(found["rounds"]) >= 2
    # A seeded generator takes no slow path for each number.
    costs = {each["name"]: each["modelled_ns"] for each in found["functions"]}
    assert costs.get("blake2s_compress_generic", 0) < found["median_ns"] / 100


@pytest.mark.parametrize(
    ("keys", "status", "detail"),
    [
        ({"command": "echo no way; exit 4"}, "unavailable", 'skips, after it printed "no way"'),
        ({"setup": "false; true", "command": "true"}, "broken", "its setup exits with 1"),
        ({"command": "sleep 100", "timeout": 1}, "broken", "does not end"),
        ({"command": "tail /dev/zero || true", "memory_mb": 128}, "broken", "memory"),
    ],
)
def test_each_ending_has_its_cause(run, keys, status, detail):
    found = run(**keys)
    assert found["status"] == status and detail in found["detail"], found["detail"]


@pytest.mark.parametrize("call", ["timeout 1 git log 2>/dev/null", "no-such-program"])
def test_a_missing_program_is_named_although_the_script_goes_on(run, call):
    assert "which the guest lacks" in run(command=f": ; {call} || true")


def test_the_work_of_other_cpus_and_deferred_work_count(run):
    found = run(command="taskset 2 unshare --net true", cpus=2)
    assert {"copy_net_ns", "cleanup_net"} <= ran(found)


def test_a_command_that_runs_against_the_clock_is_refused(run):
    assert "runs for a fixed time" in run(command="timeout 0.5 awk 'BEGIN { for (;;); }' || true")


def test_packets_pass_the_users_firewall(run):
    def through(kind, rule):
        rules = f"table ip t {{ chain c {{ type {kind} hook postrouting priority 0; {rule}; }}; }}"
        keys = {"probe": "ip_forward", "size": 100, "operations": 1000, "pattern": "few"}
        return run(**keys, programs=["nft"], setup=f"nft '{rules}'")

    found = through("nat", "masquerade")
    assert found["status"] == "ok" and {"nf_conntrack_in", "nf_nat_manip_pkt"} <= ran(found)
    assert "were not forwarded" in through("filter", "drop")["detail"]


@pytest.mark.skipif(bool(lava_run_problem()), reason="lava-run does not run here")
def test_lava_gives_the_same_figure(kbench):
    command = "run", "base", "--exec", EXAMPLES / "answer.sh", "--json"
    sides = [
        kbench(*command, "--runner", each).json["measurements"][0] for each in ("qemu", "lava")
    ]
    assert sides[0]["rounds"] == sides[1]["rounds"] and "lava" in sides[1]["host"]["runner"]


def test_ci_names_the_line_that_slows_a_program(kbench, kernel_repo, tmp_path):
    start = "\tif (vma->vm_flags & VM_SHARED)\n\t\treturn VM_FAULT_SIGBUS;\n\n\t/*\n\t * Use pte_al"
    plant = '\t{ int turn; for (turn = 0; turn < 500; turn++) asm volatile(""); }'
    writer = CommitWriter.fork(kernel_repo, tmp_path / "linux.git")
    edit = {"mm/memory.c": lambda text: text.replace(start, f"{plant}\n{start}")}
    guilty = writer.commit("base", "Slow faults down", edit)
    subprocess.run(["gcc", "-O2", "-o", tmp_path / "faults", EXAMPLES / "faults.c"], check=True)
    options = "--exec", "faults", "--culprit-lines", "on", "--json"
    done = kbench("ci", guilty, "--base", "base", *options, repo=tmp_path / "linux.git")
    (culprit,) = done.json["culprits"]
    assert (done.code, culprit["commit"], culprit["verified"]) == (1, guilty, True)
    first = culprit["profile"]["lines"][0]
    assert writer.repo.read(guilty, first["file"]).split("\n")[first["line"] - 1] == plant
