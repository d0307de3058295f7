"""Tests commits for a fault, such as wrong answers, in as many boots as its rate calls for."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from kbench.bisection.journal import Journal
from kbench.bisection.search.yes_no import YesNoSearch, first_after
from kbench.bisection.tester import NO_REVERT, Bisection, Tester
from kbench.compare import rates
from kbench.compare.scenario import FLAKY
from kbench.compare.sequential import fewest_pairs
from kbench.core.breakage import Breakage, of_failure, same_failure
from kbench.core.errors import BootError, CommitError, first_line
from kbench.core.faults import FaultCount, FaultKind, Rate
from kbench.core.records import Reading
from kbench.core.runs import Check, ScenarioResult
from kbench.core.scenarios import Scenario
from kbench.core.warnings import new_warnings
from kbench.measure.cost_evidence import MOST_COMMITS
from kbench.measure.remaining_cost import MOST_EDITS
from kbench.source.line_reverts import line_reverts
from kbench.source.reverts import revert
from kbench.source.rewrites import Lines, RelatedEdit

_NAMES: dict[FaultKind, str] = {
    "boot": "failure to boot",
    "answers": "wrong answers",
    "loss": "loss of the scenario",
    "warning": "kernel warning",
}


@dataclass(frozen=True)
class Fault:
    scenario: Scenario
    name: str  # what a faulty commit shows
    test: Callable[[str], bool]  # raises `CommitError` for a commit that gives no answer
    counted: FaultCount | None = None  # at the ends, if a test is one boot and may miss the fault

    def found_in(self, commit: str, journal: Journal, title: str = "") -> bool:
        question = f"{self.scenario.name}: {self.name} in {commit}"
        return journal.ask(question, bool, lambda: self.test(commit), title)

    def why_not_searchable(self, good: str, bad: str, journal: Journal) -> str:
        """The result is empty if only the bad end has the fault, or has it more often."""
        also_good = f"{self.scenario.name} is broken at the good end too: try an earlier one."
        no_repeat = f"{self.scenario.name}: no {self.name} at the bad end on a second try."
        if counted := self.counted:
            why_not = also_good if counted.base.faulty else no_repeat
            return "" if rates.may_be_worse(counted) else why_not
        try:
            if self.found_in(good, journal):
                return also_good
            # A search for what the test cannot see would end at the bad end, and accuse it.
            if not self.found_in(bad, journal):
                return no_repeat
        except CommitError as error:
            return f"Not searched, since at one end {first_line(error)}"
        return ""


def sought_fault(ends: ScenarioResult) -> Breakage | str | None:
    """What there is to search for in a scenario. One search serves those with equal values."""
    if ends.breakage or not (ends.faults and rates.may_be_worse(first := ends.faults[0])):
        return ends.breakage or (ends.name if ends.verdict == "broken" else None)
    # A scenario is lost only if it has a breakage, since an older release may well lack it.
    return {"answers": ends.name, "loss": None}.get(first.kind, first.detail)


def fault_of(
    tester: Tester, scenario: Scenario, ends: ScenarioResult, good: str, bad: str
) -> Fault:
    """The fault that the comparison of the ends showed, with its test."""
    breakage = ends.breakage
    if breakage and breakage.kind in ("build", "module") and not ends.head_measurement:
        return Fault(scenario, "failure to build", lambda c: _fails(breakage, tester.identity, c))
    if tester.deterministic:
        return _repeatable(tester, scenario, breakage, good, bad)
    return _counted(tester, scenario, ends)


def _repeatable(
    tester: Tester, scenario: Scenario, breakage: Breakage | None, good: str, bad: str
) -> Fault:
    def answers_wrongly(commit: str) -> bool:
        reading = _available(tester.read(commit, scenario), scenario)
        if reading.intermittent:
            raise CommitError(f"{FLAKY}: {reading.detail}")
        return reading.status == "broken"

    if breakage is None:
        return Fault(scenario, _NAMES["answers"], answers_wrongly)

    @cache
    def warnings(commit: str) -> tuple[str, ...]:
        return _available(tester.boot(commit, scenario), scenario).warnings

    def warns(commit: str) -> bool:
        sought = [w for w in new_warnings(warnings(good), warnings(bad)) if w in breakage.detail]
        return _warns(warnings(commit), sought, warnings(good))

    def lacks_scenario(commit: str) -> bool:
        return tester.read(commit, scenario).status == "unavailable"

    def boot(commit: str) -> None:
        try:
            tester.boot(commit, scenario)
        except BootError:  # one failed boot accuses nobody
            tester.boot(commit, scenario)

    if breakage.kind == "warning":
        return Fault(scenario, _NAMES["warning"], warns)
    if breakage.kind == "module":
        return Fault(scenario, _NAMES["loss"], lacks_scenario)
    return Fault(scenario, _NAMES["boot"], lambda commit: _fails(breakage, boot, commit))


def _counted(tester: Tester, scenario: Scenario, ends: ScenarioResult) -> Fault:
    """Under a measured meter each test is one new boot."""
    uncounted = FaultCount(kind="boot", detail="", base=Rate(), head=Rate())
    sought = ends.faults[0] if ends.faults else uncounted
    warnings = [each for each in ends.faults if each.kind == "warning" and each != sought]
    known = [each.detail for each in warnings if each.base.faulty]

    def test(commit: str) -> bool:
        if sought.kind == "boot":
            failure = Breakage(kind="boot", detail=sought.detail)
            return _fails(failure, lambda each: tester.boot(each, scenario), commit)
        reading = tester.boot(commit, scenario)
        if sought.kind == "loss":
            return reading.status == "unavailable"
        if sought.kind == "answers":
            return _available(reading, scenario).status == "broken"
        return _warns(_available(reading, scenario).warnings, [sought.detail], known)

    return Fault(scenario, _NAMES[sought.kind], test, sought)


def _available(reading: Reading, scenario: Scenario) -> Reading:
    if reading.status == "unavailable":
        raise CommitError(f"{scenario.name} is unavailable: {reading.detail}")
    return reading


def _warns(found: Sequence[str], sought: Sequence[str], known: Sequence[str]) -> bool:
    """Only the bad end's warning counts, not another that comes and goes between the ends."""
    return any(not new_warnings(sought, [each]) for each in new_warnings(known, found))


def _fails(sought: Breakage, attempt: Callable[[str], object], commit: str) -> bool:
    """A commit that fails in another way than the bad end gives no answer."""
    try:
        attempt(commit)
    except CommitError as error:
        if same_failure(of_failure(error), sought):
            return True
        raise
    return False


class FaultBisection(Bisection):
    search: YesNoSearch

    def __init__(self, tester: Tester, journal: Journal, search: YesNoSearch, fault: Fault) -> None:
        super().__init__(tester, journal, search, fault.scenario, fault.scenario.name)
        self.fault = fault
        self.undecided_reverts: set[int] = set()  # the fault may well remain without these
        self._most = max(tester.settings.rule.max_pairs, fewest_pairs(1))  # tests of one commit
        self._ends = self.graph.good, self.graph.bad
        self._tests: Counter[int] = Counter()

    def has_fault(self, commit: int, *, sure: bool = False) -> bool | None:
        """Test a commit until it has an answer, or one that is `sure`. None if it gives none."""
        search = self.search

        def is_open() -> bool:
            if commit in search.failed or commit in self._ends:
                return False
            if sure and search.rates:
                return search.answer_for(search.rate(commit), sure=True) is None
            return commit not in search.answers

        while is_open():
            if not self._test(commit):
                self.give_up(commit)
        return search.is_bad(commit)

    def differs_from_parents(self, suspect: int) -> bool:
        """Boot both until the suspect is shown to fail more often, as a comparison would show it.

        This stops early if the new boots change an answer, so that it is no longer the suspect.
        """
        search = self.search
        for parent in self.graph.parents[suspect] if search.rates else ():
            if self.has_fault(parent, sure=True) is not False:
                return False
            while not rates.is_higher(search.rate(parent), search.rate(suspect)):
                turns = sorted((parent, suspect), key=lambda each: search.rate(each).boots)
                if not any(map(self._test, turns)) or search.culprit != suspect:
                    return False
        return True

    def give_up(self, *commits: int) -> None:
        for commit in sorted(set(commits).difference(self._ends)):
            self.search.give_up(commit)
            self.tested[commit] = f"intermittent: it {self.how_often(self.search.rate(commit))}"

    def how_often(self, rate: Rate) -> str:
        assert self.fault.counted
        return rate.in_words(self.fault.counted.kind)

    def _test(self, commit: int) -> bool:
        """Test a commit once more. Return False if its tests are used up."""
        if self._tests[commit] >= self._most:
            return False
        self._tests[commit] += 1
        if commit not in self._ends:
            self._know_ends(self.search.rate(commit))
        is_new = commit not in self.tested and commit not in self.search.rates
        title = self.step_title(commit) if is_new else ""
        try:
            faulty = self.fault.found_in(self.graph.ids[commit], self.journal, title)
        except CommitError as error:
            if is_new:  # or else only this boot is lost
                self.skip(commit, error)
        else:
            self.search.record(commit, faulty)
            if is_new:
                self.tested[commit] = ""
        return True

    def _know_ends(self, judged: Rate) -> None:
        """A kernel is judged by the ends' rates, so each end needs more boots than it has.

        The comparison stopped as soon as they differed, which overstates the bad end's rate.
        """
        for end in self._ends if self.search.rates else ():
            while self.search.rate(end).boots < 2 * judged.boots and self._test(end):
                pass

    def _found_in_edited(self, commit: str, title: str) -> tuple[bool | None, Rate]:
        """Test a commit that kbench made until the answer is sure, or its tests are used up."""
        rate = Rate()
        while (answer := self.search.answer_for(rate, sure=True)) is None:
            if rate.boots >= self._most:
                break
            self._know_ends(rate)
            rate = rate.after(self.fault.found_in(commit, self.journal, title))
            title = ""
        return answer, rate

    def untested_edits(self, later: Sequence[RelatedEdit]) -> list[RelatedEdit] | None:
        """Test a suspect's later edits. Return those without an answer, or None if one is a fix."""
        untested = list(later[MOST_EDITS:])
        for edit in later[:MOST_EDITS]:
            faulty = self.has_fault(self.graph.number[edit.commit], sure=True)
            if faulty is False:
                return None
            if faulty is None:
                untested.append(edit)
        return untested

    def against_parent(self, commit: int, without: int | None = None) -> Check:
        """Report what the search has seen, with the commit `without` reverted if one is given."""
        detail = f"{self.fault.name} with it, and not before it"
        if without is not None:
            detail += f", once {self.graph.ids[without][:12]} is reverted"
        elif self.fault.counted:
            own, before = map(self.search.rate, (commit, self.graph.parents[commit][0]))
            detail = f"it {self.how_often(own)}, and its parent in {before}"
        return self.check("parent", "agrees", detail)

    def by_revert(self, commit: int) -> Check:
        bad = self.graph.ids[self.graph.bad]
        try:
            remains, rate = self._found_without(commit, bad, "proof: reverting it on the bad end")
        except CommitError as error:
            return self.check("revert", "not run", first_line(error))
        detail = f"{'still' if remains else 'no'} {self.fault.name} on the bad end without it"
        if self.fault.counted:
            detail = f"without it the bad end {self.how_often(rate)}"
        if remains is None:
            self.undecided_reverts.add(commit)
            return self.check("revert", "not run", detail)
        return self.check("revert", "disagrees" if remains else "agrees", detail)

    def _found_without(
        self, commit: int, onto: str, title: str, *, as_proof: bool = True
    ) -> tuple[bool | None, Rate]:
        """Revert the commit on `onto`, by lines if need be. Raise `CommitError` if none serves."""
        repo, (parent, *others) = self.repo, self.graph.parents[commit]
        lines = Lines(repo, self.graph.ids[parent], self.graph.ids[commit])
        reverted, failure, remains = revert(repo, lines.commit, onto), NO_REVERT, None
        if reverted and not (others and reverted == onto):
            try:
                return self._found_in_edited(reverted, title)
            except CommitError as error:
                failure = first_line(error)
        for each in line_reverts(repo, lines, lines.later(onto), onto):
            with suppress(CommitError):
                answer, rate = self._found_in_edited(each.without_it, title)
                # Later edits of the lines went too, so the fault may have been one of theirs.
                if answer is False and (
                    not as_proof
                    or each.with_it == onto
                    or self._found_in_edited(each.with_it, "")[0]
                ):
                    return False, rate
                remains = (answer, rate) if answer is not False and each.complete else remains
        if remains is None:
            raise CommitError(failure)
        return remains

    def by_later_commits(self, lines: Lines, later: Sequence[RelatedEdit]) -> Check | None:
        """Test the commits after a suspect, or some if there are many. None if one is sound."""
        graph, bad = self.graph, self.graph.ids[self.graph.bad]
        edits = lines.all_later(bad, later, lambda _: True, MOST_COMMITS)
        if edits is None:
            samples = graph.spread_after(graph.number[lines.commit])
            if any(self.has_fault(each, sure=True) is False for each in samples):
                return None
            return self.check("later", "not run", "there are too many to test them all")
        if (untested := self.untested_edits(edits)) is None:
            return None
        if untested:
            return self.check("later", "not run", "some of them give no answer")
        return self.check("later", "agrees", f"{self.fault.name} in each of them")

    def second_cause(self, commit: int) -> int | None:
        """Search for the first later commit that has the fault even with this one reverted."""
        ids = self.graph.ids

        def remains(later: int) -> bool | None:
            title = f"{self.label}: trying {self.name(later)} without {ids[commit][:12]}"
            try:
                return self._found_without(commit, ids[later], title, as_proof=False)[0]
            except CommitError:
                return None

        return first_after(self.graph, commit, remains)
