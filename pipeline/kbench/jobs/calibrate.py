"""`kbench calibrate`: fits a CPU profile to some measured scenarios, and tests it on others."""

import dataclasses
import tomllib
from collections.abc import Sequence
from pathlib import Path
from statistics import median

import numpy as np
from msgspec import json, structs
from numpy.typing import NDArray

from kbench import catalog
from kbench.calibration import fit, latencies
from kbench.calibration.result import Calibration, HeldOutScenario
from kbench.calibration.timings import median_ns, take_timings
from kbench.core.errors import HostError, KvmError, UsageError, first_line
from kbench.core.records import MeterName
from kbench.core.scenarios import BATCH, ROUNDS, Scenario
from kbench.measure.bench import Bench
from kbench.measure.meters import model_plugin_problem
from kbench.measure.targets import Target
from kbench.model.profile import CpuProfile, load_profile, render_profile
from kbench.runners.probe import kvm_problem
from kbench.system import progress
from kbench.system.files import digest, write_atomic, write_output
from kbench.system.locks import locked
from kbench.system.settings import Settings

FEWEST_BOOTS = 5  # the noise cannot be estimated from fewer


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
            problem = first_line(error)
    progress.say(f"meter: uml (no KVM: {problem})")
    return _calibrate(settings, "uml", revision, output)


def _calibrate(settings: Settings, meter: MeterName, revision: str, output: Path) -> Calibration:
    fitting, held_out = (_scenarios(suite, settings.route_count) for suite in ("fit", "judge"))
    folder = settings.cache / "calibration"
    # These measurements go to a store in the cache, to keep them out of the user's results.
    settings = dataclasses.replace(
        settings, meter=meter, results=folder / "results", routes=None, route_count=None
    )
    bench = Bench(settings)
    target = bench.resolver.target(revision)
    with locked(folder / "lock", "another calibration to end"):
        conditions = (bench.sampler.conditions(target, each) for each in fitting + held_out)
        key = digest(bench.sampler.site, bench.kernels.identity(target), *conditions)
        path = folder / f"{key}.json"
        timings = take_timings(bench.sampler, target, fitting + held_out, settings, path)
        default = load_profile()
        guess = latencies.first_guess(default, timings.latencies)
        progress.say("fitting the prices")
        parts = _model(bench, target, guess, fitting)
        fitted = fit.fit(guess, parts, [median(timings.of(each)) for each in fitting])
        progress.say("judging the default profile and the fitted one on other workloads")
        old, new = (
            [float(each.sum()) for each in _model(bench, target, profile, held_out)]
            for profile in (default, fitted)
        )
        found = fit.assess([timings.of(each) for each in held_out], old, new)
        if offered := found.outcome == "fitted":
            note = (
                f"# By kbench calibrate under {meter}. Its error on other workloads was "
                f"{found.fitted_error:.0%}, and the default's {found.default_error:.0%}.\n"
            )
            write_output(output, note + render_profile(fitted))
        if found.outcome == "inconclusive":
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
            HeldOutScenario(
                name=each.name, measured_ns=median(timings.of(each)), default_ns=a, fitted_ns=b
            )
            for each, a, b in zip(held_out, old, new, strict=True)
        ),
        profile=fitted if offered else None,
        file=str(output) if offered else None,
    )


def _scenarios(suite: str, most_routes: int | None) -> list[Scenario]:
    tables = tomllib.loads(Path(fit.__file__).with_name("scenarios.toml").read_text())["scenarios"]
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


def _model(
    bench: Bench, target: Target, profile: CpuProfile, scenarios: Sequence[Scenario]
) -> list[NDArray[np.float64]]:
    """Model the scenarios with this profile, and return the ns that each event adds to each."""
    file = bench.settings.cache / "calibration" / f"{digest(json.encode(profile))}.toml"
    write_atomic(file, render_profile(profile))
    settings = dataclasses.replace(bench.settings, meter="model", cpu_profile=file)
    model = Bench(settings, bench.repo, bench.trust)
    # Leave out atomics under uml: that kernel has one CPU, and so no lock prefixes.
    paid = np.array([(name, bench.settings.meter) != ("atomics", "uml") for name in profile.costs])
    return [
        median_ns(each.scenario, each) * fit.shares(each.events, profile.costs) * paid
        for each in model.measurer.measure(target, scenarios)
    ]
