"""The metrics as a user's settings leave them."""

from collections.abc import Sequence

from msgspec.structs import replace

from kbench import catalog
from kbench.core import control
from kbench.core.metrics import TIME, Metric
from kbench.core.rule import Rule
from kbench.core.scenarios import Scenario
from kbench.system.settings import RuleSettings


def time_metric(rule: Rule) -> Metric:
    return next(each for each in judged_metrics(RuleSettings(rule=rule)) if each.name == TIME)


def judged_metrics(settings: RuleSettings) -> tuple[Metric, ...]:
    metrics = catalog.metrics() | {each.name: each for each in settings.metrics}
    metrics[TIME] = replace(metrics[TIME], floor=settings.rule.threshold_ns)
    return tuple(metrics.values())


def scenario_metrics(metrics: Sequence[Metric], scenario: Scenario) -> list[Metric]:
    """Return those that the scenario asks for, with the floors that hold for it."""
    named = (each for each in metrics if each.name in scenario.metrics or not scenario.metrics)
    return [as_judged(each, scenario.probe) for each in named]


def as_judged(metric: Metric, probe: str) -> Metric:
    """A change to the table takes microseconds, so the floor of its time is relative too."""
    if metric.name != TIME or probe not in control.PROBES:
        return metric
    return replace(metric, relative_floor=max(metric.relative_floor, control.RELATIVE_FLOOR))
