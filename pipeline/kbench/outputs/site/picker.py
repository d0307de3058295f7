"""The data of the picker, the page that compares any two kernels of the store.

`web/judge.js` gives the verdicts, and is tested against the rule and `compare --stored`. All that
depends on one measurement alone, such as the thresholds, is worked out here by compare/.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from kbench.catalog.judged import as_judged
from kbench.compare.history import SeriesKey
from kbench.compare.rule import least_change
from kbench.core.figures import Figure, figures
from kbench.core.metrics import Metric
from kbench.core.records import SERIES_TRAITS
from kbench.core.releases import release_key
from kbench.core.rule import Rule
from kbench.core.runs import Run
from kbench.outputs import words
from kbench.outputs.blocks import one_line
from kbench.outputs.history import PATCHED, UNTRUSTED, History
from kbench.outputs.points import Result, series_names
from kbench.outputs.site.links import page_name

_ZERO = Figure(0.0, 0.0, 0.0)
_SHOWN = ("name", "verdict", "base", "head", "delta", "threshold")


def data(history: History, suites: Mapping[str, tuple[str, ...]]) -> dict[str, Any]:
    results, runs, metrics = history.results.values(), history.runs, history.metrics
    latest: dict[str, dict[SeriesKey, Result]] = defaultdict(dict)  # each commit's, the newest last
    # A trusted figure takes the place of an untrusted one, however new that is.
    for result in sorted(results, key=lambda r: (not r.kernel.untrusted, r.created)):
        own, series = latest[result.commit], result.series
        own.pop(series, None)
        own[series] = result
    samples = {series: result for own in latest.values() for series, result in own.items()}
    judged = {
        s: [as_judged(m, r.workload.scenario.function) for m in metrics] for s, r in samples.items()
    }
    paired = _paired(runs, {each.id: each for own in latest.values() for each in own.values()})
    order = {scenario: index for index, scenario in enumerate(suites)}
    every = sorted(samples, key=lambda series: (order[samples[series].scenario], series))
    number = {series: index for index, series in enumerate(every)}
    commits = {result.commit: result for result in results}
    dates = {commit: result.committed for commit, result in commits.items()}
    versions = {each: release_key(each)[0] for each in {r.kernel.release for r in results}}
    age = {version: index for index, version in enumerate(sorted(set(versions.values())))}

    def mark(commit: str) -> dict[str, str]:
        if commit in history.patched:
            return {"mark": PATCHED}
        trusted = any(not each.kernel.untrusted for each in latest[commit].values())
        return {} if trusted else {"mark": UNTRUSTED}

    return {
        "traits": SERIES_TRAITS,
        "metrics": [{"name": each.name, "better": each.better} for each in metrics],
        "meters": {
            meter: {"note": note, "units": {m.name: words.unit(meter, m) for m in metrics}}
            for meter, note in words.METERS.items()
        },
        "series": [
            {
                "name": name,
                "scenario": samples[series].scenario,
                "meter": samples[series].meter,
                "suites": suites[samples[series].scenario],
                "table": one_line(words.table_source(samples[series].workload.source)),
                "variant": one_line(samples[series].variant),
                "fit": 2 * (samples[series].workload.source == "synthetic")
                + (not samples[series].append),
                "traits": list(map(one_line, series)),
            }
            for series, name in zip(every, series_names([samples[s] for s in every]), strict=True)
        ],
        "kernels": [
            {
                "commit": commit,
                "name": name,
                "subject": one_line(commits[commit].subject),
                **mark(commit),
                "results": [
                    {
                        "series": number[series],
                        "age": age[versions[each.kernel.release]],
                        "figures": _figures(each, history.rule, judged[series]),
                        **_rare_fields(each, paired.get(each.id)),
                    }
                    for series, each in latest[commit].items()
                ],
            }
            for commit, name in history.branches.order(dates).items()
        ],
        "runs": [
            [
                *(run.base, run.head, page_name(run), run.verdict, run.meter),
                *(str(run.created.date()), history.marks[run.id]),
            ]
            for run in reversed(runs)
            if run.verdict
        ],
    }


def _figures(result: Result, rule: Rule, metrics: Sequence[Metric]) -> dict[str, list[float]]:
    """Return each metric's median, and the threshold that it sets as a base and as a head."""
    read = figures(result)
    return {
        metric.name: [
            figure.median,
            least_change(rule, metric, figure, _ZERO),
            least_change(rule, metric, _ZERO, figure),
        ]
        for metric in metrics
        if (figure := read.get(metric.name))
    }


def _rare_fields(result: Result, paired: dict[str, Any] | None) -> dict[str, Any]:
    fields = {
        "status": result.status != "ok" and result.status,
        "detail": result.detail and one_line(result.detail),
        "warnings": result.warnings,
        "judged": result.workload.scenario.metrics,
        "untrusted": result.kernel.untrusted,
        "doubtful": not result.kernel.toolchain,
        "paired": paired,
    }
    return {name: value for name, value in fields.items() if value}


def _paired(runs: Sequence[Run], results: Mapping[str, Result]) -> dict[str, dict[str, Any]]:
    """Return the verdicts on kernels booted in turn, by the head's id and the base's commit."""
    found: dict[str, dict[str, Any]] = defaultdict(dict)
    for each in (each for run in runs for each in run.scenarios if each.pairs):
        if base := results.get(each.base_measurement):
            found[each.head_measurement][base.commit] = {
                "verdict": each.verdict,
                "note": "as judged when the two were booted in turn",
                "metrics": [{name: getattr(m, name) for name in _SHOWN} for m in each.metrics],
            }
    return found
