"""One metric's measurements as a search takes them, each through the journal."""

import math
from collections.abc import Iterator
from functools import partial
from statistics import fmean, pstdev

from kbench.bisection.journal import Journal
from kbench.bisection.search.belief import Difference
from kbench.bisection.search.graph import Graph
from kbench.bisection.tester import Tester
from kbench.compare.sequential import ALPHA, clip_outliers, half_width
from kbench.core.errors import CommitError
from kbench.core.figures import read_figures
from kbench.core.metrics import TIME, label
from kbench.core.records import Reading
from kbench.core.runs import MetricResult, ScenarioResult
from kbench.core.scenarios import Scenario
from kbench.measure.second_meter import Timing
from kbench.measure.variations import SHORT_BOOT, Varied


class Evidence:
    def __init__(
        self,
        tester: Tester,
        journal: Journal,
        graph: Graph,
        scenario: Scenario,
        ends: ScenarioResult,
        metric: str = TIME,
    ) -> None:
        self.scenario = scenario
        self.ends = ends
        self.metric = metric
        self.label = label(scenario.name, metric)
        self.deterministic = tester.deterministic
        self._tester = tester
        self._journal = journal
        self._graph = graph

    @property
    def whole(self) -> MetricResult:
        """The change between the ends."""
        return self._change(self.ends)

    def between_ends(self, tests: int = 0) -> Difference:
        """`tests` counts the metrics of all scenarios that the ends were compared in."""
        tests = tests or len(self._tester.settings.scenarios)
        return self.summary(self._graph.good, self._graph.bad, self.ends, tests)

    def test(self, commit: int, pairs: int, title: str) -> Difference:
        """The commit against the good end."""
        good, name, tester = self._graph.good, self._graph.ids[commit], self._tester
        if self.deterministic:
            figure = self._journal.ask(
                f"{self.label}: figure of {name}",
                float,
                lambda: self._median(tester.read(name, self.scenario)),
                title,
            )
            return Difference(good, commit, figure - self.whole.base)

        def measure() -> list[float]:
            boots = tester.read_pairs(self._graph.ids[good], name, self.scenario, pairs)
            return [self._median(head) - self._median(base) for base, head in boots]

        question = f"{self.label}: {pairs} pairs with {name}"
        changes = self._journal.ask(question, list[float], measure, title)
        changes = clip_outliers(changes, self.whole.threshold)
        return Difference(good, commit, fmean(changes), len(changes), pstdev(changes))

    def compare(self, base: str, head: str, title: str, **options: bool) -> ScenarioResult:
        """A full comparison, as `kbench compare` makes it."""
        return self._journal.ask(
            f"{self.label}: {base} to {head} {sorted(options)}",
            ScenarioResult,
            lambda: self._tester.compare(base, head, [self.scenario], **options)[0],
            title,
        )

    def change(self, base: str, head: str, title: str) -> MetricResult | None:
        """This metric's part of `compare`, or None if there is no figure."""
        try:
            return self.compare(base, head, title).metric(self.metric)
        except CommitError:
            return None

    def varied(self, base: str, head: str, *, glance: bool = False) -> Iterator[Varied]:
        """The comparison under each variation in turn, made only when it is asked for."""
        variations = self._tester.variations
        for each in [SHORT_BOOT] if glance and variations else variations:
            yield self._journal.ask(
                f"{self.label}: {base} to {head} with {each}",
                Varied,
                partial(self._tester.vary, base, head, self.scenario, each),
                "proof: comparing them with another table and other caches",
            )

    def timed(self, base: str, head: str, modelled: MetricResult) -> Timing | None:
        """What a measured meter says of a modelled change."""
        answer = self._journal.ask(
            f"{self.label}: {base} to {head} by {self._tester.settings.second_meter}",
            tuple[Timing | None],
            lambda: (self._tester.time_change(base, head, self.scenario, modelled),),
        )
        return answer[0]

    def summary(self, base: int, head: int, result: ScenarioResult, tests: int) -> Difference:
        """A comparison as evidence. The noise is read back from its interval."""
        change = self._change(result)
        if self.deterministic:
            return Difference(base, head, change.delta)
        if change.interval is None:
            return Difference(base, head, change.delta, 1)
        low, high = change.interval
        factor = half_width(result.pairs, ALPHA / tests)
        spread = (high - low) / 2 / factor if math.isfinite(factor) else 0.0
        return Difference(base, head, change.delta, result.pairs, spread)

    def _change(self, result: ScenarioResult) -> MetricResult:
        change = result.metric(self.metric)
        assert change is not None
        return change

    def _median(self, reading: Reading) -> float:
        if reading.status != "ok":
            raise CommitError(f"{self.scenario.name} is {reading.status}: {reading.detail}")
        if (figure := read_figures(reading).get(self.metric)) is None:
            raise CommitError(f"{self.scenario.name} gives no figure for {self.metric}")
        return figure.median
