"""The part of a measurement that the history needs. A large store fits in memory this way."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from kbench.core.records import Host, Measurement, MeterName, Provenance, Status

_Aware = Annotated[datetime, Meta(tz=True)]
_series: Callable[["Point"], tuple[str, ...]] = vars(Measurement)["series"].fget


class _Kernel(Struct, frozen=True, gc=False):
    release: str
    compiler: str
    requested_config: str
    config_hash: str
    toolchain: str = ""
    headers: str = ""
    forced: tuple[str, ...] = ()
    lost: tuple[str, ...] = ()
    untrusted: bool = False


class _Scenario(Struct, frozen=True, gc=False):
    function: str
    rules: int = 0
    metrics: tuple[str, ...] = ()


class _Workload(Struct, frozen=True, gc=False):
    scenario: _Scenario
    source: str
    digest: str
    version: int = 1
    probe_version: int = 1


class Point(Struct, frozen=True, kw_only=True, gc=False):
    """Decoded from a measurement's file, with the same names."""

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
    meter: MeterName
    meter_version: str
    routes: int
    median_ns: float | None
    mad_ns: float | None
    sample_mad_ns: float = 0.0
    metrics: dict[str, tuple[float, ...]] = {}
    warnings: tuple[str, ...] = ()
    kernel: _Kernel
    host: Host
    workload: _Workload

    @property
    def series(self) -> tuple[str, ...]:
        return _series(self)


Result = Measurement | Point
