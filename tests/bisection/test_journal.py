"""An interrupted search continues, and comes to the same answer."""

import os
import random
import signal
import sys

import pytest

from kbench.bisection.driver import BisectRequest, find_culprits
from kbench.bisection.journal import Journal
from kbench.core.errors import BuildError, CommitError
from tests.support.histories import History, ToyTester


@pytest.fixture
def history(tmp_path):
    history = History(tmp_path / "repo").commit("good").fill("a", 3).commit("slow", "cost 40")
    return history.commit("break", "error").commit("mend", drop="break").fill("z", 2).write()


def search(history, tester, **options):
    return find_culprits(
        tester, BisectRequest(history.ids["good"], history.ids[history.tip], **options)
    )


def calls_made(work, die_at=None):
    """Count the function calls of `work`. At call number `die_at`, this process gets SIGKILL."""
    count = 0

    def hook(*_):
        nonlocal count
        count += 1
        if count == die_at:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.setprofile(hook)
    try:
        work()
    finally:
        sys.setprofile(None)
    return count


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("noise", [0, 5])
def test_sigkill_at_random_moments(tmp_path, history, noise):
    whole = ToyTester(history.path, tmp_path / "whole", noise=noise)
    search(history, ToyTester(history.path, tmp_path / "warm", noise=noise))
    calls = calls_made(lambda: search(history, whole))

    moments = random.Random(noise).sample(range(calls * 9 // 10), 2 if noise else 10)
    for moment in moments:
        cache = tmp_path / str(moment)
        if (child := os.fork()) == 0:
            try:
                tester = ToyTester(history.path, cache, noise=noise)
                calls_made(lambda tester=tester: search(history, tester), moment)
            finally:
                os._exit(0)
        assert os.waitpid(child, 0)[1] == signal.SIGKILL

        tester = ToyTester(history.path, cache, noise=noise)
        found = search(history, tester)
        assert [(each.subject, each.verified) for each in found.culprits] == [("slow", True)]
        if not noise:
            assert tester.builds == whole.builds


@pytest.mark.parametrize("noise", [0, 5])
def test_a_time_limit_leaves_a_search_that_boots_nothing_twice(tmp_path, history, noise):
    whole = ToyTester(history.path, tmp_path / "whole", noise=noise)
    expected = search(history, whole)

    tester = ToyTester(history.path, tmp_path / "cache", noise=noise)
    stopped = search(history, tester, time_limit=0)
    assert stopped.unfinished
    assert not stopped.culprits and not stopped.small_steps
    assert search(history, tester) == expected
    assert tester.boots == whole.boots


def test_answers_come_back_in_their_order(tmp_path):
    first = Journal(tmp_path / "state")
    assert [first.ask("q", int, lambda n=n: n) for n in (1, 2)] == [1, 2]
    second = Journal(tmp_path / "state")
    assert [second.ask("q", int, lambda: 9) for _ in range(3)] == [1, 2, 9]


@pytest.mark.parametrize("text", ["{", '{"version": 0, "answers": {"q": [{"value": 1}]}}'])
def test_a_damaged_or_foreign_state_is_not_used(tmp_path, text):
    (tmp_path / "state").write_text(text)
    assert Journal(tmp_path / "state").ask("q", int, lambda: 2) == 2


@pytest.mark.parametrize("certain", [True, False])
def test_a_resumed_search_asks_again_about_a_failure_that_may_be_the_hosts(tmp_path, certain):
    def fail():
        error = BuildError("cc1 was killed")
        error.is_certain = certain
        raise error

    with pytest.raises(CommitError, match="cc1 was killed"):
        Journal(tmp_path / "state").ask("q", int, fail)
    resumed = Journal(tmp_path / "state")
    if certain:
        with pytest.raises(CommitError, match="cc1 was killed"):
            resumed.ask("q", int, lambda: 2)
    else:
        assert resumed.ask("q", int, lambda: 2) == 2
