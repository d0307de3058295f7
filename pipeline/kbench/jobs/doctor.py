"""`kbench doctor`: checks what this host can do, and says how to fix what it lacks."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from kbench import workloads
from kbench.build import access_times
from kbench.build.toolchain import TOOLS
from kbench.catalog.judged import as_judged, time_metric
from kbench.compare.noise import ScenarioNoise, scenario_noise
from kbench.core.errors import HostError, KbenchError, UsageError
from kbench.measure.bench import Bench
from kbench.measure.host_checks import HostCheck, check, timing_checks
from kbench.measure.meters import PLUGIN_REMEDY, model_plugin_problem
from kbench.runners.host import timing_cpu
from kbench.runners.lava.privileges import lava_run_problem
from kbench.runners.probe import kvm_problem
from kbench.runners.qemu import QEMU, qemu_version
from kbench.system import process, progress, sandbox
from kbench.system.settings import Settings
from kbench.system.storage import Storage, Unreachable

NOISE_PAIRS = 20


class Noise(Struct, frozen=True, kw_only=True):
    meter: str
    pairs: int
    max_pairs: int
    scenarios: list[ScenarioNoise]

    def render(self) -> str:
        lines = [
            f"One kernel against itself under {self.meter}, {self.pairs} pairs of boots. "
            f"With up to {self.max_pairs} pairs, this host can tell apart:"
        ]
        for each in self.scenarios:
            line = (
                f"  {each.name:12} {each.smallest_change_ns:6.1f} ns of {each.median_ns:.1f} ns "
                f"(a pair differs by ±{each.pair_deviation_ns:.1f} ns)"
            )
            warning = "; too noisy to call a kernel unchanged"
            lines.append(line + ("" if each.can_confirm_unchanged else warning))
        return "\n".join([*lines, ""])


class Diagnosis(Struct, frozen=True, kw_only=True):
    checks: list[HostCheck]  # what kbench needs
    timing: list[HostCheck]  # what disturbs measured figures, but not modelled ones
    noise: Noise | None = None

    @property
    def exit_code(self) -> int:
        return HostError.exit_code if any(c.required and not c.ok for c in self.checks) else 0

    def render(self) -> str:
        lines = [line for each in self.checks for line in _check_lines(each)]
        lines += ["", "Timing (these bear on the kvm and uml meters, not on model):"]
        lines += [line for each in self.timing for line in _check_lines(each)]
        lines += ["", self.noise.render().rstrip()] if self.noise else []
        ability = "cannot measure: mend what is marked FAIL" if self.exit_code else "can measure"
        return "\n".join([*lines, "", f"This host {ability}.", ""])


def _check_lines(each: HostCheck) -> Iterator[str]:
    mark = "ok" if each.ok else "FAIL" if each.required else "warn"
    yield f"{mark:5} {each.name:9} {each.detail}"
    if each.remedy:
        yield f"{'':15} to mend: {each.remedy}"


def doctor(settings: Settings, noise_of: str | None = None) -> Diagnosis:
    """Check the host. If `noise_of` names a revision, also measure the noise with its kernel."""
    checks = [_tools(settings), _guest_tools(settings), _cache(settings.cache), _sandbox(settings)]
    checks += [_remote_cache(settings.remote_cache)] if settings.remote_cache else []
    if settings.runner == "lava" and not settings.lava_url:
        problem, remedy = lava_run_problem() or ("", "")
        checks.append(check("lava-run", not problem, problem or "it runs", remedy, required=True))
    if settings.meter != "uml" and not (settings.runner == "lava" and settings.lava_url):
        checks += _emulator(settings)
    diagnosis = Diagnosis(checks=checks, timing=timing_checks(timing_cpu()))
    if noise_of and not diagnosis.exit_code:
        return replace(diagnosis, noise=noise(Bench(settings), noise_of))
    return diagnosis


def _tools(settings: Settings) -> HostCheck:
    tools = dict.fromkeys(filter(None, ("git", settings.cc, *TOOLS, settings.build_with)))
    missing = [tool for tool in tools if not shutil.which(tool)]
    detail = f"missing: {', '.join(missing)}" if missing else ", ".join(tools)
    remedy = "apt install " + " ".join(map(process.package_of, missing))
    return check("tools", not missing, detail, remedy, required=True)


def _guest_tools(settings: Settings) -> HostCheck:
    """The guest gets these from this host, for the scenarios that have scripts."""
    found = workloads.guest_tools(settings.scenarios)
    missing = [name for name, is_there in found.items() if not is_there]
    detail = f"missing: {', '.join(missing)}" if missing else ", ".join(found)
    remedy = "apt install " + " ".join(dict.fromkeys(map(process.package_of, missing)))
    return check("scripts", not missing, detail, remedy)


def _cache(cache: Path) -> HostCheck:
    try:
        cache.mkdir(parents=True, exist_ok=True)
        kept = access_times.are_kept(cache)
    except OSError as error:
        return check("cache", False, f"{cache}: {error.strerror}", "choose another --cache")
    detail = "it keeps access times" if kept else "it keeps no access times, so builds are slower"
    return check("cache", kept, detail, "mount it with relatime, or choose another --cache")


def _sandbox(settings: Settings) -> HostCheck:
    problem, remedy = sandbox.problem(settings.cc) or ("", "")
    detail = f"mail and pull requests are refused: {problem}" if problem else "bubblewrap starts"
    return check("sandbox", not problem, detail, remedy, required=settings.sandbox == "on")


def _remote_cache(url: str) -> HostCheck:
    storage = Storage(url)
    try:
        storage.has("doctor")
    except Unreachable as error:
        return check("remote", False, f"{storage.name}: {error}", "start it; builds go on without")
    return check("remote", True, f"{storage.name} answers")


def _emulator(settings: Settings) -> list[HostCheck]:
    try:
        version = qemu_version()
    except HostError as error:
        return [check("qemu", False, str(error), "apt install qemu-system-x86", required=True)]
    checks = [check("qemu", True, f"{QEMU} {version}", required=True)]
    try:
        kvm, plugin = kvm_problem(settings.cache, recheck=True), model_plugin_problem(settings)
    except (KbenchError, OSError) as error:
        remedy = "apt install gcc libc6-dev seabios, and make the cache folder writable"
        return [*checks, check("guest", False, str(error).splitlines()[0], remedy, required=True)]

    if os.access("/dev/kvm", os.F_OK) and not os.access("/dev/kvm", os.W_OK):
        kvm_remedy = "sudo usermod -aG kvm $USER, and log in again"
    else:
        kvm_remedy = "enable virtualisation in the firmware or the outer hypervisor, or use model"
    return [
        *checks,
        check(
            "kvm",
            not kvm,
            kvm or "a test guest boots, so --meter auto takes kvm",
            kvm_remedy,
            required=settings.meter == "kvm",
        ),
        check(
            "plugin",
            not plugin,
            f"the model cannot run: {plugin}" if plugin else "model simulates caches",
            PLUGIN_REMEDY,
            required=settings.meter == "model" or (settings.meter == "auto" and bool(kvm)),
        ),
    ]


def noise(bench: Bench, rev: str, pairs: int = NOISE_PAIRS) -> Noise:
    """Boot one kernel against itself, to find the smallest change that this host can see."""
    if bench.sampler.deterministic:
        raise UsageError("the model meter has no noise; --noise needs --meter kvm or --meter uml")
    target, settings = bench.resolver.target(rev), bench.settings
    bench.kernels.get(target)
    with progress.task(f"timing {bench.resolver.name(target)} against itself in {pairs} pairs"):
        readings = bench.sampler.read_pairs(target, target, settings.scenarios, pairs)
    rule, scenarios = settings.rule, []
    probes = {each.name: each.probe for each in settings.scenarios}
    for name, boots in readings.items():
        if all(reading.rounds for pair in boots for reading in pair):
            times = [(one.rounds[0].median_ns, two.rounds[0].median_ns) for one, two in boots]
            metric = as_judged(time_metric(rule), probes.get(name, ""))
            scenarios.append(scenario_noise(name, times, metric, rule, len(readings)))
    if not scenarios:
        raise HostError(f"{rev} can run none of the chosen scenarios")
    meter = bench.sampler.meter.name
    return Noise(meter=meter, pairs=pairs, max_pairs=rule.max_pairs, scenarios=scenarios)
