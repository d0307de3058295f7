"""`kbench demo`: the whole pipeline on real kernel source, with a planted slowdown."""

import dataclasses
import random
import shlex
from pathlib import Path

from kbench.core.runs import Run
from kbench.jobs.ci import ci, write_report
from kbench.jobs.demo.commit_writer import CommitWriter
from kbench.jobs.demo.distribution import import_source
from kbench.jobs.demo.history import COMMITS, write_history
from kbench.measure.bench import Bench
from kbench.system import progress
from kbench.system.locks import locked
from kbench.system.public import public_path
from kbench.system.settings import Settings

# They share a boot. The first shows that a benchmark of lookups would pass the plant.
_SCENARIOS = ("ipv4-bgp", "ipv4-forward")
_ROUTES = 50_000  # loading a full table would be most of each boot


@dataclasses.dataclass(frozen=True)
class DemoResult:
    settings: Settings
    run: Run
    found: bool
    summary: str


def demo(settings: Settings, source: Path | None, seed: int | None) -> DemoResult:
    seed = random.randrange(1_000_000) if seed is None else seed
    folder = settings.cache / "demo"
    # Planted results stay out of the user's history.
    repo = folder / "linux.git"
    flags = settings.flags
    settings = dataclasses.replace(settings, repo=str(repo), results=folder / "results")
    if "--scenario" not in flags and "--suite" not in flags:
        flags += "--scenario", ",".join(_SCENARIOS)
        settings = dataclasses.replace(settings, scenarios=settings.listing.choose(_SCENARIOS))
        if not (settings.route_count or settings.routes):
            flags += "--route-count", str(_ROUTES)
            settings = dataclasses.replace(settings, route_count=_ROUTES)
    if settings.second_meter == "auto":  # it could take builds of its own
        flags += "--second-meter", "none"
        settings = dataclasses.replace(settings, second_meter="none")
    settings = dataclasses.replace(settings, flags=flags)
    forwarding = any(each.probe == "ip_forward" for each in settings.scenarios)

    with locked(folder / "demo.lock", "another demo to end"):
        writer = CommitWriter.fork(import_source(settings.cache, source), repo)
        plant = write_history(writer, random.Random(seed), forwarding=forwarding)
        progress.say(f"planted a slowdown among {COMMITS} commits (--seed {seed})")
        bench = Bench(settings)
        run = ci(bench, "demo-2")
        # The repository lies in this cache, so `ci` would repeat the run nowhere else.
        words = ["kbench", "demo", "--seed", str(seed), "--meter", run.meter, *flags]
        words += ["--source", public_path(source)] if source else []
        run = dataclasses.replace(run, command=shlex.join(words))
        bench.store.add_run(run)
        report = write_report(bench.store, run)

    found = [(culprit.commit, culprit.verified) for culprit in run.culprits] == [(plant, True)]
    result = "ci named it" if found else "ci did NOT name and verify it"
    return DemoResult(
        settings, run, found, f"the plant is {plant[:12]}, and {result}; see {report}"
    )
