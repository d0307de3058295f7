"""The part of a measurement that the history needs. A large store fits in memory this way."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from kbench.core.metrics import Metric
from kbench.core.records import SERIES_TRAITS, Host, Measurement, MeterName, Provenance, Status
from kbench.core.scenarios import Probe
from kbench.outputs.blocks import one_line

_Aware = Annotated[datetime, Meta(tz=True)]


class _KernelKeys(Struct, frozen=True, gc=False):
    release: str
    compiler: str
    requested_config: str
    config_hash: str
    toolchain: str = ""
    headers: str = ""
    forced: tuple[str, ...] = ()
    lost: tuple[str, ...] = ()
    untrusted: bool = False


class _ScenarioKeys(Struct, frozen=True, gc=False):
    function: str
    rules: int = 0
    metrics: tuple[str, ...] = ()
    own_probe: Probe | None = None


class _WorkloadKeys(Struct, frozen=True, gc=False):
    scenario: _ScenarioKeys
    source: str
    digest: str
    version: int = 1
    probe_version: int = 1
    scripted: bool = False


class MeasurementSummary(Struct, frozen=True, kw_only=True, gc=False):
    """The store decodes a measurement's file into this, and skips the keys that it lacks."""

    id: str
    created: _Aware
    commit: str
    subject: str
    label: str = ""
    committed: _Aware
    provenance: Provenance = Provenance()
    variant: str
    append: str = ""
    scenario: str
    status: Status = "ok"
    detail: str = ""
    intermittent: bool = False
    meter: MeterName
    meter_version: str
    routes: int
    median_ns: float | None
    mad_ns: float | None
    sample_mad_ns: float = 0.0
    metrics: dict[str, tuple[float, ...]] = {}
    warnings: tuple[str, ...] = ()
    own_metrics: tuple[Metric, ...] = ()
    chance: dict[str, float] = {}
    fixed_time: bool = False
    kernel: _KernelKeys
    host: Host
    workload: _WorkloadKeys

    series = vars(Measurement)["series"]
    deterministic = vars(Measurement)["deterministic"]
    stale = vars(Measurement)["stale"]


Result = Measurement | MeasurementSummary

# What tells two series of one scenario apart, in the order of preference.
_TRAITS: tuple[Callable[[Result], str], ...] = (
    lambda r: r.variant,
    lambda r: f"{r.routes:,} routes" if r.routes else "",
    lambda r: r.workload.source,
    lambda r: r.append,
    lambda r: r.kernel.compiler,
    lambda r: "precompiled headers" if r.kernel.headers == "precompiled" else "",
    lambda r: r.series[SERIES_TRAITS.index("compiler")],  # with the rest of the toolchain
    lambda r: "" if r.deterministic else f"host {r.host.id[:6]}",
    lambda r: f"config {r.kernel.requested_config[:6]}",
    lambda r: f"meter {r.meter_version[:16]}",
    lambda r: f"{'table' if r.routes else 'files'} {r.workload.digest[:6]}",
    lambda r: f"{r.workload.scenario.rules:,} rules",
    lambda r: f"workload {r.workload.version}",
    lambda r: f"{r.workload.scenario.function} {r.workload.probe_version}",
)


def boot_warnings(side: Result, results: Iterable[Result]) -> dict[str, tuple[str, ...]]:
    """Return the latest warnings of each scenario that could have shared a boot with `side`."""
    boot = side.commit, side.kernel, side.meter, side.append
    alike = (
        each for each in results if (each.commit, each.kernel, each.meter, each.append) == boot
    )
    return {each.scenario: each.warnings for each in sorted(alike, key=lambda r: r.created)}


def series_names(samples: Sequence[Result]) -> list[str]:
    """Name each sample's series by its scenario, and by what tells it from others of its meter."""
    names = [sample.scenario for sample in samples]
    for trait in _TRAITS:
        values: dict[tuple[str, str], set[str]] = defaultdict(set)
        for name, sample in zip(names, samples, strict=True):
            values[sample.meter, name].add(trait(sample))
        names = [
            f"{name}, {trait(s)}" if len(values[s.meter, name]) > 1 and trait(s) else name
            for name, s in zip(names, samples, strict=True)
        ]
    return [one_line(name) for name in names]
