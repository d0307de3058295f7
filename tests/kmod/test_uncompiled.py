"""A probe that does not compile costs only its own scenarios."""

import shutil

import pytest

from kbench.system import process
from kbench.system.files import shipped
from kbench.workloads.probes.load import uncompiled
from tests.catalog.test_folders import OWN
from tests.support.command import run_kbench
from tests.support.toy import MAKEFILE

HEADERS = {
    "linux/module.h": '#define MODULE_INFO(tag, text) const char info[] = #tag "=" text\n',
    "probe.h": "struct kbench_operations { int time; };\n",
    "its_own.h": "",
}


def compile_probe(folder, text, compiler=("gcc",)):
    for name, content in (HEADERS | {"probes/mine.c": text}).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(content)
    flags = [f"-Wp,-MMD,{folder}/mine.d", f"-I{folder}", "-c", "-o", folder / "mine.o"]
    script = shipped("kmod") / "probe.sh"
    return process.run(["sh", script, *compiler, *flags, folder / "probes/mine.c"])


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("int time = tpyo;", "mine.c:2:12: error: 'tpyo' undeclared"),
        ("#include <gone.h>", "mine.c:2:10: fatal error: gone.h: No such file"),
        ('#error "$(a)" `b` \\ c', 'mine.c:2:2: error: #error "$(a)" `b` \\ c'),
    ],
)
def test_an_empty_probe_with_the_error_takes_its_place(tmp_path, text, error):
    done = compile_probe(tmp_path, f'#include "its_own.h"\n{text}\n')
    assert done.returncode == 0 and error.encode() in done.stderr
    assert uncompiled(tmp_path / "mine.o")["mine"].startswith(error)
    assert b"mine_operations" in (tmp_path / "mine.o").read_bytes()
    assert "gone.h" in text or "its_own.h" in (tmp_path / "mine.d").read_text()


def test_a_sound_probe_is_left_alone(tmp_path):
    assert compile_probe(tmp_path, "int sound;\n").returncode == 0
    assert b"sound" in (tmp_path / "mine.o").read_bytes() and not uncompiled(tmp_path / "mine.o")


@pytest.mark.parametrize(
    "said",
    [
        "mine.c:9:1: fatal error: error writing to /tmp/cc.s: No space left on device",
        "gcc: fatal error: Killed signal terminated program cc1",
    ],
)
def test_a_fault_of_the_host_fails_the_build(tmp_path, said):
    once = f'case "$*" in *mine.c) echo "{said}"; exit 1;; esac; exec gcc "$@"'
    done = compile_probe(tmp_path, "int sound;\n", ("sh", "-c", once, "cc"))
    assert done.returncode == 1 and said.encode() in done.stderr


def without(toy, probe):
    """A commit whose module is as probe.sh leaves it."""
    module = rf"printf 'uncompiled={probe}\n{probe}.c:1:1: error: too few arguments\0'"
    return toy.commit({"Makefile": MAKEFILE.replace("echo module", module)})


def statuses(cli, commit, *scenarios):
    done = cli("run", commit, "--scenario", ",".join(scenarios), "--json")
    return {
        each["scenario"]: (each["status"], each["detail"]) for each in done.json["measurements"]
    }


def scenarios_of(tmp_path, **probes):
    tables = (f'[[scenarios]]\nname = "{name}"\nprobe = "{probes[name]}"\n' for name in probes)
    (tmp_path / "kbench.toml").write_text("".join(tables))
    return list(probes)


def test_only_its_scenarios_are_unavailable(cli, toy, tmp_path):
    names = scenarios_of(tmp_path, table="fib_table_lookup", lookup="fib_lookup")
    commit = without(toy, "fib_table_lookup")
    found = statuses(cli, commit, *names)
    assert found["lookup"] == ("ok", "") and found["table"][0] == "unavailable"
    assert found["table"][1].endswith("fib_table_lookup.c:1:1: error: too few arguments")
    done = cli("compare", "v1.0", commit, "--scenario", ",".join(names))
    assert done.code != 0 and "too few arguments" in done.out


def test_no_figure_is_given_for_routes_that_were_not_looked_up_first(cli, toy, tmp_path):
    names = scenarios_of(tmp_path, output="ip6_route_output", input="ip6_route_input_lookup")
    commit = without(toy, "ip6_route_output")
    status, detail = statuses(cli, commit, *names)["input"]
    assert status == "unavailable" and "ip6_route_output does not compile" in detail


def test_a_users_own_probe_never_passes(cli, toy):
    commit = without(toy, "fib_lookup_twice")
    done = cli("compare", commit, commit, "--scenario-dir", OWN, "--suite", "mine")
    assert done.code == 4 and "does not build: fib_lookup_twice.c:1:1: error" in done.error


@pytest.mark.kernel
def test_a_typo_on_a_real_kernel(kernel, kernel_repo, cache, tmp_path):
    source = shutil.copytree(OWN, tmp_path / "own") / "fib_lookup_twice.c"
    source.write_text(source.read_text().replace("slot->error", "slot->eror"))
    places = ["--repo", kernel_repo, "--cache", cache, "--cache-limit-gb", 60, "--results", "r"]
    command = ["run", "base", *places, "--scenario-dir", "own", "--route-count", 100]
    command += ["--meter", "model", "--json", "--scenario"]
    sound = run_kbench(*command, "ipv4-once", cwd=tmp_path)
    assert sound.code == 0 and sound.json["measurements"][0]["status"] == "ok", sound.err
    typo = run_kbench(*command, "ipv4-once,ipv4-twice", cwd=tmp_path)
    assert typo.code == 4 and "fib_lookup_twice.c:7:" in typo.error and "'eror'" in typo.error
