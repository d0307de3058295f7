from dataclasses import replace

from kbench.bisection.search.weights import Clues, CommitEdits, weigh

TRIE, RULES = "net/ipv4/fib_trie.c", "net/core/fib_rules.c"
CLUES = Clues(
    moved={"leaf": 1.0},
    lookup={"leaf": 0.5, "rules": 0.5},
    files={"leaf": [TRIE], "rules": [RULES]},
)
BY_SUSPICION = [
    CommitEdits([TRIE], {"leaf"}),
    CommitEdits([RULES], {"rules"}),
    CommitEdits([TRIE], {"insert"}),
    CommitEdits([RULES]),
    CommitEdits(["net/ipv4/route.c"]),
    CommitEdits(["net/ipv4/tcp.c"]),
    CommitEdits(["mm/slab.c"]),
    CommitEdits(merge=True),
    CommitEdits(),  # it edits nothing that the build reads
]


def test_the_nearer_to_what_moved_the_heavier_and_none_is_ruled_out():
    weights = weigh(BY_SUSPICION, CLUES).tolist()
    assert weights == sorted(set(weights), reverse=True)
    assert weights[-1] > 0


def test_a_new_default_leads_when_everything_moved():
    edits = [*BY_SUSPICION, CommitEdits(["init/Kconfig"], settings=["init/Kconfig"])]
    assert weigh(edits, CLUES).argmax() == 0
    assert weigh(edits, replace(CLUES, widespread=True)).argmax() == len(edits) - 1


def test_an_option_in_which_the_ends_differ_outweighs_another():
    edits = [
        CommitEdits(["init/Kconfig"], settings=["init/Kconfig"], options={name}) for name in "AB"
    ]
    first, second = weigh(edits, replace(CLUES, options={"B": 1.0}))
    assert second > 2 * first
