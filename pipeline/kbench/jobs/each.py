"""`--each`: every commit of a range against its parent, so that no gain hides a slow patch."""

import time
from collections.abc import Callable, Collection, Sequence
from functools import partial

from msgspec.structs import replace

from kbench import __version__
from kbench.bisection.journal import Journal, OutOfTime, first_line
from kbench.core.errors import CommitError, UsageError
from kbench.core.runs import Patch, Run, ScenarioResult, needs_search, run_verdict, series_verdict
from kbench.jobs.bisect import search
from kbench.measure.bench import Bench
from kbench.measure.comparison import compare
from kbench.measure.coverage import coverage
from kbench.measure.failed_run import failed_run
from kbench.measure.run_record import spelling
from kbench.source.ranges import between
from kbench.source.repository import Repository
from kbench.system import progress
from kbench.system.files import digest
from kbench.system.locks import locked


def commits_between(repo: Repository, base: str, head: str) -> list[str]:
    """Those that `git format-patch base..head` would mail: parents first, and no merges.

    The commits of another project cannot be built, so the merge that brings them stands for them.
    """
    repo.need_range(base, head)
    commits = between(repo, base, head)
    if roots := [commit for commit, parents in commits.items() if not parents]:
        remedy = "; the clone is shallow: git fetch --unshallow" if repo.shallow else ""
        raise UsageError(f"--each: {roots[0][:12]} has no parent to be compared with{remedy}")
    return [commit for commit, parents in commits.items() if len(parents) == 1]


def judge_each(
    bench: Bench,
    base: str,
    commits: Sequence[str | Patch],
    *,
    prove: bool = True,
    proved: Collection[str] = (),
    time_limit: float | None = None,
    on_result: Callable[[Patch], object] | None = None,
) -> tuple[Patch, ...]:
    """A result for each of the commits or mailed patches, which come after `base`, parents first.

    `on_result` gets each as it ends. With `prove`, one that fails is put to a search's proof,
    unless it is among those `proved`. Those left at the `time_limit`, in seconds, have no verdict.
    Only a base that cannot be measured raises `CommitError`.
    """
    start, settings, target = time.monotonic(), bench.settings, bench.resolver.target(base)
    patches = [_as_patch(bench, each, n, len(commits)) for n, each in enumerate(commits, 1)]
    name = digest(
        __version__,
        bench.kernels.recipe(target),
        repr([bench.trust.trusts(each.commit) for each in patches]),
        *(bench.sampler.conditions(target, each) for each in settings.scenarios),
        repr((target, patches, prove, settings.rule, settings.metrics, settings.accept)),
    )
    path = settings.cache / "searches" / f"{name}.json"
    done: dict[str, Patch] = {}
    with locked(path.with_suffix(".lock"), "another kbench to finish the same patches"):
        journal = Journal(path, bench.sampler.site)
        for patch in patches:
            if time_limit is not None and journal.seconds:  # so that every run gets further
                journal.deadline = start + time_limit
            parent = bench.repo.parents(patch.commit)[0]
            skipping = parent in done and bool(done[parent].failure)
            patch = replace(patch, against=done[parent].against if skipping else parent)
            proof = prove and patch.commit not in proved
            judge = partial(_judge, bench, target.commit, patch, skipping, proof)
            title = f"patch {patch.number}/{patch.total}: {patch.subject}"
            try:
                done[patch.commit] = journal.ask(patch.commit, Patch, judge, title)
            except OutOfTime:
                break
            except CommitError:
                journal.discard()
                raise
            progress.say(f"patch {patch.number}/{patch.total}: {done[patch.commit].verdict}")
            bench.release_kernels()
            if on_result:
                on_result(done[patch.commit])
        else:
            journal.discard()
    return tuple(done.get(each.commit, each) for each in patches)


def with_patches(bench: Bench, run: Run, patches: Sequence[Patch]) -> Run:
    """The run of the whole, with the verdicts and the culprits of its patches."""
    named = {each.commit for each in run.culprits}
    lucky = {each.commit for each in run.sensitive}
    # A share would be of the patch's own change, and not of the whole.
    culprits = [
        replace(each.culprit, share={}, shares={}, carried={})
        for each in patches
        if each.culprit and each.commit not in named
    ]
    sensitive = [each.sensitive for each in patches if each.sensitive and each.commit not in lucky]
    breakages = (each.breakage for each in patches if each.breakage)
    return replace(
        run,
        verdict=series_verdict(run.verdict or "unavailable", patches),
        patches=tuple(patches),
        culprits=(*run.culprits, *culprits),
        sensitive=(*run.sensitive, *sensitive),
        breakage=run.breakage or next(breakages, None),
        unfinished=run.unfinished or any(each.verdict is None for each in patches),
        builds=bench.builds,
        logs=run.logs | bench.logs.kept,
    )


def _as_patch(bench: Bench, given: str | Patch, number: int, total: int) -> Patch:
    if isinstance(given, Patch):
        return given
    commit = bench.repo.describe(bench.repo.resolve(given))
    return Patch(
        commit=commit.commit,
        number=number,
        total=total,
        subject=commit.subject,
        sender=commit.author,
        mailed=False,
    )


def _judge(bench: Bench, base: str, patch: Patch, skipping: bool, prove: bool) -> Patch:
    """With `skipping`, its parent cannot be measured, so the patch is accused of nothing."""
    old, new = bench.resolver.target(patch.against), bench.resolver.target(patch.commit)
    try:
        results = compare(bench, old, new, bench.settings.scenarios)
    except CommitError as error:
        failed = failed_run(bench, old, new, error)
        if old.commit == base and spelling(bench, base) in failed.failures:
            raise
        failure = failed.failures.get(spelling(bench, new.commit), "")
        patch = replace(patch, verdict="unavailable", failure=failure, detail=first_line(error))
        if skipping:
            return replace(patch, detail="it cannot be measured, nor can the patch before it")
        if prove and failed.breakage:
            patch = replace(_proved(bench, patch, failed.scenarios), scenarios=())
        return replace(patch, verdict="unavailable", breakage=failed.breakage)

    results = [_less_old_faults(bench, each) for each in results]
    patch = replace(
        patch,
        verdict=run_verdict(results),
        scenarios=tuple(results),
        same_kernel=_same_kernel(bench, results),
        coverage=coverage(bench, old, new, results),
        detail="with the patches before it that cannot be measured" * skipping,
    )
    if not needs_search(results):
        return patch
    if skipping:
        return replace(patch, verdict="inconclusive")
    if prove:
        patch = _proved(bench, patch, results)
        if needs_search(patch.scenarios) and not patch.culprit:
            return replace(patch, verdict="inconclusive", detail="a second test did not agree")
    breakages = (each.breakage for each in patch.scenarios if each.breakage)
    return replace(patch, breakage=next(breakages, None))


def _proved(bench: Bench, patch: Patch, results: Sequence[ScenarioResult]) -> Patch:
    """After a search of this one commit, which may put its change down to luck."""
    found = search(bench, patch.against, patch.commit, "regression", False, None, list(results))
    return replace(
        patch,
        verdict=run_verdict(found["scenarios"]),
        scenarios=found["scenarios"],
        culprit=next(iter(found["culprits"]), None),
        sensitive=next(iter(found["sensitive"]), None),
    )


def _less_old_faults(bench: Bench, result: ScenarioResult) -> ScenarioResult:
    """Wrong answers count against the patch that brought them, and not against those after it."""
    old = bench.store.measurement(result.base_measurement) if result.verdict == "broken" else None
    if old and old.status == "broken":
        return replace(result, verdict="unavailable", note="its parent gives wrong answers too")
    return result


def _same_kernel(bench: Bench, results: Sequence[ScenarioResult]) -> bool:
    ids = (id for each in results[:1] for id in (each.base_measurement, each.head_measurement))
    digests = [found.kernel.digest for id in ids if (found := bench.store.measurement(id))]
    return len(digests) == 2 and digests[0] == digests[1]
