"""Where each branch stands: its newest kernel, the last verdict on that, its open regressions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from kbench.core.rule import Rule
from kbench.core.runs import Run
from kbench.outputs import words
from kbench.outputs.branches import Branches
from kbench.outputs.points import Result
from kbench.outputs.progression import Progression, axis
from kbench.outputs.site.links import Explanations
from kbench.outputs.site.regressions import Regression, Regressions, is_across

_MOST_BRANCHES = 12  # each topic that was measured is one
_TROUBLE = {  # other than an open regression; of one tip, and of several
    "broken": ("is broken", "are broken"),
    "regression": ("failed its last run", "failed their last runs"),
    "unavailable": ("could not be measured",) * 2,
    "inconclusive": ("has no verdict", "have no verdict"),
}


class _Commit(NamedTuple):
    subject: str
    branch: str  # as git names it, if that was recorded
    committed: datetime
    measured: datetime


@dataclass(frozen=True)
class Branch:
    name: str
    tip: str
    subject: str
    fork: str | None
    measured: datetime
    run: Run | None  # the last whose head is the tip
    regressions: list[Regression]  # since the fork
    inherited: list[Regression]
    compared: bool  # something on it has been held against something earlier

    @property
    def verdict(self) -> str:
        """A verdict's name, or else "inherited", "clear" or "unknown"."""
        last = self.run.verdict if self.run else None
        if last in ("broken", "unavailable"):
            return last
        if self.regressions or last == "regression":
            return "regression"
        if last == "inconclusive":
            return last
        return "unknown" if not self.compared else "inherited" if self.inherited else "clear"

    @property
    def state(self) -> str:
        count = len(self.regressions)
        return {
            "regression": words.count(count, "open regression") if count else "failed its last run",
            "unavailable": "could not be measured",
            "inherited": "no regression of its own",
            "clear": "no open regression",
            "unknown": "not compared",
        }.get(self.verdict, self.verdict)


@dataclass(frozen=True)
class State:
    branches: list[Branch]  # the main one, and then the most recently measured
    left_out: int
    names: dict[str, str]  # of their commits

    @property
    def headline(self) -> str:
        found = {(r.base, r.head) for b in self.branches for r in (*b.regressions, *b.inherited)}
        parts = [words.count(len(found), "open regression")] if found else []
        for verdict, (one, several) in _TROUBLE.items():
            tips = [
                self.names[each.tip]
                for each in self.branches
                if each.verdict == verdict and not (verdict == "regression" and each.regressions)
            ]
            if tips:
                parts.append(f"{len(tips)} branches {several}" if tips[1:] else f"{tips[0]} {one}")
        if any(each.compared for each in self.branches):
            return "; ".join(parts) or "No open regression"
        return "; ".join(parts) or "Nothing has been compared yet"


def of_branches(
    history: Progression,
    results: Mapping[str, Result],
    runs: Sequence[Run],
    rule: Rule,
    explanations: Explanations,
) -> State:
    """`results` are by id. A head that does not build has none, and still is its branch's tip.

    `runs` are the trusted ones.
    """
    runs = [run for run in runs if _of_two_revisions(run)]
    commits = _commits(history, results, runs)
    if not commits:
        return State([], 0, {})
    branches = Branches(runs, history.labels)
    names = axis({id: each.committed for id, each in commits.items()}, history.labels, branches)
    place = {commit: index for index, commit in enumerate(names)}
    runs = [run for run in runs if place[run.base or ""] < place[run.head or ""]]
    regressions = Regressions(history.lines, runs, results, place, rule, explanations)
    compared = {
        p.commit for line in history.lines if line.meter == "model" for p in line.points[1:]
    }
    compared |= {run.head for run in runs if run.head and any(s.metrics for s in run.scenarios)}

    split = branches.split(list(names))
    parents = {after: before for line in split for before, after in pairwise(line)}
    lines = _by_name(split, parents, commits, history.labels)
    main = branches.main([line for line in lines if line[0] not in parents])
    lines.sort(key=lambda line: (line is main, commits[line[-1]].measured), reverse=True)

    def branch(line: list[str]) -> Branch:
        tip, own, path = line[-1], set(line), [line[-1]]
        while path[-1] in parents:
            path.append(parents[path[-1]])
        past = set(path)
        found = regressions.open_on(past)
        judged = (run for run in reversed(runs) if run.head == tip and not is_across(run, past))
        return Branch(
            name=next(filter(None, (commits[each].branch for each in reversed(line))), ""),
            tip=tip,
            subject=commits[tip].subject,
            fork=parents.get(line[0]),
            measured=commits[tip].measured,
            run=next(judged, None),
            regressions=[each for each in found if each.head in own],
            inherited=[each for each in found if each.head not in own],
            compared=not compared.isdisjoint(own),
        )

    shown = [branch(line) for line in lines[:_MOST_BRANCHES]]
    return State(shown, len(lines) - len(shown), names)


def _of_two_revisions(run: Run) -> bool:
    """Two configs or variants of a kernel say nothing of where its branch is going."""
    alike = (run.base_variant, run.base_config) == (run.head_variant, run.head_config)
    return bool(run.verdict and run.base and run.head and run.base != run.head and alike)


def _commits(
    history: Progression, results: Mapping[str, Result], runs: Sequence[Run]
) -> dict[str, _Commit]:
    """Those of the history, and the ends of the runs."""
    found = {
        end: _Commit(words.known(run, end).subject, "", run.created, run.created)
        for run in runs
        for end in (run.base, run.head)
        if end
    }
    wanted = found.keys() | history.names.keys()
    for result in results.values():
        if result.commit in wanted and not result.kernel.untrusted:
            old = found.get(result.commit)
            branch = result.provenance.branch or (old.branch if old else "")
            measured = max(result.created, old.measured) if old else result.created
            found[result.commit] = _Commit(result.subject, branch, result.committed, measured)
    return found


def _by_name(
    split: list[list[str]],
    parents: Mapping[str, str],
    commits: Mapping[str, _Commit],
    labels: Mapping[str, str],
) -> list[list[str]]:
    """The lines without their forks. A topic on the tip of a branch is not that branch."""
    lines: list[list[str]] = []
    taken: set[str] = set()
    for line in split:  # a line comes after the one that it forks from
        own = [commit for commit in line if commit not in taken]
        taken.update(own)
        name = next(filter(None, (commits[commit].branch for commit in own)), None)
        sure = [i for i, c in enumerate(own, 1) if c in labels or commits[c].branch == name]
        branch, rest = (own[: sure[-1]], own[sure[-1] :]) if sure else (own, [])
        fork = parents.get(own[0], "")
        before = next((each for each in lines if each[-1] == fork), None)
        if before and commits[fork].branch == name:
            before += branch
        else:
            lines.append(branch)
        lines += [rest] if rest else []
    return lines
