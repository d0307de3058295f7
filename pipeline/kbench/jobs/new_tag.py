"""Tests one tag for `watch`. A run is final, but after a `HostError` the tag is tried again."""

from collections.abc import Collection
from dataclasses import replace

from kbench.build.job import is_kernel_tree
from kbench.core.errors import CommitError, HostError
from kbench.core.runs import Run
from kbench.jobs.baselines import earlier_kernels
from kbench.jobs.ci import CiRequest, judge_revision, keep
from kbench.jobs.run_steps import new_run
from kbench.measure.bench import Bench
from kbench.measure.targets import Target


def judge_tag(bench: Bench, tag: str, avoid: Collection[str] = ()) -> Run:
    """Run `ci`, or only measure the tag if it has no baseline outside `avoid`."""
    ref = f"refs/tags/{tag}"
    commit = bench.repo.resolve(ref)
    if not is_kernel_tree(bench.repo, commit):
        return _without_verdict(bench, commit, {tag: "not a Linux kernel tree"})
    head = bench.resolver.target(ref)
    if not any(earlier_kernels(bench, head, avoid)):
        return _alone(bench, head, {})
    run = judge_revision(bench, CiRequest(ref, avoid=avoid))
    if not run.error:
        return keep(bench, run)
    if bench.resolver.spelling(commit) in run.failures:
        _check_host(bench, head, avoid, run.error)
        return keep(bench, run)
    if bench.resolver.spelling(run.base or commit) in run.failures:
        return _alone(bench, head, run.failures)
    raise HostError(f"{run.error}\nThat did not happen again, so {tag} is not at fault.")


def _check_host(bench: Bench, head: Target, avoid: Collection[str], failure: str) -> None:
    """Blame the head only if another kernel boots now. A stored figure does not show that."""
    for earlier in earlier_kernels(bench, head, avoid):
        try:
            bench.sampler.boot([earlier], bench.settings.scenarios[:1])
        except CommitError:
            continue
        return
    raise HostError(
        f"{failure}\nNo earlier tag builds and boots either, so this host may be at fault."
    )


def _alone(bench: Bench, head: Target, failures: dict[str, str]) -> Run:
    try:
        measured = bench.measurer.measure(head, bench.settings.scenarios)
    except CommitError:
        try:  # with no other kernel to try, a second failure is all the evidence there is
            measured = bench.measurer.measure(head, bench.settings.scenarios)
        except CommitError as error:
            return _without_verdict(
                bench, head.commit, {bench.resolver.spelling(head.commit): str(error)}
            )
    return _without_verdict(bench, head.commit, failures, tuple(each.id for each in measured))


def _without_verdict(
    bench: Bench, commit: str, failures: dict[str, str], measured: tuple[str, ...] = ()
) -> Run:
    run = new_run(bench, "run", [bench.resolver.spelling(commit)], [commit])
    run = replace(run, measurement_ids=measured, failures=failures)
    if measured:
        run = run.with_notes("No earlier tag can serve as a baseline.")
    bench.store.add_run(run)
    return run
