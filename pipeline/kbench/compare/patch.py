"""The verdict on one patch of a series, which answers only for what it changed itself."""

from collections.abc import Sequence

from msgspec.structs import replace

from kbench.compare.run import first_breakage, needs_search, run_verdict
from kbench.core.records import Measurement
from kbench.core.runs import Patch, ScenarioResult, Search


def judge_patch(patch: Patch, results: Sequence[ScenarioResult], *, alone: bool) -> Patch:
    """Unless it was measured `alone`, a patch before it may be at fault, so it is not accused."""
    patch = replace(patch, verdict=run_verdict(results), scenarios=tuple(results))
    if alone:
        return replace(patch, breakage=first_breakage(results))
    patch = replace(patch, detail="with the patches before it that cannot be measured")
    return replace(patch, verdict="inconclusive") if needs_search(results) else patch


def failed_patch(patch: Patch, results: Sequence[ScenarioResult], *, alone: bool) -> Patch:
    """Judge a patch whose comparison failed. `results` is empty unless its parent works."""
    patch = replace(patch, verdict="unavailable")
    if alone:
        return replace(patch, breakage=first_breakage(results))
    return replace(patch, detail="it cannot be measured, nor can the patch before it")


def after_proof(patch: Patch, results: Sequence[ScenarioResult], search: Search) -> Patch:
    """Judge again after a search of this one commit, which returned these `results`."""
    culprit, sensitive = next(iter(search.culprits), None), next(iter(search.sensitive), None)
    patch = replace(patch, culprit=culprit, sensitive=sensitive)
    if not patch.scenarios:  # it does not build or boot, whatever the search found
        return patch
    patch = judge_patch(patch, results, alone=True)
    if needs_search(results) and not culprit:
        detail = "a second test did not agree"
        return replace(patch, verdict="inconclusive", detail=detail, breakage=None)
    return patch


def without_old_fault(result: ScenarioResult, parent: Measurement | None) -> ScenarioResult:
    """Wrong answers count against the patch that brought them, and not against those after it."""
    if result.verdict == "broken" and parent and parent.status == "broken":
        return replace(result, verdict="unavailable", note="its parent gives wrong answers too")
    return result
