"""What a report says about the edited code that was run, and that which was not."""

from collections.abc import Iterator

from kbench.core.runs import Coverage, Run
from kbench.outputs import words
from kbench.outputs.blocks import Block, Items, Paragraph, Phrase, Section

_NAMED = 12


def gap(found: Coverage | None) -> str:
    """Return a warning if no edited function is known to have run, or else nothing."""
    if not found or found.ran:
        return ""
    if found.unknown:
        return "this change may not have been exercised"
    if found.other_edits:
        return "the functions of this change were not exercised" if found.not_run else ""
    return "this change was not exercised" if found.not_run or found.unbuilt else ""


def section(run: Run) -> Iterator[Section]:
    if not (found := run.coverage):
        return
    lists = {
        "Ran": found.ran,
        "Did not run": found.not_run,
        f"Not known, since {found.why_unknown}": found.unknown,
        "Not in this build": found.unbuilt,
        "Edited outside functions, which is not traced": found.other_edits,
    }
    items: list[Phrase] = [
        (f"{title}: ", *words.listed(names, _NAMED)) for title, names in lists.items() if names
    ]
    blocks: list[Block] = [Items(items)]
    if found.not_run:
        scope = "Only the timed operations count, and not the boot or the loading of their table."
        blocks.append(Paragraph(scope))
    if items:
        yield Section("What the change edits", blocks)
