"""`kbench run` and `kbench sweep`: measure revisions without judging them."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Literal

from kbench.core.errors import CommitError, UsageError
from kbench.core.records import Measurement
from kbench.core.releases import MAINLINE, family, is_on_release, release_key
from kbench.core.runs import Run
from kbench.jobs.run_steps import new_run
from kbench.measure.bench import Bench
from kbench.measure.targets import Target
from kbench.runners.host import this_host
from kbench.source.repository import Repository
from kbench.source.tag_names import as_text, tag_in
from kbench.system import progress


def expand(repo: Repository, specs: Sequence[str], releases_only: bool = False) -> list[str]:
    """Sort revisions by release. FIRST..LAST means the tags of their family, with both ends."""
    tags = repo.tags()
    revisions: dict[str, str] = {}  # each with the tag that it names, if it names one
    for spec in map(as_text, specs):
        if ".." in spec:
            inside = _range(repo, tags, spec, releases_only)
            revisions |= {repo.spell_tag(tag): tag for tag in inside}
        else:
            revisions[spec] = tag_in(spec)
    named = [each for each, tag in revisions.items() if tag in tags]
    named.sort(key=lambda each: release_key(revisions[each]))
    others = [each for each, tag in revisions.items() if tag not in tags]
    # Neighbours in time share the most objects.
    return named + sorted(others, key=lambda each: repo.committed(repo.resolve(each)))


def _range(repo: Repository, tags: Collection[str], spec: str, releases_only: bool) -> list[str]:
    first, _, last = spec.partition("..")
    for end in (first, last):
        repo.refuse_ambiguous(end)
    first, last = tag_in(first), tag_in(last)
    ends = [end for end in (first, last) if end]
    for end in ends:
        if end not in tags:
            raise UsageError(f"the ends of a range must be tags, and {end!r} is none")
    families = set(filter(None, map(family, ends))) or {MAINLINE}
    inside = [
        tag
        for tag in tags
        if family(tag) in families
        and (is_on_release(tag) or not releases_only)
        and (not first or release_key(first) <= release_key(tag))
        and (not last or release_key(tag) <= release_key(last))
    ]
    if not inside:
        raise UsageError(f"no version tag lies in {spec}")
    return inside


def shard(revisions: Sequence[str], index: int, count: int) -> Sequence[str]:
    """Return part `index` of `count`, from 1. Neighbours stay together, to share their builds."""
    return revisions[len(revisions) * (index - 1) // count : len(revisions) * index // count]


def _timed_before(bench: Bench, targets: Sequence[Target]) -> dict[Target, list[Measurement]]:
    """A sweep is history, not a verdict, so it may resume from this host's earlier timings."""
    here = this_host("").id
    found: dict[Target, dict[str, Measurement]] = {}
    for measurement in bench.store.measurements():
        target = Target(measurement.commit, measurement.variant)
        if (
            target in targets
            and measurement.workload.scenario in bench.settings.scenarios
            and (bench.settings.lava_url or measurement.host.id == here)
            and bench.recorder.could_have_made(target, measurement)
        ):
            found.setdefault(target, {})[measurement.scenario] = measurement
    wanted = len(bench.settings.scenarios)
    return {target: list(have.values()) for target, have in found.items() if len(have) == wanted}


def sweep(bench: Bench, revisions: Sequence[str], kind: Literal["run", "sweep"] = "sweep") -> Run:
    """Measure each revision. One that fails is noted in the run, and the rest go on."""
    targets = {bench.resolver.target(revision): revision for revision in revisions}
    done = (
        _timed_before(bench, list(targets))
        if kind == "sweep" and not bench.sampler.deterministic
        else {}
    )
    measurements: list[Measurement] = []
    failures = {}
    following = dict(pairwise(targets))
    for number, (target, revision) in enumerate(targets.items(), 1):
        if len(targets) > 1:
            progress.say(f"[{number}/{len(targets)}] {revision}")
        try:
            measurements += done.get(target) or bench.measurer.measure(
                target, bench.settings.scenarios, following.get(target)
            )
        except CommitError as error:
            if kind == "run" and len(targets) == 1:
                raise
            progress.say(str(error))
            failures[as_text(revision)] = str(error)
        bench.release_kernels()
    commits = [target.commit for target in targets]
    run = new_run(bench, kind, list(map(bench.resolver.spelling, commits)), commits)
    run = replace(run, measurement_ids=tuple(each.id for each in measurements), failures=failures)
    bench.store.add_run(run)
    return run
