"""Decides whose fault a failed build is. A log can say anything, so it only prompts a test."""

from collections.abc import Callable
from typing import TypeVar

from kbench.build.diagnosis import SuspectedHostError, points_at_the_source
from kbench.core.errors import BuildError, HostError
from kbench.system import progress

T = TypeVar("T")


def build_or_blame(build: Callable[[], T], build_good_commit: Callable[[], bool]) -> T:
    """Raise `BuildError` only if the build fails twice, and no test shows a fault of the host.

    `build_good_commit` rebuilds a commit that has built before, and returns False if there is none.
    """
    try:
        return build()
    except (BuildError, SuspectedHostError) as error:
        progress.say(f"{_cause(error)}; trying once more")
    try:
        return build()
    except BuildError as error:
        if not points_at_the_source(error):
            _test_host(build_good_commit, error)
        raise
    except SuspectedHostError as error:
        if error.commit_error and _test_host(build_good_commit, error):
            raise error.commit_error from None
        raise


def _test_host(build_good_commit: Callable[[], bool], failure: Exception) -> bool:
    try:
        return build_good_commit()
    except BuildError as error:
        raise HostError(
            f"this host fails to build a commit that it built before: {_cause(error)}\n{failure}"
        ) from None


def _cause(error: Exception) -> str:
    return str(error).partition("\n")[0]
