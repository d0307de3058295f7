"""`kbench check`: test each patch of a series on Patchwork, and post its check."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from kbench.core.checks import PatchCheck, State, state_of
from kbench.core.errors import CommitError, HostError, KbenchError, UsageError
from kbench.core.runs import EXIT_CODES, Patch, Run
from kbench.inputs.mailboxes import BadSeries
from kbench.inputs.mailed_series import read_series
from kbench.jobs.ci import write_report
from kbench.jobs.each import judge_each
from kbench.jobs.notify import Outbox
from kbench.jobs.run_steps import new_comparison, summed_up
from kbench.jobs.series import AppliedSeries, prepare, repeat_command
from kbench.measure.bench import Bench
from kbench.outputs import blocks, patches
from kbench.outputs.patchwork import Patchwork, SeriesEntry, Submission
from kbench.outputs.rest import Refused
from kbench.store.check_state import CheckState
from kbench.system import progress
from kbench.system.files import digest, write_atomic
from kbench.system.settings import Settings

# The exit code for a check that another host has posted.
_CODES: dict[State, int] = {"success": 0, "fail": 1, "warning": 3}
_LONGEST = 250  # characters of a description, which Patchwork shows in a table


@dataclass(frozen=True, kw_only=True)
class CheckRequest:
    base: str | None = None  # None is the series' base-commit, or else HEAD
    context: str = "kbench"
    report_url: str = ""  # where reports/ of the store is served
    again: bool = False


class Checker:
    """Saves each result before it posts it, so that a restart posts it without measuring again."""

    def __init__(
        self,
        settings: Settings,
        api: Patchwork,
        request: CheckRequest,
        on_check: Callable[[PatchCheck], None],
    ) -> None:
        self.settings = settings
        self.api = api
        self.state = CheckState(settings.results, api.site, request.context)
        self.outbox = Outbox(settings, settings.results)
        self._request = request
        self._on_check = on_check

    def check_one(self, id: int) -> bool:
        """Test one series. Return whether `--notify` has been told of every finding."""
        try:
            series = self.api.series(id)
        except Refused as error:
            if error.status == 404:
                raise UsageError(f"--series {id}: {error}") from error
            raise
        with self.state.turn():
            self.check(series)
        return self.outbox.end_round()

    def check(self, series: SeriesEntry) -> None:
        """Test the patches that have no check yet. The caller must hold `state.turn()`."""
        if not series.received_all:
            raise BadSeries(
                f"series {series.id}: Patchwork has {len(series.patches)} of {series.total} patches"
            )
        done = {} if self._request.again else self.state.checks(series.id)
        if done is None:
            done = {each.patch: each for each in self._posted_before(series)}
        self.state.keep_checks(series.id, done)
        for check in done.values():
            self._post(check)
        if not (left := [each for each in series.patches if each.id not in done]):
            return
        bench = Bench(self.settings)
        # A slip in the options, or a host without its sandbox, must leave no check pending.
        start = bench.resolver.target(self._request.base or "HEAD")
        bench.trust.only(start.commit)
        bench.sampler.prepare(self.settings.scenarios)
        bench.kernels.recipe(start)
        for each in left:
            self._post(_check(series, each, "pending", "testing"))
        try:
            self._test(bench, series)
        except BadSeries as error:
            self.give_up(series, error, str(error).removeprefix(f"series {series.id}: "))
        except CommitError as error:
            progress.say(f"error: {error}")
            self.give_up(series, error, "the base does not build or boot")
        except UsageError as error:  # the options have passed, so `check --project` must go on
            raise HostError(f"series {series.id}: {error}") from error
        else:
            self.give_up(series, BadSeries(), "it is not one of the series' patches")
        finally:
            bench.release_kernels()

    def give_up(self, series: SeriesEntry, error: KbenchError, why: str) -> None:
        """Leave no check of the series pending."""
        for each in series.patches:
            check = _check(series, each, "warning", f"not tested: {why}")
            self._finish(replace(check, exit_code=error.exit_code))

    def _posted_before(self, series: SeriesEntry) -> list[PatchCheck]:
        def ask() -> list[PatchCheck]:
            return [
                replace(
                    _check(series, each, latest.state, ""),
                    description=latest.description or "",
                    target_url=latest.target_url or "",
                    exit_code=_CODES[latest.state],
                )
                for each in series.patches
                if (latest := self.api.latest_check(each.id, self._request.context))
                and latest.state != "pending"
            ]

        return self.api.patiently(ask)

    def _test(self, bench: Bench, series: SeriesEntry) -> None:
        maildir = self.state.maildir(series.id)
        for each in filter(None, [series.cover_letter, *series.patches]):
            name = "cover" if each is series.cover_letter else f"{each.id:09}"
            write_atomic(maildir / "cur" / name, self.api.mail(each))
        thread = read_series(bench.repo, maildir, f"series {series.id}")
        applied = prepare(bench, thread, self._request.base, "HEAD")
        # The Maildir is this host's own, but anyone can get the series' mbox from Patchwork.
        command = repeat_command(bench, Path(f"series-{series.id}.mbox"), applied.base)

        def on_result(patch: Patch) -> None:
            done = self.state.checks(series.id) or {}
            for each in series.patches:
                if each.msgid.strip("<> ") in _ids(patch) and each.id not in done:
                    run = dataclasses.replace(_run_of(bench, applied, patch), command=command)
                    self._conclude(bench, _result(series, each, run, applied), run)

        judge_each(bench, applied.base, applied.patches, on_result=on_result)

    def _conclude(self, bench: Bench, check: PatchCheck, run: Run) -> None:
        bench.store.add_run(run)
        report = write_report(bench.store, run)
        progress.say(f"the report is in {report}")
        if folder := self._request.report_url.rstrip("/"):
            check = replace(check, target_url=f"{folder}/{report.name}")
        if check.state == "fail":
            self.outbox.add(digest(self.api.site, str(check.patch)), run)
        self._finish(check)

    def _finish(self, check: PatchCheck) -> None:
        done = self.state.checks(check.series) or {}
        if check.patch not in done:
            self.state.keep_checks(check.series, done | {check.patch: check})
            self._post(check)

    def _post(self, check: PatchCheck) -> None:
        try:
            self.api.post(check, self._request.context)
        except Refused as error:
            if error.status == 403:
                rule = "The token's user must maintain the project, or be allowed to add checks."
                raise Refused(f"{error}\n{rule}", error.status) from error
            raise
        if check.state != "pending":
            self._on_check(check)


def _ids(patch: Patch) -> list[str]:
    """Return the words of its Message-ID header, which may have a comment beside the id."""
    return [word.strip("<>") for word in patch.message_id.split()]


def _check(series: SeriesEntry, patch: Submission, state: State, description: str) -> PatchCheck:
    return PatchCheck(
        series=series.id,
        patch=patch.id,
        subject=patch.name,
        state=state,
        description=blocks.one_line(description.partition("\n")[0])[:_LONGEST].strip(),
    )


def _result(
    series: SeriesEntry, submission: Submission, run: Run, applied: AppliedSeries
) -> PatchCheck:
    (patch,) = run.patches
    state, description = state_of(patch), patches.in_a_line(run, patch)
    if patch.failure and applied.lacks:
        state, description = "warning", f"not tested: {applied.lacks}"
    return replace(
        _check(series, submission, state, description),
        exit_code=EXIT_CODES[patch.verdict or "unavailable"],
        verdict=patch.verdict,
        commit=patch.commit,
        run=run.id,
    )


def _run_of(bench: Bench, applied: AppliedSeries, patch: Patch) -> Run:
    """Make a run of one patch, so that its check and its reply have a report of their own."""
    spell = bench.resolver.spelling
    run = new_comparison(bench, "ci", [], patch.against, patch.commit)
    run = dataclasses.replace(run, scenarios=patch.scenarios, patches=(patch,))
    return dataclasses.replace(
        summed_up(bench, run),
        verdict=patch.verdict,
        coverage=patch.coverage,
        breakage=patch.breakage,
        culprits=(patch.culprit,) if patch.culprit else (),
        sensitive=(patch.sensitive,) if patch.sensitive else (),
        failures={spell(patch.commit): patch.failure} if patch.failure else {},
        logs={commit: log for commit, log in bench.logs.kept.items() if commit == patch.commit},
    ).with_notes(f"The series was applied to {spell(applied.base)}.", *applied.notes)
