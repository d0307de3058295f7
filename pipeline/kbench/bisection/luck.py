"""Whether a modelled change belongs to the commit, or to where things happened to lie."""

from contextlib import suppress

from kbench.bisection.evidence import Evidence
from kbench.bisection.journal import first_line
from kbench.core.errors import CommitError
from kbench.core.runs import Check, MetricResult, Outcome, unit_name
from kbench.measure.variations import Varied

_KEPT = 2 / 3  # a change at the threshold holds if this much of it recurs
_BEYOND_CHANCE = 4  # thresholds: a smaller change could recur by chance, so it is tried again
_GROSS = 20  # thresholds: far beyond any luck, if it is so in a sketch too


def by_layout(evidence: Evidence, parent: str, commit: str, change: MetricResult) -> Check | None:
    """None if the tester has nothing to vary."""
    parts: list[str] = []
    outcome: Outcome = "agrees"
    try:
        for varied in _glance(evidence, parent, commit, change) or evidence.varied(parent, commit):
            again = next((each for each in varied.metrics if each.name == change.name), None)
            if again is None:
                raise CommitError(f"no figure with {varied.conditions}")
            unit = unit_name(again, modelling=True)
            parts.append(f"{again.delta:+.{again.digits}f} {unit} with {varied.conditions}")
            kept = again.delta / change.delta
            if kept <= 0 or (again.verdict == "unchanged" and kept < _KEPT):
                outcome = "disagrees"
                break
            if kept >= _KEPT and again.in_thresholds >= _BEYOND_CHANCE:
                break
    except CommitError as error:
        outcome = "not run"
        parts.append(first_line(error))
    detail = f"{evidence.label}: {'; '.join(parts)}"
    return Check(name="layout", outcome=outcome, detail=detail) if parts else None


def _glance(evidence: Evidence, parent: str, commit: str, change: MetricResult) -> list[Varied]:
    """The short comparison, if that settles it."""
    if change.in_thresholds < _GROSS:
        return []
    with suppress(CommitError):
        return [
            varied
            for varied in evidence.varied(parent, commit, glance=True)
            for again in varied.metrics
            if (again.name, again.verdict) == (change.name, change.verdict)
            and again.in_thresholds >= _GROSS
        ]
    return []


def by_clock(evidence: Evidence, parent: str, commit: str, change: MetricResult) -> Check | None:
    """None for a metric that is counted, and if no measured meter is wanted."""
    timing = evidence.timed(parent, commit, change) if change.modelled else None
    if timing is None:
        return None
    if timing.interval is None:
        return Check(name="measured", outcome="not run", detail=f"{evidence.label}: {timing.lack}")
    low, high = timing.interval
    form = f"+.{change.digits}f"
    detail = (
        f"{evidence.label}: {timing.delta:{form}} {change.unit} under {timing.meter} "
        f"({low:{form}} to {high:{form}}, in {timing.pairs} pairs), "
        f"against {change.delta:{form}} {unit_name(change, modelling=True)}"
    )
    least, most = (low, high) if change.delta > 0 else (-high, -low)
    if most < change.threshold:
        return Check(name="measured", outcome="disagrees", detail=detail)
    if least > 0:
        return Check(name="measured", outcome="agrees", detail=detail)
    return Check(name="measured", outcome="not run", detail=f"{detail}, which leaves it open")
