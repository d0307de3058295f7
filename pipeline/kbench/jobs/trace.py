"""`kbench trace`: fib_table_lookup as a tracer sees it under packets, and as the module does."""

from dataclasses import replace
from typing import Literal

import msgspec

from kbench.core.errors import BootError, UsageError
from kbench.core.records import Commit, KernelInfo, MeterName
from kbench.measure.bench import Bench
from kbench.measure.meter import Trial
from kbench.measure.meters import tracing_booter
from kbench.measure.targets import Target
from kbench.measure.trials import read_record
from kbench.system import progress
from kbench.system.files import shipped
from kbench.system.locks import host_lock
from kbench.workloads import tracing
from kbench.workloads.tracing import FUNCTION, Latencies, Method

# For each method: a file, a text in it that shows the needed feature, and that feature's name.
_NEEDS: dict[Method, tuple[str, str, str]] = {
    "ftrace": ("kernel/trace/trace_events_hist.c", "onmatch", "synthetic events (Linux 4.17)"),
    "bpf": ("kernel/trace/Kconfig", "config KPROBE_EVENTS", "CONFIG_KPROBE_EVENTS (Linux 4.11)"),
}
_BAR = 40


class Trace(msgspec.Struct, frozen=True, kw_only=True):
    """All figures are for one call, in `unit`."""

    commit: Commit
    kernel: KernelInfo
    method: Method
    meter: MeterName
    unit: Literal["ns", "instructions"]  # an emulated guest's clock counts instructions
    routes: int
    tracer: Latencies
    module_untraced: float  # means, like the tracer's
    module_traced: float


def trace(bench: Bench, rev: str, method: Method) -> Trace:
    """Builds the revision with kconfigs/trace.config and boots it once. Stores nothing."""
    settings = bench.settings
    booter = tracing_booter(settings)
    target = bench.resolver.target(rev)
    _check_tree(bench, target, method)
    load = tracing.load(settings)

    fragments = (*settings.kconfig, shipped("kconfigs") / "trace.config")
    with_tracers = replace(settings, kconfig=fragments, meter=bench.sampler.meter.name)
    kernels = Bench(with_tracers, bench.repo, bench.trust).kernels
    append = f"{tracing.COMMAND_LINE} {kernels.append(target)}".strip()
    trial = Trial(kernels.get(target), load, append, program=tracing.program(method))
    timed = not bench.sampler.deterministic
    title = f"tracing {FUNCTION} on {bench.resolver.name(target)} with {method}"
    with host_lock(alone=timed), progress.task(title):
        (console,) = booter.boot([trial], timed=timed).consoles
    record = read_record(console, trial)

    readings = record.readings(1e6 / record.tsc_khz if timed else 1.0, 1)
    for reading in readings.values():
        if reading.status != "ok":
            raise BootError(f"cannot trace {bench.resolver.name(target)}: {reading.detail}")
    return Trace(
        commit=bench.repo.describe(target.commit),
        kernel=trial.kernel.info,
        method=method,
        meter=bench.sampler.meter.name,
        unit="ns" if timed else "instructions",
        routes=load.workloads[0].routes,
        tracer=tracing.latencies(record.lines),
        module_untraced=round(readings["untraced"].percentiles["mean"], 1),
        module_traced=round(readings["traced"].percentiles["mean"], 1),
    )


def _check_tree(bench: Bench, target: Target, method: Method) -> None:
    path, text, feature = _NEEDS[method]
    search = ("grep", "-qF", text, target.commit, "--", f":/{path}")
    if bench.repo.try_git(*search).returncode:
        raise UsageError(
            f"--with {method} needs {feature}, which {bench.resolver.name(target)} lacks"
        )


def render(result: Trace) -> str:
    """Lays the result out for the terminal."""
    tracer, unit = result.tracer, result.unit
    name = progress.printable(result.commit.label or result.commit.commit[:12])
    tallest = max(bucket.calls for bucket in tracer.histogram)
    lines = [
        f"{FUNCTION} on {name}, traced with {result.method} (meter: {result.meter})",
        f"{result.routes:,} routes, {tracer.packets:,} packets forwarded, {tracer.calls:,} calls",
        "",
        f"{unit:>19} {'calls':>9}",
    ]
    for bucket in tracer.histogram:
        bar = "#" * round(bucket.calls * _BAR / tallest)
        span = f"{bucket.low:,} to {bucket.high:,}"
        lines.append(f"{span:>19} {bucket.calls:>9,} {bar}".rstrip())
    lines += ["", f"Mean {unit} for a call:"]
    for figure, meaning in (
        (result.module_untraced, "by the module, with no probes"),
        (tracer.mean, f"by {result.method}, under packets"),
        (result.module_traced, "by the module, with the probes attached"),
        (result.module_traced - result.module_untraced, "is what tracing adds"),
    ):
        lines.append(f"{figure:>10,.1f}  {meaning}")
    if unit == "instructions":
        lines += ["", "An emulated guest's clock counts instructions; --meter kvm gives real time."]
    return "\n".join(lines)
