"""Searches in which every true build is long."""

import pytest

from kbench.bisection.driver import BisectRequest, find_culprits
from kbench.bisection.tester import Tester as RealTester
from kbench.catalog import scenarios
from kbench.core.errors import BuildError
from kbench.measure.bench import Bench
from kbench.system.settings import Settings
from tests.support.histories import TRIE, History, ToyTester

HEADER = "include/linux/skbuff.h"


def series(path, slow=9, line="cost 30", where=TRIE, special=None):
    """Each of 25 commits edits a header, and the next line of the timed function."""
    history, body, header = History(path / "repo"), [f"line {n}" for n in range(30)], []

    def commit(name):
        files = {TRIE: ["int fib_table_lookup(void)", "{", *body, "}"], HEADER: header}
        history.edit(name, {file: "\n".join(rows) + "\n" for file, rows in files.items()})

    commit("good")
    for number in range(25):
        body[number] = line if (number, where) == (slow, TRIE) else f"edit {number}"
        header.append(line if (number, where) == (slow, HEADER) else f"edit {number}")
        body[-1] = (special or {}).get(number, "end")
        commit("slow" if number == slow else f"c{number}")
    return history.write()


def search(history, path, **tester_state):
    tester = ToyTester(history.path, path / "cache")
    vars(tester).update({"objects": 500} | tester_state)
    found = find_culprits(tester, BisectRequest(history.ids["good"], history.ids[history.tip]))
    assert [(each.subject, each.verified) for each in found.culprits] == [("slow", True)]
    return found, tester


@pytest.mark.parametrize("slow", [1, 9, 22])
def test_only_the_culprit_and_its_parent_are_built(tmp_path, slow):
    found, tester = search(series(tmp_path, slow), tmp_path)
    assert {step.subject for step in found.steps} == {"slow", f"c{slow - 1}"}
    assert 2 < len(tester.short_boots) <= 2 + 6 + 2


def test_short_builds_need_no_short_boots(tmp_path):
    _, tester = search(series(tmp_path), tmp_path, objects=1)
    assert tester.short_boots == []


def test_versions_that_do_not_compile_are_stepped_around(tmp_path):
    history = series(tmp_path, 20, special=dict.fromkeys(range(8, 15), "error"))
    found, _ = search(history, tmp_path)
    assert {step.subject for step in found.steps} == {"slow", "c19"}


def test_a_cost_in_the_header_is_sought_by_short_boots_of_true_builds(tmp_path, capsys):
    history = series(tmp_path, where=HEADER)
    found, tester = search(history, tmp_path)
    assert len(set(tester.short_boots) - set(history.ids.values())) == 3
    assert {step.subject for step in found.steps[:2]} == {"slow", "c8"}
    assert "short boots (candidates: 25; steps to go: about 6)" in capsys.readouterr().err


def test_misleading_evidence_accuses_nobody_else(tmp_path):
    found, _ = search(series(tmp_path), tmp_path, misleading=True)
    assert len(found.steps) > 2


@pytest.mark.parametrize(("where", "in_part"), [(TRIE, True), (HEADER, False)])
def test_c_files_alone_are_reverted_if_they_hold_the_cost(tmp_path, where, in_part):
    found, _ = search(series(tmp_path, where=where), tmp_path)
    revert = next(each for each in found.culprits[0].checks if each.name == "revert")
    assert (revert.outcome == "agrees" and "C files alone" in revert.detail) == in_part


def test_c_files_do_not_stand_for_a_commit_whose_lines_were_written_again(tmp_path):
    history = History(tmp_path / "repo").commit("good")
    for name, cost in ("first", 30), ("mend", 0), ("slow", 30), ("last", 30):
        history.edit(name, {TRIE: f"cost {cost}\n", HEADER: f"{name}\n"})
    search(history.write(), tmp_path)


def rewritten(path, *costs):
    """The commits after `slow` write its line again, each after an edit of the header."""
    history = History(path / "repo").commit("good")
    history.edit("slow", {TRIE: "cost 100\n"})
    for number, ns in enumerate(costs):
        history.edit(f"far{number}", {HEADER: f"edit {number}\n"})
        history.edit(f"again{number}", {TRIE: f"cost {ns}\n"})
    return history.edit("last", {HEADER: "last\n"}).write()


def test_small_edits_of_a_culprits_lines_need_no_builds_of_their_own(tmp_path):
    found, _ = search(rewritten(tmp_path, 101, 93), tmp_path)
    assert [step.subject for step in found.steps] == ["slow"]
    assert list(found.culprits[0].carried.values()) == [93]


def test_a_large_edit_of_its_lines_gets_true_builds(tmp_path):
    found, _ = search(rewritten(tmp_path, 101, 60), tmp_path)
    assert {step.subject for step in found.steps} == {"slow", "far1", "again1"}
    assert list(found.culprits[0].carried.values()) == [60]


def test_each_step_shows_the_wait(tmp_path, capsys):
    search(series(tmp_path), tmp_path, objects=1)
    first, second, *_ = (row for row in capsys.readouterr().err.splitlines() if ", step " in row)
    assert "(candidates: 25; steps to go: about 6)" in first
    assert "(candidates: 1" in second
    assert " s): " in second


def test_a_version_that_does_not_compile_is_no_failed_commit_of_the_report(toy, meters, tmp_path):
    places = {"repo": str(toy.path), "cache": tmp_path / "cache", "results": tmp_path / "results"}
    bench = Bench(Settings(**places, scenarios=(scenarios()["ipv4-host"],), route_count=100))
    tester = RealTester(bench.settings, bench.comparer, None, bench.logs)
    mixed = toy.commit({"net/ipv4/other.c": "not C\n"})
    with pytest.raises(BuildError):
        tester.short_boot(mixed, bench.settings.scenarios[0], None)
    assert bench.logs.kept == {}
