import os
import subprocess
from itertools import pairwise

import pytest

from kbench.core.errors import HostError, UsageError
from kbench.source.mirror import open_repository
from kbench.source.urls import without_credentials
from tests.support.pushing import git, new_repository
from tests.support.toy import Toy


@pytest.mark.parametrize("revision", ["nope", "--all", "v1.0..main", "^main", "main:Makefile", ""])
def test_what_is_not_one_commit_is_an_unknown_revision(toy, tmp_path, revision):
    with pytest.raises(UsageError, match="unknown revision"):
        open_repository(str(toy.path), tmp_path / "cache").resolve(revision)


def test_a_name_is_ambiguous_only_if_it_means_two_commits(toy, tmp_path):
    newer = toy.commit({})
    toy.git("branch", "v1.0", toy.base)
    toy.git("branch", "origin/main")
    toy.git("update-ref", "refs/remotes/origin/main", toy.base)
    toy.git("update-ref", "refs/tags/HEAD", toy.base)
    toy.git("branch", toy.base[:8], newer)
    repo = open_repository(str(toy.path), tmp_path / "cache")
    assert (repo.resolve("v1.0"), repo.resolve("HEAD")) == (toy.base, newer)
    with pytest.raises(UsageError, match=r"refs/heads/origin/main .* or refs/remotes/origin/main"):
        repo.resolve("origin/main")
    with pytest.raises(UsageError, match=rf"refs/heads/{toy.base[:8]} .* or {toy.base}$"):
        repo.resolve(toy.base[:8])


def test_an_abbreviation_of_two_commits_is_refused_with_both(tmp_path):
    path = new_repository(tmp_path / "many", "--bare")
    stream = b"commit refs/heads/main\ncommitter a <a@example.invalid> 1 +0000\ndata 0\n" * 1000
    subprocess.run(["git", "-C", path, "fast-import", "--quiet"], input=stream, check=True)
    ids = sorted(git(path, "rev-list", "main").split())
    one, other = next(pair for pair in pairwise(ids) if pair[0][:4] == pair[1][:4])
    for location in (str(path), path.as_uri()):
        with pytest.raises(UsageError, match=f"ambiguous .* {one} or {other}"):
            open_repository(location, tmp_path / "cache").resolve(one[:4])


def test_grafts_do_not_change_a_commits_parents(toy, tmp_path):
    second, third, fourth = (toy.commit({}) for _ in range(3))
    toy.git("replace", "--graft", fourth, toy.base)
    (toy.path / ".git/info/grafts").write_text(f"{third} {toy.base}\n")
    repo = open_repository(str(toy.path), tmp_path / "cache")
    assert (repo.resolve("main~1"), repo.parents(third)) == (third, [second])


def test_a_repository_may_have_any_path(tmp_path):
    toy = Toy(tmp_path / 'a:"é\\ b')
    head = toy.commit({"a": "a"})
    repo = open_repository(str(toy.path), tmp_path / "cache")
    assert repo.changed_paths(toy.base, head) == ["a"]


def test_a_subfolder_sees_the_whole_tree(toy, tmp_path):
    repo = open_repository(str(toy.path / "net"), tmp_path / "cache")
    assert "Makefile" in repo.listing(repo.resolve("v1.0"))
    assert repo.tags() == {"v1.0": toy.base}
    assert repo.describe(toy.base).label == "v1.0"


def test_new_objects_stay_out_of_the_users_repository(toy, tmp_path):
    repo = open_repository(str(toy.path), tmp_path / "cache")
    made = repo.commit_tree("v1.0^{tree}", [toy.base], "Ours")
    assert repo.parents(made) == [toy.base]
    assert made not in toy.git("cat-file", "--batch-all-objects", "--batch-check")


def test_a_url_is_fetched_each_time_with_rewritten_tags(toy, tmp_path):
    url = toy.path.as_uri()
    assert open_repository(url, tmp_path / "cache").resolve("v1.0") == toy.base
    newer = toy.commit({"new": "x"})
    toy.git("tag", "-f", "v1.0")
    toy.git("update-ref", "refs/pull/1/head", toy.base)
    repo = open_repository(url, tmp_path / "cache")
    assert repo.resolve("v1.0") == repo.resolve("HEAD") == newer
    assert repo.resolve("refs/pull/1/head") == toy.base


def test_a_url_that_cannot_be_fetched_is_named(tmp_path):
    with pytest.raises(HostError, match="cannot fetch file://"):
        open_repository((tmp_path / "absent").as_uri(), tmp_path / "cache")


def test_a_hooks_variables_do_not_redirect_us(toy, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_DIR", str(tmp_path))
    assert open_repository(str(toy.path), tmp_path / "cache").resolve("HEAD") == toy.base


def test_another_users_repository_names_the_remedy(toy, tmp_path, monkeypatch):
    for name in ("GIT_TEST_ASSUME_DIFFERENT_OWNER", "GIT_CONFIG_NOSYSTEM"):
        monkeypatch.setenv(name, "1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "none"))
    with pytest.raises(UsageError, match=r"belongs to another user.*--add safe\.directory"):
        open_repository(str(toy.path), tmp_path / "cache")


def test_a_url_serves_a_tag_whose_name_is_not_utf8(toy, tmp_path):
    toy.git("tag", os.fsdecode(b"caf\xe9"))
    repo = open_repository(toy.path.as_uri(), tmp_path / "cache")
    assert repo.tags()["caf\\xe9"] == repo.resolve("caf\\xe9") == toy.base
    assert repo.describe(toy.base).label == "caf\\xe9"


@pytest.mark.parametrize(
    ("text", "public"),
    [
        ("https://me:s3cret@example.invalid/a", "https://example.invalid/a"),
        ("HTTPS://s3cret@example.invalid:8443/a", "HTTPS://example.invalid:8443/a"),
        ("ssh://me:s3@c ret@example.invalid/a", "ssh://example.invalid/a"),
        ("helper::ftp://me:s3 cret@example.invalid/a", "helper::ftp://example.invalid/a"),
        ("https://me:s3/cret@example.invalid/a", "https://***/example.invalid/a"),
        ("https://example.invalid/a?private_token=s3cret", "https://example.invalid/a"),
        ("git://example.invalid/a#s3cret", "git://example.invalid/a"),
        ("https://me:s3?cret@example.invalid/a", "https://***"),
        ("https://example.invalid/a?token=s3@cret", "https://***"),
        ("me:s3/cret@example.invalid:a", "***/example.invalid:a"),
        ("s3cret@example.invalid:a?s3cret", "example.invalid:a"),
        ("file:///home/me@work/a?s3cret", "file:///home/me@work/a"),
        ("no 'http://s3cret@example.invalid/?s3'cret': 404", "no 'http://example.invalid/': 404"),
    ],
)
def test_credentials_are_dropped(text, public):
    assert without_credentials(text) == without_credentials(public) == public


@pytest.mark.parametrize("text", ["/home/me@work/a#1?", "netconsole=@/,@10.0.0.2/", "a:b c@d:e"])
def test_what_is_no_url_stays_whole(text):
    assert without_credentials(text) == text
