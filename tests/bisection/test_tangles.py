"""Seeded histories whose truth is known. benchmarks/tangled_histories.py runs thousands."""

from tests.support.tangles import play

KINDS = {"merge", "revert", "mended", "mended elsewhere", "landed again", "rebase", "backport"}


def test_no_innocent_is_verified_no_slowdown_passes_and_culprits_are_named(tmp_path):
    scores = [play(tmp_path / str(seed), seed) for seed in range(24)]
    assert set().union(*(each.features for each in scores)) > KINDS | {"unbuildable", "accepted"}
    assert all(any(way in each.features for each in scores) for way in ("short boots", "misled"))
    assert [each for each in scores if each.innocent or each.passed or each.false_alarm] == []
    assert [each for each in scores if abs(each.shares - 1) > 0.005] == []
    missed = [each for score in scores for each in score.missed + score.unverified]
    assert len(missed) <= 0.05 * sum(each.measurable for each in scores)
