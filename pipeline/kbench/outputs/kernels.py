"""What a report says about the two kernels, and why the base is that one."""

from collections.abc import Iterator, Sequence

from kbench.core.runs import Run
from kbench.outputs import words
from kbench.outputs.blocks import Code, Items, Phrase, Section, spans
from kbench.outputs.points import Result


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
