"""The outcome of a command, as it is stored and as `--json` prints it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal

from msgspec import Struct
from msgspec.structs import force_setattr

from kbench.core.ancestry import Ancestry
from kbench.core.breakage import Breakage
from kbench.core.coverage import Coverage
from kbench.core.faults import FaultCount
from kbench.core.metrics import TIME, Metric, key
from kbench.core.profiles import SourceProfile
from kbench.core.records import FORMAT, Commit, FunctionCost, MeterName, SharedLine

Kind = Literal["run", "sweep", "compare", "bisect", "ci", "profile"]
# In order of precedence. Only a run or a patch is "untested": it alters code, and none of that ran.
Verdict = Literal[
    "broken", "regression", "inconclusive", "improvement", "unchanged", "untested", "unavailable"
]
Outcome = Literal["agrees", "disagrees", "not run"]

EXIT_CODES: dict[Verdict, int] = {
    "broken": 1,
    "regression": 1,
    "inconclusive": 3,
    "improvement": 0,
    "unchanged": 0,
    "untested": 0,
    "unavailable": 4,
}


def exit_code(*verdicts: Verdict | None, require_tested: bool = False) -> int:
    """Return the exit code for the first verdict. Any others are those of a run's patches."""
    code = EXIT_CODES[verdicts[0] or "unavailable"]
    return code or (EXIT_CODES["inconclusive"] if require_tested and "untested" in verdicts else 0)


class MetricResult(Struct, frozen=True, kw_only=True):
    """One metric of one scenario in a comparison."""

    name: str
    unit: str
    verdict: Verdict
    base: float
    head: float
    delta: float
    threshold: float
    interval: tuple[float, float] | None = None  # of the change, under a measured meter
    error: float = 0.0  # the standard error of the change, likewise
    missable: float | None = None  # how large a change an `unchanged` could have missed
    accepted: float = 0.0  # accepted changes by which the baseline was moved
    modelled: bool = False  # as in `Metric`

    @property
    def in_thresholds(self) -> float:
        """How many times the threshold the change is, without its accepted part."""
        return abs(self.delta - self.accepted) / (self.threshold or 1.0)

    @property
    def digits(self) -> int:
        """How many decimals it takes to show a change at the threshold."""
        return 2 if 0 < self.threshold < 1 else 1


def unit_name(metric: Metric | MetricResult, *, modelling: bool) -> str:
    return f"modelled {metric.unit}" if modelling and metric.modelled else metric.unit


class ScenarioResult(Struct, frozen=True, kw_only=True):
    """One scenario of a comparison. Its verdict is the worst of its metrics'.

    The fields that end in `_ns` repeat the metric `time`, and are None where it has no figure.
    """

    name: str
    verdict: Verdict
    base_ns: float | None = None
    head_ns: float | None = None
    delta_ns: float | None = None
    threshold_ns: float | None = None
    interval_ns: tuple[float, float] | None = None
    missable_ns: float | None = None
    pairs: int = 0  # of boots, under a measured meter
    accepted_ns: float = 0.0
    note: str = ""  # why broken or unavailable; what an inconclusive one would take
    functions: tuple[FunctionCost, ...] = ()  # head minus base, the largest change first
    shape: dict[str, tuple[float, float]] = {}  # base and head
    base_measurement: str = ""  # ids in the store
    head_measurement: str = ""
    metrics: tuple[MetricResult, ...] = ()  # none unless both sides give right answers
    breakage: Breakage | None = None
    shared_writes: tuple[SharedLine, ...] = ()  # head minus base, the largest change first
    shared_reads: tuple[SharedLine, ...] = ()
    missing: tuple[str, ...] = ()  # the metrics for which a side has no figure
    faults: tuple[FaultCount, ...] = ()  # under a measured meter; first those of a worse head
    output: str = ""  # the end of what its scripts printed, on the side where they failed

    def __post_init__(self) -> None:
        if not self.metrics and self.delta_ns is not None:  # as the first release stored it
            time = MetricResult(
                name=TIME,
                unit="ns",
                modelled=True,
                verdict=self.verdict,
                base=self.base_ns or 0.0,
                head=self.head_ns or 0.0,
                delta=self.delta_ns,
                threshold=self.threshold_ns or 0.0,
                interval=self.interval_ns,
                missable=self.missable_ns,
                accepted=self.accepted_ns,
            )
            force_setattr(self, "metrics", (time,))

    def metric(self, name: str) -> MetricResult | None:
        return next((each for each in self.metrics if each.name == name), None)


def times(figures: Mapping[str, float]) -> dict[str, float]:
    """Pick the times out of figures that are keyed "scenario/metric", and key them by scenario."""
    suffix = key("", TIME)
    return {k.removesuffix(suffix): value for k, value in figures.items() if k.endswith(suffix)}


def _by_key(by_scenario: Mapping[str, float]) -> dict[str, float]:
    return {key(scenario, TIME): value for scenario, value in by_scenario.items()}


class Check(Struct, frozen=True, kw_only=True):
    """One part of the proof against a commit."""

    name: Literal["parent", "revert", "later", "alignment", "layout", "measured"]
    outcome: Outcome
    detail: str


class Culprit(Commit, frozen=True, kw_only=True):
    scenarios: tuple[str, ...]
    verified: bool
    delta_ns: dict[str, float] = {}  # the times of `deltas`, by scenario
    share: dict[str, float] = {}  # and those of `shares`
    checks: tuple[Check, ...] = ()
    functions: tuple[FunctionCost, ...] = ()  # it minus its parent, in its first scenario
    metrics: tuple[str, ...] = ()  # those that it moved, each as "scenario/metric"
    deltas: dict[str, float] = {}  # against its parent, by the same
    shares: dict[str, float] = {}  # of the whole change
    carried: dict[str, float] = {}  # the part of each delta that is in the whole change
    doubts: tuple[str, ...] = ()  # why the head may no longer have its cost
    profile: SourceProfile | None = None  # against its parent, in a scenario whose time it moved

    def __post_init__(self) -> None:
        if not self.deltas:  # as the first release stored it
            force_setattr(self, "deltas", _by_key(self.delta_ns))
            force_setattr(self, "shares", _by_key(self.share))
        force_setattr(self, "metrics", tuple(self.deltas))


class Sensitive(Commit, frozen=True, kw_only=True):
    """A commit that moves a modelled figure only by where it puts data. It is not accused."""

    deltas: dict[str, float]  # against its parent, by "scenario/metric"
    checks: tuple[Check, ...]


class Step(Commit, frozen=True, kw_only=True):
    """A commit that a search tested."""

    outcome: Literal["good", "bad", "skip"]
    figures_ns: dict[str, float] = {}  # the times of `figures`, by scenario
    detail: str = ""  # why it was skipped
    figures: dict[str, float] = {}  # by "scenario/metric"

    def __post_init__(self) -> None:
        if not self.figures:  # as the first release stored it
            force_setattr(self, "figures", _by_key(self.figures_ns))


class SmallStep(Struct, frozen=True, kw_only=True):
    """A part of the whole change, somewhere in base..head, for which no commit is accused."""

    scenario: str
    base: Commit
    head: Commit
    delta_ns: float  # 0 for another metric than time
    metric: str = TIME
    delta: float = 0.0

    def __post_init__(self) -> None:
        if self.metric == TIME:
            force_setattr(self, "delta", self.delta_ns)


class Unexplained(Struct, frozen=True, kw_only=True):
    """The part of a change that no culprit accounts for. Its share and theirs add up to 1."""

    scenario: str
    metric: str
    delta: float
    share: float


class Patch(Struct, frozen=True, kw_only=True):
    """A commit of a range, or a mailed patch and the commit that kbench made of it."""

    commit: str
    number: int
    total: int
    subject: str  # the mail's, with its [PATCH n/m]
    sender: str
    message_id: str = ""
    mailed: bool = True
    merge: bool = False
    # With --each:
    verdict: Verdict | None = None  # None if the time limit came first
    against: str = ""  # its parent, or else the last commit before it that can be measured
    scenarios: tuple[ScenarioResult, ...] = ()
    coverage: Coverage | None = None
    same_kernel: bool = False  # as that commit's, byte for byte
    breakage: Breakage | None = None  # that this patch brought
    failure: str = ""  # why it does not build or boot
    detail: str = ""  # why the verdict says less than it might
    culprit: Culprit | None = None  # its own proof, unless the search of the whole has named it
    sensitive: Sensitive | None = None


@dataclass(frozen=True, kw_only=True)
class Header:
    """What every run has."""

    format: int = FORMAT
    id: str
    created: datetime
    kind: Kind
    meter: MeterName
    command: str  # repeats the run
    verdict: Verdict | None = None  # None if the command compares nothing
    commits: dict[str, Commit] = field(default_factory=dict)  # asked for, and candidates; by id
    ancestry: dict[str, Ancestry] = field(default_factory=dict)  # stored, but not printed
    untrusted: bool | None = None  # a commit is a stranger's; None in the runs of earlier releases
    set_aside: bool = False  # its figures are stale. Reports set this, and no stored run has it
    measurement_ids: tuple[str, ...] = ()
    builds: int = 0
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """The two ends, and how they differ."""

    base: str | None = None
    head: str | None = None
    baseline: str = ""  # why that base was chosen: "the nearest earlier tag"
    base_variant: str = "default"
    head_variant: str = "default"
    base_config: str = ""  # the name of the file, if this side has its own
    head_config: str = ""
    config_changes: tuple[str, ...] = ()  # between two such configs, as built: "PREEMPT: n -> y"
    scenarios: tuple[ScenarioResult, ...] = ()
    breakage: Breakage | None = None  # the first of any scenario or patch
    coverage: Coverage | None = None  # None for `bisect`, and for a vast change
    from_store: bool = False  # `compare --stored` made it, and does not store it


@dataclass(frozen=True, kw_only=True)
class Search:
    """What a bisection found between the ends."""

    culprits: tuple[Culprit, ...] = ()
    candidates: tuple[str, ...] = ()
    sensitive: tuple[Sensitive, ...] = ()
    steps: tuple[Step, ...] = ()
    small_steps: tuple[SmallStep, ...] = ()
    unexplained: tuple[Unexplained, ...] = ()
    bisect_log: str = ""  # for `git bisect replay`
    unfinished: bool = False  # it met its time limit; the same command continues it


@dataclass(frozen=True, kw_only=True)
class Failure:
    """The kernels that did not build or boot."""

    failures: dict[str, str] = field(default_factory=dict)  # the error, by the revision's name
    logs: dict[str, str] = field(default_factory=dict)  # the log's path in the store, by commit


@dataclass(frozen=True, kw_only=True)
class Run(Failure, Search, Comparison, Header):
    """A header and its parts, side by side as in the JSON. A part that a command lacks is empty."""

    patches: tuple[Patch, ...] = ()  # of `--each` and of a mailed series
    profile: SourceProfile | None = None  # of `kbench profile`

    @property
    def error(self) -> str:
        """Why the ends could not be compared, or nothing. If both failed, this is the base's."""
        return next(reversed(self.failures.values()), "") if self.base else ""

    @property
    def of_work_tree(self) -> bool:
        return any(commit.work_tree for commit in self.commits.values())

    def exit_code(self, *, require_tested: bool = False) -> int:
        """For a run with a verdict. With `require_tested`, every patch must be tested too."""
        patches = (each.verdict for each in self.patches)
        return exit_code(self.verdict, *patches, require_tested=require_tested)

    def with_part(self, part: Comparison | Search | Failure) -> "Run":
        return replace(self, **vars(part))

    def with_notes(self, *notes: str) -> "Run":
        return replace(self, notes=self.notes + notes)
