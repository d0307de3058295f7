"""`kbench bisect`: the commits that are responsible for a change."""

from typing import Any, Literal

from msgspec.structs import replace

from kbench.core.errors import CommitError, HostError, KvmError, UsageError
from kbench.core.runs import Run, ScenarioResult
from kbench.measure.bench import Bench
from kbench.measure.failed_run import failed_run
from kbench.measure.run_record import new_run, spelling
from kbench.profiling.culprits import store_explained
from kbench.system import progress


def bisect(
    bench: Bench,
    good: str,
    bad: str,
    *,
    find: Literal["regression", "improvement"] = "regression",
    chase_small: bool = False,
    time_limit: float | None = None,
    kind: Literal["bisect", "ci"] = "bisect",
    results: list[ScenarioResult] | None = None,
) -> Run:
    """Search what is broken or moved as `find` says, and store the run.

    `results` are the comparison of the ends, if it has been made. `time_limit` is in seconds.
    """
    base, head = bench.resolver.target(good).commit, bench.resolver.target(bad).commit
    if base == head:
        raise UsageError(f"nothing to compare: both ends are {spelling(bench, head)}")
    if results is None and bench.repo.is_ancestor(head, base):
        raise UsageError(
            f"{bad} is an ancestor of {good}: give the older revision first, "
            "with --find improvement to search for a gain"
        )
    arguments = [spelling(bench, base), spelling(bench, head)]
    if find != "regression":
        arguments += ["--find", find]
    if chase_small:
        arguments.append("--chase-small")
    try:
        outcome = search(bench, base, head, find, chase_small, time_limit, results)
    except CommitError as error:
        if results is None:
            old, new = bench.resolver.target(good), bench.resolver.target(bad)
            failed = bisect_breakage(bench, failed_run(bench, old, new, error), time_limit)
            command = new_run(bench, kind, arguments).command
            error.run = replace(failed, kind=kind, command=command)
            bench.store.add_run(error.run)
        raise
    run = new_run(bench, kind, arguments, base=base, head=head, **outcome)
    if kind == "bisect":  # `ci` may find more culprits, and explains them all at its end
        return store_explained(bench, run)
    bench.store.add_run(run)
    return run


def bisect_breakage(bench: Bench, failed: Run, time_limit: float | None = None) -> Run:
    """A `failed_run`, with the commit that broke its head."""
    if not (failed.breakage and failed.base and failed.head):
        return failed
    ends = list(failed.scenarios)
    try:
        outcome = search(bench, failed.base, failed.head, "regression", False, time_limit, ends)
    except KvmError:
        raise
    except (HostError, UsageError) as error:  # that the head fails is news enough
        note = f"The search for the commit stopped: {str(error).splitlines()[0]}"
        progress.say(note)
        return replace(failed, notes=(*failed.notes, note))
    found = new_run(bench, failed.kind, [], base=failed.base, head=failed.head, **outcome)
    notes = tuple(dict.fromkeys(failed.notes + found.notes))
    found = replace(found, command=failed.command, baseline=failed.baseline)
    return replace(found, failures=failed.failures, notes=notes)


def search(
    bench: Bench,
    good: str,
    bad: str,
    find: Literal["regression", "improvement"],
    chase_small: bool,
    time_limit: float | None,
    results: list[ScenarioResult] | None,
) -> dict[str, Any]:
    """The fields of a run."""
    # The search needs NumPy, which a `ci` that finds no regression should not wait for.
    from kbench.bisection.driver import BisectRequest, find_culprits
    from kbench.bisection.tester import BenchTester

    request = BisectRequest(good, bad, find, chase_small, time_limit, bench.trust.trusts(bad))
    return vars(find_culprits(BenchTester(bench), request, results))
