"""The search for a change of one metric: each test is measured and each suspect is proved."""

from collections.abc import Collection
from dataclasses import replace

from kbench.bisection import luck, proof
from kbench.bisection.base import Bisection, Finding
from kbench.bisection.evidence import Evidence
from kbench.bisection.fate import Fate, follow
from kbench.bisection.journal import Journal, first_line
from kbench.bisection.search.remainder import remainders
from kbench.bisection.search.strategy import Prove, Search, Test
from kbench.core.errors import CommitError
from kbench.core.ledger import Amount, Rewrite, amount_of, own_step
from kbench.core.metrics import TIME
from kbench.core.runs import MetricResult, ScenarioResult, SmallStep, Unexplained
from kbench.source.repository import Repository
from kbench.source.reverts import revert
from kbench.system import progress


class MetricBisection(Bisection):
    def __init__(
        self,
        repo: Repository,
        journal: Journal,
        evidence: Evidence,
        search: Search,
        proved: Collection[int] = (),
        far: bool = False,
    ) -> None:
        """`proved` are the commits that another metric has shown to be more than luck.

        In a `far` range, a build of another commit takes far longer than that of one file.
        """
        super().__init__(repo, journal, search.graph, evidence.scenario.name, evidence.metric)
        self.evidence = evidence
        self.search = search
        self._proved = proved
        self._far = far
        self._gauged: dict[tuple[str, str], Amount | None] = {}
        self._followed: set[int] = set()

    def run(self) -> None:
        while (action := self.search.next()) is not None or self._follow_accepted():
            if isinstance(action, Test):
                self._test(action)
            elif action:
                self._prove(action)
        if self.search.gave_up:
            self.notes.append(
                f"{self.label}: the search gave up after {self.search.goal.patience} pairs of "
                "boots that singled out no commit. Try a quieter host, or --meter model."
            )

    @property
    def candidates(self) -> list[int]:
        return self.search.candidates

    def leads(self) -> list[int]:
        return self.search.leads()

    def is_bad(self, tested: int) -> bool | None:
        return self.search.is_bad(tested) if tested in self.search.belief.contents else None

    def figure(self, tested: int) -> float:
        return round(self.evidence.whole.base + self.search.belief.level(tested), 3)

    def small_steps(self) -> list[SmallStep]:
        metric, ids = self.evidence.metric, self.graph.ids
        return [
            SmallStep(
                scenario=self.scenario,
                metric=metric,
                base=self.repo.describe(ids[rest.base]),
                head=self.repo.describe(ids[rest.head]),
                delta=(delta := round(rest.delta, 1)),  # a fit, good to about a thousandth
                delta_ns=delta if metric == TIME else 0.0,
            )
            for rest in remainders(self.search)
        ]

    def unexplained(self) -> Unexplained | None:
        share = 1 - sum(finding.share for finding in self.findings)
        if not round(share, 3):
            return None
        delta = round(self.search.sign * self.search.whole * share, 3)
        metric = self.evidence.metric
        return Unexplained(
            scenario=self.scenario, metric=metric, delta=delta, share=round(share, 3)
        )

    def _test(self, test: Test, title: str = "") -> None:
        search = self.search
        title = title or self._step_title(test.commit, search.suspects_left(), search.steps_left())
        try:
            search.record(self.evidence.test(test.commit, test.pairs, title))
            self.tested.setdefault(test.commit, "")
        except CommitError as error:
            self._skip(test.commit, first_line(error))

    def _prove(self, action: Prove) -> None:
        search, evidence, graph = self.search, self.evidence, self.graph
        parents = graph.parents[action.commit]
        commit = graph.ids[action.commit]
        title = f"proof: comparing {self._name(action.commit)} with its parent"
        try:
            results = [evidence.compare(graph.ids[p], commit, title, explain=True) for p in parents]
        except CommitError as error:
            self._skip(action.commit, first_line(error))
            return
        changes = [result.metric(evidence.metric) for result in results]
        for parent, result, change in zip(parents, results, changes, strict=True):
            if change and not search.deterministic:
                search.record(evidence.summary(parent, action.commit, result, len(result.metrics)))
        moved = [bool(change and change.verdict == evidence.whole.verdict) for change in changes]
        if len(parents) > 1 and any(moved) and self._only_joins(action.commit, all(moved)):
            moved = [False] * len(moved)
        if search.conclude(action.commit, moved):
            self._accuse(action.commit, results, moved.index(True))

    def _only_joins(self, merge: int, worse_than_all: bool) -> bool:
        """Whether a merge adds nothing to its branches, though the sum of their steps says so."""
        graph, ids = self.graph, self.graph.ids
        if not worse_than_all and revert(self.repo, ids[merge], ids[merge]) == ids[merge]:
            return True
        first, *others = graph.parents[merge]
        has, before = graph.contained(merge), graph.contained(first)
        if not any(has[a] and has[b] and before[a] != before[b] for a, b in graph.twins.items()):
            return False
        # A patch on both sides is counted once. If one side has mended it, the other brings it.
        starts = [(graph.merge_base(first, tip), tip) for tip in others]
        branches = tuple((ids[start], ids[tip]) for start, tip in starts if start is not None)
        own = own_step(Rewrite(ids[merge], ids[first], False, branches=branches), self._gauge)
        return own is None or abs(own.size) <= own.threshold + own.error

    def _accuse(self, number: int, results: list[ScenarioResult], side: int) -> None:
        """The commit is a step. It is named for as much of that as lies between the ends."""
        search, evidence, graph = self.search, self.evidence, self.graph
        commit, parents = graph.ids[number], graph.parents[number]
        change = results[side].metric(evidence.metric)
        assert change is not None
        delta = change.delta if len(parents) == 1 else search.step(number)
        error = (amount_of(change, search.sign) or Amount(0.0)).error
        cost = Amount(search.sign * delta, error, change.threshold)

        fate = self._fate(number, cost)
        shared = self._shared(number, cost) if fate.left and len(parents) == 1 else 0.0
        carried = fate.left - shared
        if not fate.left or (shared and carried <= change.threshold + error):
            why = "both ends have its patch" if fate.left else "the bad end no longer has its cost"
            by = f" after {self._name(graph.number[fate.mender])}" if fate.mender else ""
            self.notes.append(
                f"{self.label}: {self._name(number)} moved the figure, "
                f"but {why}{'' if fate.left else by}."
            )
            search.acquit(number)
            return
        checks = [proof.against_parents(evidence, results), fate.check]
        if (
            evidence.whole.modelled and not search.deterministic
        ):  # only the CPU minds where code lies
            checks.append(proof.by_alignment(evidence, graph.ids[parents[side]], commit))
        share, signed = carried / search.whole, search.sign * carried
        finding = Finding(number, delta, results[side], tuple(checks), share, signed, fate.doubt)
        if number not in self._proved:
            finding = self._tested_for_luck(finding, graph.ids[parents[side]], change)
        if finding.layout == "disagrees":
            self.sensitive.append(finding)
            progress.say(f"{self.label}: the step at {self._name(number)} is sensitive to layout")
        else:
            self.findings.append(finding)
            progress.say(f"{self.label}: found {self._name(number)}")

    def _tested_for_luck(self, finding: Finding, parent: str, change: MetricResult) -> Finding:
        sides = parent, self.graph.ids[finding.commit]
        if (layout := luck.by_layout(self.evidence, *sides, change)) is None:
            return finding
        clock = layout.outcome == "agrees" and luck.by_clock(self.evidence, *sides, change)
        untested = "it could not be tested for luck" if layout.outcome == "not run" else ""
        checks = (*finding.checks, layout, *([clock] if clock else []))
        return replace(finding, checks=checks, doubt=finding.doubt or untested)

    @property
    def all_luck(self) -> bool:
        """Whether nothing is left of the change without the steps that are sensitive to layout."""
        if not self.sensitive or self.findings or self.candidates:
            return False
        rest = self.search.whole * (1 - sum(each.share for each in self.sensitive))
        return rest <= self.search.goal.threshold

    def _fate(self, commit: int, cost: Amount) -> Fate:
        return follow(self.repo, self.evidence, self.search, commit, cost, self._news, self._far)

    def _shared(self, number: int, cost: Amount) -> float:
        """How much of a commit's cost the good end has too."""
        graph, search = self.graph, self.search
        if (original := graph.twins.get(number)) is not None:
            theirs = self._original(number)
            if theirs is None:
                return cost.size
            if original > graph.good:  # then the original is named for this much
                return max(theirs.size, 0.0)
            if theirs.size > cost.threshold:
                return theirs.size
        good = graph.ids[graph.good]
        reverted = revert(self.repo, graph.ids[number], good)
        if reverted is None or reverted == good:
            return 0.0
        title = "proof: reverting it on the good end, which has its lines too"
        found = amount_of(self.evidence.change(reverted, good, title), search.sign)
        return max(found.size, 0.0) if found else cost.size

    def _news(self, base: str, head: str) -> Amount | None:
        """As `_gauge`, but a copy of a patch is only as much of a step as it differs from that."""
        graph, step = self.graph, self._gauge(base, head)
        copy = graph.number[head]
        if step and copy in graph.twins and graph.number[base] in graph.parents[copy]:
            theirs = self._original(copy)
            return theirs and replace(step, size=step.size - theirs.size)
        return step

    def _original(self, copy: int) -> Amount | None:
        ids, original = self.graph.ids, self.graph.twins[copy]
        return self._gauge(ids[self.graph.parents[original][0]], ids[original])

    def _gauge(self, base: str, head: str) -> Amount | None:
        """The search learns of it too: where a cost went away, another must have come."""
        search, evidence = self.search, self.evidence
        if (base, head) in self._gauged:
            return self._gauged[base, head]
        if base not in self.graph.number:
            return None
        sides = old, new = self.graph.number[base], self.graph.number[head]
        for each in sides:
            if each not in {self.graph.good, self.graph.bad, *self.tested, *search.failed}:
                self._test(search.test(each), f"proof: measuring {self._name(each)}")
        if search.failed.intersection(sides):
            return None
        if search.deterministic:
            size = self._level(new) - self._level(old)
            return Amount(search.sign * size, 0.0, evidence.whole.threshold)
        title = f"proof: comparing {self._name(new)} with {self._name(old)}"
        try:
            result = evidence.compare(base, head, title)
        except CommitError:
            return None
        if change := result.metric(evidence.metric):
            search.record(evidence.summary(old, new, result, len(result.metrics)), proof=True)
        self._gauged[base, head] = amount_of(change, search.sign)
        return self._gauged[base, head]

    def _level(self, commit: int) -> float:
        return 0.0 if commit == self.graph.good else self.search.belief.level(commit)

    def _follow_accepted(self) -> bool:
        """An accepted step that is gone must not be taken to explain the change. Was there any?"""
        search, graph = self.search, self.graph
        if search.gave_up or search.excess_accepted() <= search.goal.threshold:
            return False
        for commit in sorted(set(search.goal.accepted) - self._followed):
            sides = [*graph.parents[commit][:1], commit]
            if commit > graph.good and sum(each in search.belief.contents for each in sides) == 2:
                self._followed.add(commit)
                cost = self._gauge(graph.ids[sides[0]], graph.ids[commit])
                if cost and cost.size > cost.threshold:
                    if not self._fate(commit, cost).left:
                        search.lapsed.add(commit)
                    return True
        return False

    def _skip(self, commit: int, reason: str) -> None:
        self._note_skip(commit, reason)
        self.search.skip(commit)
