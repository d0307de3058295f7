"""`kbench ci`: find the baseline, compare, and bisect a regression."""

import time
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from msgspec.structs import replace

from kbench.core.errors import CommitError, HostError, UsageError
from kbench.core.runs import Patch, Run, ScenarioResult, needs_search, overall
from kbench.jobs.baselines import baselines, family_notes, start_of_cycle, why_chosen
from kbench.jobs.bisect import bisect, bisect_breakage
from kbench.jobs.each import commits_between, judge_each, with_patches
from kbench.measure.bench import Bench
from kbench.measure.comparison import compare
from kbench.measure.coverage import coverage
from kbench.measure.failed_run import failed_run
from kbench.measure.run_record import new_run, spelling
from kbench.measure.targets import Target
from kbench.outputs import markdown
from kbench.outputs.points import Point
from kbench.profiling.culprits import store_explained
from kbench.runners.host import is_hosted
from kbench.store.results import Store
from kbench.system import progress
from kbench.system.files import write_atomic


def keep_failure(store: Store, run: Run) -> None:
    store.add_run(run)
    progress.say(f"the report is in {write_report(store, run)}")


def ci(
    bench: Bench,
    rev: str,
    base: str | None = None,
    *,
    merge_base: bool = False,
    chase_small: bool = False,
    time_limit: float | None = None,
    on_failure: Callable[[Store, Run], None] | None = keep_failure,
    avoid: Collection[str] = (),
    each: bool = False,
    mailed: Sequence[Patch] = (),
) -> Run:
    """If an end does not build or boot, `on_failure` gets a run that says so before the raise.

    Without `base` it steps back from a baseline that fails, and tries no commit in `avoid`.
    With `each` every commit since the baseline is judged too, as the `mailed` patch that it is.
    """
    start = time.monotonic()

    def with_each(run: Run) -> Run:
        left = None if time_limit is None else start + time_limit - time.monotonic()
        return _with_each(bench, run, mailed, left) if each else run

    head = bench.resolver.target(rev)
    if merge_base and base:  # a pull request
        bench.trust.only(bench.repo.resolve(base))
    failures: list[tuple[Run, CommitError]] = []
    passed_over: list[str] = []
    for baseline in baselines(bench, head, base, merge_base, avoid):
        if each and base and bench.repo.is_ancestor(head.commit, baseline.commit):
            raise UsageError(f"--each: {rev} has no commit that {base} lacks")
        notes = [] if base else family_notes(bench, head, baseline)
        if passed_over:
            names = ", ".join(passed_over)
            notes.append(f"Passed over as the baseline, since it cannot be measured: {names}.")
        why = why_chosen(base, merge_base, bool(passed_over))
        try:
            run = _judge(bench, baseline, head, notes, base is None, chase_small, time_limit)
        except CommitError as error:
            failed = failed_run(bench, baseline, head, error)
            failed = replace(failed, notes=(*failed.notes, *notes), baseline=why)
            failures.append((failed, error))
            if (name := spelling(bench, baseline.commit)) not in failed.failures:
                break
            passed_over.append(name)
        else:
            why = why if run.base == baseline.commit else "the last release"
            run = store_explained(bench, with_each(replace(run, baseline=why)))
            if is_hosted() and not (bench.sampler.exact or merge_base):
                _model_for_history(bench, baseline, head)
            return run
    # Against a baseline that works if there is one, or else against the nearest.
    failed, cause = failures[0 if len(passed_over) == len(failures) else -1]
    failed = bisect_breakage(bench, failed, time_limit)
    cause.run = failed = with_each(failed) if failed.breakage else failed
    if on_failure:
        on_failure(bench.store, failed)
    raise cause


def _with_each(bench: Bench, run: Run, mailed: Sequence[Patch], time_limit: float | None) -> Run:
    assert run.base and run.head
    commits = mailed or commits_between(bench.repo, run.base, run.head)
    proved = [each.commit for each in run.culprits]
    patches = judge_each(bench, run.base, commits, proved=proved, time_limit=time_limit)
    return with_patches(bench, replace(run, command=f"{run.command} --each"), patches)


def _model_for_history(bench: Bench, *ends: Target) -> None:
    """A hosted runner's timings join no series, so the graph gets modelled figures."""
    try:
        for end in ends:
            bench.model.measurer.measure(end, bench.settings.scenarios)
    except (CommitError, HostError) as error:
        progress.say(f"the history gets no modelled figure: {error}")


def _judge(
    bench: Bench,
    baseline: Target,
    head: Target,
    notes: list[str],
    against_release: bool,
    chase_small: bool,
    time_limit: float | None,
) -> Run:
    scenarios = bench.settings.scenarios
    progress.say(f"comparing {bench.resolver.name(head)} with {bench.resolver.name(baseline)}")

    def search(good: Target, results: list[ScenarioResult]) -> Run:
        return bisect(
            bench,
            good.commit,
            head.commit,
            chase_small=chase_small,
            time_limit=time_limit,
            kind="ci",
            results=results,
        )

    results = compare(bench, baseline, head, scenarios)
    searched = search(baseline, results) if needs_search(results) else None

    # Small steps pass every neighbour test, so a tag must also hold against the last release.
    notes = list(notes)
    wanted = against_release and not needs_search(searched.scenarios if searched else results)
    if older := start_of_cycle(bench, head, baseline) if wanted else None:
        try:
            since_release = compare(bench, older, head, scenarios)
        except CommitError as error:
            notes.append(f"Not held against the last release: {str(error).splitlines()[0]}")
        else:
            if needs_search(since_release):
                notes.append(
                    f"No regression since {bench.resolver.name(baseline)}; "
                    f"this report is against the last release, {bench.resolver.name(older)}."
                )
                baseline, results = older, since_release
                searched = search(baseline, results)
            else:
                verdict = overall(result.verdict for result in since_release)
                notes.append(f"Against the last release, {bench.resolver.name(older)}: {verdict}.")

    ends = [spelling(bench, head.commit), "--base", spelling(bench, baseline.commit)]
    run = new_run(
        bench,
        "ci",
        [*ends, "--chase-small"] if chase_small else ends,
        base=baseline.commit,
        head=head.commit,
        scenarios=tuple(results),
        coverage=coverage(bench, baseline, head, results),
        notes=tuple(notes),
    )
    if searched:
        notes += searched.notes
        run = replace(searched, command=run.command, coverage=run.coverage, notes=tuple(notes))
    return run


def write_report(store: Store, run: Run) -> Path:
    """Leave the run's Markdown report beside the results."""
    path = store.path / "reports" / f"{run.created:%Y%m%dT%H%M%S}-{run.id}.md"
    write_atomic(path, markdown.render(run, store.scan(Point)))
    return path
