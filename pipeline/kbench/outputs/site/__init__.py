"""The history as a static site that needs no network and no server."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

import jinja2
import vl_convert

from kbench import catalog
from kbench.catalog.judged import time_metric
from kbench.core.metrics import Metric, label
from kbench.core.records import Measurement
from kbench.core.rule import Rule
from kbench.core.runs import Run
from kbench.core.suites import Listing
from kbench.outputs import (
    blocks,
    charts,
    history_report,
    marks,
    progression,
    run_report,
    source_lines,
    words,
)
from kbench.outputs.points import Result
from kbench.outputs.redaction import redacted
from kbench.outputs.site import graphs, links, picker, state
from kbench.outputs.site.folder import SiteFolder
from kbench.outputs.site.links import page_name

__all__ = ["Loader", "page_name", "write"]

_WEB = Path(__file__).parent.parent / "web"
_COMPACT = (",", ":")
_PHONE = 42  # characters
_MOST_FIGURES = 200  # of the front page's table

Loader = Callable[[str], Measurement | None]


def write(
    index: Path,
    results: Sequence[Result],
    runs: Sequence[Run],
    load: Loader,
    rule: Rule,
    metrics: Sequence[Metric] = (),
    listing: Listing | None = None,
) -> None:
    """The other files go beside the page `index`. `load` gives a whole measurement by its id."""
    metrics = metrics or [time_metric(rule)]
    runs = list(map(redacted, runs))
    by_id = {result.id: result for result in results}
    run_marks = {run.id: marks.of_run(run, lambda id: by_id.get(id) or load(id)) for run in runs}
    templates = _templates(index.name)
    templates.globals.update(run_marks=run_marks)

    runs_page, picker_page = (links.beside(index.name, name) for name in (links.RUNS, links.PICKER))
    files = {p.name: p.read_text("utf-8") for p in (*_WEB.glob("*.css"), *_WEB.glob("*.js"))}
    files["vega.js"] = vl_convert.javascript_bundle(None)  # type: ignore[arg-type]
    folder = SiteFolder(index.parent, [index.name, runs_page, picker_page, "kernels.js", *files])

    def page(name: str, template: str, **values: object) -> None:
        folder.put(name, templates.get_template(template).render(values))

    told = [run for run in reversed(runs) if run.verdict or run.failures or run.profile]
    page(runs_page, "runs.html", runs=told)  # first, since a page shows whose the other files are
    for name, text in (files | {".nojekyll": ""}).items():
        folder.put(name, text)
    for run in told:
        own = [by_id[id] for id in sorted(run_report.measurement_ids(run)) if id in by_id]
        report = run_report.compose(run, own, whole_shape=True)
        page(page_name(run), "run.html", run=run, report=report, charts=_histograms(run, load))

    history = progression.trace(results, runs, rule, metrics)
    suites = _suites(results, listing or catalog.listing())
    choices = {
        "suites": list(dict.fromkeys(suite for own in suites.values() for suite in own)),
        "metrics": [m.name for m in metrics if any(line.metric == m for line in history.lines)],
    }
    store = picker.data(results, runs, history.labels, suites, rule, metrics, run_marks)
    folder.put("kernels.js", f"const STORE = {json.dumps(store, separators=_COMPACT)};\n")
    page(picker_page, "compare.html", choices=choices)

    trusted = [run for run in runs if not run_marks[run.id]]
    explanations = links.Explanations(trusted)
    newest = sorted(history.lines, key=lambda line: (line.main, line.points[-1].created))
    latest = {id(line) for line in newest[-_MOST_FIGURES:]}
    page(
        index.name,
        "index.html",
        results=len(results),
        runs=told,
        state=state.of_branches(history, by_id, trusted, rule, explanations),
        history=history,
        set_aside=history_report.set_aside(history),
        graphs=graphs.of_history(history, suites, explanations),
        steps=history_report.latest_steps(history),
        latest=[line for line in history.lines if id(line) in latest],
        explanations=explanations,
        suites=suites,
        choices=choices,
    )
    folder.remove_stale_pages()


def _suites(results: Sequence[Result], listing: Listing) -> dict[str, tuple[str, ...]]:
    """Those of each scenario that has a result, in the listing's order."""
    measured = {result.scenario for result in results}
    listed = {name: entry.suites for name, entry in listing.entries.items() if name in measured}
    return {
        name: listed.get(name) or ("other",)
        for name in (*listed, *sorted(measured - listed.keys()))
    }


def _templates(index: str) -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_WEB),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": _COMPACT}
    templates.tests.update(a=isinstance, wide=_is_wide)
    templates.filters.update(clean=blocks.clean, one_line=blocks.one_line, for_page=charts.for_page)
    templates.globals.update(
        blocks=blocks,
        words=words,
        links=links,
        label=label,
        line_cost=source_lines.line_cost,
        index=index,
        picker=links.beside(index, links.PICKER),
        all_runs=links.beside(index, links.RUNS),
    )
    return templates


def _is_wide(table: blocks.Table) -> bool:
    """Whether a phone has no room for its columns. Titles can wrap between their words."""
    titles = [max(title.split(), key=len, default="") for title in table.header]
    columns = zip(titles, *(map(blocks.plain, row) for row in table.rows), strict=True)
    return sum(max(map(len, column)) + 1 for column in columns) > _PHONE


def _histograms(run: Run, load: Loader) -> list[charts.Spec]:
    base, head = map(blocks.one_line, words.ends(run))
    found = []
    for scenario in run.scenarios:
        ids = {f"base {base}": scenario.base_measurement, f"head {head}": scenario.head_measurement}
        sides = {side: m for side, id in ids.items() if id and (m := load(id)) and m.histogram}
        if sides:
            found.append(charts.histogram(scenario.name, sides))
    return found
