"""Tests whether a modelled change is an accident of where the data lies.

The model repeats exactly, and so does such an accident. So the two kernels are modelled again,
with another seed and other caches.
"""

from collections.abc import Callable
from contextlib import suppress

from kbench.compare import proof
from kbench.compare.layout import beyond_accepted
from kbench.core.errors import CommitError, first_line
from kbench.core.runs import MetricResult, Outcome, unit_name
from kbench.measure.variations import SHORT_BOOT, VARIATIONS, Variation, Varied


def under_other_layouts(
    change: MetricResult, vary: Callable[[Variation], Varied]
) -> tuple[Outcome, str]:
    """Return whether the change recurs, and what was seen. `vary` models the two kernels."""
    own = beyond_accepted(change, change)

    def repeat(variation: Variation) -> tuple[MetricResult, str]:
        varied = vary(variation)
        again = next((each for each in varied.metrics if each.name == change.name), None)
        if again is None:
            raise CommitError(f"no figure with {varied.conditions}")
        size = f"{again.delta:+.{again.digits}f} {unit_name(again, modelling=True)}"
        return beyond_accepted(change, again), f"{size} with {varied.conditions}"

    if proof.is_huge(own):  # then a short boot may be enough
        with suppress(CommitError):
            again, words = repeat(SHORT_BOOT)
            if proof.is_huge(again) and proof.judge_repeat(own, again) == "agrees":
                return "agrees", words
    parts, outcome = [], None
    for variation in VARIATIONS:
        try:
            again, words = repeat(variation)
            outcome = proof.judge_other_layout(own, again)
        except CommitError as error:
            words, outcome = first_line(error), "not run"
        parts.append(words)
        if outcome:
            break
    return outcome or "agrees", "; ".join(parts)
