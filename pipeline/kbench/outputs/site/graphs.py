"""The front page's graphs, packed small. `web/graphs.js` unpacks and draws them."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from kbench.compare.history import MetricChange
from kbench.outputs import charts, words
from kbench.outputs.blocks import one_line, plain
from kbench.outputs.history import History
from kbench.outputs.site.links import page_name

_SUBJECT = 100  # characters


def of_history(history: History, suites: Mapping[str, tuple[str, ...]]) -> dict[str, Any]:
    """Return the panels, each with its suites and metric, and the revisions that they draw."""
    rank = {own: index for index, own in enumerate(dict.fromkeys(suites.values()))}
    drawn: dict[str, int] = {}

    def number(revision: str) -> int:
        return drawn.setdefault(revision, len(drawn))

    def describe(step: MetricChange) -> charts.Spec:
        """A step links to its run's page. Without a run, the revision before it is given."""
        size = words.change(step.difference, step.result.base)
        lead = page_name(step.run) if step.run else number(history.names[step.base])
        cited = (
            plain(words.cite(each)) + ("" if each.verified else ", not verified")
            for each in step.culprits
        )
        return {"step": [size, lead, ", ".join(cited)]}

    panels = []
    for curves in charts.by_chart(history, lambda curve: rank[suites[curve.points[0].scenario]]):
        first = curves[0]
        own = suites[first.points[0].scenario]
        title = f"{first.metric.name.capitalize()}: {words.joined(own)} "
        title += "suites" if own[1:] else "suite"
        if family := charts.family(first):
            title += f", {family}"
        spec = charts.panel(title, curves, history.names, describe)
        packed = _packed(spec, number) | {"unit": words.unit(first.meter, first.metric)}
        panels.append((own, first.metric.name, spec | {"data": packed}))

    commits = {name: commit for commit, name in history.names.items()}
    subjects = {point.commit: point.subject for curve in history.curves for point in curve.points}
    revisions = [(n, commits[n], one_line(subjects[commits[n]])[:_SUBJECT]) for n in drawn]
    return {"panels": panels, "revisions": revisions}


def _packed(spec: charts.Spec, number: Callable[[str], int]) -> dict[str, Any]:
    """A row becomes [revision's number, median, band, step], without empty fields at its end."""
    series: dict[str, list[list[Any]]] = defaultdict(list)
    for row in spec["data"]["values"]:
        band = [round(row["low"], 1), round(row["high"], 1)] if row["high"] > row["low"] else 0
        step = [row["change"], *row["step"], row.get("caption", "")] if "step" in row else 0
        packed = [number(row["revision"]), round(row["median"], 2), band, step]
        series[row["series"]].append(packed[: 4 if step else 3 if band else 2])
    return {"series": list(series.items())}
