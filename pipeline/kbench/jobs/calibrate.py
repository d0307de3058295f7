"""Measures the host, times the workloads, fits a profile to some and judges it on the others."""

import dataclasses
import tomllib
from collections.abc import Sequence
from pathlib import Path
from statistics import median

import numpy as np
from msgspec import json, structs
from numpy.typing import NDArray

from kbench import catalog
from kbench.calibration import fit, journal, latencies
from kbench.calibration.result import Calibration, Row
from kbench.core.errors import HostError, KvmError, UsageError
from kbench.core.figures import read_figures
from kbench.core.metrics import TIME
from kbench.core.records import MeterName, Reading
from kbench.core.scenarios import BATCH, ROUNDS, Scenario
from kbench.measure.bench import Bench
from kbench.measure.meters import model_plugin_problem
from kbench.measure.targets import Target
from kbench.model.profile import Profile, load_profile, render_profile
from kbench.runners.probe import kvm_problem
from kbench.system import progress
from kbench.system.files import digest, write_atomic, write_output
from kbench.system.locks import locked
from kbench.system.settings import Settings

FEWEST_BOOTS = 5  # fewer say too little of their own noise


def calibrate(settings: Settings, revision: str, output: Path) -> Calibration:
    if settings.meter == "model":
        raise UsageError("calibrate needs measured times: give --meter kvm, uml or auto")
    if settings.runner != "qemu":
        raise UsageError("calibrate measures this host, so it cannot use --runner lava")
    if settings.boots < FEWEST_BOOTS:
        raise UsageError(f"calibrate needs --boots {FEWEST_BOOTS} or more, to know their noise")
    if not output.absolute().parent.is_dir():
        raise UsageError(f"cannot write {output}: there is no such folder")
    if problem := model_plugin_problem(settings):
        raise HostError(f"the model takes no profile here, since no plugin loads ({problem})")
    if settings.meter != "auto":
        return _calibrate(settings, settings.meter, revision, output)
    if not (problem := kvm_problem(settings.cache)):
        try:
            return _calibrate(settings, "kvm", revision, output)
        except KvmError as error:
            problem = str(error).partition("\n")[0]
    progress.say(f"meter: uml (no KVM: {problem})")
    return _calibrate(settings, "uml", revision, output)


def _calibrate(settings: Settings, meter: MeterName, revision: str, output: Path) -> Calibration:
    fitting, judging = (_workloads(suite, settings.route_count) for suite in ("fit", "judge"))
    folder = settings.cache / "calibration"
    # These workloads stay out of the user's history.
    settings = dataclasses.replace(
        settings, meter=meter, results=folder / "results", routes=None, route_count=None
    )
    bench = Bench(settings)
    target = bench.resolver.target(revision)
    with locked(folder / "lock", "another calibration to end"):
        path = folder / f"{_timing_key(bench, target, fitting + judging)}.json"
        timings = _time(bench, target, fitting + judging, path)
        times = {name: [boot[name] for boot in timings.boots] for name in timings.boots[0]}
        default = load_profile()
        guess = latencies.first_guess(default, timings.latencies)
        progress.say("fitting the prices")
        parts = _model(bench, target, guess, fitting)
        fitted = fit.fit(guess, parts, [median(times[each.name]) for each in fitting])
        progress.say("judging the default profile and the fitted one on other workloads")
        old, new = (
            [float(each.sum()) for each in _model(bench, target, profile, judging)]
            for profile in (default, fitted)
        )
        found = fit.judge([times[each.name] for each in judging], old, new)
        if offered := found.verdict == "fitted":
            note = (
                f"# By kbench calibrate under {meter}. Its error on other workloads was "
                f"{found.fitted_error:.0%}, and the default's {found.default_error:.0%}.\n"
            )
            write_output(output, note + render_profile(fitted))
        if found.verdict == "inconclusive":
            structs.replace(timings, too_noisy=len(timings.boots)).save(path)
        else:
            path.unlink()
    return Calibration(
        **found._asdict(),
        meter=meter,
        boots=len(timings.boots),
        latencies=timings.latencies,
        l3_bytes=guess.geometry["l3"][0] * latencies.LINE,
        workloads=tuple(
            Row(name=each.name, measured_ns=median(times[each.name]), default_ns=a, fitted_ns=b)
            for each, a, b in zip(judging, old, new, strict=True)
        ),
        profile=fitted if offered else None,
        file=str(output) if offered else None,
    )


def _workloads(suite: str, most_routes: int | None) -> list[Scenario]:
    tables = tomllib.loads(Path(fit.__file__).with_name("workloads.toml").read_text())["scenarios"]
    found = [entry.scenario for entry in catalog.read_entries(tables) if suite in entry.suites]
    if not most_routes:
        return found
    most_operations = BATCH * max(most_routes, ROUNDS)
    return [
        structs.replace(
            each,
            size=min(each.size or most_routes, most_routes),
            operations=min(each.operations, most_operations),
        )
        for each in found
    ]


def _timing_key(bench: Bench, target: Target, workloads: Sequence[Scenario]) -> str:
    sampler = bench.sampler
    conditions = (sampler.conditions(target, each) for each in workloads)
    return digest(sampler.site, bench.kernels.identity(target), *conditions)


def _time(
    bench: Bench, target: Target, workloads: Sequence[Scenario], path: Path
) -> journal.Journal:
    """Each round boots every table once, so that drift falls on all alike."""
    wanted = bench.settings.boots
    if timings := journal.resume(path, wanted):
        progress.say(f"going on from an earlier calibration, after {len(timings.boots)} rounds")
    else:
        with progress.task("measuring this host's caches and latencies"):
            timings = journal.Journal(latencies=latencies.measure(bench.settings.cache))
        timings.save(path)
    while (done := len(timings.boots)) < wanted:
        with progress.task(f"timing {len(workloads)} workloads, round {done + 1} of {wanted}"):
            (boot,) = bench.sampler.boot([target], workloads)
        timings.boots.append(
            {name: _nanoseconds(name, each.reading) for name, each in boot.items()}
        )
        timings.save(path)
    return timings


def _model(
    bench: Bench, target: Target, profile: Profile, workloads: Sequence[Scenario]
) -> list[NDArray[np.float64]]:
    """For each workload, the modelled ns of each event that the timed kernel has too."""
    file = bench.settings.cache / "calibration" / f"{digest(json.encode(profile))}.toml"
    write_atomic(file, render_profile(profile))
    settings = dataclasses.replace(bench.settings, meter="model", cpu_profile=file)
    model = Bench(settings, bench.repo, bench.trust)
    # User-Mode Linux has one CPU, and so no lock prefixes.
    paid = np.array([(name, bench.settings.meter) != ("atomics", "uml") for name in profile.costs])
    return [
        _nanoseconds(each.scenario, each) * fit.shares(each.events, profile.costs) * paid
        for each in model.measurer.measure(target, workloads)
    ]


def _nanoseconds(name: str, reading: Reading) -> float:
    if reading.status != "ok":
        raise UsageError(f"{name} is {reading.status} ({reading.detail}); give another revision")
    return read_figures(reading)[TIME].median
