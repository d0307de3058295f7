import pytest

from kbench.core.errors import HostError
from kbench.source.mirror import open_repository
from kbench.source.trust import Trust
from kbench.system.settings import BuildSettings
from tests.support.toy import cost


@pytest.fixture
def repo(toy, tmp_path):
    return open_repository(str(toy.path), tmp_path / "cache")


@pytest.fixture
def trust(repo, tmp_path):
    return lambda **options: Trust(repo, BuildSettings(cache=tmp_path / "cache", **options))


def on_top(repo, parent, message):
    return repo.commit_tree(f"{parent}^{{tree}}", [parent], message)


def test_a_pull_request_is_untrusted_and_its_base_is_not(toy, trust):
    base = toy.commit(cost(101))
    toy.git("checkout", "-q", "-b", "theirs", toy.base)
    head = toy.commit(cost(102))
    ours = trust()
    assert ours.trusts(head)
    ours.only(base)
    assert [ours.trusts(each) for each in (toy.base, base, head)] == [True, True, False]
    assert ours.start_of(head) == toy.base
    assert not trust().trusts(head)


@pytest.fixture
def request_of(toy, trust):
    """Two commits on a branch of their own, which are tested against a base."""

    def tested(base=toy.base, branch="theirs"):
        toy.git("checkout", "-q", "-B", branch, base)
        first, head = toy.commit(cost(101)), toy.commit(cost(102), tag="v9")
        ours = trust()
        ours.only(base)
        assert not ours.trusts(head)
        return first, head

    return tested


def test_it_stays_untrusted_until_the_bases_branch_holds_it(toy, trust, request_of):
    first, head = request_of()
    child = toy.commit(cost(103))
    toy.git("branch", "another-of-theirs")
    assert not any(map(trust().trusts, (first, head, child)))
    assert trust().start_of(child) == toy.base
    toy.git("branch", "-f", "main", first)
    assert list(map(trust().trusts, (first, head, child))) == [True, False, False]
    toy.git("branch", "-f", "main", head)
    assert all(map(trust().trusts, (first, head, child)))


def test_its_own_branch_does_not_count_though_it_is_main(toy, trust, request_of):
    _, head = request_of(branch="main")
    assert not trust().trusts(head)
    assert trust(trusted_ref=("main",)).trusts(head)


def test_naming_it_as_a_base_does_not_make_it_trusted(toy, trust, request_of):
    _, head = request_of()
    toy.git("checkout", "-q", "-b", "stacked")
    stacked = toy.commit(cost(103))
    ours = trust()
    ours.only(head)
    assert not ours.trusts(stacked) and not ours.trusts(head)
    toy.git("branch", "-f", "theirs", stacked)
    assert not trust().trusts(stacked)


def test_a_tag_cannot_pose_as_the_default_branch(toy, trust, request_of):
    _, head = request_of()
    toy.git("branch", "-m", "main", "trunk")
    toy.git("tag", "refs/heads/main", head)
    assert not trust().trusts(head)


def test_old_dates_hide_no_ancestor(toy, trust, request_of, monkeypatch):
    request_of()
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2001-01-01T00:00:00Z")
    children = [toy.commit({}) for _ in range(12)]
    assert not trust().trusts(children[-1])


def test_another_cache_or_clone_knows_it_too(toy, repo, request_of, tmp_path):
    _, head = request_of()
    child = toy.commit(cost(103))
    assert not Trust(repo, BuildSettings(cache=tmp_path / "other")).trusts(child)
    toy.git("clone", "-q", "--bare", ".", str(tmp_path / "fork"))
    toy.git("-C", str(tmp_path / "fork"), "branch", "-f", "main", child)
    settings = BuildSettings(cache=tmp_path / "cache")
    mirror = open_repository((tmp_path / "fork").as_uri(), settings.cache)
    mirror.resolve(head)  # by itself, with no history that would join it to the child
    assert not Trust(mirror, settings).trusts(mirror.resolve("main"))


def test_mail_that_a_release_noted_stays_untrusted(toy, repo, trust, tmp_path):
    mailed = on_top(repo, toy.base, "Mailed")
    (tmp_path / "cache/mailed").mkdir()
    for commit in mailed, "1" * 40:
        (tmp_path / "cache/mailed" / commit).touch()
    assert not trust().trusts(mailed) and trust().start_of(mailed) == toy.base


def test_sandbox_on_trusts_nothing_but_such_a_base(toy, trust):
    wary = trust(sandbox="on")
    assert not wary.trusts(toy.base) and wary.start_of(toy.base) is None
    wary.only(toy.base)
    assert wary.trusts(toy.base)


def test_mail_stays_untrusted_in_later_commands_even_as_a_base(toy, repo, trust):
    mailed = on_top(repo, toy.base, "Mailed")
    trust().only(toy.base, [mailed])
    later, revert = trust(), on_top(repo, mailed, "Revert")
    assert not later.trusts(mailed) and not later.trusts(revert)
    own = on_top(repo, toy.base, "Take a file")
    assert trust().trusts(own) and not later.trusts(own)
    later.only(mailed)
    assert not later.trusts(mailed) and later.start_of(revert) == toy.base


def test_a_senders_base_must_be_on_a_branch_or_tag(toy, trust):
    stray = toy.commit(cost(101))
    toy.git("reset", "-q", "--hard", toy.base)
    for base, trusted in (stray, False), (toy.base, True):
        ours = trust()
        ours.only(base, senders_base=True)
        assert ours.trusts(base) == trusted


def test_without_bubblewrap_only_sandbox_off_goes_on(toy, trust, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(HostError, match=r"apt install bubblewrap\n.*--sandbox off"):
        trust().only(toy.base)
    trust(sandbox="off").only(toy.base)
