"""`kbench scenarios`: the suites and scenarios that there are."""

from typing import Any

from msgspec import to_builtins

from kbench import workloads
from kbench.core.scenarios import Scenario
from kbench.core.suites import DEFAULT_SUITES, Listing


def describe(listing: Listing) -> dict[str, Any]:
    return {
        "suites": [
            {"name": name, "default": name in DEFAULT_SUITES, "scenarios": members}
            for name, members in listing.suites().items()
        ],
        "scenarios": [
            to_builtins(entry.scenario)
            | {"probe": entry.scenario.probe, "suites": entry.suites, "default": entry.by_default}
            for entry in listing.entries.values()
        ],
    }


def render(listing: Listing) -> str:
    suites = [("Suite", "Default", "Scenarios")] + [
        (name, _yes(name in DEFAULT_SUITES), str(len(members)))
        for name, members in listing.suites().items()
    ]
    scenarios = [("Scenario", "Default", "Suites", "Probe", "Table")] + [
        (
            name,
            _yes(each.by_default),
            ",".join(each.suites),
            each.scenario.probe,
            _table(each.scenario),
        )
        for name, each in listing.entries.items()
    ]
    return f"{_aligned(list(suites))}\n\n{_aligned(list(scenarios))}"


def _table(scenario: Scenario) -> str:
    has_table = "table" in workloads.kind_of(scenario.probe).record.__struct_fields__
    return scenario.table if has_table else ""


def _yes(truth: bool) -> str:
    return "yes" if truth else "no"


def _aligned(rows: list[tuple[str, ...]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
