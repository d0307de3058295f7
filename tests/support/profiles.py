"""A made-up profile for the tests of the outputs."""

from kbench.core.profiles import (
    Excerpt,
    FunctionShare,
    InstructionCost,
    LineCost,
    SourceLine,
    SourceProfile,
)
from tests.support.records import replace
from tests.support.reports import regression, sha

HEADER, TRIE = "include/net/ip_fib.h", "net/ipv4/fib_trie.c"


def profile(text="\tcheck_again(flp);"):
    """That of the culprit of `regression()`. `text` is the line that it adds."""
    added = {"file": HEADER, "line": 371, "edit": "added"}
    walk = "\t\tn = get_child_rcu(n, index);"
    return SourceProfile(
        scenario="ipv4-bgp",
        base=sha("a"),
        head=sha("plant"),
        base_ns=100.0,
        head_ns=140.0,
        functions=(FunctionShare(function="fib_table_lookup", ns=40, instructions=76),),
        lines=(
            LineCost(**added, function="fib_lookup", text=text, ns=31, instructions=80),
            LineCost(
                file=TRIE, line=1490, function="fib_table_lookup", text=walk, ns=7, instructions=2
            ),
        ),
        instructions=(
            InstructionCost(
                **added,
                side="head",
                symbol="lookup",
                offset=16,
                text="pause",
                ns=31,
                instructions=8,
            ),
        ),
        excerpts=(
            Excerpt(
                file=HEADER,
                lines=(
                    SourceLine(line=370, text="{"),
                    SourceLine(line=371, text="\tcheck(flp);", edit="removed"),
                    SourceLine(line=371, text=text, edit="added", ns=31),
                    SourceLine(line=372, text="\trcu_read_lock();"),
                ),
            ),
            Excerpt(file=TRIE, lines=(SourceLine(line=1490, text=walk, ns=7),)),
        ),
        reasons=("The trie is deeper: 2.40 levels on average, from 2.10.",),
    )


def explained(text="\tcheck_again(flp);"):
    """`regression()`, whose culprit has a profile."""
    run = regression()
    return replace(run, culprits=(replace(run.culprits[0], profile=profile(text)),))
