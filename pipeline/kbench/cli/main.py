"""The `kbench` command. Every way out is one of the documented exit codes."""

import gc
import json
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from types import FrameType
from typing import Any

import click

from kbench import __version__
from kbench.cli import checking, measuring, profiling, publishing, tools, watching
from kbench.core.errors import KbenchError
from kbench.system import process, progress
from kbench.system.storage_address import refuse_unquoted


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="kbench")
def kbench() -> None:
    """Catches Linux route-lookup slowdowns and names the commit.

    Exit codes: 0 no regression, 1 regression or broken lookups, 2 bad usage or input,
    3 inconclusive, 4 could not measure.
    """


for _command in (
    *measuring.COMMANDS,
    *profiling.COMMANDS,
    *watching.COMMANDS,
    *checking.COMMANDS,
    *publishing.COMMANDS,
    *tools.COMMANDS,
):
    kbench.add_command(_command)


class _Stopped(BaseException):
    """A signal asked kbench to end."""


def _stop(number: int, _frame: FrameType | None) -> None:
    process.kill_children()
    raise _Stopped(number)


def _failure(error: BaseException) -> tuple[str, int]:
    if isinstance(error, _Stopped):
        number = error.args[0]
        return f"stopped by {signal.Signals(number).name}; the same command continues", 128 + number
    if isinstance(error, KbenchError):
        return str(error), error.exit_code
    if isinstance(error, click.UsageError):
        usage = f" See '{error.ctx.command_path} --help'." if error.ctx else ""
        return error.format_message() + usage, 2
    if isinstance(error, OSError):
        place = f": {error.filename}" if error.filename else ""
        return f"{error.strerror or error}{place}", 4
    if isinstance(error, MemoryError):
        return "out of memory", 4
    return f"internal failure: {error!r}; KBENCH_DEBUG=1 shows where", 4


def invoke(arguments: Sequence[str]) -> int:
    session: dict[str, Any] = {}
    try:
        refuse_unquoted(arguments)
        code = kbench.main(list(arguments), "kbench", standalone_mode=False, obj=session)
        sys.stdout.flush()
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return 2
    except SystemExit as error:
        # click leaves with 1 on a closed pipe, and 1 would mean a regression.
        return 128 + signal.SIGPIPE if error.code else 0
    except (Exception, _Stopped) as error:
        if os.environ.get("KBENCH_DEBUG"):
            traceback.print_exc()
        message, code = _failure(error)
        progress.say(f"error: {message}")
        if session.get("json") and not isinstance(error, BrokenPipeError):
            print(json.dumps({"error": message, "exit_code": code}))
    return int(code or 0)


def main() -> None:
    gc.set_threshold(50_000)  # reports and symbol tables are many small objects without cycles
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:  # as by nohup
            signal.signal(number, _stop)
    sys.exit(invoke(sys.argv[1:]))
