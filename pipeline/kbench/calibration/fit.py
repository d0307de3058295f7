"""Fits each event's cost to the measured times, and tests whether the fit beats the default."""

from collections.abc import Collection, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from kbench.model.profile import OVERLAPPING, STALLS, CpuProfile

FitOutcome = Literal["fitted", "default", "inconclusive"]

MOST_NOISE = 0.1  # as a fraction of a scenario's time

# There are hardly more scenarios than costs, so the fit is pulled towards the first guess.
_PULL = 0.02
_STEPS, _RATE = 5000, 0.05  # of the gradient descent
_RESAMPLES = 2000
_CONFIDENCE = 0.95


class FitAssessment(NamedTuple):
    """An error of 0.5 means off by a factor of 1.5 either way, in the scenarios' geometric mean."""

    outcome: FitOutcome
    default_error: float
    fitted_error: float
    noise: float  # the uncertainty of the measured times, on the same scale


def shares(events: Mapping[str, float], costs: Mapping[str, float]) -> NDArray[np.float64]:
    """Return each event's fraction of the time. Assume that all kinds of stall overlap equally."""
    whole = {name: events[name] * cost for name, cost in costs.items()}
    exposed = events[STALLS] / (sum(whole[name] for name in OVERLAPPING) or 1)
    parts = np.array([ns * (exposed if name in OVERLAPPING else 1) for name, ns in whole.items()])
    return np.asarray(parts / parts.sum())


def fit(
    guess: CpuProfile, parts: Sequence[NDArray[np.float64]], timed: Sequence[float]
) -> CpuProfile:
    """Scale the costs of `guess`. `parts` has the ns that each event adds to each scenario."""
    logs, table = np.zeros(len(guess.costs)), np.array(parts)
    for _ in range(_STEPS):
        scaled = table * np.exp(logs)
        totals = scaled.sum(axis=1)
        logs -= _RATE * (np.log(totals / timed) @ (scaled / totals[:, None]) + _PULL * logs)
    costs = zip(guess.costs.items(), np.exp(logs).tolist(), strict=True)
    return structs.replace(guess, costs={name: round(ns * k, 3) for (name, ns), k in costs})


def assess(
    boots: Collection[Sequence[float]], default: Sequence[float], fitted: Sequence[float]
) -> FitAssessment:
    """`boots` has each scenario's measured times. The fit must win in 95% of bootstrap samples."""
    times = np.log(np.array(boots))
    picks = np.random.default_rng(0).integers(times.shape[1], size=(_RESAMPLES, times.shape[1]))
    centre, resampled = np.median(times, axis=1), np.median(times[:, picks], axis=2).T

    def error(logs: NDArray[np.float64], truth: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.asarray(np.expm1(np.abs(logs - truth).mean(axis=-1)))

    old, new = np.log(default), np.log(fitted)
    noise = float(np.quantile(error(resampled, centre), _CONFIDENCE))
    wins = np.mean(error(new, resampled) < error(old, resampled)) >= _CONFIDENCE
    outcome: FitOutcome = "inconclusive" if noise > MOST_NOISE else "fitted" if wins else "default"
    return FitAssessment(outcome, float(error(old, centre)), float(error(new, centre)), noise)
