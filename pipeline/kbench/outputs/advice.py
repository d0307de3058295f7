"""A report's second paragraph: who is to blame, and what to do next."""

from kbench.core.runs import Run
from kbench.outputs import coverage, patches, words
from kbench.outputs.blocks import Code, Paragraph, Phrase, spans


def paragraph(run: Run) -> Paragraph:
    line: list[str] = []
    for culprit in run.culprits:
        patch = words.patch_number(run, culprit.commit)
        line += ["Caused by " if culprit.verified else "Suspected: ", patch and f"{patch}, "]
        line += [*spans(words.cite(culprit)), ". "]
    return Paragraph((*line, *spans(_next_step(run))))


def _next_step(run: Run) -> Phrase:
    if run.unfinished:
        return "The run met its time limit; the same command continues it."
    if run.failures and not (run.culprits or any(patch.breakage for patch in run.patches)):
        return "Mend the failure below, or choose other revisions."
    if run.breakage or words.failed(run.verdict):
        return _for_a_fault(run)
    if run.verdict == "inconclusive":
        return _for_a_verdict(run)
    if run.verdict == "unavailable":
        return "The reasons are below. Choose scenarios that both kernels offer."
    if coverage.gap(run.coverage):
        return (
            "Choose scenarios that run the edited code: ",
            Code("kbench scenarios"),
            " lists all.",
        )
    if run.verdict == "improvement" and not run.from_store:
        return "To quote it in a commit message: ", Code("kbench report --format commit")
    return "There is nothing to do."


def _for_a_fault(run: Run) -> Phrase:
    if run.culprits and not any(each.verified for each in run.culprits):
        return "The proof is incomplete, so check that before you act on it."
    failing = [p for p in run.patches if p.breakage or words.failed(p.verdict)]
    if failing and (failing[0].mailed or not run.culprits):
        excuse = ", or say in the commit message why the cost is worth it"
        return f"Rework {patches.named(failing)}{excuse if run.verdict == 'regression' else ''}."
    if run.culprits:
        mend = f"Fix or revert {'them' if run.culprits[1:] else 'it'}."
        if run.verdict != "regression":
            return mend
        return f"{mend} If the cost is meant, add an ", Code("[[accept]]"), " to kbench.toml."
    if run.candidates:
        return "Try the candidates below by hand."
    if run.small_steps:
        return "To search the small steps too, add ", Code("--chase-small"), "."
    if run.kind != "compare":
        return "The search named no commit; the sections below say why."
    if run.base == run.head:
        return "Both sides have the same source, so look at their configs and command lines."
    # People paste this command, so it has ids. A tag's name is a stranger's text.
    ends = " ".join(words.short(end or "") for end in (run.base, run.head) if (end or "").isalnum())
    if not run.of_work_tree:
        return "To find the commit, run ", Code(f"kbench bisect {ends}"), " with the same options."
    if run.verdict == "regression":
        return "To find the lines, run ", Code(f"kbench profile {ends}"), " with the same options."
    return "Mend that first: the notes below say what failed."


def _for_a_verdict(run: Run) -> Phrase:
    if run.from_store:
        return "For a verdict, compare the two without ", Code("--stored"), "."
    if run.sensitive:
        return "Time it on a real CPU, with ", Code("--meter kvm"), " or ", Code("--meter uml"), "."
    if run.meter == "model":
        return "The model has no noise, so another run will not help. The reason is below."
    return "Raise ", Code("--max-pairs"), ", or use a quieter host or ", Code("--meter model"), "."
