"""The metrics with the floors that hold after the user's settings and for each workload."""

from collections.abc import Sequence

from msgspec.structs import replace

from kbench import catalog, workloads
from kbench.core.metrics import MEAN, TIME, Metric
from kbench.core.rule import Rule
from kbench.core.scenarios import Scenario
from kbench.system.settings import RuleSettings


def time_metric(rule: Rule) -> Metric:
    return next(each for each in judged_metrics(RuleSettings(rule=rule)) if each.name == TIME)


def judged_metrics(settings: RuleSettings) -> tuple[Metric, ...]:
    metrics = catalog.metrics()
    metrics[MEAN] = replace(metrics[MEAN], floor=settings.rule.threshold_ns)
    metrics |= {each.name: each for each in settings.metrics}
    metrics[TIME] = replace(metrics[TIME], floor=settings.rule.threshold_ns)
    return tuple(metrics.values())


def scenario_metrics(metrics: Sequence[Metric], scenario: Scenario) -> list[Metric]:
    """Returns the metrics that the scenario asks for, with the floors that hold for it."""
    named = (each for each in metrics if each.name in scenario.metrics or not scenario.metrics)
    return [as_judged(each, scenario.probe) for each in named]


def as_judged(metric: Metric, probe: str) -> Metric:
    """Raises the relative floor of time to the one that the probe's workload needs."""
    floor = workloads.kind_of(probe).relative_floor if metric.name == TIME else 0.0
    return replace(metric, relative_floor=floor) if floor > metric.relative_floor else metric
