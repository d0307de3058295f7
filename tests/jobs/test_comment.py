import json
import time

import pytest

from kbench.core.errors import HostError, UsageError
from kbench.jobs.comment import Destination, comment
from tests.support import github as stand_in
from tests.support.github import BOT, REPOSITORY, TOKEN
from tests.support.records import replace
from tests.support.reports import regression, sha, stored
from tests.support.toy import cost


@pytest.fixture
def github(monkeypatch, tmp_path):
    with stand_in.serve() as server:
        monkeypatch.setenv("GITHUB_API_URL", server.url)
        monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
        monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary"))
        monkeypatch.delenv("GITHUB_REPOSITORY", raising=False)
        yield server


@pytest.fixture
def post(github, tmp_path):
    """Comments, and returns the seconds that it would have slept."""
    store = stored(tmp_path / "results", measurements=[])

    def post(run=None, repository=REPOSITORY, **where):
        waits = []
        to = Destination(repository=repository, **where)
        comment(store, [run or regression()], to, waits.append)
        return waits

    return post


@pytest.mark.parametrize("earlier", [0, 249])
def test_three_runs_leave_one_comment(github, post, earlier):
    for _ in range(earlier):
        github.add_comment(1, "someone", "a remark")
    for subject in ("first", "second", "third"):
        post(regression(subject), pr=1)
    (ours,) = github.comments[earlier:]
    assert '"third"' in ours["body"]


@pytest.mark.parametrize("login", [BOT, "a-maintainer"])
def test_the_marker_in_another_users_comment_is_left_alone(github, post, login):
    github.login = "other[bot]"
    post(regression("theirs"), pr=1)
    github.login = login
    post(regression("old"), pr=1)
    post(regression("new"), pr=1)
    theirs, ours = github.comments
    assert '"theirs"' in theirs["body"]
    assert '"new"' in ours["body"]


def test_rate_limits_and_a_502_are_waited_out(github, post):
    reset = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(int(time.time()) + 600)}
    github.faults = [
        ("GET", 403, "You have exceeded a secondary rate limit", {}),
        ("GET", 429, "slow down", {"retry-after": "7"}),
        ("POST", 403, "API rate limit exceeded", reset),
        ("POST", 502, "Bad Gateway", {}),
    ]
    assert post(pr=1) == [60, 7, pytest.approx(600, abs=30), 8]
    assert len(github.comments) == 1


def test_a_lost_answer_makes_no_second_comment(github, post):
    github.lose_answers = 1
    assert post(pr=1) == [1]
    assert len(github.comments) == 1


def test_it_gives_up_and_never_shows_the_token(github, post, capsys):
    github.faults = [("GET", 502, f"bad header: Bearer {TOKEN}", {})] * 10
    with pytest.raises(HostError, match="gave up after 6 tries") as failure:
        post(pr=1)
    log = f"{failure.value}{capsys.readouterr()}"
    assert "Bearer ***" in log
    assert TOKEN not in log


def test_a_read_only_token_is_explained_and_the_report_kept(github, post, tmp_path):
    github.read_only = True
    with pytest.raises(HostError, match=r"(?s)may not write.*pull-requests: write.*is kept in"):
        post(pr=1)
    assert [method for method, _ in github.requests].count("POST") == 1
    assert "Regression" in (tmp_path / "results/comment.md").read_text()
    assert "Regression" in (tmp_path / "summary").read_text()


def test_an_oversized_report_is_cut_to_fit(github, post, tmp_path):
    post(regression(notes=tuple(f"note {n} {'é' * 900}" for n in range(700))), pr=1)
    assert "Cut to fit" in github.comments[0]["body"]
    assert "kbench ci v3.12" in github.comments[0]["body"]
    assert 0 < (tmp_path / "summary").stat().st_size <= 1 << 20


def test_the_token_follows_no_link_to_another_server(github, post):
    with stand_in.serve() as other:
        github.answer = lambda *_: (200, [], {"Link": f'<{other.url}/x>; rel="next"'})
        with pytest.raises(HostError, match="another host"):
            post(pr=1)
        assert not other.requests


@pytest.mark.parametrize("token", ["", "two\nlines"])
def test_an_unusable_token_is_refused_without_quoting_it(github, post, monkeypatch, token):
    monkeypatch.setenv("GITHUB_TOKEN", token)
    with pytest.raises(UsageError, match="GITHUB_TOKEN") as failure:
        post(pr=1)
    assert "lines" not in str(failure.value)


@pytest.mark.parametrize("repository", ["linux", "a/b/c", "a/.."])
def test_a_bad_repository_name_is_refused(post, repository):
    with pytest.raises(UsageError, match="OWNER/NAME"):
        post(repository=repository, pr=1)


def test_a_tags_regression_goes_to_the_merged_pull_request_of_its_culprit(github, post):
    github.add_pull(4, sha("x"), commits=[sha("plant")])
    github.add_pull(5, sha("y"), commits=[sha("plant")], merged_at="2024-01-01T00:00:00Z")
    post()
    assert [c["issue"] for c in github.comments] == [5]
    assert not github.issues


def test_without_a_pull_request_all_regressions_share_one_open_issue(github, post):
    for head in ("v3.12", "v3.12", "v3.13", "v3.13"):
        post(regression(head=sha(head)))
    (issue,) = github.issues
    assert [c["issue"] for c in github.comments] == [issue["number"]]
    issue["state"] = "closed"
    post(regression())
    assert [i["state"] for i in github.issues] == ["closed"]
    post(regression(head=sha("v3.14")))
    assert [i["state"] for i in github.issues] == ["closed", "open"]


def test_a_pull_request_of_another_repository_gets_nothing(github, post):
    github.add_pull(5, sha("y"), commits=[sha("plant")], into="upstream/linux")
    post()
    assert (len(github.comments), len(github.issues)) == (0, 1)


@pytest.mark.parametrize(("actor", "reader"), [("pusher", "@pusher:"), ("app[bot]", "@example:")])
def test_without_issues_a_regression_goes_on_the_workflows_commit(
    github, post, monkeypatch, actor, reader
):
    github.has_issues = False
    for name, value in {"REPOSITORY": REPOSITORY, "SHA": sha("ours"), "ACTOR": actor}.items():
        monkeypatch.setenv(f"GITHUB_{name}", value)
    for head, subject in (("v3.12", "old"), ("v3.12", "new"), ("v3.13", "next")):
        post(regression(subject, head=sha(head)))
    first, second = github.commit_comments
    assert first["commit_id"] == second["commit_id"] == sha("ours")
    assert '"new"' in first["body"] and '"next"' in second["body"]
    assert f"\n{reader}" in first["body"]


def test_without_issues_or_a_workflow_it_goes_on_the_head(github, post):
    github.has_issues = False
    post()
    assert [c["commit_id"] for c in github.commit_comments] == [sha("v3.12")]


def test_a_head_that_does_not_build_replaces_the_earlier_report(github, cli, toy):
    for files, code in ((cost(101), 0), ({"net/ipv4/other.c": "not C"}, 4)):
        assert cli("ci", toy.commit(files), "--base", "v1.0").code == code
        assert cli("comment", "--github-repo", REPOSITORY, "--pr", 1).code == 0
    (ours,) = github.comments
    assert "the head does not build or boot" in ours["body"]
    assert "other.c" in ours["body"] and "Unchanged" not in ours["body"]


def test_a_pull_request_gets_only_the_run_on_its_head(github, cli, toy):
    for number, ns in ((2, "panic"), (1, 101)):
        toy.git("checkout", "-q", "--detach", "v1.0")
        github.add_pull(number, head := toy.commit(cost(ns)))
        cli("ci", head, "--base", "v1.0")
    command = ("comment", "--github-repo", REPOSITORY, "--pr")
    assert cli(*command, 2).code == 0
    assert "panicked" in github.comments[0]["body"]

    github.add_pull(3, sha("never measured"))
    for refused in (cli(*command, 3), cli(*command, 2, "--run", head)):
        assert refused.code == 2 and "no run to post is on it" in refused.error
    assert cli(*command, 3, "--new").code == 0
    (only,) = github.comments
    assert "panicked" in only["body"]


def test_a_run_on_githubs_merge_of_the_head_counts(github, post):
    github.add_pull(1, sha("topic"))
    github.pulls[0]["merge_commit_sha"] = regression().head
    post(pr=1)
    assert len(github.comments) == 1


def test_a_tag_without_a_regression_goes_only_to_the_summary(github, post, tmp_path):
    post(regression(verdict="unchanged", culprits=()))
    assert not github.requests
    assert "Unchanged" in (tmp_path / "summary").read_text()


@pytest.fixture
def fork(github, monkeypatch, tmp_path):
    """A workflow has run on the head of a fork's pull request 9."""
    origin = {"event": "pull_request", "head_sha": sha("v3.12"), "head_branch": "topic"}
    origin["head_repository"] = {"owner": {"login": "fork"}}
    (tmp_path / "event").write_text(json.dumps({"workflow_run": origin}))
    monkeypatch.setenv("GITHUB_EVENT_PATH", str(tmp_path / "event"))
    github.add_pull(8, sha("v3.12"), label="another:topic")
    github.add_pull(9, sha("v3.12"))


def test_a_forks_report_goes_to_its_own_pull_request(github, post, fork):
    post(replace(regression(), command="kbench ci x; echo surprise"), workflow_run=True)
    (ours,) = github.comments
    assert ours["issue"] == 9
    assert "surprise" not in ours["body"]
    assert f"kbench ci {sha('v3.12')}" in ours["body"] and " --sandbox on" in ours["body"]


def test_a_forks_report_on_another_commit_is_refused(github, post, fork):
    with pytest.raises(UsageError, match="but the workflow ran on"):
        post(regression(head=sha("other")), workflow_run=True)
    assert not github.comments


def test_a_report_on_an_outdated_head_is_dropped(github, post, fork):
    github.pulls[1]["head"]["sha"] = sha("newer")
    post(workflow_run=True)
    assert not github.comments
