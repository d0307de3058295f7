"""`kbench compare`."""

from msgspec.structs import replace

from kbench.core.errors import CommitError, UsageError
from kbench.core.runs import Run
from kbench.jobs.each import commits_between, judge_each, with_patches
from kbench.measure import comparison
from kbench.measure.bench import Bench
from kbench.measure.coverage import coverage
from kbench.measure.failed_run import failed_run
from kbench.measure.run_record import new_run, spelling
from kbench.measure.targets import Target


def compare(
    bench: Bench, base: Target, head: Target, *, each: bool = False, baseline: str = "as given"
) -> Run:
    """With `each`, also every commit between the two against its parent.

    `baseline` tells the report why that is the base. If the head alone does not build or boot,
    the error of `each` carries a run with the patches.
    """
    edits = bench.repo.describe(head.commit).work_tree
    commits = commits_between(bench.repo, base.commit, head.commit) if each else []
    if each and not commits:
        old, new = map(bench.resolver.name, (base, head))
        raise UsageError(f"--each: {new} has no commit that {old} lacks")
    arguments = [spelling(bench, end.commit) for end in ([base] if edits else [base, head])]
    if head.variant != base.variant:
        arguments += ["--head-variant", head.variant]
    for flag, side in ("--base-config", base), ("--head-config", head):
        arguments += [flag, str(side.config)] if side.config else []
    arguments += ["--each"] if each else []
    notes = _fork_notes(bench, base, head) if each else ()
    if base == head and not bench.resolver.notes:  # one of those says so of an unedited work tree
        notes = (f"Both sides are {bench.resolver.name(head)}, so there is no change to judge.",)

    def with_each(run: Run) -> Run:
        return with_patches(bench, run, judge_each(bench, base.commit, commits, prove=False))

    try:
        results = comparison.compare(bench, base, head, bench.settings.scenarios)
    except CommitError as error:
        if each and (failed := failed_run(bench, base, head, error)).breakage:
            command = new_run(bench, "compare", arguments).command
            failed = replace(failed, kind="compare", command=command, baseline=baseline)
            error.run = with_each(replace(failed, notes=failed.notes + notes))
            bench.store.add_run(error.run)
        raise
    changes = bench.kernels.config_changes(base, head) if base.config or head.config else ()
    run = new_run(
        bench,
        "compare",
        arguments,
        base=base.commit,
        head=head.commit,
        baseline=baseline,
        base_variant=base.variant,
        head_variant=head.variant,
        base_config=base.config.name if base.config else "",
        head_config=head.config.name if head.config else "",
        config_changes=changes,
        scenarios=tuple(results),
        coverage=coverage(bench, base, head, results),
        notes=notes,
    )
    run = with_each(run) if each else run
    bench.store.add_run(run)
    return run


def _fork_notes(bench: Bench, base: Target, head: Target) -> tuple[str, ...]:
    fork = bench.repo.merge_base(base.commit, head.commit)
    if not fork or fork == base.commit:
        return ()
    return (
        "The base has commits that the head lacks, and they count in the whole. "
        f"For the patches alone, give {fork[:12]} as the base.",
    )
