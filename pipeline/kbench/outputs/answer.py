"""How a report starts: what changed and because of which commit, and then what to do next."""

from collections.abc import Sequence

from kbench import catalog
from kbench.compare.layout import SENSITIVE
from kbench.compare.run import run_verdict
from kbench.compare.scenario import FLAKY
from kbench.core.metrics import TIME, key, label
from kbench.core.runs import Culprit, MetricResult, Run, ScenarioResult, Verdict
from kbench.outputs import coverage, patches, words
from kbench.outputs.blocks import Code, Phrase, spans

_OF_LOOKUPS: dict[Verdict, str] = {
    "broken": "route lookups give wrong answers",
    "regression": "route lookup got slower",
    "improvement": "route lookup got faster",
    "unchanged": "no change in route lookup time",
}
_BEYOND_LOOKUPS: dict[Verdict, str] = {
    "broken": "wrong answers in {}",
    "regression": "{} got slower",
    "improvement": "{} got faster",
    "unchanged": "no change in {}",
    "unavailable": "{} could not be compared",
}
_WHOLE: dict[Verdict, str] = {
    "improvement": ", though the whole is a gain",
    "unchanged": ", though the whole is unchanged",
}
_NAMED = 3  # how many scenarios or commits are named before they are only counted
_MOST_OF_IT = 0.9  # culprits that account for less of a change are only part of its cause


def title(run: Run) -> str:
    assert run.verdict
    if run.set_aside:
        return f"Inconclusive: this run is set aside, since {words.STALE}"
    if not was_compared(run):
        return f"Not measured: {_why_not_compared(run)}"
    parts = _by_patches(run) or _of_the_whole(run, run.verdict), coverage.summary(run)
    return f"{run.verdict.capitalize()}: {'; '.join(filter(None, parts))}"


def was_compared(run: Run) -> bool:
    return not run.failures or any(each.head_measurement for each in run.scenarios)


def _why_not_compared(run: Run) -> str:
    return {
        (False, True): f"the head does not build or boot{_because(run, run.culprits)}",
        (True, False): "the baseline does not build or boot, though the head does",
        (True, True): "neither the head nor its baseline builds and boots",
        (False, False): "the comparison failed, though each side builds and boots when tried alone",
    }[_failed(run, run.base or ""), _failed(run, run.head or "")]


def _failed(run: Run, commit: str) -> bool:
    """A failure's key is the commit as a command would spell it, which need not be its name."""
    name = words.known(run, commit).name
    return not run.failures.keys().isdisjoint((name, f"tags/{name}", words.short(commit)))


def _by_patches(run: Run) -> str:
    """Say which patches make the verdict worse than that of the two ends, if any do."""
    if not (found := patches.decisive(run)):
        return ""
    results = [result for patch in found for result in patch.scenarios]
    if run.verdict == "regression" and (moved := words.moved(results, "regression")):
        scenario, metric = moved[0]
        way = "slower" if metric.name == TIME else "worse"
        what = f"made {label(scenario.name, metric.name)} {way} by {_size(run, metric)}"
        what += f" and {words.count(len(moved) - 1, 'more figure')} worse" if moved[1:] else ""
    elif run.verdict == "broken":
        what = "made the kernel warn" if all(p.breakage for p in found) else "broke routing"
    elif all(patch.breakage for patch in found):
        what = "broke the build or the boot" if found[0].failure else "lost a scenario"
    else:
        what = "got no verdict"
    whole = run_verdict(run.scenarios, coverage=run.coverage)
    return f"{patches.named(found)} {what}{_WHOLE.get(whole, '')}"


def _of_the_whole(run: Run, verdict: Verdict) -> str:
    faulty = [culprit for culprit in run.culprits if not culprit.metrics]
    if run.breakage and verdict == "unavailable":
        return f"a scenario is lost{_since(run)}{_because(run, faulty)}"
    if verdict == "broken":
        warns = all(s.breakage for s in run.scenarios if s.verdict == "broken")
        what = "the kernel warns" if warns else _finding(run, verdict)
        rates = [f"; {s.faults[0]}" for s in run.scenarios if s.verdict == "broken" and s.faults]
        return what + (_since(run) + _because(run, faulty) if faulty else "") + "".join(rates[:1])
    if verdict == "inconclusive":
        return _why_inconclusive(run)
    if verdict in ("unchanged", "untested"):
        return "" if coverage.gap(run) else _finding(run, verdict) + _since(run)
    what = _change(run, verdict) if verdict in ("regression", "improvement") else ""
    return what or _finding(run, verdict)


def _why_inconclusive(run: Run) -> str:
    doubtful = [each for each in run.scenarios if each.verdict == "inconclusive"]
    if fault := words.intermittent(doubtful):
        return f"a fault is intermittent, as {fault}"
    if flaky := _flaky(run):
        return f"{flaky} fails with only some seeds"
    if _is_layout(run):
        return "the modelled change is sensitive to layout"
    if lacking := [label(each.name, metric) for each in doubtful for metric in each.missing]:
        return f"a side has no figure for {lacking[0]}"
    if run.meter == "model":
        return "the figures do not decide it"
    return "these timings were not taken side by side" if run.from_store else "too noisy to say"


def _flaky(run: Run) -> str:
    return next((each.name for each in run.scenarios if FLAKY in each.note), "")


def _is_layout(run: Run) -> bool:
    return bool(run.sensitive) or any(SENSITIVE in each.note for each in run.scenarios)


def _change(run: Run, verdict: Verdict) -> str:
    if not (moved := words.moved(run.scenarios, verdict)):
        return ""
    (scenario, metric), finding = moved[0], _finding(run, verdict)
    size = f" by {_size(run, metric)}"
    if moved[1:]:
        extent = f"{_since(run)}, above all {label(scenario.name, metric.name)}{size}"
    else:
        extent = size + ("" if scenario.name in finding else f" in {scenario.name}") + _since(run)
    return finding + extent + _cause(run, scenario, metric)


def _finding(run: Run, verdict: Verdict) -> str:
    moved = {m.name for s in run.scenarios for m in s.metrics if m.verdict == verdict}
    if verdict in ("regression", "improvement") and moved - {TIME}:
        way = "worse" if verdict == "regression" else "better"
        return f"{words.joined(sorted(moved))} got {way}"
    names = [each.name for each in run.scenarios if each.verdict == verdict]
    if verdict == "unavailable":
        if len(names) in (0, len(run.scenarios)):
            return "no scenario could be measured"
    elif set(names) <= set(catalog.listing().suites()["lookup"]):
        return _OF_LOOKUPS[verdict]
    some = words.joined(names) if len(names) <= _NAMED else words.count(len(names), "scenario")
    return _BEYOND_LOOKUPS[verdict].format(some)


def _size(run: Run, metric: MetricResult) -> str:
    """Spell a change as in "20.0 ns (12.5%)", without the part that the user has accepted."""
    size = abs(metric.delta - metric.accepted)
    part = f" ({size / abs(metric.base):.1%})" if metric.base else ""
    return f"{words.figure(size, metric.digits)} {words.unit(run.meter, metric)}{part}"


def _since(run: Run) -> str:
    """Say "since" only if the head is known to follow the base."""
    later = run.kind != "compare" or (run.base or "") in run.ancestry.get(run.head or "", "")
    return f" {'since' if later and run.base != run.head else 'against'} {words.ends(run)[0]}"


def _cause(run: Run, scenario: ScenarioResult, metric: MetricResult) -> str:
    name = key(scenario.name, metric.name)
    if culprits := [each for each in run.culprits if name in each.deltas]:
        return _because(run, culprits, sum(each.shares.get(name, 0.0) for each in culprits))
    if run.candidates:
        return f", at one of {words.count(len(run.candidates), 'commit')}"
    if any(key(step.scenario, step.metric) == name for step in run.small_steps):
        return ", in small steps"
    steps = [
        patch
        for patch in run.patches
        if name in (key(s.name, m.name) for s, m in words.moved(patch.scenarios, metric.verdict))
    ]
    return f", at {patches.named(steps)}" if steps else ""


def _because(run: Run, culprits: Sequence[Culprit], share: float = 1.0) -> str:
    if not culprits:
        return ""
    names = [words.patch_number(run, each.commit) or words.short(each.commit) for each in culprits]
    doubt = "" if all(each.verified for each in culprits) else "perhaps "
    part = "" if share >= _MOST_OF_IT else "partly "
    some = words.joined(names) if len(names) <= _NAMED else words.count(len(names), "commit")
    return f", {doubt}{part}because of {some}"


def advice(run: Run) -> Phrase:
    if run.set_aside:
        return "Its figures are in no history. The command at the end gives a verdict."
    line: list[str] = []
    for culprit in run.culprits:
        patch = words.patch_number(run, culprit.commit)
        line += ["Caused by " if culprit.verified else "Suspected: ", patch and f"{patch}, "]
        line += [*spans(words.cite(culprit)), ". "]
    return (*line, *spans(_next_step(run)))


def _next_step(run: Run) -> Phrase:
    if run.unfinished:
        return "The run met its time limit; the same command continues it."
    if run.failures and not (run.culprits or any(patch.breakage for patch in run.patches)):
        return "Mend the failure below, or choose other revisions."
    if run.breakage or words.failed(run.verdict):
        return _for_a_fault(run)
    if run.verdict == "inconclusive":
        return _for_a_verdict(run)
    if run.verdict == "unavailable":
        return "The reasons are below. Choose scenarios that both kernels offer."
    remedy = coverage.remedy(run) if coverage.summary(run) else ()
    if untested := coverage.untested_patches(run) if run.patches[1:] else []:
        remedy = (f"Nothing is known of {patches.named(untested)}. ", *remedy)
    if run.verdict == "improvement" and not run.from_store:
        quote = "To quote it in a commit message: ", Code("kbench report --format commit")
        return (*remedy, " ", *quote) if remedy else quote
    return remedy or "There is nothing to do."


def _for_a_fault(run: Run) -> Phrase:
    if run.culprits and not any(each.verified for each in run.culprits):
        return "The proof is incomplete, so check that before you act on it."
    failing = [p for p in run.patches if p.breakage or words.failed(p.verdict)]
    if failing and (failing[0].mailed or not run.culprits):
        excuse = ", or say in the commit message why the cost is worth it"
        return f"Rework {patches.named(failing)}{excuse if run.verdict == 'regression' else ''}."
    if run.culprits:
        mend = f"Fix or revert {'them' if run.culprits[1:] else 'it'}."
        if run.verdict != "regression":
            return mend
        return f"{mend} If the cost is meant, add an ", Code("[[accept]]"), " to kbench.toml."
    if run.candidates:
        return "Try the candidates below by hand."
    if run.small_steps:
        return "To search the small steps too, add ", Code("--chase-small"), "."
    if run.kind != "compare":
        return "The search named no commit; the sections below say why."
    if run.base == run.head:
        return "Both sides have the same source, so look at their configs and command lines."
    # People paste this command, so it has ids. A tag's name is a stranger's text.
    ends = " ".join(words.short(end or "") for end in (run.base, run.head) if (end or "").isalnum())
    if not run.of_work_tree:
        return "To find the commit, run ", Code(f"kbench bisect {ends}"), " with the same options."
    if run.verdict == "regression":
        return "To find the lines, run ", Code(f"kbench profile {ends}"), " with the same options."
    return "Mend that first: the notes below say what failed."


def _for_a_verdict(run: Run) -> Phrase:
    if run.from_store:
        return "For a verdict, compare the two without ", Code("--stored"), "."
    if words.intermittent(run.scenarios):
        return "Raise ", Code("--max-pairs"), " to see whether the head has it more often."
    if _is_layout(run) or _flaky(run):
        return "Time it on a real CPU, with ", Code("--meter kvm"), " or ", Code("--meter uml"), "."
    if run.meter == "model":
        return "The model has no noise, so another run will not help. The reason is below."
    return "Raise ", Code("--max-pairs"), ", or use a quieter host or ", Code("--meter model"), "."
