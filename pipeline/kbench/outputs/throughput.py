"""Gives the mean cost of a packet as the packets that one core handles in a second."""

from collections.abc import Iterator, Sequence

from kbench import workloads
from kbench.core.figures import median_of
from kbench.core.metrics import MEAN
from kbench.core.runs import Run
from kbench.outputs import words
from kbench.outputs.blocks import Code, Phrase, Section, Table
from kbench.outputs.points import Result

_TITLE = "Packets a second"


def section(run: Run, own: Sequence[Result]) -> Iterator[Section]:
    """For a comparison, those that changed. Without any, it is folded and has them all."""
    packets = [each for each in own if _times_packets(each)]
    kind = "modelled" if run.meter == "model" else "measured"
    intro = f"In millions for one core, by the {kind} mean. A driver's work would lower them."
    rows: list[list[Phrase]]
    if run.verdict is None:
        rows = [
            [Code(words.revision(each)), Code(each.scenario), _millions(mean)]
            for each in packets
            if (mean := median_of(each, MEAN))
        ]
        if rows:
            yield Section(_TITLE, [intro, Table(["Revision", "Scenario", "Mpps"], rows, "llr")])
        return
    names = {each.scenario for each in packets}
    means = [(s.name, m) for s in run.scenarios if s.name in names and (m := s.metric(MEAN))]
    moved = [(name, mean) for name, mean in means if mean.verdict != "unchanged"]
    rows = [[Code(name), _millions(m.base), _millions(m.head)] for name, m in moved or means]
    if rows:
        table = Table(["Scenario", "Base", "Head"], rows, "lrr")
        yield Section(_TITLE, [intro, table], folded=not moved)


def _times_packets(result: Result) -> bool:
    scenario = result.workload.scenario
    return workloads.times_packets(scenario.function, scenario.own_probe)


def _millions(nanoseconds: float) -> str:
    return words.figure(1000 / nanoseconds, 2) if nanoseconds > 0 else words.ABSENT
