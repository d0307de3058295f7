"""Which groups of commits hold a step, given the differences measured so far.

A commit's figure is the sum of the steps of all commits that it contains. Commits that no
measurement tells apart form a group, so a measured difference is a signed sum over groups:

    differences = X @ steps + noise,    X[i, j] = (head i contains j) - (base i contains j)

Every group drifts a little, as code moves about. A few hold a real step, of unknown size. An
explanation is a set of such groups. With normal priors the sizes integrate out, and the differences
are normal with a covariance C to which each chosen group adds `size^2 x x'`. With P = inv(C),
s = x'Px and q = x'P differences, choosing one more group multiplies the likelihood by

    exp(q^2 / (2 (s + 1 / size^2))) / sqrt(1 + size^2 s)

so all extensions of an explanation are scored at once, and a beam keeps the likely ones.
"""

from dataclasses import dataclass

import numpy as np

from kbench.bisection.search.graph import Floats

_BEAM = 48
_MOST_STEPS = 14
_NEGLIGIBLE = 9.0  # drop explanations whose log likelihood is this far below the best


@dataclass(frozen=True)
class Posterior:
    chances: Floats  # of each explanation
    steps: Floats  # for each explanation and group, the expected step

    @property
    def likeliest(self) -> Floats:
        steps: Floats = self.steps[np.argmax(self.chances)]
        return steps


def explain(
    design: Floats, differences: Floats, noise: Floats, drift: Floats, odds: Floats, size: float
) -> Posterior:
    """`design` is X above; `noise` and `drift` are variances by difference and by group.

    `odds` are each group's prior odds of a real step, and `size` is how large such a step may be.
    """
    groups = design.shape[1]
    chosen = np.zeros((1, groups), dtype=np.bool_)
    scores = np.zeros(1)
    all_scores, all_steps = [], []
    best = 0.0
    for _ in range(min(_MOST_STEPS, groups) + 1):
        variances = drift + size**2 * chosen
        covariances = (design * variances[:, None, :]) @ design.T + np.diag(noise)
        solved = np.linalg.inv(covariances) @ design
        s, q = (solved * design).sum(axis=1), differences @ solved
        all_scores.append(scores)
        all_steps.append(variances * q)

        gain = np.log(odds) + q**2 / (2 * (s + size**-2)) - np.log1p(size**2 * s) / 2
        extended = np.where(chosen, -np.inf, scores[:, None] + gain)
        best = max(best, float(extended.max()))
        kept: dict[bytes, tuple[np.ndarray, float]] = {}
        for flat in np.argsort(-extended, axis=None, kind="stable").tolist():
            row, group = divmod(flat, groups)
            if len(kept) == _BEAM or extended[row, group] == -np.inf:
                break
            # Some poor explanations are kept too: one may be half of a good one.
            if extended[row, group] < best - _NEGLIGIBLE and len(kept) >= _BEAM // 4:
                break
            members = chosen[row].copy()
            members[group] = True
            kept.setdefault(members.tobytes(), (members, extended[row, group]))
        if not kept or extended.max() < best - _NEGLIGIBLE / 2:
            break
        chosen = np.array([members for members, _ in kept.values()])
        scores = np.array([score for _, score in kept.values()])

    score = np.concatenate(all_scores)
    chances = np.exp(score - score.max())
    return Posterior(chances / chances.sum(), np.concatenate(all_steps))
