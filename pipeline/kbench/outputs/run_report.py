"""What a report says about a run, and in which order. The formats only lay it out."""

from collections.abc import Iterable, Iterator, Sequence

from kbench.core.figures import median_of
from kbench.core.grouping import grouped
from kbench.core.metrics import Metric, label
from kbench.core.records import Measurement
from kbench.core.runs import MetricResult, Run, ScenarioResult
from kbench.outputs import (
    answer,
    coverage,
    findings,
    kernels,
    patches,
    source_lines,
    throughput,
    verdict_table,
    words,
)
from kbench.outputs.blocks import Block, Code, Items, Phrase, Report, Section, Table, Verbatim
from kbench.outputs.points import Result
from kbench.outputs.redaction import redacted
from kbench.store.local_paths import without_folders

_NAMED = 3  # how many scenarios or commits are named before they are only counted
_OUTPUT_LINES = 20


def measurement_ids(run: Run) -> list[str]:
    ends = {id for s in run.scenarios for id in (s.base_measurement, s.head_measurement) if id}
    return list(dict.fromkeys([*run.measurement_ids, *sorted(ends)]))


def compose(run: Run, results: Iterable[Result] = (), *, whole_shape: bool = False) -> Report:
    """`results` are the run's own measurements, as far as the caller has them."""
    run, own = redacted(run), list(results)
    sections = [
        *findings.culprits(run),
        *source_lines.sections(run),
        *findings.sensitive(run),
        *findings.unexplained(run),
        *findings.candidates(run),
        *findings.small_steps(run),
        *coverage.section(run),
        *throughput.section(run, own),
        *findings.functions(run),
        *findings.shared_lines(run),
        *findings.shape(run, everything=whole_shape),
        *kernels.configs(run, own),
        *_unavailable(run),
        *_notes(run, own),
        *_outputs(run, own),
        *_failures(run),
        *_logs(run),
        *kernels.section(run, own),
        *verdict_table.unchanged(run),
        *findings.steps(run),
    ]
    if run.verdict is None:
        revisions = words.count(len({result.commit for result in own}), "revision")
        title = f"Routing times of {revisions}" if own else "Routing times"
        title = source_lines.title(run, run.profile) if run.profile else title
        lead: list[Block] = [f"These are set aside, since {words.STALE}."] if run.set_aside else []
        lead += [_measurement_table(own)] if own else []
        compared: tuple[str, ...] = ()
    else:
        title = answer.title(run)
        lead = [answer.advice(run), *patches.table(run)]
        lead += verdict_table.lead(run) if answer.was_compared(run) else ()
        compared = (*kernels.compared(run), " ")
    method = " ".join([words.METERS[run.meter], *table_sources(own), *missable(run)])
    lead.append((*compared, method))
    return Report(title, run.verdict, lead, sections, run.command)


def _measurement_table(results: Sequence[Result]) -> Table:
    units = {words.unit(result.meter) for result in results}
    header = ["Revision", "Scenario", "Routes", f"Median, {' or '.join(sorted(units))}"]
    others = words.other_metrics(results)
    header += ["MAD", "Sample MAD"]

    def unit(metric: Metric) -> str:
        return " or ".join(sorted({words.unit(result.meter, metric) for result in results}))

    header += [m.name.capitalize() + ("" if m.unit == m.name else f", {unit(m)}") for m in others]
    rows: list[list[Phrase]] = [
        [
            Code(words.revision(r) + ("" if r.variant == "default" else f" [{r.variant}]")),
            Code(r.scenario),
            f"{r.routes:,}" if r.routes else "",
            words.figure(r.median_ns) if r.status == "ok" else r.status,
            words.figure(r.mad_ns),
            words.figure(None if r.median_ns is None else r.sample_mad_ns),
            *(words.figure(median_of(r, metric.name)) for metric in others),
        ]
        for r in results
    ]
    return Table(header, rows, "ll".ljust(len(header), "r"))


def table_sources(results: Sequence[Result]) -> Iterator[str]:
    tables = grouped((words.table_source(r.workload.source), r) for r in results if r.routes)
    for source, own in tables.items():
        uses = {(r.scenario, r.routes) for r in own}
        sizes = sorted({routes for _, routes in uses})
        which = ", ".join(f"{name} ({routes:,} routes)" for name, routes in sorted(uses))
        if len(uses) > _NAMED:
            span = words.count_range(sizes, "route")
            which = f"{span} in {words.count(len(dict(uses)), 'scenario')}"
        yield f"Routing tables are {source}: {which}."


def missable(run: Run) -> Iterator[str]:
    metrics = (metric for scenario in run.scenarios for metric in scenario.metrics)
    widest = {words.unit(run.meter, m): m for m in sorted(metrics, key=_missable)}
    sizes = [
        f"{words.figure(_missable(m), m.digits)} {unit}"
        for unit, m in widest.items()
        if _missable(m)
    ]
    if sizes and not (coverage.gap(run) or run.set_aside):  # then the change could cost anything
        yield f"A change of up to {words.joined(sizes, 'or')} could have been missed."


def _missable(metric: MetricResult) -> float:
    if metric.missable is not None:
        return metric.missable
    if metric.verdict in ("unchanged", "inconclusive") and metric.interval:
        return max(abs(end) for end in metric.interval)
    return metric.threshold


def _by_note(scenarios: Iterable[ScenarioResult]) -> list[Phrase]:
    """Give each note once, after the names of the scenarios that have it."""
    by_note = grouped((each.note, each.name) for each in scenarios if each.note)
    return [(*words.listed(names), f": {note}") for note, names in by_note.items()]


def _unavailable(run: Run) -> Iterator[Section]:
    if reasons := _by_note(s for s in run.scenarios if s.verdict == "unavailable"):
        yield Section("Unavailable", [Items(reasons)])


def _notes(run: Run, results: Sequence[Result]) -> Iterator[Section]:
    notes = [*run.notes, *_by_note(s for s in run.scenarios if s.verdict != "unavailable")]
    for s in run.scenarios:
        for m in (metric for metric in s.metrics if metric.accepted):
            moved = f"{words.signed(m.accepted)} {words.unit(run.meter, m)}"
            name = Code(label(s.name, m.name))
            notes.append((name, f": accepted slowdowns moved the baseline by {moved}."))
    forgeable = dict.fromkeys(r.commit for r in results if r.kernel.untrusted)
    if forgeable and not run.from_store:  # which has a note of its own
        names = words.listed([words.known(run, commit).name for commit in forgeable], _NAMED)
        notes.append(("The figures of ", *names, " are of untrusted code, which can forge them."))
    for r in results:
        if run.verdict is None and r.detail:
            notes.append((Code(r.scenario), f" is {r.status}: {r.detail}"))
        notes += [("kbench changed the config: ", Code(option)) for option in r.kernel.forced]
    if notes:
        yield Section("Notes", [Items(list(dict.fromkeys(notes)))])


def _outputs(run: Run, results: Sequence[Result]) -> Iterator[Section]:
    """Show what a script printed where it failed, and what it printed in a plain run."""
    printed = {each.name: each.output for each in run.scenarios}
    if run.verdict is None:
        printed = {r.scenario: r.output for r in results if isinstance(r, Measurement)}
    for name, output in printed.items():
        if output:
            ending = "\n".join(without_folders(output).split("\n")[-_OUTPUT_LINES:])
            yield Section(f"The end of the output of {name}", [Verbatim(ending)])


def _failures(run: Run) -> Iterator[Section]:
    blocks: list[Block] = []
    for revision, why in run.failures.items():
        cause, _, log = why.partition("\n")
        blocks.append((Code(revision), f": {cause}"))
        if log.strip():
            blocks.append(Verbatim(log))
    if blocks:
        yield Section("Could not be measured", blocks)


def _logs(run: Run) -> Iterator[Section]:
    items: list[Phrase] = [
        (Code(words.known(run, commit).name), ": ", Code(path)) for commit, path in run.logs.items()
    ]
    if items:
        where = (
            "The build log or console of each commit that failed is in the results folder, "
            "which a GitHub workflow keeps as the artifact ",
            Code("kbench-results"),
            ".",
        )
        yield Section("Logs", [where, Items(items)])
