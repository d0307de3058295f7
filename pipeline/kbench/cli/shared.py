"""Gives a command the shared options, and the settings that follow from them."""

import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from kbench.cli.options import CHOICE, EXEC, FILE, OPTIONS, Command, Group, UntrustedChange
from kbench.core.errors import KvmError
from kbench.system.settings import Settings, with_model_instead

_STORELESS = ("scenarios", "routes", "detect", "doctor", "demo", "info", "clean")


def _let_flags_choose(given: dict[str, Any]) -> None:
    """A flag that chooses scenarios overrides all the variables that choose them."""
    source = click.get_current_context().get_parameter_source
    if flags := [name for name in (*CHOICE, EXEC) if source(name) is ParameterSource.COMMANDLINE]:
        given.update((name, ()) for name in CHOICE if name not in flags)


def _mention_shared_store(settings: Settings) -> None:
    command = click.get_current_context().command.name
    if settings.shared_store and command not in _STORELESS:
        from kbench.jobs.shared_store import mention_runs

        mention_runs(settings, always=command == "report")


def with_settings(
    *groups: Group, request: Callable[[Mapping[str, Any]], UntrustedChange | None] = lambda _: None
) -> Callable[[Command], Command]:
    """Give a command the "store" options and these groups, merged into its first argument.

    `request` tells from the command's own arguments whether it tests untrusted commits.
    """
    groups += ("table",) if "bench" in groups else ()
    options = [option for option in OPTIONS if option.group in ("store", *groups)]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def wrapper(settings_file: Path | None, **arguments: Any) -> Any:
            from kbench.cli.guard import guarding  # late, to keep --help quick
            from kbench.cli.merging import merge

            given = {option.name: arguments.pop(option.name) for option in options}
            _let_flags_choose(given)
            session = click.get_current_context().ensure_object(dict)
            session["json"] = given["json"]
            with guarding(given, settings_file, request(arguments)) as guard:
                for name in ("base_config", "head_config"):
                    if arguments.get(name):
                        arguments[name] = guard.input(arguments[name])
                settings = merge(given, settings_file, guard)
            session["json"] = settings.json
            _mention_shared_store(settings)
            try:
                return command(settings, **arguments)
            except KvmError as error:
                return command(with_model_instead(settings, error), **arguments)

        result: Command = click.option(
            "--settings",
            "settings_file",
            type=FILE,
            envvar="KBENCH_SETTINGS",
            help="Defaults for these options. [kbench.toml]",
        )(wrapper)
        for option in reversed(options):
            result = option.decorator()(result)
        return result

    return decorate
