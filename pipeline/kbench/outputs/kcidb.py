"""Measurements in the schema of KCIDB, KernelCI's database."""

import re
from collections.abc import Iterable, Sequence

from kbench import catalog
from kbench.compare.run import for_the_change
from kbench.core.figures import median_of
from kbench.core.grouping import grouped
from kbench.core.machines import NATIVE, UML
from kbench.core.metrics import TIME, Metric, with_own
from kbench.core.runs import Run, Verdict
from kbench.outputs import coverage, document, words
from kbench.outputs.blocks import one_line
from kbench.outputs.points import Result
from kbench.system.files import digest

_Object = dict[str, object]

_VERSION = {"major": 5, "minor": 3}
_FIGURE_STATUS = {"ok": "DONE", "broken": "FAIL", "unavailable": "SKIP"}
_VERDICT_STATUS: dict[Verdict, str] = {
    "broken": "FAIL",
    "regression": "FAIL",
    "inconclusive": "DONE",
    "improvement": "PASS",
    "unchanged": "PASS",
    "untested": "SKIP",
    "unavailable": "SKIP",
}


def render(results: Iterable[Result], run: Run | None = None, origin: str = "kbench") -> str:
    """Each metric of each measurement is a test. Those of the run's head carry its verdicts."""
    mails = {patch.commit: patch.message_id for patch in run.patches} if run else {}
    results = list(results)
    # In the history, a commit's trusted figures take the place of its untrusted ones.
    trusted = set() if run else {r.commit for r in results if not r.kernel.untrusted}
    results = [r for r in results if not (r.kernel.untrusted and r.commit in trusted)]
    builds: dict[str, _Object] = {}
    tests: dict[str, _Object] = {}
    for r in results:
        checkout = f"{origin}:{r.commit}"
        build = f"{origin}:{digest(r.commit, r.kernel.config_hash, r.kernel.compiler, r.variant)}"
        builds[build] = {"checkout_id": checkout, **_build(r)}
        for metric in with_own(catalog.metrics().values(), r.own_metrics):
            if metric.name == TIME or metric.name in r.metrics:
                test = _test(r, metric, run)
                tests[f"{origin}:{r.id}{_suffix(metric)}"] = {"build_id": build, **test}
    checkouts = {
        f"{origin}:{commit}": _checkout(found, mails.get(commit, ""))
        for commit, found in grouped((r.commit, r) for r in results).items()
    }
    lists = {
        name: [{"id": id, "origin": origin, **fields} for id, fields in objects.items()]
        for name, objects in (("checkouts", checkouts), ("builds", builds), ("tests", tests))
    }
    return document.encode({"version": _VERSION, **lists})


def _checkout(results: Sequence[Result], message_id: str) -> _Object:
    """Describe one commit, which may have been tagged or pushed between its measurements."""
    results = sorted(results, key=lambda result: result.created)
    latest_first = [result.provenance for result in reversed(results)]
    source = max(latest_first, key=lambda p: (bool(p.base), bool(p.branch), bool(p.url)))
    label = one_line(next((result.label for result in reversed(results) if result.label), ""))
    commit = source.base or results[0].commit
    mail = re.fullmatch(r"<?([^<>@\s\0]+@[^<>@\s\0]+)>?", message_id)
    on_branch = not (source.base or all(result.kernel.untrusted for result in results))
    optional = {
        "git_commit_hash": commit if len(commit) == 40 else "",  # the schema knows SHA-1 only
        "git_commit_name": label,
        "git_commit_tags": label and [label],
        "git_repository_url": source.url,
        # The dashboard ignores patchset_hash, and would show a series as the state of the branch.
        "git_repository_branch": one_line(source.branch) if on_branch else "",
        "tree_name": source.url and _tree_name(source.url),
        "message_id": mail and mail[1],
    }
    return {
        "comment": one_line(results[0].subject),
        "valid": True,
        "start_time": results[0].created.isoformat(),
        "patchset_hash": source.patchset_hash,
        **{key: value for key, value in optional.items() if value},
    }


def _tree_name(url: str) -> str:
    """Name the tree as kernel developers do: net-next, stable, mainline."""
    *_, owner, name = url.removesuffix(".git").split("/")
    return name if name != "linux" else "mainline" if owner == "torvalds" else owner


def _build(result: Result) -> _Object:
    return {
        "architecture": (UML if result.meter == "uml" else NATIVE).arch,
        "compiler": one_line(result.kernel.compiler),
        "config_name": one_line(f"kbench-{result.variant}"),
        "start_time": result.created.isoformat(),
        "status": "PASS",
    }


def _suffix(metric: Metric) -> str:
    return "" if metric.name == TIME else f".{metric.name}"


def _verdict(result: Result, metric: Metric, run: Run) -> Verdict | None:
    judged = next((each for each in run.scenarios if each.head_measurement == result.id), None)
    if not judged:
        return None
    return for_the_change(run.verdict, (judged.metric(metric.name) or judged).verdict)


def _test(result: Result, metric: Metric, run: Run | None) -> _Object:
    verdict = _verdict(result, metric, run) if run else None
    table = words.table_source(result.workload.source)
    comment = words.METERS[result.meter] + (f" The routing table is {table}." if table else "")
    if run and verdict and (summary := coverage.summary(run)):
        comment = f"{verdict.capitalize()}: {summary}. {comment}"
    test: _Object = {
        "path": f"kbench.{result.meter}.{result.scenario.replace('.', '_')}{_suffix(metric)}",
        "status": _VERDICT_STATUS[verdict] if verdict else _FIGURE_STATUS[result.status],
        "start_time": result.created.isoformat(),
        "comment": one_line(comment),
        "environment": {"comment": one_line(f"{result.host.runner} on {result.host.cpu}")},
        "misc": {"mad_ns": result.mad_ns, "routes": result.routes, "verdict": verdict}
        | ({"untrusted": True} if result.kernel.untrusted else {}),
    }
    if result.stale:
        return test | {"status": "SKIP", "comment": f"Set aside, since {words.STALE}."}
    if (value := median_of(result, metric.name)) is not None:
        test["number"] = {"value": value, "unit": metric.unit}
    return test
