"""What a scenario's options and keys put into the guest, and what is refused before any build."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from kbench.store.results import Store
from kbench.workloads.scripts import root
from tests.support.toy import cost


@pytest.fixture
def script(tmp_path):
    (tmp_path / "bench.sh").write_text("#!/bin/sh\nip link\n")
    return tmp_path / "bench.sh"


@pytest.fixture
def guest(cli, meters):
    """Runs kbench, and returns what its last boot of a command had."""

    def files(*arguments):
        shutil.rmtree("results", ignore_errors=True)
        shutil.rmtree("cache/readings", ignore_errors=True)
        done = cli("run", "v1.0", *arguments)
        assert done.code == 0, done.err
        return meters["model"].booted[-1].load.root

    return files


def test_exec_runs_alone_unless_more_is_chosen(cli, script, tmp_path):
    def ran(*arguments):
        run = cli("run", "v1.0", "--json", *arguments).json
        return {each["scenario"] for each in run["measurements"]}

    assert ran("--exec", script) == {"exec"}
    assert ran("--exec", script, "--scenario", "ipv4-bgp") == {"exec", "ipv4-bgp"}
    (tmp_path / "kbench.toml").write_text('exec = "bench.sh"\nprogram = ["tc"]\n')
    assert ran("--scenario", "exec") == {"exec"}
    assert ran("--scenario", "ipv4-bgp") == {"ipv4-bgp"}


def test_a_script_is_searched_and_no_path_of_the_host_is_stored(cli, toy, script, tmp_path):
    toy.commit(cost(101))
    plant = toy.commit(cost(130))
    toy.commit({"Documentation/notes.rst": "More\n"}, tag="v1.1")
    (tmp_path / "data").write_text("1\n")
    options = "--exec", script, "--exec-file", tmp_path / "data", "--program", script
    done = cli("bisect", "v1.0", "v1.1", *options, "--json")
    assert [(each["commit"], each["verified"]) for each in done.json["culprits"]] == [(plant, True)]
    assert "--exec bench.sh --exec-file data --program ./bench.sh" in done.json["command"]
    for path in (tmp_path / "results").rglob("*.json"):
        assert str(tmp_path) not in path.read_text()
    for format in "markdown", "mail", "csv", "ktap", "kcidb":
        report = cli("report", "--format", format)
        assert report.out and "0 routes" not in report.out and "Routing tables" not in report.out
    assert cli("report", "--format", "html", "--output", tmp_path / "site").code == 0


def test_an_edit_to_the_script_starts_a_new_series(cli, script, tmp_path):
    for text in "true\n", "true\n", "true; true\n":
        script.write_text(text)
        assert cli("run", "v1.0", "--exec", script).code == 0
    stored = list(Store(tmp_path / "results").measurements())
    assert len(stored) == len({each.series for each in stored}) == 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_script_from_windows_is_the_same_script(guest, script, encoding):
    clean = guest("--exec", script).digest
    script.write_bytes(script.read_text().replace("\n", "\r\n").encode(encoding))
    assert guest("--exec", script).digest == clean


def test_a_script_brings_its_interpreter_and_no_other_program(guest, script):
    script.write_text("#!/usr/bin/env bash\ngit status\n")
    found = guest("--exec", script)
    assert found.has_program("bash") and "usr/lib/libc.so.6" in found.files
    assert not found.has_program("git") and "git" in found.absent
    assert guest("--exec", script, "--program", "git").has_program("git")


def test_keys_name_files_from_the_folder_of_their_table(guest, tmp_path):
    (tmp_path / "mine/data").mkdir(parents=True)
    for name in "run me.sh", "setup.sh", "data/one":
        (tmp_path / "mine" / name).write_text("true\n")
    keys = {"name": "a", "command": "'./run me.sh' -n 5", "setup": "setup.sh", "files": ["data"]}
    table = "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
    (tmp_path / "mine/a.toml").write_text(f"[[scenarios]]\n{table}")
    files = guest("--scenario-dir", "mine", "--scenario", "a").files
    assert {"work/run me.sh", "work/setup.sh", "work/data/one"} <= files.keys()
    assert (files["kbench/command"], files["kbench/setup"]) == (
        b"'./run me.sh' -n 5",
        b"./setup.sh",
    )


def test_scenarios_get_their_options_built_in_and_must_agree(cli, meters, tmp_path):
    table = '[[scenarios]]\nname = "{}"\ncommand = "true"\nkconfig = ["CONFIG_TUN={}"]\n'
    (tmp_path / "kbench.toml").write_text(table.format("a", "m") + table.format("b", "n"))
    assert cli("run", "v1.0", "--scenario", "a").code == 0
    assert "CONFIG_TUN=y" in meters["model"].booted[0].kernel.config.read_text()
    assert "disagree on CONFIG_TUN" in cli("run", "v1.0", "--scenario", "a,b").error


def lacking_a_library(folder):
    (folder / "gone.c").write_text("int gone(void) { return 0; }\n")
    (folder / "main.c").write_text("int gone(void);\nint main(void) { return gone(); }\n")
    subprocess.run(["gcc", "-shared", "-o", "libgone.so", "gone.c"], cwd=folder, check=True)
    subprocess.run(["gcc", "main.c", "-L.", "-lgone"], cwd=folder, check=True)
    return (folder / "a.out").read_bytes()


def for_arm(_):
    program = bytearray(Path("/bin/true").read_bytes())
    program[18] = 0xB7
    return program


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lacking_a_library, "libgone.so: cannot open"),
        (for_arm, "is for another architecture"),
        (lambda _: b"\n", "is empty"),
        (lambda _: b"\x1f\x8b\x08\0\0\0\0\0\x01\x02\0", "is no script or ELF program"),
        (lambda _: b"#!/usr/bin/env no-such-shell\n", "no-such-shell is not installed"),
    ],
)
def test_what_cannot_run_is_refused_before_any_build(cli, script, tmp_path, content, cause):
    script.write_bytes(content(tmp_path))
    assert cause in cli("compare", "v1.0", "v1.0", "--exec", script).error
    assert not list((tmp_path / "cache").glob("kernels/*"))


def test_other_bad_input_names_its_cause(cli, script, tmp_path, monkeypatch):
    def error(*arguments):
        return cli("run", "v1.0", *arguments).error

    assert "--program needs --exec" in error("--program", "ip")
    assert "apt install no-such" in error("--exec", script, "--program", "no-such")
    assert "no such file" in error("--exec", script, "--program", "./no-such")
    (tmp_path / "data").mkdir()
    (tmp_path / "data/secret").symlink_to(script)
    assert "is a link out of its folder" in error("--exec", script, "--exec-file", "data")
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(root._MOST_BYTES)
    assert "too large for the guest's memory" in error("--exec", script, "--exec-file", "huge")
    monkeypatch.setattr(root, "_search_path", lambda: str(tmp_path))
    checks = cli("doctor", "--json").json["checks"]
    assert "iproute2" in next(each["remedy"] for each in checks if each["name"] == "scripts")
