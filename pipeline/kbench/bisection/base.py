"""What every kind of bisection keeps while it runs, and tells when it has ended."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from statistics import median

from kbench.bisection.journal import Journal
from kbench.bisection.search.graph import Graph
from kbench.core.metrics import label
from kbench.core.records import Commit
from kbench.core.runs import Check, Outcome, ScenarioResult, SmallStep, Unexplained
from kbench.source.repository import Repository
from kbench.system import progress


@dataclass(frozen=True)
class Finding:
    commit: int
    delta: float | None  # None for a yes-or-no outcome
    against_parent: ScenarioResult
    checks: tuple[Check, ...]
    share: float = 0.0  # of the whole change
    carried: float | None = None  # the part of `delta` that the bad end has and the good end lacks
    doubt: str = ""  # why the bad end may no longer have it

    @property
    def layout(self) -> Outcome | None:
        """How the test for luck came out, if this finding had one."""
        return next((each.outcome for each in self.checks if each.name == "layout"), None)


class Bisection(ABC):
    """The search for one change of one scenario. Commits are numbers in `graph`."""

    def __init__(
        self, repo: Repository, journal: Journal, graph: Graph, scenario: str, metric: str | None
    ) -> None:
        self.repo = repo
        self.journal = journal
        self.graph = graph
        self.scenario = scenario
        self.metric = metric  # None for a yes-or-no outcome
        self.label = label(scenario, metric) if metric else scenario
        self.findings: list[Finding] = []
        self.sensitive: list[Finding] = []  # steps that did not hold under other conditions
        self.tested: dict[int, str] = {}  # in order; why it failed, if it did
        self.notes: list[str] = []
        self._turn = 0

    @abstractmethod
    def run(self) -> None: ...

    @property
    @abstractmethod
    def candidates(self) -> list[int]:
        """The commits that hold a change but could not be told apart."""

    @abstractmethod
    def leads(self) -> list[int]:
        """Where the evidence so far points."""

    @abstractmethod
    def is_bad(self, tested: int) -> bool | None:
        """None if the commit gave no answer."""

    @property
    def all_luck(self) -> bool:
        return False

    def figure(self, tested: int) -> float | None:
        return None

    def small_steps(self) -> list[SmallStep]:
        return []

    def unexplained(self) -> Unexplained | None:
        return None

    def _step_title(self, commit: int, suspects: int, steps_left: int) -> str:
        self._turn += 1
        step, described = f"{self.label}, step {self._turn}", self._describe(commit)
        return step_title(step, described, suspects, steps_left, self.journal)

    def _note_skip(self, commit: int, reason: str) -> None:
        progress.say(f"skipping {self.graph.ids[commit][:12]}: {reason}")
        self.tested[commit] = reason or "cannot be measured"

    def _name(self, commit: int) -> str:
        return _name(self._describe(commit))

    def _describe(self, commit: int) -> Commit:
        return self.repo.describe(self.graph.ids[commit])


def step_title(step: str, commit: Commit, suspects: int, steps_left: int, journal: Journal) -> str:
    seconds = journal.seconds
    time_left = f", {progress.duration(steps_left * median(seconds))}" if seconds else ""
    left = f"candidates: {suspects:,}; steps to go: about {steps_left}{time_left}"
    return f"{step} ({left}): {_name(commit)}"


def _name(commit: Commit) -> str:
    return f'{commit.commit[:12]} ("{commit.subject}")'
