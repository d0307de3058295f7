import os
import shutil

import pytest

from tests.support.command import run_kbench
from tests.support.toy import cost


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "v9"], "unknown revision 'v9'"),
        (["run", "v1.0", "--repo", "absent"], "no such folder"),
        (["run", "v1.0", "--repo", "/"], "not a git repository"),
        (["run", "v1.0", "--scenario", "ipv5"], "choose from ipv4-bgp"),
        (["run", "v1.0", "--variant", "O3"], "unknown variant"),
        (["run", "v1.0", "--threshold-ns", "nan"], "finite"),
        (["run", "v1.0", "--route-count", "0"], "--route-count"),
        (["run", "v1.0", "--routes", "absent"], "does not exist"),
        (["run", "v1.0", "--patch-dir", "absent"], "no such folder"),
        (["compare", "v1.0", "v1.0", "v1.0"], "extra argument"),
        (["ci"], "either a revision"),
        (["sweep", "v1.0", "--shard", "3/2"], "--shard"),
        (["sweep", "v1.0..v2.0"], "must be tags"),
    ],
)
def test_bad_usage_is_one_line_and_exit_2(cli, arguments, cause):
    done = cli(*arguments)
    assert (done.code, done.err) == (2, done.error + "\n")
    assert cause in done.error


def test_an_unquoted_option_of_the_remote_cache_is_not_printed(cli):
    done = cli("run", "--remote-cache", "file:///absent", "@bearer-token=PASS")
    assert done.code == 2 and "quotes" in done.error and "PASS" not in done.err


def test_a_repository_that_is_no_kernel(cli, toy):
    toy.git("rm", "-rq", "net")
    done = cli("run", toy.commit({}))
    assert (done.code, "not a Linux kernel tree" in done.error) == (2, True)


def test_a_missing_qemu_is_named_before_any_build(toy, tmp_path):
    (tmp_path / "bin").mkdir()
    for tool in ("git", "gcc"):
        (tmp_path / "bin" / tool).symlink_to(shutil.which(tool))
    env = {**os.environ, "PATH": str(tmp_path / "bin")}
    done = run_kbench("run", "v1.0", "--repo", toy.path, "--cache", "c", cwd=tmp_path, env=env)
    assert (done.code, done.err) == (4, done.error + "\n")
    assert "qemu-system-x86" in done.error


def test_a_crash_is_exit_4_and_still_json(cli, meters, monkeypatch):
    monkeypatch.setattr(meters["model"], "read", lambda trials: 1 / 0)
    done = cli("run", "v1.0", "--json")
    assert (done.code, done.json["exit_code"], "Traceback" in done.err) == (4, 4, False)


def test_the_users_tree_is_left_as_it_was(cli, toy, tmp_path, monkeypatch):
    toy.commit(cost(130), tag="v1.1")
    (toy.path / "include/cost.h").write_text("an edit in progress")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.chdir(toy.path)

    def snapshot():
        return {path: path.read_bytes() for path in toy.path.rglob("*") if path.is_file()}

    before = snapshot()
    assert cli("ci", "v1.1").code == 1
    assert snapshot() == before
    assert "regression" in cli("report").out.lower()


def test_version_and_completion():
    assert run_kbench("--version").out.startswith("kbench, version ")
    words = {"COMP_WORDS": "kbench compare --head", "COMP_CWORD": "2"}
    done = run_kbench(env={**os.environ, **words, "_KBENCH_COMPLETE": "bash_complete"})
    assert "--head-variant" in done.out
