"""The data of the picker, the page that compares any two kernels of the store.

`web/judge.js` gives the verdicts, and is tested against the rule and `compare --stored`. All that
depends on one measurement alone, such as the thresholds, is worked out here by compare/.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from kbench.catalog.judged import as_judged
from kbench.compare.history import SeriesKey
from kbench.compare.rule import judge_figures, least_change
from kbench.compare.scenario import lacks_feature
from kbench.compare.stored import (
    changes,
    checksums,
    is_reusable,
    measurement_pairs,
    newest_first,
    reused,
)
from kbench.core.figures import Figure, figures
from kbench.core.grouping import grouped
from kbench.core.metrics import Metric, with_own
from kbench.core.records import SERIES_TRAITS, Measurement
from kbench.core.releases import release_key
from kbench.core.rule import Rule
from kbench.outputs import words
from kbench.outputs.blocks import one_line
from kbench.outputs.history import PATCHED, UNTRUSTED, History
from kbench.outputs.points import Result, boot_warnings, series_names
from kbench.outputs.site.links import page_name

_ZERO = Figure(0.0, 0.0, 0.0)
_SHOWN = ("name", "verdict", "base", "head", "delta", "threshold")


def data(
    history: History,
    suites: Mapping[str, tuple[str, ...]],
    load: Callable[[str], Measurement | None],
) -> dict[str, Any]:
    results, runs, metrics = history.results.values(), history.runs, history.metrics
    latest: dict[str, dict[SeriesKey, Result]] = defaultdict(dict)  # each commit's
    # A trusted figure takes the place of an untrusted one, however new that is.
    for result in sorted(results, key=lambda r: (not r.kernel.untrusted, r.created)):
        latest[result.commit][result.series] = result
    samples = {series: result for own in latest.values() for series, result in own.items()}
    judged = {
        s: with_own((as_judged(m, r.workload.scenario.function) for m in metrics), r.own_metrics)
        for s, r in samples.items()
    }
    shown = {result.id: result for own in latest.values() for result in own.values()}
    earlier, code = _earlier(history, shown, judged), _Code()
    order = {scenario: index for index, scenario in enumerate(suites)}
    every = sorted(samples, key=lambda series: (order[samples[series].scenario], series))
    number = {series: index for index, series in enumerate(every)}
    coverage = _coverage(history, shown, number)
    commits = grouped((result.commit, result) for result in results)
    dates = {commit: own[-1].committed for commit, own in commits.items()}
    versions = {each: release_key(each)[0] for each in {r.kernel.release for r in results}}
    age = {version: index for index, version in enumerate(sorted(set(versions.values())))}

    def mark(commit: str) -> dict[str, str]:
        if commit in history.patched:
            return {"mark": PATCHED}
        trusted = any(not each.kernel.untrusted for each in latest[commit].values())
        return {} if trusted else {"mark": UNTRUSTED}

    def kernel(commit: str, name: str) -> dict[str, Any]:
        own = latest[commit]
        sharing = {(r.kernel, r.meter, r.append): r for r in own.values()}
        oldest_first = sorted(own, key=lambda series: own[series].created)
        return {
            "commit": commit,
            "name": name,
            "subject": one_line(commits[commit][-1].subject),
            **mark(commit),
            "boots": [boot_warnings(each, commits[commit]) for each in sharing.values()],
            "coverage": coverage.get(commit, []),
            "results": [
                {
                    "series": number[series],
                    "age": age[versions[each.kernel.release]],
                    "made": oldest_first.index(series),
                    "boot": list(sharing).index((each.kernel, each.meter, each.append)),
                    "figures": _figures(each, history.rule, judged[series]),
                    **code.fields(load(each.id) if each.kernel.toolchain else None),
                    **_rare_fields(each, load, earlier.get(each.id)),
                }
                for series, each in own.items()
            ],
        }

    return {
        "traits": SERIES_TRAITS,
        "metrics": [{"name": m.name, "better": m.better, "modelled": m.modelled} for m in metrics],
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
        "kernels": [kernel(*each) for each in history.branches.order(dates).items()],
        "functions": [name for name, _ in code.functions],
        "code": list(code.profiles),
        "runs": [
            [
                *(run.base, run.head, page_name(run), run.verdict, run.meter),
                *(str(run.created.date()), history.marks[run.id]),
            ]
            for run in reversed(runs)
            if run.verdict
        ],
    }


class _Code:
    """Numbers each version of a function, and each set of them that ran, since most recur."""

    def __init__(self) -> None:
        self.functions: dict[tuple[str, str], int] = {}
        self.profiles: dict[tuple[int, ...], int] = {}

    def fields(self, measurement: Measurement | None) -> dict[str, Any]:
        ran = checksums(measurement).items() if measurement else ()
        profile = sorted(self.functions.setdefault(each, len(self.functions)) for each in ran)
        number = self.profiles.setdefault(tuple(profile), len(self.profiles))
        return {"code": number, "digest": measurement.code if measurement else ""}


def _coverage(
    history: History, results: Mapping[str, Result], number: Mapping[SeriesKey, int]
) -> dict[str, list[dict[str, Any]]]:
    """Return what runs found to have run, by the head's commit and the newest first."""
    found = defaultdict(list)
    for change in changes(history.runs):
        ids = measurement_pairs(change.scenarios)
        pairs = [(results[a], results[b]) for a, b in ids if a in results and b in results]
        if change.coverage and pairs:
            found[pairs[0][1].commit].append(
                {
                    "base": pairs[0][0].commit,
                    "series": sorted(number[head.series] for _, head in pairs),
                    "whole": len(pairs) == len(ids),
                    "ran": change.coverage.was_run,
                    "alters": change.coverage.alters_code,
                }
            )
    return found


def _figures(result: Result, rule: Rule, metrics: Sequence[Metric]) -> dict[str, list[float]]:
    """Return each metric's median, and the threshold that it sets as a base and as a head."""
    read = figures(result)
    return {
        metric.name: [
            figure.median,
            least_change(rule, metric, figure, _ZERO),
            least_change(rule, metric, _ZERO, figure),
            *([figure.chance] if figure.chance else []),
        ]
        for metric in metrics
        if (figure := read.get(metric.name))
    }


def _rare_fields(
    result: Result, load: Callable[[str], Measurement | None], earlier: dict[str, Any] | None
) -> dict[str, Any]:
    unavailable = load(result.id) if result.status == "unavailable" else None
    fields = {
        "status": result.status != "ok" and result.status,
        "unexcused": unavailable and not lacks_feature(unavailable),
        "detail": result.detail and one_line(result.detail),
        "intermittent": result.intermittent,
        "scripted": result.workload.scripted,
        "warnings": result.warnings,
        "judged": result.workload.scenario.metrics,
        "untrusted": result.kernel.untrusted,
        "doubtful": not result.kernel.toolchain,
        "stale": result.stale,
        "earlier": earlier,
    }
    return {name: value for name, value in fields.items() if value}


def _earlier(
    history: History, results: Mapping[str, Result], metrics: Mapping[SeriesKey, Sequence[Metric]]
) -> dict[str, dict[str, Any]]:
    """Return what runs found that figures do not show, by the head's id and the base's commit."""
    found: dict[str, dict[str, Any]] = defaultdict(dict)
    decided: set[tuple[str, str]] = set()
    for each in newest_first(history.runs):
        ids = each.base_measurement, each.head_measurement
        base, head = map(results.get, ids)
        if not (base and head) or ids in decided or base.series != head.series:
            continue
        named = head.workload.scenario.metrics
        wanted = [metric for metric in metrics[head.series] if metric.name in named or not named]
        now = judge_figures(history.rule, wanted, figures(base), figures(head), {})
        if is_reusable(each, now, head.deterministic):
            decided.add(ids)
            differs = [m.verdict for m in each.metrics] != [m.verdict for m in now]
            if differs or each.pairs or each.missing or each.breakage or head.warnings:
                found[head.id][base.commit] = {
                    "verdict": each.verdict,
                    "note": one_line(reused(each).note),
                    "metrics": [{name: getattr(m, name) for name in _SHOWN} for m in each.metrics],
                    "missing": each.missing,
                    "breakage": bool(each.breakage),
                }
    return found
