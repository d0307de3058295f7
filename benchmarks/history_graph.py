"""Draws the README's graph: some of the stored history, with IPv4 and IPv6 side by side.

    python benchmarks/history_graph.py results docs/progression.svg

Of each scenario it takes the series that was measured last.
"""

import argparse
from pathlib import Path

import vl_convert

from kbench.core.rule import Rule
from kbench.jobs.report import ReportRequest
from kbench.outputs import charts
from kbench.outputs.history import History
from kbench.outputs.points import MeasurementSummary
from kbench.store.results import Store

ROWS = {
    "lookups": ("time", ["{}-bgp", "{}-host", "published-{}-bgp", "published-{}-host"]),
    "forwarding and insertion": ("time", ["{}-forward", "{}-insert"]),
    "memory for each route": ("memory", ["{}-bgp"]),
}
NOTE = "Times are modelled from a simulated CPU, not measured. Routing tables are synthetic."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    points = sorted(
        Store(arguments.results).scan(MeasurementSummary), key=lambda point: point.created
    )
    latest = {point.scenario: point.series for point in points if point.status == "ok"}
    points = [point for point in points if point.series == latest.get(point.scenario)]
    history = History(points, [], Rule(), ReportRequest().judged)
    panels = []
    for subject, (metric, names) in ROWS.items():
        for family in "IPv4", "IPv6":
            wanted = {(name.format(family.lower()), metric) for name in names}
            curves = [each for each in history.curves if (each.name, each.metric.name) in wanted]
            panel = charts.panel("", curves, history.names)
            panel["encoding"]["x"]["axis"]["labelAngle"] = -90  # or some would give way
            panels.append(panel | {"title": f"{family} {subject}", "width": 380, "height": 200})
    title = {"text": "Linux routing by release", "subtitle": NOTE}
    poster = charts.poster(panels, columns=2) | {"title": title}
    arguments.output.write_text(vl_convert.vegalite_to_svg(poster))


if __name__ == "__main__":
    main()
