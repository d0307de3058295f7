"""A comment's small chart. GitHub draws Mermaid, and takes no image from a workflow."""

import json
import re
from collections.abc import Mapping

from kbench.core.metrics import TIME
from kbench.core.rule import Rule
from kbench.core.runs import Run
from kbench.outputs import words
from kbench.outputs.history import History
from kbench.outputs.points import Result

_EARLIER_TAGS = 8
_STYLE = {
    "xyChart": {"width": 700, "height": 250},
    "themeVariables": {"xyChart": {"plotColorPalette": "#3b82c4"}},
}


def mermaid(run: Run, results: Mapping[str, Result]) -> str:
    """Draw the metric that moved most at the tags before the base, the base and the head."""
    judged = [(scenario, metric) for scenario in run.scenarios for metric in scenario.metrics]
    if not judged:
        return ""
    scenario, worst = max(
        judged, key=lambda pair: (pair[1].verdict == run.verdict, pair[1].in_thresholds)
    )
    base, head = words.ends(run)
    points = [
        *_earlier(run, scenario.base_measurement, worst.name, results),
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
    run: Run, base_id: str, metric: str, results: Mapping[str, Result]
) -> list[tuple[str, float]]:
    if not (base := results.get(base_id)):
        return []
    own = (r for r in results.values() if r.scenario == base.scenario and r.commit != run.head)
    history = History(own, [run], Rule(), hosted=True)
    medians = history.medians_before(base, metric)[-_EARLIER_TAGS:]
    return [(history.tags[commit], median) for commit, median in medians]


def _label(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9._+ -]", "", text)[:24].strip() or "?"
