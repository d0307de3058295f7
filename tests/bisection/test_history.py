import pytest

from kbench.bisection import history
from kbench.source.mirror import open_repository
from kbench.source.reverts import revert
from tests.support.histories import ROUTE, TRIE, UNREAD, History


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("history")
    made = History(folder / "repo").commit("old").commit("start").commit("lacked").commit("good")
    made.commit("trie", "check_leaf(x);", TRIE).commit("unread", path=UNREAD)
    made.commit("default", "\tdefault y", "net/Kconfig").commit("help", "\t  Words.", "net/Kconfig")
    made.at("start").commit("side", path=ROUTE).at("help").merge("clean", "side")
    made.at("side").commit("more").at("clean").merge("evil", "more", line="smuggled").commit("bad")
    return made.write(), open_repository(str(made.path), folder / "cache")


def test_the_graph_reaches_back_to_where_side_branches_start(made):
    made, repo = made
    graph = history.read_graph(repo, made.ids["good"], made.ids["bad"])
    assert made.names(graph.ids[: graph.good + 1]) == ["start", "lacked", "good"]
    assert graph.ids[graph.bad] == made.ids["bad"]
    assert graph.ids[graph.fork[graph.number[made.ids["more"]]]] == made.ids["start"]


def test_edits(made):
    made, repo = made
    graph = history.read_graph(repo, made.ids["good"], made.ids["bad"])
    found = history.read_edits(repo, graph, lambda path: path != UNREAD)
    history.add_functions(repo, found, {TRIE})
    edits = dict(zip(made.names(found), found.values(), strict=True))
    assert (edits["trie"].paths, edits["trie"].functions) == ([TRIE], {"fib_table_lookup"})
    assert edits["unread"].paths == []
    assert (edits["default"].settings, edits["help"].settings) == (["net/Kconfig"], [])
    assert edits["default"].options == {"NET"}
    assert (edits["clean"].paths, edits["evil"].paths) == ([], ["net/evil.c"])


def test_functions_are_found_with_their_callees(made):
    made, repo = made
    assert history.definitions(repo, made.ids["bad"], {TRIE}) == {"fib_table_lookup": {TRIE}}
    assert history.calls(repo, made.ids["bad"], TRIE) == {"fib_table_lookup": {"check_leaf"}}


@pytest.mark.parametrize(("name", "undone"), [("trie", TRIE), ("evil", "net/evil.c")])
def test_a_revert_undoes_only_the_commits_own_change(made, name, undone):
    made, repo = made
    before = made.git("count-objects"), made.git("for-each-ref")
    reverted = revert(repo, made.ids[name], made.ids["bad"])
    assert repo.changed_paths(made.ids["bad"], reverted) == [undone]
    assert revert(repo, made.ids[name], reverted) == (reverted if name == "trie" else None)
    assert (made.git("count-objects"), made.git("for-each-ref")) == before
