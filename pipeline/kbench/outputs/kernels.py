"""What a report says about the two kernels: which they are, and how their configs differ."""

import re
from collections.abc import Iterator, Sequence

from kbench.core.grouping import grouped
from kbench.core.runs import Run
from kbench.outputs import words
from kbench.outputs.blocks import Block, Code, Items, Phrase, Section, spans
from kbench.outputs.points import Result

_SHOWN = 40  # two releases of a distribution differ in a thousand options
_NEAR_ROUTING = re.compile(
    r"(CC_(IS|OPTIMIZE)|LTO|CFI|PREEMPT|HZ|NO_HZ|RCU|TREE_RCU|SMP|NR_CPUS|NUMA|JUMP_LABEL|MITIGATION"
    r"|RETPOLINE|RETHUNK|SLS|CALL_|X86_KERNEL_IBT|STACKPROTECTOR|FORTIFY|HARDENED|INIT_(ON|STACK)"
    r"|ZERO_CALL|RANDOM_KMALLOC|[A-Z]+SAN|DEBUG_(?!INFO)|PROVE_|LOCKDEP|SL[AU]B|MEMCG|MEM_ALLOC"
    r"|FUNCTION_|IP_(?!VS|SET|NF)|IPV6|FIB_|LWTUNNEL|NET_(NS|VRF|L3|[EIX]+N?GRESS)|NETFILTER:|XFRM:)"
)
_MODULE_ONLY = re.compile(r".*: [mn] -> [mn]")


def compared(run: Run) -> tuple[str, ...]:
    base, head = words.ends(run)
    why = run.baseline or ("" if run.kind == "ci" else "as given")
    return "Compared ", Code(head), " against ", Code(base), f", {why}." if why else "."


def side(run: Run, results: Sequence[Result], *, head: bool) -> Result | None:
    """Return one of that side's measurements, which says what was built."""
    ids = {each.head_measurement if head else each.base_measurement for each in run.scenarios}
    return next((result for result in results if result.id in ids), None)


def section(run: Run, results: Sequence[Result]) -> Iterator[Section]:
    items: list[Phrase] = []
    for role, end in ("Base", run.base), ("Head", run.head):
        if end in run.commits:
            commit, built = run.commits[end], side(run, results, head=role == "Head")
            line = ["uncommitted edits"] if commit.work_tree else [*spans(words.cite(commit))]
            if built:
                line += [", Linux ", Code(built.kernel.release), ", ", Code(built.kernel.compiler)]
            items.append((f"{role}: ", *line))
    if items and run.verdict:
        yield Section("Kernels", [Items(items)])


def configs(run: Run, results: Sequence[Result]) -> Iterator[Section]:
    if run.config_changes:
        lead = "Between the two kernels as they were built, from base to head:"
        yield Section("Options that differ", [lead, _items(run.config_changes)])
    elif run.base_config or run.head_config:
        yield Section("Options that differ", ["None: both kernels have one config."])

    by_lost = grouped((r.kernel.lost, _name(run, r)) for r in results if r.kernel.lost)
    blocks: list[Block] = []
    for lost, names in by_lost.items():
        others = len(set(names)) - 1
        more = f" and {words.count(others, 'other kernel')}" if others else ""
        why = ": the tree or the compiler lacks these, or kbench changed what they depend on."
        blocks += [(Code(names[0]), more, why), _items(lost)]
    if blocks:
        yield Section("Options that were lost", blocks)


def _name(run: Run, result: Result) -> str:
    if any(result.id == each.base_measurement for each in run.scenarios):
        return words.ends(run)[0]
    if any(result.id == each.head_measurement for each in run.scenarios):
        return words.ends(run)[1]
    return words.revision(result)


def _items(changes: Sequence[str]) -> Items:
    """List first the options likeliest to move a figure, and last modules, which are not built."""
    ordered = sorted(
        changes, key=lambda each: (bool(_MODULE_ONLY.match(each)), not _NEAR_ROUTING.match(each))
    )
    items: list[Phrase] = [Code(each) for each in ordered[:_SHOWN]]
    if more := ordered[_SHOWN:]:
        items.append(f"and {len(more):,} more, which --json lists")
    return Items(items)
