"""A measurement as it is stored. Fields may be added, with defaults; none may go or change."""

import re
from datetime import datetime
from typing import Literal

from msgspec import Struct

from kbench.core.metrics import Metric
from kbench.core.scenarios import Scenario

FORMAT = 2
# The parts of `Measurement.series`.
SERIES_TRAITS = (
    *("scenario", "meter", "version of the meter", "variant", "kernel command line", "compiler"),
    *("config", "routing table", "workload", "probe", "host"),
)

MeterName = Literal["kvm", "model", "uml"]
Status = Literal["ok", "broken", "unavailable"]
# Starts the detail of a scenario that is unavailable although the kernel may have the feature.
NEEDS_PORTING = "kbench needs porting: "
# Version 1 of a meter is spelt as a name and a digest. Later ones have their number before that.
_VERSION_1 = re.compile(r".+(?<!-\d)-[0-9a-f]{12}")


class Commit(Struct, frozen=True, kw_only=True):
    """A commit as reports show it. Every field but the id is text from the user's repository."""

    commit: str
    subject: str
    author: str = ""
    label: str = ""  # the tag that points at it, if there is one
    work_tree: bool = False  # kbench made it of the user's uncommitted edits

    @property
    def name(self) -> str:
        return "the work tree" if self.work_tree else self.label or self.commit[:12]


class Provenance(Struct, frozen=True, kw_only=True):
    """Where others can get a commit. A field is empty if it is not known."""

    url: str = ""  # https://, without credentials
    branch: str = ""
    # For a commit that kbench made, of mailed patches or as a revert:
    base: str = ""  # the commit that it was made from, which is the one on the branch
    patchset_hash: str = ""  # as KCIDB defines it


class Host(Struct, frozen=True, kw_only=True):
    id: str  # a digest that tells hosts apart without naming them
    cpu: str
    runner: str  # such as "qemu 7.2.22"
    hosted: bool = False  # a machine made for one CI job, whose timings join no series


class Workload(Struct, frozen=True, kw_only=True):
    """What the kernel was made to do for one measurement."""

    scenario: Scenario
    source: str  # "synthetic", or the base name of the user's file; empty without a table
    routes: int
    digest: str  # of the routes and destinations; equal digests are comparable
    version: int = 1  # of the way to make a workload: its routes, destinations and router
    probe_version: int = 1
    scripted: bool = False  # it has a script, so a failure on both sides need not be the kernel's


class KernelInfo(Struct, frozen=True, kw_only=True):
    release: str
    digest: str  # of the image and the module
    config_hash: str  # of the final .config
    requested_config: str  # digest of the config that was asked for; equal ones are comparable
    compiler: str
    # A digest of the compiler with its flags, the assembler and the linker. A result without one
    # is from a build cache that could take one commit's kernel for another's.
    toolchain: str = ""
    headers: str = ""  # "plain" or "precompiled"; format 1 did not record it
    patches: tuple[str, ...] = ()
    forced: tuple[str, ...] = ()  # what kbench changed in a user's config: "IPV6: m -> y"
    lost: tuple[str, ...] = ()  # other options of that config that the build did not keep
    untrusted: bool = False  # built from a stranger's code, which could forge its own figures


class Round(Struct, frozen=True, kw_only=True):
    """One boot under a measured meter, or one of 20 samples of the batches under `model`."""

    median_ns: float
    sample_mad_ns: float


class FunctionCost(Struct, frozen=True, kw_only=True):
    """One function's share of an average lookup, under `model`."""

    name: str
    instructions: float
    misses: float  # of the L2 cache
    modelled_ns: float
    code: str = ""  # a hash of its compiled code and its variables; empty if that is not known


class SharedLine(Struct, frozen=True, kw_only=True):
    """A function's reads or writes of a cache line that another CPU writes, under `model`."""

    function: str
    object: str  # a variable's name, a structure's type, or "allocated memory"
    offset: int  # in bytes
    field: str = ""  # at that offset of a structure
    lines: float  # cache lines for each operation


class Reading(Struct, frozen=True, kw_only=True):
    """What a meter read for one scenario. Unless the status is "ok", the figures may be empty."""

    status: Status = "ok"
    detail: str = ""  # why it is broken or unavailable
    intermittent: bool = False  # only some of its boots were so
    rounds: tuple[Round, ...] = ()
    sample_mad_ns: float = 0.0
    percentiles: dict[str, float] = {}  # min, p50, p90, p95, p99, max, mean
    histogram: tuple[tuple[float, float, int], ...] = ()  # from ns, to ns, batches
    shape: dict[str, float] = {}  # the table's depth, nodes, memory and load time
    events: dict[str, float] = {}  # under `model`, per lookup: instructions, misses by kind
    functions: tuple[FunctionCost, ...] = ()
    metrics: dict[str, tuple[float, ...]] = {}  # all but time, by name: a value for each boot
    warnings: tuple[str, ...] = ()  # those of every boot, and any that are new (a base: of any)
    shared_writes: tuple[SharedLine, ...] = ()
    shared_reads: tuple[SharedLine, ...] = ()
    own_metrics: tuple[Metric, ...] = ()  # those that a command has brought itself
    # By metric, a change that the choice of seeds alone may make.
    chance: dict[str, float] = {}
    fixed_time: bool = False  # it runs against the clock, so its time says nothing
    output: str = ""  # the end of what its scripts printed


class Measurement(Reading, frozen=True, kw_only=True):
    """One scenario on one commit: the content of one file in the store."""

    format: int = FORMAT
    id: str
    created: datetime
    commit: str
    subject: str
    label: str = ""
    work_tree: bool = False  # as in `Commit`
    committed: datetime
    provenance: Provenance = Provenance()
    variant: str
    append: str = ""
    scenario: str
    meter: MeterName
    meter_version: str
    routes: int
    median_ns: float | None  # None when the scenario is unavailable
    mad_ns: float | None
    kernel: KernelInfo
    host: Host
    workload: Workload
    code: str = ""  # a digest, which is equal across a change that alters no code

    @property
    def deterministic(self) -> bool:
        """The same kernel gives this figure again, on any host."""
        return self.meter == "model"

    @property
    def stale(self) -> bool:
        """Whether the image that was booted may have held another commit's kernel.

        Until after version 1 of `model` and `kvm`, ccache could serve the compressed kernel of
        another commit, if it had the same size. The image of `uml` is not compressed.
        """
        is_old = not self.kernel.toolchain and _VERSION_1.fullmatch(self.meter_version)
        return bool(is_old) and self.meter != "uml"

    @property
    def series(self) -> tuple[str, ...]:
        """Measurements may be drawn as one line only if this is equal."""
        compiler = self.kernel.compiler
        if self.kernel.headers == "precompiled":
            compiler += ", precompiled headers"
        if self.kernel.toolchain:
            compiler += f", toolchain {self.kernel.toolchain[:8]}"
        return (
            self.scenario,
            self.meter,
            self.meter_version,
            self.variant,
            self.append,
            compiler,
            self.kernel.requested_config,
            self.workload.digest,
            f"workload {self.workload.version}, {self.workload.scenario.rules} rules",
            f"{self.workload.scenario.function} {self.workload.probe_version}",
            "" if self.deterministic else self.host.id,
        )
