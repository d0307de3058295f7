"""`kbench comment`: bring a run's report to those whom it concerns."""

import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from http import HTTPStatus

from kbench.core.errors import HostError, UsageError
from kbench.core.runs import EXIT_CODES, Run
from kbench.inputs import github_event
from kbench.outputs import github_step, markdown
from kbench.outputs.github import GitHub
from kbench.outputs.points import Point
from kbench.outputs.rest import Refused
from kbench.outputs.threads import BODY_LIMIT, Threads
from kbench.store.results import Store
from kbench.system import progress
from kbench.system.files import write_atomic

_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_PLAIN_COMMAND = re.compile(r"kbench (ci|compare|bisect) [\w./=:+, -]*")
_FORK_NOTE = "The job that made this report ran the code of the pull request, which could sway it."


@dataclass(frozen=True, kw_only=True)
class Destination:
    repository: str  # OWNER/NAME
    pr: int | None = None
    workflow_run: bool = False
    login: str | None = None
    optional: bool = False  # it is no error if none of the runs is on the head of `pr`


def comment(
    store: Store, runs: Sequence[Run], to: Destination, sleep: Callable[[float], None] = time.sleep
) -> list[str]:
    """Returns the addresses of what it wrote. `to.pr` gets only the last run on its head."""
    if not re.fullmatch(r"[\w-]+/(?!\.\.?$)[\w.-]+", to.repository, re.ASCII):
        raise UsageError(f"--github-repo {to.repository}: not of the form OWNER/NAME")
    if to.pr and to.workflow_run:
        raise UsageError("--workflow-run finds the pull request itself: leave out --pr")
    posted: list[str] = []
    history = list(store.scan(Point))
    if not to.pr:
        github_step.add_summary(runs, history)
    url = os.environ.get("GITHUB_API_URL") or "https://api.github.com"
    with closing(GitHub(url, os.environ.get("GITHUB_TOKEN", "").strip(), sleep)) as api:
        threads = Threads(api, to.repository, to.login)
        if to.pr:
            posted += _to_pull(threads, store, runs, history, to) if runs else ()
        else:
            for run in runs:
                shown = _distrusted(run) if to.workflow_run else run
                with _keeping(store, [shown], history):
                    text = markdown.render(shown, history, BODY_LIMIT)
                    posted += _post(threads, run, text, to)
    for address in posted:
        progress.say(f"the report is at {address}")
    return posted


@contextmanager
def _keeping(store: Store, runs: Sequence[Run], history: Sequence[Point]) -> Iterator[None]:
    """If GitHub fails, the report on the last of the runs is left in the store."""
    try:
        yield
    except HostError as error:
        kept = store.path / "comment.md"
        write_atomic(kept, markdown.render(runs[-1], history, BODY_LIMIT))
        raise HostError(f"{error}\nThe report is kept in {kept}.") from None


def _to_pull(
    threads: Threads, store: Store, runs: Sequence[Run], history: Sequence[Point], to: Destination
) -> list[str]:
    """A store may hold the runs of other pull requests, and of this one's earlier heads."""
    assert to.pr
    chosen = [runs[-1]]

    def text_for(heads: list[str]) -> str | None:
        chosen[:] = [run for run in runs if not heads or _is_on(run, heads)][-1:]
        if chosen:
            return markdown.render(chosen[0], history, BODY_LIMIT)
        missing = f"the head of pull request {to.pr} is {heads[0][:12]}"
        if not to.optional:
            raise UsageError(f"{missing}, and no run to post is on it; `kbench ci` makes one")
        progress.say(f"{missing}, and no new run is on it")
        return None

    try:
        with _keeping(store, chosen, history):
            address = threads.comment_on_head(to.pr, text_for)
    finally:
        github_step.add_summary(chosen, history)
    return [address] if address else []


def _is_on(run: Run, commits: Sequence[str]) -> bool:
    return any(commit in commits for commit in ([run.head] if run.head else run.commits))


def _post(threads: Threads, run: Run, text: str, to: Destination) -> Iterator[str]:
    if to.workflow_run:
        numbers = _pulls_of_event(threads, run)
    elif run.verdict is None or EXIT_CODES[run.verdict] != 1:
        progress.say("no regression, so there is nobody to tell")
        return
    else:
        _check_ids(run)
        pulls = [threads.pulls_of(culprit.commit) for culprit in run.culprits]
        numbers = {found[0].number for found in pulls if found}
        if not pulls or not all(pulls):
            yield _to_maintainers(threads, run.head or "", text, to)
    for number in sorted(numbers):
        yield threads.comment(number, text)


def _to_maintainers(threads: Threads, head: str, text: str, to: Destination) -> str:
    try:
        return threads.issue(head, text)
    except Refused as refusal:
        if refusal.status != HTTPStatus.GONE:
            raise
    progress.say(f"{to.repository} has Issues switched off, so the report goes on a commit")
    # GitHub tells a commit's author of a comment. The culprit's may be a stranger upstream, but
    # the commit that holds the workflow is this repository's own.
    place, reader = github_event.origin(to.repository)
    reader = reader or to.repository.partition("/")[0]
    greeting = f"@{reader}: this report is here because Issues are switched off."
    return threads.commit_comment(place or head, head, f"{greeting}\n\n{text}")


def _check_ids(run: Run) -> None:
    """They become part of addresses and markers."""
    for commit in (run.base, run.head, *(culprit.commit for culprit in run.culprits)):
        if not _COMMIT.fullmatch(commit or ""):
            raise UsageError(f"the stored run names {commit!r:.80}, which is no commit id")


def _distrusted(run: Run) -> Run:
    """A fork wrote this run. Reports escape all text, but people paste the command into a shell."""
    _check_ids(run)
    plain = _PLAIN_COMMAND.fullmatch(run.command)
    command = run.command if plain else f"kbench ci {run.head} --base {run.base}"
    command += " --sandbox on"  # last, so that it holds whatever the fork wrote
    return replace(run, command=command, notes=(_FORK_NOTE, *run.notes))


def _pulls_of_event(threads: Threads, run: Run) -> set[int]:
    """The artifact has no say in where its report goes."""
    origin = github_event.workflow_run()
    if origin.event != "pull_request":
        raise UsageError(f"the workflow ran for {origin.event}, and not for a pull request")
    if run.head != origin.head_sha:
        raise UsageError(f"the report is on {run.head}, but the workflow ran on {origin.head_sha}")
    pulls = threads.pulls_from(origin.head_repository.owner.login, origin.head_branch)
    numbers = {pull.number for pull in pulls if pull.head and pull.head.sha == run.head}
    if not numbers:
        progress.say(f"no open pull request has the head {run.head} any more")
    return numbers
