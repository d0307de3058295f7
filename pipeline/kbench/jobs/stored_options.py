"""Tells whether a stored result was made with the options that `compare --stored` was given."""

from collections.abc import Callable
from functools import cache

from kbench import workloads
from kbench.build import kconfig
from kbench.build.recipe import Recipe
from kbench.core.machines import NATIVE, UML
from kbench.core.scenarios import Scenario
from kbench.measure import versions
from kbench.model.profile import load_profile
from kbench.outputs.points import MeasurementSummary
from kbench.store.results import Store
from kbench.system.settings import Settings

Test = Callable[[MeasurementSummary], bool]


def option_tests(settings: Settings, store: Store) -> dict[str, Test]:
    """Return a test for each option that was given. One that was left out allows any value."""

    @cache
    def table(scenario: Scenario) -> str:
        return workloads.prepare([scenario], settings)[0].workloads[0].digest

    def has_table(point: MeasurementSummary) -> bool:
        whole = store.measurement(point.id)
        return whole is not None and table(whole.workload.scenario) == point.workload.digest

    @cache
    def recipe(meter: str) -> Recipe:
        variant = kconfig.find_variant(settings, settings.variant)
        return Recipe(settings, variant, (UML if meter == "uml" else NATIVE).arch, align=False)

    def has_config(point: MeasurementSummary) -> bool:
        return point.kernel.requested_config == recipe(point.meter).requested

    def has_append(point: MeasurementSummary) -> bool:
        own = kconfig.find_variant(settings, settings.variant).append
        return point.append == f"{settings.append} {own}".strip()

    def has_profile(point: MeasurementSummary) -> bool:
        wanted = versions.model(load_profile(settings.cpu_profile))
        return not point.deterministic or point.meter_version == wanted

    rules = {each.name: each.rules for each in settings.scenarios}
    tests: dict[str, Test] = {
        "--append": has_append,
        "--rules": lambda p: rules.get(p.scenario) in (None, p.workload.scenario.rules),
        "--headers": lambda p: (p.kernel.headers or "plain") == settings.headers,
        "--cpu-profile": has_profile,
        "--cc": lambda p: p.kernel.compiler == recipe(p.meter).compiler,
        "--config": has_config,
        "--kconfig": has_config,
        "--exec": has_table,
        "--routes": has_table,
        "--route-count": has_table,
    }
    return {flag: test for flag, test in tests.items() if flag in settings.own_flags}
