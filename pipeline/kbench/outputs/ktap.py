"""A run in KTAP, the kernel's format for tests, with figures as netdev's CI reads them."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from kbench.compare.run import for_the_change
from kbench.core.checks import State, state_of
from kbench.core.figures import figures
from kbench.core.metrics import Metric, with_own
from kbench.core.runs import Run, ScenarioResult
from kbench.outputs import coverage, patches, words
from kbench.outputs.blocks import one_line
from kbench.outputs.points import Result


@dataclass(frozen=True)
class _Case:
    name: str
    state: State
    remarks: list[str]  # the first is why it is skipped, if it is
    figures: dict[str, float] = field(default_factory=dict)


def render(run: Run, results: Iterable[Result], metrics: Sequence[Metric]) -> str:
    """KTAP has no warning, so a case that is untested or could not be judged is skipped."""
    results = list(results)
    known = with_own(metrics, (each for result in results for each in result.own_metrics))
    goals = {each.name: each.better for each in known}
    cases = list(_compared(run) if run.verdict else _measured(run, results))
    if run.set_aside:
        cases = [_Case(each.name, "warning", [f"set aside, since {words.STALE}"]) for each in cases]
    lines = ["KTAP version 1", f"1..{len(cases)}", f"# {words.METERS[run.meter]}"]
    lines += [f"# {_text(extent)}"] if (extent := coverage.extent(run)) else []
    for number, case in enumerate(cases, 1):
        name = _text(case.name)
        lines += [f"# {name}: {_text(remark)}" for remark in case.remarks]
        for metric, value in case.figures.items():
            figure = {"goal": goals.get(metric, "lower"), "name": metric, "value": value}
            lines.append(f"# ktap-metric-json: {json.dumps(figure, separators=(',', ':'))}")
        skip = f" # SKIP {_text(case.remarks[0])}" if case.state == "warning" else ""
        lines.append(f"{'not ok' if case.state == 'fail' else 'ok'} {number} {name}{skip}")
    return "\n".join(lines) + "\n"


def _text(text: str) -> str:
    """Parsers obey "#" and phrases such as "reboot: System halted" anywhere in a line."""
    return re.sub(r":(?=\s|$)", ",", one_line(text.partition("\n")[0]).replace("#", "")).strip()


def _compared(run: Run) -> Iterator[_Case]:
    yield from (_scenario(run, each) for each in run.scenarios)
    if not run.scenarios:
        yield _Case("comparison", state_of(run), [*run.failures.values()] or ["nothing ran"])
    for patch in run.patches if patches.judged(run) else ():
        remarks = [patches.in_a_line(run, patch), patch.subject]
        state = "warning" if patch.verdict == "untested" else state_of(patch)
        yield _Case(f"patch-{patch.number}", state, remarks)


def _scenario(run: Run, result: ScenarioResult) -> _Case:
    heads = {m.name: m.head for m in result.metrics}
    if for_the_change(run.verdict, result.verdict) == "untested":
        return _Case(result.name, "warning", [f"Not tested: {coverage.gap(run)}"], heads)
    cause = words.cause(result)
    remarks = [f"{result.verdict}, {cause}" if cause else result.verdict]
    remarks += [
        f"{m.name} {words.figure(m.base, m.digits)} -> {words.figure(m.head, m.digits)} "
        f"{words.unit(run.meter, m)}"
        for m in result.metrics
    ]
    remarks += [
        f"{'caused by' if each.verified else 'suspected'} {words.short(each.commit)} {each.subject}"
        for each in run.culprits
        if result.name in each.scenarios
    ]
    return _Case(result.name, state_of(result), remarks, heads)


def _measured(run: Run, results: Iterable[Result]) -> Iterator[_Case]:
    states: dict[str, State] = {"ok": "success", "broken": "fail"}
    own = list(results)
    several = len({each.commit for each in own}) + len(run.failures) > 1
    for each in own:
        revision = f"{words.revision(each)} " if several else ""
        medians = {name: figure.median for name, figure in figures(each).items()}
        remarks = [] if each.status == "ok" else [each.detail or each.status]
        yield _Case(revision + each.scenario, states.get(each.status, "warning"), remarks, medians)
    yield from (_Case(revision, "fail", [why]) for revision, why in run.failures.items())
