"""Lines across a real git diff."""

from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kbench.core.profiles import LineCost
from kbench.profiling.excerpts import excerpts
from kbench.profiling.line_map import LineMap, LinePosition
from kbench.source.hunks import Hunk
from kbench.source.mirror import open_repository

WALK = ["static void walk(void)", "{", "\tfollow_the_children(node);", "\treturn;", "}"]
REST = [f"int filler_{n};" for n in range(12)]


@pytest.fixture
def between(toy, tmp_path):
    def diff(old, new):
        def commit(files):
            return toy.commit({name: "\n".join(rows) + "\n" for name, rows in files.items()})

        ends = commit(old), commit(new)
        return LineMap.between(open_repository(str(toy.path), tmp_path), *ends, {*old, *new})

    return diff


def test_shifted_indented_and_moved_lines_are_not_edited(between):
    inner = ["\tif (ready)", *(f"\t{row}" for row in WALK[2:4])]
    diff = between(
        {"a.c": WALK + REST, "b.c": WALK[:1] + REST, "c.h": ["x"], "d.c": ["{", "\tuse(it);", "}"]},
        {"a.c": REST + WALK[:2] + inner, "b.c": REST, "c.h": ["x"], "d.c": ["{", "}", "use(it);"]},
    )
    assert diff.in_head("a.c", 6) == LinePosition("a.c", 1)
    assert diff.in_head("a.c", 3) == LinePosition("a.c", 16)
    assert diff.of_head("a.c", 15) == LinePosition("a.c", 15, "added")
    assert diff.in_head("b.c", 1).edit == "removed"
    assert diff.in_head("c.h", 1) == LinePosition("c.h", 1)
    assert diff.in_head("d.c", 2) == LinePosition("d.c", 3)


def test_a_function_is_followed_into_another_file(between):
    diff = between({"a.c": REST + WALK, "ä b.h": ["x"]}, {"a.c": REST, "ä b.h": ["x", *WALK]})
    assert [diff.in_head("a.c", n) for n in (15, 17)] == [
        LinePosition("ä b.h", 4),
        LinePosition("ä b.h", 6),
    ]


def test_a_reworded_line_is_set_against_its_old_self(between):
    new = ["\tspin();", "\tfollow_the_children(node, flags);"]
    diff = between({"a.c": WALK}, {"a.c": WALK[:2] + new + WALK[4:]})
    assert diff.in_head("a.c", 3) == LinePosition("a.c", 4, "added")
    assert diff.in_head("a.c", 4) == LinePosition("a.c", 4, "removed")
    assert diff.in_head("a.c", 5) == LinePosition("a.c", 5)


def test_a_common_line_is_not_taken_for_one_that_moved(between):
    twice = ["\ti++;", *REST[:6], "\ti++;", *REST[6:]]
    diff = between({"a.c": twice}, {"a.c": [*REST, "\ti++;"]})
    assert diff.of_head("a.c", 13).edit == "added"


@given(st.lists(st.tuples(st.integers(1, 3), st.integers(0, 2), st.integers(0, 2)), max_size=6))
def test_any_diff_maps_and_weaves(steps):
    """Each step keeps, removes and adds some lines."""
    names, old, new, hunks = (chr(0x4E00 + n) for n in count()), [], [], []
    for sizes in steps:
        kept, removed, added = (tuple(next(names) for _ in range(size)) for size in sizes)
        start = len(old) + len(kept) + 1
        if removed or added:
            hunks.append(Hunk("f", start, start + len(removed), removed, added, False))
        old += kept + removed
        new += kept + added
    diff = LineMap({"f": hunks})
    for line, text in enumerate(old, 1):
        expected = (new.index(text) + 1, "") if text in new else (line, "removed")
        assert diff.in_head("f", line)[1:] == expected

    costs = [
        LineCost(file="f", line=n, function="f", ns=n, instructions=1)
        for n in range(1, len(new) + 1)
    ]
    rows = [row for each in excerpts({"f": new}, diff, costs, len(costs)) for row in each.lines]
    assert [row.text for row in rows if row.edit != "added"] == old
    assert [(row.text, row.ns) for row in rows if row.edit != "removed"] == list(zip(new, count(1)))
