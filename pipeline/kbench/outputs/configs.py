"""What a report says about users' configs: the options that differ, and those that were lost."""

import re
from collections.abc import Iterator, Sequence

from kbench.core.runs import Run
from kbench.outputs import words
from kbench.outputs.blocks import Block, Code, Items, Paragraph, Phrase, Section
from kbench.outputs.points import Result

_SHOWN = 40  # two releases of a distribution differ in a thousand options
_NEAR_ROUTING = re.compile(
    r"(CC_(IS|OPTIMIZE)|LTO|CFI|PREEMPT|HZ|NO_HZ|RCU|TREE_RCU|SMP|NR_CPUS|NUMA|JUMP_LABEL|MITIGATION"
    r"|RETPOLINE|RETHUNK|SLS|CALL_|X86_KERNEL_IBT|STACKPROTECTOR|FORTIFY|HARDENED|INIT_(ON|STACK)"
    r"|ZERO_CALL|RANDOM_KMALLOC|[A-Z]+SAN|DEBUG_(?!INFO)|PROVE_|LOCKDEP|SL[AU]B|MEMCG|MEM_ALLOC"
    r"|FUNCTION_|IP_(?!VS|SET|NF)|IPV6|FIB_|LWTUNNEL|NET_(NS|VRF|L3|[EIX]+N?GRESS)|NETFILTER:|XFRM:)"
)
_MODULE_ONLY = re.compile(r".*: [mn] -> [mn]")


def sections(run: Run, results: Sequence[Result]) -> Iterator[Section]:
    if run.config_changes:
        lead = Paragraph("Between the two kernels as they were built, from base to head:")
        yield Section("Options that differ", [lead, _items(run.config_changes)])
    elif run.base_config or run.head_config:
        yield Section("Options that differ", [Paragraph("None: both kernels have one config.")])

    names: dict[tuple[str, ...], dict[str, None]] = {}
    for result in results:
        if result.kernel.lost:
            names.setdefault(result.kernel.lost, {})[_name(run, result)] = None
    blocks: list[Block] = []
    for lost, kernels in names.items():
        more = f" and {words.count(len(kernels) - 1, 'other kernel')}" if len(kernels) > 1 else ""
        why = ": the tree or the compiler lacks these, or kbench changed what they depend on."
        blocks += [Paragraph((Code(next(iter(kernels))), more, why)), _items(lost)]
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
