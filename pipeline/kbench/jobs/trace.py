"""`kbench trace`: fib_table_lookup as a tracer sees it under packets, and as the module does."""

from dataclasses import replace
from typing import Literal

import msgspec

from kbench.core.errors import BootError, UsageError
from kbench.core.plan import Load
from kbench.core.records import Commit, KernelInfo, MeterName
from kbench.core.scenarios import Scenario
from kbench.guest import tracers
from kbench.guest.initramfs import write_initramfs
from kbench.guest.record import GuestRecord
from kbench.guest.tracers import Latencies, Method
from kbench.measure.bench import Bench
from kbench.measure.meter import Trial
from kbench.measure.targets import Target
from kbench.measure.trials import Booter, read_record
from kbench.runners.qemu import QemuRunner
from kbench.runners.runner import Boot
from kbench.system import progress
from kbench.system.files import shipped
from kbench.system.locks import host_lock

_FUNCTION: Literal["fib_table_lookup"] = "fib_table_lookup"
_SCENARIOS = tuple(Scenario(name=name, function=_FUNCTION) for name in ("untraced", "traced"))

# A file, the text that it holds in a tree that can do it, and what that is.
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
    from kbench.routes.loads import prepare

    settings = bench.settings
    if settings.meter == "uml":
        raise UsageError("User-Mode Linux has no kprobes: trace with --meter kvm or model")
    if settings.runner != "qemu":
        raise UsageError("kbench trace boots on this host, so it cannot use --runner lava")
    target = bench.resolver.target(rev)
    _check_tree(bench, target, method)
    (load,) = prepare(_SCENARIOS, settings.routes, settings.route_count, settings.routes_format)

    fragments = (*settings.kconfig, shipped("kconfigs") / "trace.config")
    tracing = Bench(
        replace(settings, kconfig=fragments, meter=bench.sampler.meter.name),
        bench.repo,
        bench.trust,
    )
    record = _boot(tracing, target, load, method)

    readings = record.readings(1.0 if bench.sampler.deterministic else 1e6 / record.tsc_khz, 1)
    for reading in readings.values():
        if reading.status != "ok":
            raise BootError(f"cannot trace {bench.resolver.name(target)}: {reading.detail}")
    return Trace(
        commit=bench.repo.describe(target.commit),
        kernel=tracing.kernels.get(target).info,
        method=method,
        meter=bench.sampler.meter.name,
        unit="instructions" if bench.sampler.deterministic else "ns",
        routes=load.route_count,
        tracer=tracers.latencies(record),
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


def _boot(bench: Bench, target: Target, load: Load, method: Method) -> GuestRecord:
    settings = bench.settings
    append = f"{tracers.COMMAND_LINE} {bench.kernels.append(target)}".strip()
    trial = Trial(bench.kernels.get(target), load, append)

    def with_tracer(boot: Boot, _: Trial) -> Boot:
        assert boot.initramfs
        program = tracers.program(method)
        write_initramfs(boot.initramfs, trial.kernel.module, load, settings.cache, program=program)
        return boot

    booter = Booter(QemuRunner(), settings)
    title = f"tracing {_FUNCTION} on {bench.resolver.name(target)} with {method}"
    with host_lock(alone=not bench.sampler.deterministic), progress.task(title):
        (console,) = booter.boot(
            [trial], timed=not bench.sampler.deterministic, adapt=with_tracer
        ).consoles
    return read_record(console, trial)


def render(result: Trace) -> str:
    """For the terminal."""
    tracer, unit = result.tracer, result.unit
    name = progress.printable(result.commit.label or result.commit.commit[:12])
    tallest = max(bucket.calls for bucket in tracer.histogram)
    lines = [
        f"{_FUNCTION} on {name}, traced with {result.method} (meter: {result.meter})",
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
