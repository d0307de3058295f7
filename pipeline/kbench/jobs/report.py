"""`kbench report`: what the store holds, in the format asked for."""

import sys
from dataclasses import dataclass, field
from pathlib import Path

from kbench.catalog.judged import judged_metrics
from kbench.core.errors import UsageError
from kbench.core.metrics import Metric
from kbench.core.rule import Rule
from kbench.core.runs import Run
from kbench.core.suites import Listing
from kbench.outputs import (
    charts,
    commit_message,
    document,
    history_report,
    kcidb,
    ktap,
    mail,
    markdown,
    run_report,
    spreadsheet,
    words,
)
from kbench.outputs.history import History
from kbench.outputs.points import Point
from kbench.outputs.redaction import redacted
from kbench.store.results import Store
from kbench.system import progress
from kbench.system.files import write_output
from kbench.system.settings import RuleSettings

_RUN_FORMATS = ("markdown", "json", "kcidb", "commit", "ktap", "mail")


@dataclass(frozen=True, kw_only=True)
class ReportRequest:
    format: str = "markdown"
    output: Path | None = None  # None is standard output
    run: str | None = None  # a run's id or head; None is the latest
    history: bool = False
    rule: Rule = field(default_factory=Rule)
    scenarios: tuple[str, ...] = ()  # those of the history to keep; if empty, all
    origin: str = "kbench"
    metrics: tuple[Metric, ...] = ()  # the user's own
    listing: Listing | None = None  # for the suites of the user's own scenarios

    @property
    def judged(self) -> tuple[Metric, ...]:
        return judged_metrics(RuleSettings(rule=self.rule, metrics=self.metrics))


def report(store: Store, request: ReportRequest) -> None:
    of_a_run = request.format in _RUN_FORMATS and not request.history
    if request.run and not of_a_run:
        raise UsageError("--run picks one run, but this report covers the whole history")
    run = pick(store, request.run, work_tree=True) if of_a_run else None
    if run and request.format == "commit" and not request.run:
        run = _latest_comparison(store, run)
    try:
        if run:
            _write(_of_run(store, redacted(run), request), request.output)
        elif request.format == "html":
            _site(store, request)
        else:
            _write(_of_history(store, request), request.output)
    except (IsADirectoryError, NotADirectoryError, FileExistsError, PermissionError) as error:
        raise UsageError(f"cannot write {error.filename}: {error.strerror}") from None


def _latest_comparison(store: Store, latest: Run) -> Run:
    """Step back over later profiles. Say which run it is, as the user may have edited since."""
    runs = [latest] if latest.verdict else store.runs(work_tree=True)
    run = next((each for each in reversed(runs) if each.verdict), latest)
    if run.verdict:
        base, head = words.ends(run)
        progress.say(f"quoting {head} against {base}, of {run.created.astimezone():%Y-%m-%d %H:%M}")
    return run


def pick(store: Store, name: str | None, *, work_tree: bool = False) -> Run | None:
    if name is None:
        return store.latest_run(work_tree=work_tree)
    for run in reversed(store.runs(work_tree=work_tree)):
        head = words.known(run, run.head or "")
        if name in (run.id, head.label) or (len(name) >= 7 and head.commit.startswith(name)):
            return run
    raise UsageError(f"--run {name}: no run in {store.path} has that id or head")


def empty(store: Store) -> UsageError:
    return UsageError(f"{store.path} holds no results; `kbench run`, `compare` or `ci` adds some")


def _of_run(store: Store, run: Run, request: ReportRequest) -> str:
    if request.format == "markdown":
        apart = [each for each in store.measurements_of(run) if each.work_tree]
        return markdown.render(run, [*store.scan(Point), *apart])
    own = list(filter(None, map(store.measurement, run_report.measurement_ids(run))))
    if request.format == "commit":
        return commit_message.render(run, own)
    if request.format == "ktap":
        return ktap.render(run, own, request.judged)
    if request.format == "kcidb":
        return kcidb.render(own, run, request.origin)
    return mail.render(run, own) if request.format == "mail" else document.render(run, own)


def _points(store: Store, request: ReportRequest) -> list[Point]:
    wanted = request.scenarios
    points = [point for point in store.scan(Point) if not wanted or point.scenario in wanted]
    if wanted and not points:
        raise UsageError(f"{store.path} holds no results for {', '.join(wanted)}")
    return points


def _of_history(store: Store, request: ReportRequest) -> str | bytes:
    points = _points(store, request)
    if not points:
        raise empty(store)
    match request.format:
        case "csv":
            return spreadsheet.render(points, store.runs())
        case "kcidb":
            return kcidb.render(points, origin=request.origin)
        case "json":
            runs = list(map(redacted, store.runs()))
            return document.encode({"runs": runs, "measurements": points})
        case "commit":
            raise UsageError("--format commit quotes one comparison, and not the history")
        case "ktap":
            raise UsageError("KTAP reports one run, and not the history")
        case "mail":
            raise UsageError("a mail reports one run, and not the history")
    history = History(points, store.runs(), request.rule, request.judged, load=store.measurement)
    if request.format == "markdown":
        return markdown.lay_out(history_report.compose(history))
    return charts.png(history) if request.format == "png" else charts.svg(history)


def _site(store: Store, request: ReportRequest) -> None:
    from kbench.outputs import site

    points, runs = _points(store, request), store.runs()
    if not points and not runs:
        raise empty(store)
    index = request.output or Path("site")
    if index.suffix != ".html":
        index /= "index.html"
    site.write(
        index, points, runs, store.measurement, request.rule, request.judged, request.listing
    )
    progress.say(f"wrote {index}")


def _write(content: str | bytes, output: Path | None) -> None:
    data = content.encode() if isinstance(content, str) else content
    if output is not None and str(output) != "-":
        write_output(output, data)
    elif isinstance(content, bytes) and sys.stdout.isatty():
        raise UsageError("a PNG is not for the terminal: give --output FILE")
    else:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
