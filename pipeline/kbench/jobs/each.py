"""`--each`: every commit of a range against its parent, so that no gain hides a slow patch."""

import dataclasses
import time
from collections.abc import Callable, Collection, Sequence
from functools import partial

from msgspec.structs import replace

from kbench import __version__
from kbench.bisection.journal import Journal, OutOfTime
from kbench.compare.patch import after_proof, failed_patch, judge_patch, without_old_fault
from kbench.compare.run import needs_search
from kbench.core.errors import CommitError, UsageError, first_line
from kbench.core.runs import Patch, Run, ScenarioResult
from kbench.jobs.run_steps import new_comparison, summed_up, with_failure
from kbench.jobs.search import search
from kbench.measure.bench import Bench
from kbench.source.ranges import between
from kbench.source.repository import Repository
from kbench.system import progress
from kbench.system.files import digest
from kbench.system.locks import locked


def commits_between(repo: Repository, base: str, head: str) -> list[str]:
    """Return the commits that `git format-patch base..head` would mail, parents first.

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
    """Judge each of the commits or mailed patches, which come after `base`, parents first.

    `on_result` gets each result at once. With `prove`, a patch that fails is checked as a culprit
    is, unless it is already `proved`. Those left after `time_limit` seconds get no verdict.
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
            alone = not (parent in done and done[parent].failure)
            patch = replace(patch, against=parent if alone else done[parent].against)
            proof = prove and patch.commit not in proved
            judge = partial(_judge, bench, target.commit, patch, alone, proof)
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
    """Add the patches, with their culprits, to the run of the whole range."""
    named = {each.commit for each in run.culprits}
    known = {each.commit for each in run.sensitive}
    # A share would be of the patch's own change, and not of the whole.
    culprits = [
        replace(each.culprit, share={}, shares={}, carried={})
        for each in patches
        if each.culprit and each.commit not in named
    ]
    sensitive = [each.sensitive for each in patches if each.sensitive and each.commit not in known]
    run = dataclasses.replace(
        run,
        patches=tuple(patches),
        culprits=(*run.culprits, *culprits),
        sensitive=(*run.sensitive, *sensitive),
        unfinished=run.unfinished or any(each.verdict is None for each in patches),
    )
    return summed_up(bench, run)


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


def _judge(bench: Bench, base: str, patch: Patch, alone: bool, prove: bool) -> Patch:
    """Unless the patch is `alone`, it is compared together with earlier ones that failed."""
    old, new = bench.resolver.target(patch.against), bench.resolver.target(patch.commit)
    results: Sequence[ScenarioResult]
    try:
        results = bench.comparer.compare(old, new, bench.settings.scenarios)
    except CommitError as error:
        run = new_comparison(bench, "ci", [], old.commit, new.commit)
        failed, spell = with_failure(bench, run, old, new, error), bench.resolver.spelling
        if old.commit == base and spell(base) in failed.failures:
            raise
        failure, results = failed.failures.get(spell(new.commit), ""), failed.scenarios
        patch = replace(patch, failure=failure, detail=first_line(error))
        patch = failed_patch(patch, results, alone=alone)
    else:
        stored = bench.store.measurement
        results = [
            without_old_fault(each, stored(each.base_measurement))
            if each.verdict == "broken"
            else each
            for each in results
        ]
        sides = stored(results[0].base_measurement), stored(results[0].head_measurement)
        digests = [each.kernel.digest for each in sides if each]
        patch = replace(
            judge_patch(patch, results, alone=alone),
            same_kernel=len(digests) == 2 and digests[0] == digests[1],
            coverage=bench.coverage.of(old, new, results),
        )
    if not (alone and prove and needs_search(results)):
        return patch
    found = search(bench, old.commit, new.commit, results)
    return after_proof(patch, found.scenarios, found)
