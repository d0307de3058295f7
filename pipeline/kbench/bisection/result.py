"""All bisections of a range, put together as the fields of a run."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import asdict

from kbench.bisection.base import Bisection, Finding
from kbench.compare.scenario import in_doubt
from kbench.core.metrics import key
from kbench.core.runs import Culprit, ScenarioResult, Search, Sensitive, Step, times
from kbench.source.repository import Repository


@dataclass(frozen=True)
class BisectResult(Search):
    scenarios: tuple[ScenarioResult, ...]
    notes: tuple[str, ...] = ()


def culprits(repo: Repository, bisections: Sequence[Bisection]) -> tuple[Culprit, ...]:
    by_commit: dict[str, list[tuple[Bisection, Finding]]] = {}
    for each in bisections:
        for finding in each.findings:
            by_commit.setdefault(each.graph.ids[finding.commit], []).append((each, finding))

    named = []
    for commit, cases in by_commit.items():
        checks = tuple(check for _, finding in cases for check in finding.checks)
        moved = {key(each.scenario, each.metric): found for each, found in cases if each.metric}
        deltas = {name: round(found.delta or 0.0, 3) for name, found in moved.items()}
        shares = {name: round(found.share, 3) for name, found in moved.items()}
        carried = {name: round(f.carried, 3) for name, f in moved.items() if f.carried is not None}
        doubts = tuple(f"{each.label}: {found.doubt}" for each, found in cases if found.doubt)
        named.append(
            Culprit(
                **asdict(repo.describe(commit)),
                scenarios=tuple(dict.fromkeys(each.scenario for each, _ in cases)),
                verified=not doubts and all(check.outcome != "disagrees" for check in checks),
                deltas=deltas,
                shares=shares,
                carried=carried,
                doubts=doubts,
                delta_ns=times(deltas),
                share=times(shares),
                checks=checks,
                functions=cases[0][1].against_parent.functions,
            )
        )
    return tuple(named)


def sensitive(repo: Repository, bisections: Sequence[Bisection]) -> tuple[Sensitive, ...]:
    by_commit: dict[str, dict[str, Finding]] = {}
    for each in bisections:
        for finding in each.sensitive:
            name = key(each.scenario, each.metric or "")
            by_commit.setdefault(each.graph.ids[finding.commit], {})[name] = finding
    return tuple(
        Sensitive(
            **asdict(repo.describe(commit)),
            deltas={name: round(found.delta or 0.0, 3) for name, found in cases.items()},
            checks=tuple(check for found in cases.values() for check in found.checks),
        )
        for commit, cases in by_commit.items()
    )


def without_luck(ends: ScenarioResult, bisections: Sequence[Bisection]) -> ScenarioResult:
    """A change that is all luck is no regression. Nor is it known to be none on a real CPU."""
    lucky = {each.metric for each in bisections if each.scenario == ends.name and each.all_luck}
    note = "its change is sensitive to layout, so the model cannot judge it: try a measured meter"
    return in_doubt(ends, list(filter(None, lucky)), note)


def candidates(bisections: Sequence[Bisection]) -> tuple[str, ...]:
    numbers = sorted({commit for each in bisections for commit in each.candidates})
    return tuple(bisections[0].graph.ids[number] for number in numbers)


def steps(repo: Repository, bisections: Sequence[Bisection]) -> tuple[Step, ...]:
    found = []
    for commit in dict.fromkeys(commit for each in bisections for commit in each.tested):
        measured = [each for each in bisections if each.tested.get(commit) == ""]
        bad = any(each.is_bad(commit) for each in measured)
        figures = {
            key(each.scenario, each.metric): figure
            for each in measured
            if each.metric and (figure := each.figure(commit)) is not None
        }
        reasons = (reason for each in bisections if (reason := each.tested.get(commit)))
        found.append(
            Step(
                **asdict(repo.describe(bisections[0].graph.ids[commit])),
                outcome="bad" if bad else "good" if measured else "skip",
                figures=figures,
                figures_ns=times(figures),
                detail="" if measured else next(reasons),
            )
        )
    return tuple(found)


def bisect_log(bisections: Sequence[Bisection]) -> str:
    """A log for `git bisect replay`.

    Git knows one culprit and two levels. So the log follows the first step that was found, and a
    tested commit is bad if it contains that step.
    """
    followed = min(bisections, key=lambda each: (not each.findings, not each.candidates))
    graph = followed.graph
    step = next(iter([finding.commit for finding in followed.findings] + followed.candidates), None)
    lines = [
        f"# kbench bisect, following {followed.label}",
        "git bisect start",
        f"git bisect bad {graph.ids[graph.bad]}",
        f"git bisect good {graph.ids[graph.good]}",
    ]
    earliest = graph.bad
    for commit, failure in followed.tested.items():
        bad = followed.is_bad(commit)
        if bad is None or (failure and step is None):
            lines.append(f"git bisect skip {graph.ids[commit]}")
        elif not (bad if step is None else graph.contained(commit)[step]):
            lines.append(f"git bisect good {graph.ids[commit]}")
        elif commit < earliest:  # git keeps only the last bad commit
            earliest = commit
            lines.append(f"git bisect bad {graph.ids[commit]}")
        else:
            lines.append(f"# also bad: {graph.ids[commit]}")
    return "\n".join(lines) + "\n"
