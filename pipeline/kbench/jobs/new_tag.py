"""What `watch` makes of one tag. A run is final; a `HostError` means that the tag is to wait."""

from collections.abc import Collection

from kbench.build.job import is_kernel_tree
from kbench.core.errors import CommitError, HostError
from kbench.core.runs import Run
from kbench.jobs.baselines import earlier_kernels
from kbench.jobs.ci import ci
from kbench.measure.bench import Bench
from kbench.measure.run_record import new_run, spelling
from kbench.measure.targets import Target


def judge_tag(bench: Bench, tag: str, avoid: Collection[str] = ()) -> Run:
    """`ci`, or else the tag's own figures. No commit in `avoid` serves as a baseline."""
    ref = f"refs/tags/{tag}"
    commit = bench.repo.resolve(ref)
    if not is_kernel_tree(bench.repo, commit):
        return _without_verdict(bench, commit, {tag: "not a Linux kernel tree"})
    head = bench.resolver.target(ref)
    if not any(earlier_kernels(bench, head, avoid)):
        return _alone(bench, head, {})
    failed: list[Run] = []
    try:
        return ci(bench, ref, avoid=avoid, on_failure=lambda _, run: failed.append(run))
    except CommitError as error:
        (run,) = failed
        if spelling(bench, commit) in run.failures:
            _check_host(bench, head, avoid, error)
            bench.store.add_run(run)
            return run
        if spelling(bench, run.base or commit) in run.failures:
            return _alone(bench, head, run.failures)
        raise HostError(f"{error}\nThat did not happen again, so {tag} is not at fault.") from error


def _check_host(bench: Bench, head: Target, avoid: Collection[str], failure: CommitError) -> None:
    """The head's failure is its own only if another kernel boots now. A stored figure won't do."""
    for earlier in earlier_kernels(bench, head, avoid):
        try:
            bench.sampler.boot([earlier], bench.settings.scenarios[:1])
        except CommitError:
            continue
        return
    raise HostError(
        f"{failure}\nNo earlier tag builds and boots either, so this host may be at fault."
    ) from failure


def _alone(bench: Bench, head: Target, failures: dict[str, str]) -> Run:
    try:
        measured = bench.measurer.measure(head, bench.settings.scenarios)
    except CommitError:
        try:  # with no other kernel to try, a second failure is all the evidence there is
            measured = bench.measurer.measure(head, bench.settings.scenarios)
        except CommitError as error:
            return _without_verdict(bench, head.commit, {spelling(bench, head.commit): str(error)})
    return _without_verdict(bench, head.commit, failures, tuple(each.id for each in measured))


def _without_verdict(
    bench: Bench, commit: str, failures: dict[str, str], measured: tuple[str, ...] = ()
) -> Run:
    run = new_run(
        bench,
        "run",
        [spelling(bench, commit)],
        commits={commit: bench.repo.describe(commit)},
        measurement_ids=measured,
        failures=failures,
        notes=("No earlier tag can serve as a baseline.",) if measured else (),
    )
    bench.store.add_run(run)
    return run
