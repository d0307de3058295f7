"""Each kernel tree's own store, and the one that earlier releases shared."""

import pytest

from kbench.store.places import shared_store
from tests.support.json_server import serve_json
from tests.support.mails import HARMLESS, SLOW, mail
from tests.support.patchwork import TOKEN, StandIn
from tests.support.toy import Toy, cost


@pytest.fixture(autouse=True)
def _in_the_tree(cli, toy, tmp_path, monkeypatch):
    monkeypatch.chdir(toy.path)
    monkeypatch.delenv("KBENCH_REPO")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))


@pytest.fixture
def private(tmp_path):
    (tmp_path / "private").mkdir()
    tree = Toy(tmp_path / "private/linux")
    tree.commit(cost(160), "A private subject", tag="secret-1")
    return tree


def pushed(cli, toy, tmp_path):
    toy.git("init", "-q", "--bare", str(tmp_path / "public"))
    assert cli("results", "push", "--remote", tmp_path / "public").code == 0
    return toy.git("-C", str(tmp_path / "public"), "log", "--patch", "kbench-results")


@pytest.mark.parametrize("way", ["inside", "path", "url", "work tree"])
def test_a_tree_reports_and_pushes_only_its_own(cli, toy, private, tmp_path, monkeypatch, way):
    assert cli("compare", "v1.0", toy.commit(cost(130))).code == 1
    options = {"path": ["--repo", private.path], "url": ["--repo", private.path.as_uri()]}
    options = options.get(way, [])
    if way == "work tree":
        toy.git("fetch", "-q", str(private.path), "tag", "secret-1", "--no-tags")
        toy.git("worktree", "add", "-q", "--detach", str(tmp_path / "linked"), "secret-1")
    monkeypatch.chdir({"inside": private.path, "work tree": tmp_path / "linked"}.get(way, toy.path))
    assert cli("compare", "HEAD~", "HEAD", *options).code == 1
    assert "160.0" in cli("report", "--format", "commit", *options).out

    monkeypatch.chdir(toy.path / "net/ipv4")
    assert "130.0" in cli("report", "--format", "commit").out
    assert "private subject" not in pushed(cli, toy, tmp_path)


def test_the_hook_uses_the_store_of_its_repository(cli, private, monkeypatch):
    reports = cli("hook", "--repo", private.path / ".git", "--json").json["reports"]
    assert reports != cli("hook", "--json").json["reports"]
    monkeypatch.chdir(private.path)
    assert reports in cli("ci", "secret-1", "--base", "v1.0").err


def test_shared_runs_are_read_on_request_and_never_pushed(cli, toy, private, tmp_path):
    cli("compare", "v1.0", "HEAD", "--repo", private.path, "--results", shared_store())
    assert f"--results {shared_store()}" in cli("run", "v1.0").err
    assert f"--results {shared_store()}" in cli("report").err
    assert "160.0" in cli("report", "--results", shared_store()).out
    assert "private subject" not in pushed(cli, toy, tmp_path)


def test_a_watch_goes_on_from_the_shared_state(cli, toy, private, tmp_path):
    shared = "watch", "--once", "--results", shared_store()
    cli(*shared)
    toy.commit(cost(130), tag="v1.1")
    cli(*shared, "--notify", "false")
    cli(*shared, "--repo", private.path, "--pattern", "secret-*")
    toy.commit(cost(160), tag="v1.2")

    done = cli("watch", "--once", "--json", "--notify", f"echo told >>{tmp_path}/log")
    assert [run["head"] for run in done.json["runs"]] == [toy.git("rev-parse", "HEAD")]
    assert (tmp_path / "log").read_text() == "told\n" * 2
    assert "secret-1" not in pushed(cli, toy, tmp_path)


def test_the_state_of_another_tree_starts_no_old_tag(cli, toy, private):
    private.git("tag", "-d", "v1.0")
    cli("watch", "--once", "--repo", private.path, "--results", shared_store())
    assert cli("watch", "--once", "--json").json == {"runs": []}


def test_a_check_goes_on_from_the_shared_state(cli, monkeypatch):
    monkeypatch.setenv("PATCHWORK_TOKEN", TOKEN)
    with serve_json(StandIn()) as patchwork:
        look = "check", f"--patchwork-url={patchwork.url}", "--project=netdev", "--once"
        old = patchwork.add(mail("a", "[PATCH] start", HARMLESS))
        cli(*look, "--results", shared_store())
        new = patchwork.add(mail("b", "[PATCH] tune", SLOW))
        assert cli(*look).code == 1
        assert (patchwork.states(old), patchwork.states(new)) == ([[]], [["pending", "fail"]])
