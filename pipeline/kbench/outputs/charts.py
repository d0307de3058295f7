"""Vega-Lite charts: drawn by the site in the browser, and here as SVG and PNG."""

import re
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

from kbench import catalog
from kbench.compare.history import MetricChange
from kbench.core.errors import UsageError
from kbench.core.metrics import TIME
from kbench.core.records import Measurement
from kbench.outputs import history_report, words
from kbench.outputs.blocks import one_line
from kbench.outputs.history import Curve, History

Spec = dict[str, Any]
Describe = Callable[[MetricChange], Spec]  # gives more fields for the row of a step

_MAX_CURVES = 10  # as many as there are colours
_MAX_REVISIONS = 200
_MAX_TICKS = 40
_MAX_CAPTIONS = 20
_LOG_SCALE_RATIO = 12
_DRAWN_SHARE = 0.995  # of a histogram's batches
_CONFIG = {
    "font": "sans-serif",
    "view": {"stroke": None},
    "axis": {"gridColor": "#e8e8e8", "titleFontWeight": "normal", "labelFontSize": 11},
    "legend": {"orient": "bottom", "title": None, "labelLimit": 320, "labelFontSize": 12},
    "title": {"anchor": "start", "fontSize": 15, "subtitleColor": "#555"},
}
_ARROWS = {"domain": ["regression", "improvement"], "range": ["triangle-up", "triangle-down"]}
_MARKS: dict[str, Spec] = {
    "change": {
        "mark": {"type": "point", "filled": True, "size": 150, "opacity": 1},
        "encoding": {"shape": {"field": "change", "scale": _ARROWS, "legend": None}},
    },
    "caption": {
        "mark": {"type": "text", "dy": -16, "fontSize": 11},
        "encoding": {"text": {"field": "caption"}},
    },
}


def by_chart(history: History, rank: Callable[[Curve], str | int]) -> list[list[Curve]]:
    """Each metric, suite, meter and address family gets a chart, as their scales differ.

    `rank` tells the suites apart, and puts them in order.
    """

    def key(curve: Curve) -> tuple[bool, str, str | int, str, str]:
        metric = curve.metric.name
        return metric != TIME, metric, rank(curve), curve.meter, family(curve) or "other"

    return [list(curves) for _, curves in groupby(sorted(history.curves, key=key), key)]


def panels(history: History) -> list[Spec]:
    built_in = {name: entry.suites[0] for name, entry in catalog.listing().entries.items()}

    def suite(curve: Curve) -> str:
        name = built_in.get(curve.points[0].scenario, "lookup")
        return "" if name == "lookup" or curve.metric.name == "memory" else name

    groups = by_chart(history, suite)
    return [panel(_title(each[0], suite(each[0])), each, history.names) for each in groups]


def family(curve: Curve) -> str:
    """Return the address family, if the scenario's name has one."""
    found = re.search(r"\bipv([46])", curve.points[0].scenario)
    return f"IPv{found[1]}" if found else ""


def _title(curve: Curve, suite: str) -> str:
    subject = f"{family(curve)} route" if family(curve) else "Route"
    metric = curve.metric.name
    if suite:
        return f"{subject}s, {suite} suite: {metric}"
    return f"{subject} lookup time" if metric == TIME else f"{subject}s: {metric}"


def image(history: History, format: str) -> str | bytes:
    """Draw all panels in one picture, as "svg" or "png"."""
    import vl_convert

    if not history.curves:
        why = "".join(f". {each.rstrip('.')}" for each in history_report.left_out(history))
        raise UsageError(f"the store holds no timed result to draw{why}")
    spec = poster([{**panel, "width": 800} for panel in panels(history)])
    if format == "png":
        return vl_convert.vegalite_to_png(spec, scale=2)
    return vl_convert.vegalite_to_svg(spec)


def poster(drawn: Sequence[Spec], columns: int = 1) -> Spec:
    return {
        "concat": drawn,
        "columns": columns,
        "resolve": {"scale": {"color": "independent"}},
        "spacing": 30,
        "padding": 12,
        "config": _CONFIG,
    }


def for_page(spec: Spec) -> Spec:
    fit = {"type": "fit-x", "contains": "padding"}
    untitled = {key: value for key, value in spec.items() if key != "title"}
    return {**untitled, "width": "container", "autosize": fit, "config": _CONFIG}


def panel(
    title: str, every: Sequence[Curve], names: dict[str, str], describe: Describe = lambda _: {}
) -> Spec:
    """Draw curves of one metric and meter. If there are too many, side branches are left out."""
    curves = sorted(every, key=lambda curve: (curve.main, max(p.created for p in curve.points)))
    curves = curves[-_MAX_CURVES:]
    present = {point.commit for curve in curves for point in curve.points}
    changes = sorted(
        (change for curve in curves for change in curve.steps),
        key=lambda change: (not change.culprits, -abs(change.difference)),
    )
    commits = _thin([commit for commit in names if commit in present], changes)
    axis = {commit: names[commit] for commit in commits}
    rows = [
        row for curve in curves for row in _rows(curve, axis, changes[:_MAX_CAPTIONS], describe)
    ]
    metric, meter = curves[0].metric, curves[0].meter
    sources = sorted(
        {words.table_source(curve.points[0].workload.source) for curve in curves} - {""}
    )
    tables = f" Routing tables are {' or '.join(sources)}." if sources else ""
    has_band = any(row["high"] > row["low"] for row in rows)
    notes = [
        one_line(words.METERS[meter] + tables),
        ("The band is the MAD of single samples. " if has_band else "")
        + "Triangles mark changes beyond the threshold.",
    ]
    if len(commits) < len(present) or len(curves) < len(every):
        notes.append(
            f"Drawn: {len(commits):,} of {len(present):,} revisions, the largest changes among "
            f"them, and {len(curves)} of {len(every)} series."
        )
    return {
        "title": {"text": title, "subtitle": notes},
        "height": 280,
        "data": {"values": rows},
        **_layers(words.unit(meter, metric), list(axis.values()), rows),
    }


def _thin(commits: list[str], changes: Sequence[MetricChange]) -> list[str]:
    """Keep the ends, both sides of the first changes, and evenly spaced revisions between."""
    if len(commits) <= _MAX_REVISIONS:
        return commits
    keep = {end for each in changes[: _MAX_REVISIONS // 4] for end in (each.base, each.head)}
    keep.update(commits[:: 2 * len(commits) // _MAX_REVISIONS + 1], commits[-1:])
    return [commit for commit in commits if commit in keep]


def _rows(
    curve: Curve, axis: dict[str, str], captioned: Sequence[MetricChange], describe: Describe
) -> list[Spec]:
    changes = {change.head: change for change in curve.steps}
    rows = []
    for point in (point for point in curve.points if point.commit in axis):
        median, _, sample_mad, _ = curve.figure(point)
        row = {
            "revision": axis[point.commit],
            "series": curve.name,
            "median": median,
            "low": max(median - sample_mad, median / 4),
            "high": median + sample_mad,
        }
        if change := changes.get(point.commit):
            row |= {"change": change.result.verdict, **describe(change)}
            if change.culprits and change in captioned:
                row["caption"] = ", ".join(words.short(c.commit) for c in change.culprits)
        rows.append(row)
    return rows


def _layers(unit: str, revisions: list[str], rows: Sequence[Spec]) -> Spec:
    medians = [row["median"] for row in rows]
    wide = 0 < _LOG_SCALE_RATIO * min(medians) < max(medians)
    y = {
        "type": "quantitative",
        "title": f"Median, {unit}" + (" (log scale)" if wide else ""),
        "scale": {"type": "log", "nice": False, "padding": 12} if wide else {},
    }
    ticks = revisions[:: len(revisions) // _MAX_TICKS + 1]
    columns = max(1, 40 // (3 + max(len(row["series"]) for row in rows)))  # to fit a phone
    return {
        "encoding": {
            "x": {
                "field": "revision",
                "type": "ordinal",
                "title": None,
                "scale": {"type": "point", "domain": revisions},
                "axis": {"values": ticks, "labelAngle": -45, "labelOverlap": "greedy"},
            },
            "y": {"field": "median", **y},
            "color": {
                "field": "series",
                "type": "nominal",
                "legend": {"columns": columns, "symbolOpacity": 1},
            },
        },
        "layer": [
            {
                "mark": {"type": "area", "opacity": 0.13, "aria": False},
                "encoding": {"y": {"field": "low", **y}, "y2": {"field": "high"}},
            },
            {"mark": {"type": "line", "point": {"size": 22, "aria": False}, "aria": False}},
            # Vega warns of a layer without data.
            *(
                {"transform": [{"filter": f"datum.{field}"}], **layer}
                for field, layer in _MARKS.items()
                if any(field in row for row in rows)
            ),
        ],
    }


def histogram(scenario: str, sides: dict[str, Measurement]) -> Spec:
    """Draw the times of the batches, as one outline for each side of a comparison."""
    rows = [{"side": side, **_outline(result)} for side, result in sides.items()]
    unit = words.unit(next(iter(sides.values())).meter)
    return {
        "title": {"text": one_line(scenario), "subtitle": []},
        "height": 150,
        "data": {"values": rows},
        "transform": [{"flatten": ["ns", "density"]}],
        "mark": {"type": "line", "strokeWidth": 1.5, "order": False},
        "encoding": {
            "x": {"field": "ns", "type": "quantitative", "title": f"Time per lookup, {unit}"},
            "y": {"field": "density", "type": "quantitative", "title": "% of batches per ns"},
            "color": {"field": "side", "type": "nominal", "sort": list(sides)},
        },
    }


def _outline(result: Measurement) -> Spec:
    """Return the bars' corners, without a long thin tail. Empty bins are not stored."""
    total = sum(batches for _, _, batches in result.histogram)
    corners: list[tuple[float, float]] = []
    seen = 0
    for low, high, batches in result.histogram:
        if seen >= _DRAWN_SHARE * total:
            break
        seen += batches
        if corners and corners[-1][0] < low:
            corners += [(corners[-1][0], 0), (low, 0)]
        density = round(100 * batches / total / (high - low), 4) if high > low else 0
        corners += [(low, density), (high, density)]
    return {"ns": [ns for ns, _ in corners], "density": [density for _, density in corners]}
