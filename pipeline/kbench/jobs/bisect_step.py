"""One step of a plain `git bisect run`."""

import re
from pathlib import Path
from typing import Literal

import msgspec

from kbench import workloads
from kbench.compare.proof import good_or_bad
from kbench.compare.scenario import with_metrics
from kbench.core.errors import CommitError, HostError, UsageError
from kbench.core.runs import ScenarioResult, unit_name
from kbench.measure.bench import Bench
from kbench.measure.targets import Target
from kbench.system import progress
from kbench.system.files import digest, write_atomic


def original_ends(log: str, terms: str) -> tuple[str, str]:
    """Read the ends from a bisect log, since git moves its refs as the search goes."""
    bad_term, good_term = terms.split() or ("bad", "good")
    good, bad = (
        re.search(rf"^# {re.escape(term)}: \[([0-9a-f]+)\]", log, re.M)
        for term in (good_term, bad_term)
    )
    if not good or not bad:
        raise UsageError("no bisection has both ends: run git bisect start BAD GOOD first")
    return good[1], bad[1]


def _whole_change(bench: Bench, good: Target, bad: Target, find: str) -> ScenarioResult:
    """The fault, or else the clearest change, between the ends. All steps reuse it."""
    start = Path(bench.repo.git("rev-parse", "--git-path", "BISECT_START")).stat().st_mtime_ns
    settings = bench.settings
    inputs = (workloads.recipe(each, settings) for each in settings.scenarios)
    key = digest(
        good.commit, bad.commit, find, str(start), repr(settings), bench.sampler.site, *inputs
    )
    memo = bench.settings.cache / "readings" / key
    try:
        return msgspec.json.decode(memo.read_bytes(), type=ScenarioResult)
    except (FileNotFoundError, msgspec.DecodeError):
        pass
    results = bench.comparer.compare(good, bad, bench.settings.scenarios, explain=False)
    broken = [result for result in results if result.verdict == "broken"]
    moved = [with_metrics(r, [m]) for r in results for m in r.metrics if m.verdict == find]
    if not (broken or moved):
        verdicts = ", ".join(f"{result.name} is {result.verdict}" for result in results)
        raise HostError(f"the ends show no {find}, so there is nothing to bisect: {verdicts}")
    whole = broken[0] if broken else max(moved, key=lambda each: each.metrics[0].in_thresholds)
    write_atomic(memo, msgspec.json.encode(whole))
    return whole


def judge_step(bench: Bench, find: str) -> Literal["good", "bad", "skip"]:
    """Only this commit's own failure is a skip. Any error must abort the bisection."""
    repo = bench.repo

    def state(name: str) -> str:
        path = Path(repo.git("rev-parse", "--git-path", name))
        return path.read_text(errors="replace") if path.exists() else ""

    good, bad = map(
        bench.resolver.target, original_ends(state("BISECT_LOG"), state("BISECT_TERMS"))
    )
    whole = _whole_change(bench, good, bad, find)
    here = Target(repo.find("BISECT_HEAD") or repo.resolve("HEAD"), good.variant)
    scenarios = [each for each in bench.settings.scenarios if each.name == whole.name]
    try:
        (step,) = bench.comparer.compare(good, here, scenarios, explain=False)
    except CommitError as error:
        progress.say(str(error))
        return "skip"
    changes = "".join(
        f", {m.delta:+.1f} {unit_name(m, modelling=bench.sampler.deterministic)}"
        for m in step.metrics
    )
    progress.say(f"{step.name} against the good end: {step.verdict}{changes}")
    return good_or_bad(whole, step)
