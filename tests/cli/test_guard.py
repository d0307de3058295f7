"""A pull request that brings its own settings, tested in its own checkout."""

import shutil

import pytest

from tests.support.command import run_kbench
from tests.support.mails import SLOW, mail
from tests.support.toy import cost

PULL_REQUEST = ("ci", "HEAD", "--base", "main", "--merge-base")
LAX = 'sandbox = "off"\nthreshold_ns = 1000\n'


@pytest.fixture(autouse=True)
def _in_the_checkout(cli, toy, tmp_path, monkeypatch):
    monkeypatch.chdir(toy.path)
    monkeypatch.delenv("KBENCH_REPO")
    for name in "DATA", "STATE", "CACHE":
        monkeypatch.setenv(f"XDG_{name}_HOME", str(tmp_path / name.lower()))


@pytest.fixture
def commit(toy):
    """Scripts become programs, and a text such as "-> target" a link."""

    def made(files):
        for name, text in files.items():
            path = toy.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if text.startswith("-> "):
                path.symlink_to(text[3:])
            else:
                path.write_text(text)
                path.chmod(0o755 if text.startswith("#!") else 0o644)
        return toy.commit({})

    return made


@pytest.fixture
def propose(toy, commit):
    def proposed(files):
        toy.git("checkout", "-q", "-b", "theirs")
        return commit(files)

    return proposed


@pytest.fixture
def trace(tmp_path):
    return tmp_path / "it-ran"


@pytest.fixture
def program(trace):
    return f'#!/bin/sh\ntouch {trace} 2>/dev/null\nexec gcc "$@"\n'


def threshold(cli, *options):
    done = cli("compare", "v1.0", "v1.0", "--json", *options)
    return done.json["scenarios"][0]["threshold_ns"]


@pytest.mark.parametrize("command", [PULL_REQUEST, ("nipa",), (*PULL_REQUEST, "--repo", "URL")])
def test_it_sets_no_threshold_and_keeps_the_sandbox(cli, toy, propose, trace, monkeypatch, command):
    propose({"kbench.toml": LAX, "hook.sh": f"touch {trace} || true\n", **cost(130)})
    monkeypatch.setenv("BASE", toy.base)
    done = cli(*(toy.path.as_uri() if word == "URL" else word for word in command))
    assert (done.code, "its kbench.toml is not used" in done.err) == (1, True)
    assert cli("compare", "main", "HEAD").code == 1
    assert not trace.exists()


@pytest.mark.parametrize("first", [PULL_REQUEST, ("run", "HEAD")])
def test_its_program_never_runs(cli, propose, program, trace, first):
    propose({"kbench.toml": 'cc = "./program"\n', "program": program, **cost(130)})
    assert cli(*first, "--sandbox", "on").code == (first == PULL_REQUEST)
    assert cli("run", "v1.0").code == 0
    assert not trace.exists()


def test_sandbox_on_takes_no_committed_file_by_default(cli, commit):
    commit({"kbench.toml": "threshold_ns = 7\n"})
    assert threshold(cli, "--sandbox", "on") == 5
    assert threshold(cli, "--sandbox", "on", "--trusted-ref", "main") == 7
    assert threshold(cli) == 7


def test_the_operators_file_can_turn_the_sandbox_on(cli, toy, commit, program, trace, tmp_path):
    commit({"program": program})
    (tmp_path / "mine.toml").write_text(f'sandbox = "on"\ncc = "{toy.path}/program"\n')
    done = cli("run", "HEAD", "--settings", tmp_path / "mine.toml")
    assert (done.code, "no trusted base has it" in done.error) == (2, True)
    assert not trace.exists()


@pytest.mark.parametrize("change", ["edit", "delete", "link", "break"])
def test_the_maintainers_file_applies_as_the_base_has_it(cli, toy, commit, propose, change):
    commit({"kbench.toml": "threshold_ns = 40\n"})
    (toy.path / "kbench.toml").unlink()
    theirs = {"edit": LAX, "link": "-> lax", "break": "= ="}
    propose(
        {"lax": LAX, **cost(130)} | ({"kbench.toml": theirs[change]} if change in theirs else {})
    )
    assert cli(*PULL_REQUEST, "--json").json["scenarios"][0]["threshold_ns"] == 40
    assert threshold(cli) == threshold(cli, "--sandbox", "on") == 40


def test_and_after_a_test_by_url(cli, toy, commit, propose):
    commit({"kbench.toml": "threshold_ns = 40\n"})
    propose({"kbench.toml": LAX})
    assert cli(*PULL_REQUEST, "--repo", toy.path.as_uri()).code == 0
    assert threshold(cli) == 40


def test_it_accepts_no_slowdown_of_its_own(cli, propose, commit):
    slow = propose(cost(130))
    commit({"kbench.toml": f'[[accept]]\ncommit="{slow}"\nscenario="ipv4-host"\nreason="No"\n'})
    assert cli(*PULL_REQUEST).code == 1


def test_what_the_maintainers_file_names_is_the_bases_too(cli, commit, propose, program, trace):
    keys = {
        "cc": "ci/cc",
        "kconfig": "ci/linked.config",
        "routes": "ci/table",
        "scenario_dir": "ci/scenarios",
        "patch_dir": "ci/fixes",
    }
    files = {
        "ci/real.config": "CONFIG_PREEMPT=y\n",
        "ci/table": "10.0.0.0/8\n",
        "ci/scenarios/mine.toml": '[[scenarios]]\nname = "mine"\nprobe = "fib_lookup"\nsize = 10\n',
        "ci/fixes/manifest.toml": '[[fix]]\nname = "ours"\n',
    }
    settings = "".join(f'{key} = "{value}"\n' for key, value in keys.items())
    wrapper = '#!/bin/sh\nexec gcc "$@"\n'
    commit(
        {"kbench.toml": settings, "ci/cc": wrapper, "ci/linked.config": "-> real.config"} | files
    )
    spoilt = dict.fromkeys([*files, "ci/scenarios/new.toml"], "not what it should be\n")
    propose({"ci/cc": program, **spoilt, **cost(130)})
    done = cli(*PULL_REQUEST, "--scenario", "mine", "--json")
    assert (done.code, done.json["scenarios"][0]["name"]) == (1, "mine")
    assert "--cc ./ci/cc --kconfig ci/linked.config" in done.json["command"]
    assert not trace.exists()


@pytest.mark.parametrize("option", ["--cc", "--settings", "--config", "--cpu-profile", "--routes"])
def test_a_flag_does_not_make_its_file_the_operators(cli, propose, program, trace, option):
    propose({"program": program})
    done = cli(*PULL_REQUEST, option, "./program")
    assert (done.code, "no trusted base has it" in done.error) == (2, True)
    assert not trace.exists()


def test_an_untracked_file_is_the_operators(cli, toy, propose):
    propose(cost(130))
    (toy.path / "kbench.toml").write_text("threshold_ns = 40\n")
    assert cli(*PULL_REQUEST).code == 0


def test_so_is_one_in_a_repository_that_holds_no_kernel(cli, toy, propose, tmp_path, monkeypatch):
    propose(cost(130))
    toy.git("init", "-q", str(tmp_path / "lab"))
    (tmp_path / "lab/kbench.toml").write_text('repo = "../linux"\nthreshold_ns = 40\n')
    toy.git("-C", str(tmp_path / "lab"), "add", "kbench.toml")
    monkeypatch.chdir(tmp_path / "lab")
    assert cli(*PULL_REQUEST).code == 0


def test_it_cannot_pass_for_such_a_repository(cli, toy, propose, tmp_path):
    toy.git("clone", "-q", ".", str(tmp_path / "sound"))
    toy.git("rm", "-rq", "net")
    propose({"kbench.toml": 'repo = "../sound"\n'})
    assert "not a Linux kernel tree" in cli(*PULL_REQUEST).error


def test_mail_is_tested_with_the_settings_of_the_default_branch(cli, toy, commit, tmp_path):
    (tmp_path / "mbox").write_text(mail("a", "[PATCH] tune", SLOW))
    commit({"kbench.toml": "threshold_ns = 40\n"})
    assert cli("ci", "--mbox", tmp_path / "mbox", "--base", "v1.0").code == 0


@pytest.mark.parametrize("key", ["results", "cache"])
def test_its_link_takes_no_folder_elsewhere(cli, commit, propose, tmp_path, monkeypatch, key):
    monkeypatch.delenv("KBENCH_CACHE")
    (tmp_path / "elsewhere").mkdir()
    commit({"kbench.toml": f'{key} = "out/kept"\n'})
    propose({"out": f"-> {tmp_path}/elsewhere", **cost(130)})
    assert cli(*PULL_REQUEST).code == 1
    assert not any((tmp_path / "elsewhere").iterdir())


def test_its_files_do_not_pose_as_stored_figures(cli, toy, meters, propose, tmp_path):
    meters["model"].factor = 5
    assert cli("run", "v1.0", "--results", tmp_path / "made", "--cache", tmp_path / "c").code == 0
    meters["model"].factor = 1
    shutil.copytree(tmp_path / "made", toy.path / "results")
    propose(cost(130))
    assert cli(*PULL_REQUEST, "--results", "results").code == 1


def test_python_imports_nothing_from_it(propose, trace):
    spy = f"open({str(trace)!r}, 'w')\n"
    propose({"click.py": spy, "signal.py": spy})
    assert run_kbench("--version").code == 0
    assert not trace.exists()


def test_it_is_sandboxed_until_the_branch_that_was_named_holds_it(cli, toy, propose, commit, trace):
    toy.git("branch", "next")
    head = propose({"kbench.toml": "threshold_ns = 7\n", "hook.sh": f"touch {trace} || true\n"})
    assert cli("ci", "theirs", "--base", "next", "--merge-base").code == 0
    assert cli("cache", "clean").code == 0
    toy.git("tag", "v2.0", commit(cost(101)))
    later = cli("run", head, "v2.0", "--json")
    assert later.json["command"].endswith("--sandbox on") and not trace.exists()
    toy.git("branch", "-f", "next", head)
    assert not cli("run", head, "--json").json["measurements"][0]["kernel"]["untrusted"]
    assert threshold(cli) == 7
