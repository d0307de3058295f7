"""`kbench check --project`: each series that a Patchwork project gets from now on."""

from time import sleep, time

from kbench.core.errors import HostError, UsageError
from kbench.jobs.check import Checker
from kbench.jobs.failures import ends_the_loop, say_failure
from kbench.outputs.rest import Refused
from kbench.store.check_state import Queue
from kbench.system import progress

_PATIENCE_S = 86_400  # before giving up a series that lacks a patch, or on which the host fails


def follow(checker: Checker, project: str, once: bool, interval: float) -> list[int]:
    """Poll for ever. With `once`, poll once and return the exit codes of what went wrong."""
    while True:
        codes: list[int] = []
        try:
            with checker.state.turn():
                _look(checker, project, codes)
        except Exception as error:
            if _is_lasting(checker, error) or (once and not codes):
                raise
            codes.append(say_failure(error))
        if not checker.outbox.end_round():
            codes.append(HostError.exit_code)
        if once:
            return codes
        sleep(interval)


def _look(checker: Checker, name: str, codes: list[int]) -> None:
    api, state = checker.api, checker.state
    try:
        project = api.project(name)
    except Refused as error:
        if error.status == 404:
            raise UsageError(f"--project {name}: {error}") from error
        raise
    queue = state.queue(project)
    new = api.series_after(project, queue.last if queue else None)
    if queue is None:
        progress.say("first look: skipping the series that are already there")
        queue = Queue(0)
    else:
        queue.waiting |= dict.fromkeys(new, time())
    queue.last = max([queue.last, *new])
    state.keep_queue(project, queue)

    for id, seen in sorted(queue.waiting.items()):
        overdue = time() - seen > _PATIENCE_S
        try:
            if _deal_with(checker, id, overdue):
                del queue.waiting[id]
                state.keep_queue(project, queue)
                checker.outbox.send()
        except Exception as error:  # later series go ahead
            if _is_lasting(checker, error):
                raise
            codes.append(say_failure(error))


def _deal_with(checker: Checker, id: int, overdue: bool) -> bool:
    """Test the series if it is complete. Return whether it leaves the queue."""
    try:
        series = checker.api.series(id)
    except Refused as error:
        if error.status != 404:
            raise
        progress.say(f"series {id} is gone")
        return True
    if not series.received_all:
        plan = "giving up" if overdue else "waiting"
        progress.say(f"series {id} has {len(series.patches)} of {series.total} patches: {plan}")
        return overdue
    progress.say(f"new series {id}")
    try:
        checker.check(series)
    except Exception as error:
        if not overdue or _is_lasting(checker, error):
            raise
        say_failure(error)
        checker.give_up(series, HostError(), "the test host failed")
    return True


def _is_lasting(checker: Checker, error: Exception) -> bool:
    bad_token = isinstance(error, Refused) and error.status in (401, 403)
    return bad_token or ends_the_loop(checker.settings, error)
