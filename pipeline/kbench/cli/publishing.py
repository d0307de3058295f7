"""The commands that render and publish stored runs."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kbench.cli.printing import print_result
from kbench.cli.shared import with_settings
from kbench.core.errors import UsageError
from kbench.store.results import Store
from kbench.system import progress
from kbench.system.settings import Settings

if TYPE_CHECKING:
    from kbench.core.runs import Run

_FORMATS = ("markdown", "html", "json", "csv", "kcidb", "commit", "ktap", "mail", "svg", "png")

_run = click.option("--run", metavar="ID|HEAD", help="The run with this id or head. [the latest]")
_new = click.option("--new", is_flag=True, help="Each run made since `kbench results pull`.")
_remote = click.option(
    "--remote",
    required=True,
    envvar="KBENCH_REMOTE",
    metavar="PATH|URL",
    help="The git repository that keeps the results.",
)
_branch = click.option(
    "--branch",
    default="kbench-results",
    envvar="KBENCH_BRANCH",
    metavar="NAME",
    help="Its branch. [kbench-results]",
)


@click.command()
@click.option("--format", type=click.Choice(_FORMATS), envvar="KBENCH_FORMAT", help="[markdown]")
@click.option(
    "--output",
    "-o",
    type=click.Path(path_type=Path),
    help="A file, or for html a folder. [standard output; site]",
)
@_run
@click.option("--history", is_flag=True, help="For markdown, json and kcidb: every result.")
@click.option(
    "--scenario", "only", multiple=True, metavar="NAME", help="Of the history, only this."
)
@click.option("--origin", default="kbench", metavar="NAME", help="Your name in KCIDB. [kbench]")
@with_settings("rule")
def report(
    settings: Settings,
    format: str | None,
    output: Path | None,
    run: str | None,
    history: bool,
    only: tuple[str, ...],
    origin: str,
) -> None:
    """Report the latest run, or the history (html, csv, svg, png)."""
    from kbench.jobs.report import ReportRequest, report

    if not re.fullmatch(r"[a-z0-9_]+", origin):
        raise UsageError(f"--origin {origin}: KCIDB allows only a-z, 0-9 and _")
    request = ReportRequest(
        format=format or ("json" if settings.json else "markdown"),
        output=output,
        run=run,
        history=history,
        rule=settings.rule,
        metrics=settings.metrics,
        listing=settings.listing,
        scenarios=tuple(name for names in only for name in names.split(",")),
        origin=origin,
    )
    report(Store(settings.results), request)


def _chosen(store: Store, run: str | None, new: bool) -> list["Run"]:
    from kbench.jobs import publish, report

    if new and run:
        raise UsageError("give either --run or --new")
    if new:
        runs = publish.new_runs(store)
        if not runs:
            progress.say(f"{store.path} holds no new run")
        return runs
    if found := report.pick(store, run):
        return [found]
    raise UsageError(f"{store.path} holds no run; `kbench compare` or `ci` adds one")


def _done(settings: Settings, **facts: object) -> None:
    if settings.json:
        print_result(settings, facts, "")


@click.command()
@click.option(
    "--github-repo",
    required=True,
    envvar=["KBENCH_GITHUB_REPO", "GITHUB_REPOSITORY"],
    metavar="OWNER/NAME",
    help="Where to comment. [GITHUB_REPOSITORY]",
)
@click.option(
    "--pr",
    type=click.IntRange(1),
    envvar="KBENCH_PR",
    metavar="N",
    help="The pull request. [for a regression, the culprit's, or else an issue]",
)
@click.option(
    "--workflow-run",
    is_flag=True,
    help="Find the pull request from the workflow_run event, and distrust the store.",
)
@click.option(
    "--github-login",
    envvar="KBENCH_GITHUB_LOGIN",
    metavar="NAME",
    help="Who the token posts as; needed for a GitHub App's. [asked of GitHub]",
)
@_run
@_new
@with_settings()
def comment(
    settings: Settings,
    github_repo: str,
    pr: int | None,
    workflow_run: bool,
    github_login: str | None,
    run: str | None,
    new: bool,
) -> None:
    """Post or update the report on GitHub. Reads GITHUB_TOKEN and GITHUB_API_URL."""
    from kbench.jobs.comment import Destination, comment

    store = Store(settings.results)
    to = Destination(
        repository=github_repo, pr=pr, workflow_run=workflow_run, login=github_login, optional=new
    )
    runs = _chosen(store, run, new)
    _done(settings, posted=comment(store, store.runs() if pr and not (run or new) else runs, to))


@click.command()
@_run
@_new
@with_settings()
def summary(settings: Settings, run: str | None, new: bool) -> None:
    """In GitHub Actions, write the step's summary and its outputs `new` and `unfinished`."""
    from kbench.jobs.comment import summary

    store = Store(settings.results)
    _done(settings, **summary(store, _chosen(store, run, new)))


@click.group()
def results() -> None:
    """Keep the result store on a git branch."""


@results.command()
@_remote
@_branch
@with_settings()
def pull(settings: Settings, remote: str, branch: str) -> None:
    """Add the branch's results to the store."""
    from kbench.jobs import publish

    _done(settings, pulled=publish.pull(Store(settings.results), remote, branch))


@results.command()
@_remote
@_branch
@with_settings()
def push(settings: Settings, remote: str, branch: str) -> None:
    """Add to the branch the results of every store in or under --results."""
    from kbench.jobs import publish

    _done(settings, pushed=publish.push(settings.results, remote, branch))


COMMANDS = (report, comment, summary, results)
