"""Turns trials into boots, and has a runner boot them."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from kbench.build.kconfig import built_in_variants
from kbench.core.errors import BootError, HostError, UsageError
from kbench.core.machines import NATIVE, UML
from kbench.guest import arguments, initramfs
from kbench.guest.console import END_MARK
from kbench.guest.record import GuestRecord
from kbench.measure.meter import Trial
from kbench.runners.runner import CONSOLE_LIMIT, Batch, Boot, Runner
from kbench.runners.scratch import scratch_folder
from kbench.system.files import write_atomic
from kbench.system.settings import MeterSettings

_FIGURE = r"kbench-figure (?P<test_case_id>\S+) (?P<measurement>[\d.]+) (?P<units>ns)"
_REPORT_BYTES = 1 << 18  # for one scenario, at the very most
_COMMAND_REPORTS = 64  # for a window that may run all of the kernel's code
_LONGEST_APPEND = 1800  # the kernel cuts its command line at 2,048 bytes, without a word


class Booter:
    def __init__(self, runner: Runner, settings: MeterSettings, *, uml: bool = False) -> None:
        self._runner = runner
        self._settings = settings
        self._machine = UML if uml else NATIVE

    def boot(
        self,
        trials: Sequence[Trial],
        *,
        timed: bool,
        adapt: Callable[[Boot, Trial], Boot] = lambda boot, _: boot,
    ) -> Batch:
        scratch = self._settings.cache / "boots"
        try:
            with scratch_folder(scratch) as folder:
                # A timed batch repeats its trials, and one initramfs serves every repeat.
                keys = [(t.kernel, id(t.load), t.append, t.seed) for t in trials]
                boots = {
                    key: adapt(self._prepare(trial, folder / f"initramfs-{n}", timed), trial)
                    for n, (key, trial) in enumerate(dict(zip(keys, trials, strict=True)).items())
                }
                return self._runner.run([boots[key] for key in keys])
        except OSError as error:
            place = error.filename or scratch
            raise HostError(f"cannot boot a guest: {error.strerror or error} ({place})") from None

    def boots_when_emulated(self, trial: Trial) -> bool:
        def with_own_deadline(boot: Boot, _: Trial) -> Boot:  # --boot-timeout was set for KVM
            return replace(boot, deadline_s=round(trial.load.deadline_s))

        try:
            (console,) = self.boot([trial], timed=False, adapt=with_own_deadline).consoles
            trial.load.read(console)
        except BootError:
            return False
        return True

    def _prepare(self, trial: Trial, archive: Path, timed: bool) -> Boot:
        kernel, load, machine = trial.kernel, trial.load, self._machine
        mode = machine.timed_command_line if timed else machine.emulated_command_line
        _check_before_boot(trial)
        append = arguments.with_warnings(trial.append)
        seed = "" if trial.seed is None else f"kbench.seed={trial.seed}"
        words = initramfs.COMMAND_LINE, machine.command_line, mode, seed, append
        files = load.files(kernel, poweroff=machine.stops_by_poweroff)
        program = trial.program or load.program
        write_atomic(archive, initramfs.archive(program, files, self._settings.cache), sync=False)
        # A window of one long batch runs far more of the kernel's code than a lookup does.
        reports = len(load.scenarios) + 4 * len(load.windows)
        reports += _COMMAND_REPORTS if load.prices_all_cpus else 0
        deadline_s = round(60 + load.deadline_s / 10 if timed else load.deadline_s)
        return Boot(
            name=_name(trial),
            kernel=kernel.image,
            initramfs=archive,
            command_line=" ".join(filter(None, words)),
            memory_mb=load.memory_mb,
            cpus=load.cpus,
            timed=timed,
            slowed=trial.slowed,
            confined=trial.confined,
            deadline_s=self._settings.boot_timeout or deadline_s,
            console_limit=CONSOLE_LIMIT + reports * _REPORT_BYTES,
            end_pattern=re.escape(END_MARK),
            figure_pattern=_FIGURE if timed else "",
        )


def read_record(console: bytes, trial: Trial) -> GuestRecord:
    """Raises `UsageError` if the kernel did not take one of the trial's boot arguments."""
    _refuse(trial, arguments.complaints(arguments.split(trial.append), console))
    try:
        record = trial.load.read(console)
    except BootError as error:
        raise BootError(
            f"{_name(trial)}: {error}", log=console, kernel=trial.kernel.image
        ) from None
    _refuse(trial, arguments.unknown(_must_be_known(trial), record.lines.get("unclaimed", ())))
    return record


def _check_before_boot(trial: Trial) -> None:
    if len(trial.append.encode(errors="replace")) > _LONGEST_APPEND:
        raise UsageError(f"the boot arguments are too long: the limit is {_LONGEST_APPEND} bytes")
    wanted = _must_be_known(trial)
    if any(each.word == "--" for each in wanted):
        raise UsageError("the boot arguments hold --, after which the kernel reads no more")
    _refuse(trial, arguments.overwritten(wanted, trial.load.sysctls()))
    if silent := list(filter(arguments.is_ignored_silently, wanted)):
        _refuse(trial, arguments.missing(silent, trial.kernel.image.read_bytes()))


def _must_be_known(trial: Trial) -> list[arguments.BootArgument]:
    """The user's arguments. kbench's own come in old and new spellings, so no kernel knows all."""
    append = f" {trial.append}"
    for variant in built_in_variants().values() if trial.append else ():
        append = append.removesuffix(f" {variant.append}")
    ours = f"{initramfs.COMMAND_LINE} {NATIVE.command_line} {NATIVE.timed_command_line}".split()
    return [each for each in arguments.split(append) if each.word not in ours]


def _refuse(trial: Trial, rejected: Iterable[tuple[str, str]]) -> None:
    for word, why in rejected:
        raise arguments.RejectedArgumentError(_name(trial), word, why)


def _name(trial: Trial) -> str:
    return f"Linux {trial.kernel.info.release}"
