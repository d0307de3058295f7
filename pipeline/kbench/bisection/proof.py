"""The checks that a commit must pass before it is named."""

from typing import Literal

from kbench.bisection.evidence import Evidence
from kbench.bisection.journal import first_line
from kbench.core.errors import CommitError
from kbench.core.runs import Check, MetricResult, ScenarioResult, unit_name

Name = Literal["parent", "revert", "alignment"]


def against_parents(evidence: Evidence, results: list[ScenarioResult]) -> Check:
    """Report the comparisons by which the search found a commit guilty."""
    parts = [_change(evidence, result) for result in results]
    if len(parts) > 1:
        parts = [f"{part} against parent {number}" for number, part in enumerate(parts, 1)]
    return Check(name="parent", outcome="agrees", detail=f"{evidence.label}: {', '.join(parts)}")


def by_revert(evidence: Evidence, reverted: str | None, bad: str) -> Check:
    return revert_and_change(evidence, reverted, bad)[0]


def revert_and_change(
    evidence: Evidence, reverted: str | None, bad: str
) -> tuple[Check, MetricResult | None]:
    """The check, and what the commit does to the bad end."""
    if reverted is None:
        detail = f"{evidence.label}: the revert does not apply to the bad end"
        return Check(name="revert", outcome="not run", detail=detail), None
    title = "proof: reverting it on the bad end"
    return _check("revert", evidence, reverted, bad, title, "with it on the bad end")


def by_alignment(evidence: Evidence, parent: str, commit: str) -> Check:
    title = "proof: rebuilding both with another function alignment"
    return _check("alignment", evidence, parent, commit, title, "with another alignment")[0]


def _check(
    name: Name, evidence: Evidence, base: str, head: str, title: str, how: str
) -> tuple[Check, MetricResult | None]:
    label = evidence.label
    try:
        result = evidence.compare(base, head, title, align=name == "alignment")
    except CommitError as error:
        return Check(name=name, outcome="not run", detail=f"{label}: {first_line(error)}"), None
    change = result.metric(evidence.metric)
    if change is None or change.verdict == "inconclusive":
        why = f"was {(change or result).verdict}" if change or not result.metrics else "lacks it"
        return Check(name=name, outcome="not run", detail=f"{label}: the comparison {why}"), None
    return Check(
        name=name,
        outcome="agrees" if change.verdict == evidence.whole.verdict else "disagrees",
        detail=f"{label}: {_change(evidence, result)} {how}",
    ), change


def _change(evidence: Evidence, result: ScenarioResult) -> str:
    if (change := result.metric(evidence.metric)) is None:
        return "no figure"
    return (
        f"{change.delta:+.{change.digits}f} {unit_name(change, modelling=evidence.deterministic)}"
    )
