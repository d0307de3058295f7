"""How every format spells figures, meters and commits."""

from collections.abc import Iterable, Sequence

from kbench import catalog
from kbench.core.faults import FaultCount
from kbench.core.metrics import TIME, Metric, with_own
from kbench.core.records import Commit, MeterName
from kbench.core.runs import (
    EXIT_CODES,
    MetricResult,
    Run,
    ScenarioResult,
    Verdict,
    unit_name,
)
from kbench.outputs.blocks import Code, Phrase
from kbench.outputs.points import Result

METERS: dict[MeterName, str] = {
    "kvm": "Times are measured, under KVM (meter kvm).",
    "uml": "Times are measured, in User-Mode Linux (meter uml).",
    "model": "Times are modelled from a simulated CPU, not measured (meter model).",
}
ABSENT = "n/a"
STALE = "version 1 of the meter could boot another commit's kernel"


def unit(meter: MeterName, metric: Metric | MetricResult | None = None) -> str:
    """Return the unit of the metric, or else that of time."""
    return unit_name(metric or catalog.metrics()[TIME], modelling=meter == "model")


def _metric_in(run: Run, scenario: str, metric: str) -> MetricResult | None:
    return next((each.metric(metric) for each in run.scenarios if each.name == scenario), None)


def unit_in(run: Run, scenario: str, metric: str) -> str:
    return unit(run.meter, _metric_in(run, scenario, metric) or catalog.metrics().get(metric))


def signed_in(run: Run, scenario: str, metric: str, value: float) -> str:
    found = _metric_in(run, scenario, metric)
    return signed(value, found.digits if found else 1)


def failed(verdict: Verdict | None) -> bool:
    return verdict is not None and EXIT_CODES[verdict] == 1


def moved(
    results: Iterable[ScenarioResult], verdict: Verdict
) -> list[tuple[ScenarioResult, MetricResult]]:
    """Return the metrics with this verdict, the one furthest beyond its threshold first."""
    found = ((s, m) for s in results for m in s.metrics if m.verdict == verdict)
    return sorted(found, key=lambda pair: -pair[1].in_thresholds)


def cause(result: ScenarioResult) -> str:
    """Say why a scenario has its verdict, and under a measured meter how often a fault came."""
    if not result.breakage:
        return result.note
    return "; ".join([result.breakage.detail, *map(str, result.faults[:1])])


def intermittent(results: Iterable[ScenarioResult]) -> FaultCount | None:
    """Return a fault that came in only some boots of a scenario that has no verdict."""
    faults = (f for each in results if EXIT_CODES[each.verdict] > 1 for f in each.faults)
    return next((each for each in faults if 0 < each.head.faulty < each.head.boots), None)


def other_metrics(results: Iterable[Result]) -> list[Metric]:
    """Return the metrics other than time for which any of the results has a figure."""
    results = list(results)
    names = {name for result in results for name in result.metrics}
    known = with_own(catalog.metrics().values(), (m for r in results for m in r.own_metrics))
    return [metric for metric in known if metric.name in names]


def figure(value: float | None, digits: int = 1) -> str:
    return ABSENT if value is None else f"{value:,.{digits}f}"


def signed(value: float | None, digits: int = 1) -> str:
    return ABSENT if value is None else f"{round(value, digits) + 0.0:+,.{digits}f}"


def change(delta: float | None, base: float | None, digits: int = 1) -> str:
    """Spell a change as in "+25.0 (+12.5%)"."""
    if delta is None or not base:
        return signed(delta, digits)
    return f"{signed(delta, digits)} ({signed(100 * delta / base)}%)"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def count_range(numbers: Sequence[int], noun: str) -> str:
    """Spell sorted, distinct numbers as in "3 to 8 pairs"."""
    most = count(numbers[-1], noun)
    return f"{numbers[0]:,} to {most}" if numbers[1:] else most


def joined(names: Sequence[str], word: str = "and") -> str:
    """Join names as in "a, b and c"."""
    return f" {word} ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def listed(names: Sequence[str], most: int | None = None) -> tuple[str, ...]:
    """List the first names in fixed width, and count the rest."""
    spans = [span for name in names[:most] for span in (", ", Code(name))][1:]
    more = len(names) - len(names[:most])
    return (*spans, f" and {more:,} more") if more else tuple(spans)


def short(commit: str) -> str:
    return commit[:12]


def cite(commit: Commit) -> Phrase:
    """Cite a commit as the kernel's changelogs do."""
    return Code(short(commit.commit)), " (", Code(f'"{commit.subject}"'), ")"


def known(run: Run, commit: str) -> Commit:
    return run.commits.get(commit) or Commit(commit=commit, subject="")


def revision(result: Result) -> str:
    return result.label or short(result.commit)


def ends(run: Run) -> tuple[str, str]:
    """Name the base and the head, with their variants and configs unless those are the default."""
    plain = run.base_variant == run.head_variant == "default"

    def named(commit: str | None, variant: str, config: str) -> str:
        end = known(run, commit or "").name
        traits = ", ".join(filter(None, ("" if plain else variant, config)))
        return f"{end} [{traits}]" if traits else end

    return (
        named(run.base, run.base_variant, run.base_config),
        named(run.head, run.head_variant, run.head_config),
    )


def patch_number(run: Run, commit: str) -> str:
    """Return a name such as "patch 3/5", or nothing if the commit is no patch of the run."""
    return next((f"patch {p.number}/{p.total}" for p in run.patches if p.commit == commit), "")


def table(result: Result) -> str:
    source = result.workload.source
    return f"{count(result.routes, 'route')}, {table_source(source)}" if source else "none"


def table_source(source: str) -> str:
    return source if source in ("synthetic", "") else f"from {source}"
