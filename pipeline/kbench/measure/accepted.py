"""How far `[[accept]]` moves a baseline: by what the accepted commits still cost the head."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache

from kbench.core.errors import CommitError
from kbench.core.ledger import Amount, Gauge, amount_of, balance
from kbench.core.metrics import Metric
from kbench.core.runs import ScenarioResult
from kbench.source.hunks import patch_ids
from kbench.source.repository import Repository
from kbench.source.reverts import undo
from kbench.source.rewrites import Lines, why_in_doubt
from kbench.system import progress
from kbench.system.settings import Accept

_DETOUR = 8  # commits or files to try, where the accepted one cannot be measured against its parent

Compare = Callable[[str, str, str], ScenarioResult]  # two commits, in the scenario of that name


@dataclass(frozen=True)
class Allowance:
    """The two differ if the cost is in doubt, as next to commits that cannot be measured."""

    least: float = 0.0
    most: float = 0.0


def allowances(
    repo: Repository,
    accepts: Sequence[Accept],
    metrics: Sequence[Metric],
    ends: tuple[str, str],
    compare: Compare,
) -> dict[tuple[str, str], Allowance]:
    """By scenario and metric, as a size in the direction that is worse."""

    @cache
    def compared(old: str, new: str, scenario: str) -> ScenarioResult | None:
        try:
            return compare(old, new, scenario)
        except CommitError:
            return None

    def gauge_of(scenario: str, metric: Metric) -> Gauge:
        def gauge(old: str, new: str) -> Amount | None:
            result = compared(old, new, scenario)
            return amount_of(result.metric(metric.name) if result else None, worse(metric))

        return gauge

    found, by_name = {}, {metric.name: metric for metric in metrics}
    for (scenario, name), commits in _spanned(repo, accepts, *ends).items():
        if metric := by_name.get(name):
            costs = _Costs(repo, gauge_of(scenario, metric), *ends)
            parts = [costs.added(commit) for commit in _distinct(repo, commits)]
            found[scenario, name] = Allowance(
                sum(part.least for part in parts), sum(part.most for part in parts)
            )
    return found


def worse(metric: Metric) -> int:
    """The sign of a regression."""
    return 1 if metric.better == "lower" else -1


def _spanned(
    repo: Repository, accepts: Sequence[Accept], base: str, head: str
) -> dict[tuple[str, str], list[str]]:
    """The accepted commits of base..head, by scenario and metric."""
    if accepts:
        repo.need_range(base, head)
    found: dict[tuple[str, str], list[str]] = {}
    for accept in accepts:
        repo.refuse_ambiguous(accept.commit)
        commit = repo.find(accept.commit)
        if commit is None:
            progress.say(f"the accepted commit {accept.commit} is not in this repository")
        elif repo.is_ancestor(commit, head) and not repo.is_ancestor(commit, base):
            found.setdefault((accept.scenario, accept.metric), []).append(commit)
    return found


def _distinct(repo: Repository, commits: Iterable[str]) -> list[str]:
    """Count no cost twice: leave out what an accepted merge brings in, and copies of a patch."""
    parent = {commit: each[0] for commit in commits if (each := repo.parents(commit))}
    if len(parent) < 2:
        return list(parent)
    ids = dict(zip(parent, patch_ids(repo, [(p, c) for c, p in parent.items()]), strict=True))

    def counted_with(commit: str, other: str) -> bool:
        if repo.is_ancestor(commit, other):
            return not repo.is_ancestor(commit, parent[other])
        return ids[commit] == ids[other] and commit > other and not repo.is_ancestor(other, commit)

    return [c for c in parent if not any(counted_with(c, other) for other in parent if other != c)]


@dataclass(frozen=True)
class _Costs:
    repo: Repository
    gauge: Gauge
    base: str
    head: str

    def added(self, commit: str) -> Allowance:
        """What the commit costs the head, less what the same patch costs the base."""
        parent = self.repo.parents(commit)[0]
        lines = Lines(self.repo, parent, commit)
        cost = self._left(parent, commit, lines, self.head)
        if not cost.most:
            return cost
        if (reverted := self._by_revert(parent, commit, self.base)) and reverted.size:
            shared = Allowance(reverted.size, reverted.size)
        else:
            copies = (
                self._left(*copy, Lines(self.repo, *copy), self.base)
                for copy in lines.copies(self.base)
            )
            shared = max(copies, key=lambda each: each.most, default=Allowance())
        return Allowance(max(cost.least - shared.most, 0.0), max(cost.most - shared.least, 0.0))

    def _left(self, parent: str, commit: str, lines: Lines, end: str) -> Allowance:
        own = self.gauge(parent, commit)
        if own and own.size <= 0:
            return Allowance()
        reverted = self._by_revert(parent, commit, end) if commit != end or not own else None
        if known := own or reverted:
            least = most = min(known.size, (reverted or known).size)
        else:
            least, most = self._bounds(parent, commit, lines, end)
        if not most:
            return Allowance()
        cost = known or Amount(most)
        rest = balance(
            commit, cost, lines.later(end), lambda: lines.earlier(self.base, end), self._news
        )
        taken = cost.size - rest.left if rest.menders else 0.0
        if commit != end and why_in_doubt(lines, rest.unmeasured, reverted=bool(reverted)):
            least = 0.0
        least = min(least, rest.left) if known else max(least - taken, 0.0)
        return Allowance(least, min(most, rest.left + rest.guessed))

    def _news(self, old: str, new: str) -> Amount | None:
        """A gain that the base has too, under another id, mends nothing."""
        step = self.gauge(old, new)
        if step and step.size < -step.threshold and self.repo.parents(new) == [old]:
            for copy in Lines(self.repo, old, new).copies(self.base):
                theirs = self.gauge(*copy)
                if theirs and abs(theirs.size - step.size) <= step.threshold + step.error:
                    return replace(step, size=0.0)
        return step

    def _by_revert(self, parent: str, commit: str, end: str) -> Amount | None:
        reverted = undo(self.repo, parent, commit, end)
        if reverted is None:
            return None
        cost = Amount(0.0) if reverted == end else self.gauge(reverted, end)
        return cost and replace(cost, size=max(cost.size, 0.0))

    def _bounds(self, parent: str, commit: str, lines: Lines, end: str) -> tuple[float, float]:
        """At most the step across the stretch that fails. At least what undoing a part gives."""
        repo = self.repo
        back = repo.git("rev-list", "--first-parent", f"-{_DETOUR}", parent, "--").split()
        span = "--ancestry-path", "--topo-order", "--reverse", end, f"^{commit}", "--"
        forth = [commit, *repo.git("rev-list", *span).split()[:_DETOUR]]
        before = next((each for each in back if self.gauge(each, end)), self.base)
        after = next((each for each in forth if self.gauge(before, each)), end)
        across = self.gauge(before, after)
        if across is None:
            return 0.0, math.inf
        most = max(across.size, 0.0)
        if after != commit:
            return 0.0, most
        if len(lines.paths) == 1 and lines.are_all_since(before):
            return most, most
        for kept in lines.paths[:_DETOUR]:  # one of them mends the build
            others = [path for path in lines.paths if path != kept]
            partial = others and undo(repo, parent, commit, commit, others)
            if partial and (cost := self.gauge(partial, commit)):
                return max(cost.size, 0.0), max(cost.size, most)
        return 0.0, most
