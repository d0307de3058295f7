import subprocess

import pytest

from kbench.core.records import Provenance
from kbench.source.mirror import open_repository
from kbench.source.provenance import provenance, public_url
from kbench.source.repository import Repository
from tests.support.mails import apply_series
from tests.support.pushing import commit, git, new_repository

URL = "https://example.invalid/pub/net-next.git"


@pytest.mark.parametrize(
    ("location", "url"),
    [
        (URL, URL),
        ("https://me:s@cret@example.invalid/pub/net-next.git/", URL),
        (f"{URL}?private_token=secret#secret", URL),
        ("https://example.invalid:8443/linux", "https://example.invalid:8443/linux"),
        ("git://git.kernel.org/pub/scm/linux.git", "https://git.kernel.org/pub/scm/linux.git"),
        ("git@github.com:me/linux.git", "https://github.com/me/linux.git"),
        ("ssh://git@github.com/me/linux", "https://github.com/me/linux"),
        ("https://sec/ret@example.invalid/linux", ""),
        ("https://sec/re?t@example.invalid/linux", ""),
        ("me@box:/home/me/linux", ""),
        ("ssh://box/home/me/linux", ""),
        ("file:///home/me/linux", ""),
        ("/home/me/github.com/me/linux", ""),
        ("../linux", ""),
    ],
)
def test_only_a_public_address_is_kept(location, url):
    assert public_url(location) == url


@pytest.fixture
def clone(tmp_path):
    """Its remotes are never contacted. `old` is on two branches, `fix` on one, `mine` on none."""
    folder = new_repository(tmp_path / "clone")
    git(folder, "remote", "add", "backup", str(tmp_path))
    git(folder, "remote", "add", "fork", "https://example.invalid/fork")
    git(folder, "remote", "add", "origin", URL.replace("//", "//me:secret@"))
    for name, branches in {
        "old": ["origin/master", "fork/main"],
        "fix": ["origin/linux-6.1.y"],
        "forked": ["fork/me/topic"],
        "mine": ["backup/main"],
    }.items():
        commit(folder, name, {"file": f"{name}\n"}, tag=name)
        for branch in branches:
            git(folder, "update-ref", f"refs/remotes/{branch}", "HEAD")
    return folder


def test_a_commit_is_placed_on_a_public_branch_that_holds_it(clone, tmp_path):
    repo = open_repository(str(clone), tmp_path / "cache")
    assert [provenance(repo, repo.resolve(tag)) for tag in ("old", "fix", "forked", "mine")] == [
        Provenance(url=URL, branch="master"),
        Provenance(url=URL, branch="linux-6.1.y"),
        Provenance(url="https://example.invalid/fork", branch="me/topic"),
        Provenance(url=URL),
    ]


def test_a_branch_holds_a_commit_whose_clock_was_ahead(clone, tmp_path, monkeypatch):
    with monkeypatch.context() as clock:
        clock.setenv("GIT_COMMITTER_DATE", "2090-01-01T00:00:00Z")
        ahead = commit(clone, "ahead")
    git(clone, "update-ref", "refs/remotes/origin/next", commit(clone, "later"))
    repo = open_repository(str(clone), tmp_path / "cache")
    assert provenance(repo, ahead) == Provenance(url=URL, branch="next")


def test_a_mirror_is_known_by_its_address(clone):
    repo = Repository(clone / ".git", clone / ".git/objects", URL, URL)
    assert provenance(repo, repo.resolve("old")) == Provenance(url=URL, branch="main")


def test_a_mailed_series_is_its_base_and_the_hash_of_its_patches(clone, tmp_path):
    repo = open_repository(str(clone), tmp_path / "cache")
    (tmp_path / "mbox").write_text(git(clone, "format-patch", "--stdout", "old..forked") + "\n")
    last = apply_series(repo, tmp_path / "mbox", "old")[-1]
    recipe = """for t in fix forked; do git diff-tree -p --full-index $t~ $t | sha256sum; done |
        cut -c-64 | sha256sum | cut -c-64"""
    patchset = subprocess.check_output(["sh", "-c", recipe], cwd=clone, text=True).strip()
    assert provenance(repo, last.commit) == Provenance(
        url=URL, branch="master", base=repo.resolve("old"), patchset_hash=patchset
    )
