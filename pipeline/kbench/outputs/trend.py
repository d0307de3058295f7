"""A comment's small chart. GitHub draws Mermaid, and takes no image from a workflow."""

import json
import re
from collections.abc import Sequence

from kbench.core.figures import median_of
from kbench.core.metrics import TIME
from kbench.core.releases import may_follow, release_key
from kbench.core.runs import Run
from kbench.outputs import words
from kbench.outputs.points import Result

_EARLIER_TAGS = 8
_STYLE = {
    "xyChart": {"width": 700, "height": 250},
    "themeVariables": {"xyChart": {"plotColorPalette": "#3b82c4"}},
}


def mermaid(run: Run, history: Sequence[Result]) -> str:
    """The metric that moved most: the tags before the base, the base and the head."""
    judged = [(scenario, metric) for scenario in run.scenarios for metric in scenario.metrics]
    if not judged:
        return ""
    scenario, worst = max(
        judged, key=lambda pair: (pair[1].verdict == run.verdict, pair[1].in_thresholds)
    )
    base, head = words.ends(run)
    points = [
        *_earlier(run, scenario.base_measurement, worst.name, history),
        (base, worst.base),
        (head, worst.head),
    ]
    names: list[str] = []
    for name, _ in points:
        label = _label(name)
        names.append(f"{label} {len(names)}" if label in names else label)
    metric = "" if worst.name == TIME else f" {_label(worst.name)}"
    unit = _label(words.unit(run.meter, worst))
    quoted = ", ".join(f'"{name}"' for name in names)
    return "\n".join(
        [
            f"%%{{init: {json.dumps(_STYLE)}}}%%",
            "xychart-beta",
            f'    title "{_label(scenario.name)}{metric}"',
            f"    x-axis [{quoted}]",
            f'    y-axis "{unit}" 0 --> {max(v for _, v in points) * 1.1 + 1:.0f}',
            f"    line [{', '.join(f'{value:.1f}' for _, value in points)}]",
        ]
    )


def _earlier(
    run: Run, base_id: str, metric: str, history: Sequence[Result]
) -> list[tuple[str, float]]:
    base = next((result for result in history if result.id == base_id), None)
    if base is None:
        return []
    series = base.series
    tag = words.known(run, base.commit).label
    medians = {
        r.label: value
        for r in sorted((r for r in history if r.series == series), key=lambda r: r.created)
        if r.label
        and r.status == "ok"
        and not r.kernel.untrusted
        and (value := median_of(r, metric)) is not None
        and r.commit not in (run.base, run.head)
        and (release_key(r.label) < release_key(tag) if tag else r.committed <= base.committed)
        and not _off_branch(run, r.commit)
    }
    line: list[tuple[str, float]] = []
    for name in sorted(medians, key=release_key, reverse=True):
        if len(line) < _EARLIER_TAGS and (not tag or may_follow(name, tag)):
            line.insert(0, (name, medians[name]))
            tag = name
    return line


def _off_branch(run: Run, commit: str) -> bool:
    ancestry = run.ancestry.get(run.base or "")
    return bool(ancestry and ancestry.whole and not ancestry.is_snapshot and commit not in ancestry)


def _label(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9._+ -]", "", text)[:24].strip() or "?"
