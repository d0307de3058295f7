"""Whose fault a failed build is. A log can say anything, so its words only prompt a test."""

from collections.abc import Callable
from typing import TypeVar

from kbench.build.diagnosis import SuspectedHostError, points_at_the_source
from kbench.core.errors import BuildError, HostError
from kbench.system import progress

T = TypeVar("T")


def build_or_blame(build: Callable[[], T], build_sound_commit: Callable[[], bool]) -> T:
    """Raises `BuildError` only for a build that fails twice, and that no test lays on the host.

    `build_sound_commit` builds one that has been built before, and is false if there is none.
    """
    try:
        return build()
    except (BuildError, SuspectedHostError) as error:
        progress.say(f"{_cause(error)}; trying once more")
    try:
        return build()
    except BuildError as error:
        if not points_at_the_source(error):
            _test_host(build_sound_commit, error)
        raise
    except SuspectedHostError as error:
        if error.of_the_commit and _test_host(build_sound_commit, error):
            raise error.of_the_commit from None
        raise


def _test_host(build_sound_commit: Callable[[], bool], failure: Exception) -> bool:
    try:
        return build_sound_commit()
    except BuildError as error:
        raise HostError(
            f"this host fails to build a commit that it built before: {_cause(error)}\n{failure}"
        ) from None


def _cause(error: Exception) -> str:
    return str(error).partition("\n")[0]
