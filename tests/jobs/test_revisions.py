"""Each command measures the revision that the user meant, or refuses."""

import shlex

import pytest

from kbench.jobs.sweep import expand
from kbench.source.mirror import open_repository
from kbench.store.results import Store
from tests.support.pushing import commit, git, new_repository
from tests.support.toy import cost


@pytest.fixture(params=["path", "url"])
def location(request, toy, cli, monkeypatch):
    place = str(toy.path) if request.param == "path" else toy.path.as_uri()
    monkeypatch.setenv("KBENCH_REPO", place)
    return place


@pytest.fixture
def namesakes(toy):
    """The branch v1.1 costs 30 more than the older tag v1.1."""
    tagged = toy.commit({"Documentation/notes.rst": "More\n"}, tag="v1.1")
    slow = toy.commit(cost(130), tag="v1.2")
    toy.git("branch", "v1.1")
    return tagged, slow


def test_a_name_of_two_commits_is_refused_with_both(cli, location, namesakes, tmp_path, meters):
    def refuses(command):
        done = cli(*command.split())
        both = "refs/tags/v1.1 ({:.12}) or refs/heads/v1.1 ({:.12})".format(*namesakes)
        return done.code == 2 and both in done.error

    commands = [
        "run v1.1",
        "compare v1.0 v1.1",
        "compare v1.1~1 main",
        "bisect v1.0 v1.1^{commit}",
        "ci v1.1",
        "ci main --base v1.1",
        "ci main --base v1.1 --merge-base",
        "sweep v1.0..v1.1",
        "sweep v1.1..",
        "profile v1.1",
        "trace v1.1",
    ]
    assert [command for command in commands if not refuses(command)] == []
    accept = '[[accept]]\ncommit = "v1.1"\nscenario = "ipv4-host"\nreason = "A fix"\n'
    (tmp_path / "kbench.toml").write_text(accept)
    assert refuses("compare v1.0 main")
    assert not meters["model"].booted


def test_a_longer_name_settles_it(cli, location, namesakes, tmp_path):
    repo = open_repository(location, tmp_path / "cache")
    assert (repo.resolve("tags/v1.1"), repo.resolve("refs/heads/v1.1")) == namesakes
    assert expand(repo, ["v1.0..v1.2"]) == ["v1.0", "tags/v1.1", "v1.2"]
    assert expand(repo, ["v1.2", "v1.0..tags/v1.1"]) == ["v1.0", "tags/v1.1", "v1.2"]
    run = cli("ci", "main", "--json").json
    assert (run["base"], run["verdict"]) == (namesakes[0], "regression")
    assert "tags/v1.1" in run["command"].split()


def test_a_tag_of_a_tag_keeps_its_name_and_family(cli, toy, location):
    toy.git("tag", "acme-1.0")
    toy.commit(cost(130), tag="v1.1")
    head = toy.commit({"Documentation/notes.rst": "More\n"}, tag="candidate")
    toy.git("tag", "-a", "-m", "Approved", "acme-1.1", "candidate")
    run = cli("ci", "acme-1.1", "--json").json
    assert (run["commits"][head]["label"], run["verdict"]) == ("acme-1.1", "regression")
    assert shlex.split(run["command"])[2:5] == ["acme-1.1", "--base", "acme-1.0"]


def test_a_merged_topic_leaves_nothing_to_compare(cli, toy, meters):
    toy.git("checkout", "-q", "-b", "topic")
    toy.commit(cost(130))
    toy.git("checkout", "-q", "main")
    toy.git("merge", "-q", "--no-ff", "-m", "Merge", "topic")
    for command, words in {
        "ci topic --base main --merge-base": "nothing to compare",
        "ci topic --base main^2": "nothing to compare",
        "bisect topic main^2": "nothing to compare",
        "ci topic --base main --each": "topic has no commit that main lacks",
    }.items():
        done = cli(*command.split())
        assert (done.code, words in done.error) == (2, True), command
    assert not meters["model"].booted
    assert "no change to judge" in cli("compare", "topic", "main^2").out


def test_a_replaced_commit_is_measured_as_it_is(cli, toy):
    fast = toy.commit({"Documentation/notes.rst": "More\n"})
    toy.git("reset", "-q", "--hard", "v1.0")
    slow = toy.commit(cost(130))
    toy.git("replace", slow, fast)
    toy.git("config", "core.useReplaceRefs", "true")
    assert cli("compare", "v1.0", slow, "--json").json["scenarios"][0]["delta_ns"] == 30
    toy.git("replace", "--delete", slow)
    assert cli("compare", "v1.0", slow, "--json").json["scenarios"][0]["delta_ns"] == 30


@pytest.fixture
def pull_project(toy, tmp_path):
    """Merges more commits of a project that holds no kernel. They set the cost of lookups."""
    project = new_repository(tmp_path / "project")

    def pull(count, ns, first_parent=False):
        for number in range(count):
            commit(project, f"Step {ns}.{number}", {"project.c": f"int a{ns}_{number};\n"})
        commit(project, "Set the cost", cost(ns), tag=f"v{ns}.0")
        toy.git("fetch", "-q", "--tags", project, "main")
        toy.git("merge", "--allow-unrelated-histories", "-Xtheirs", "-m", "Merge", "FETCH_HEAD")
        if first_parent:
            parents = "-p", git(project, "rev-parse", "HEAD"), "-p", "HEAD^"
            toy.git("reset", "-q", toy.git("commit-tree", *parents, "-m", "Merge", "HEAD^{tree}"))
        return toy.git("rev-parse", "HEAD")

    return pull


@pytest.mark.parametrize(
    ("location", "first"), [("path", False), ("url", True)], indirect=["location"]
)
def test_the_merge_of_another_project_is_named(cli, toy, location, pull_project, first):
    before = toy.commit({"Documentation/notes.rst": "More\n"})
    merge = pull_project(29, 130, first)
    after = toy.commit({"net/ipv4/other.c": "int b;\n"})
    run = cli("ci", "main", "--each", "--json").json
    (culprit,) = run["culprits"]
    checks = {check["name"]: check["outcome"] for check in culprit["checks"]}
    assert (run["base"], run["candidates"]) == (toy.base, [])
    assert (culprit["commit"], culprit["verified"], checks["revert"]) == (merge, True, "agrees")
    assert {patch["commit"]: patch["verdict"] for patch in run["patches"]} == {
        before: "unchanged",
        merge: "regression",
        after: "unchanged",
    }


def test_a_later_merge_of_that_project_is_named_and_can_be_accepted(
    cli, toy, pull_project, tmp_path
):
    pull_project(1, 101)
    toy.commit({}, tag="v1.1")
    merge = pull_project(3, 131)
    toy.commit({"net/ipv4/other.c": "int b;\n"})
    run = cli("bisect", "v1.1", "main", "--json").json
    assert ([each["commit"] for each in run["culprits"]], run["candidates"]) == ([merge], [])
    accept = f'[[accept]]\ncommit = "{merge}"\nscenario = "ipv4-host"\nreason = "A feature"\n'
    (tmp_path / "kbench.toml").write_text(accept)
    assert cli("compare", "v1.1", "main").code == 0


def test_a_run_records_the_history_that_its_search_fetched(cli, toy, location, tmp_path):
    middle = toy.commit(cost(130))
    head = toy.commit({"net/ipv4/other.c": "int other = 1;\n"}, tag="v1.1")
    assert cli("ci", "v1.1", "--base", "v1.0").code == 1
    ancestry = Store(tmp_path / "results").latest_run().ancestry[head]
    assert middle in ancestry and toy.base in ancestry
