"""`kbench ci --mbox`: a mailed series, applied in the cache and judged like any other commits."""

import re
from dataclasses import dataclass, replace
from email.utils import formatdate
from pathlib import Path

from kbench.build.job import is_kernel_tree
from kbench.core.runs import Patch, Run
from kbench.inputs.mailboxes import BadSeries
from kbench.inputs.mailed_series import Mail, Series, read_thread
from kbench.jobs.ci import CiRequest, judge_revision, keep
from kbench.jobs.run_steps import new_run
from kbench.measure.bench import Bench
from kbench.source import am
from kbench.source.repository import FULL_ID, Repository
from kbench.system import progress

_FILE = re.compile(rb"^\+\+\+ (?:b/)?(.*)", re.M)


@dataclass(frozen=True)
class Applied:
    base: str
    patches: tuple[Patch, ...]
    notes: tuple[str, ...]
    lacks: str  # what the series was written for, and the base does not have


def ci_series(
    bench: Bench,
    mbox: Path,
    base: str | None,
    *,
    chase_small: bool = False,
    time_limit: float | None = None,
    each: bool = True,
) -> Run:
    """Without `base`, the series' `base-commit` is the base."""
    applied = prepare(bench, read_thread(bench.repo, mbox), base)
    patches, start = applied.patches, applied.base
    more = ["--no-each"] * (not each) + ["--chase-small"] * chase_small
    command = repeat_command(bench, mbox, start, *more)
    request = CiRequest(
        patches[-1].commit,
        start,
        chase_small=chase_small,
        time_limit=time_limit,
        each=each,
        mailed=patches,
    )
    run = judge_revision(bench, request)
    notes = (*applied.notes, *run.notes)
    return keep(bench, replace(run, patches=run.patches or patches, command=command, notes=notes))


def repeat_command(bench: Bench, mbox: Path, base: str, *more: str) -> str:
    """The commits exist in this cache only, so it names the mails."""
    arguments = ["--mbox", str(mbox), "--base", bench.resolver.spelling(base), *more]
    return new_run(bench, "ci", arguments, []).command


def prepare(bench: Bench, series: Series, base: str | None, fallback: str | None = None) -> Applied:
    """Apply to `base`, or else to the series' `base-commit`, or else to `fallback`."""
    repo, wanted, notes = bench.repo, series.base_commit, list(series.notes)
    # To look for an abbreviated id, a mirror would fetch everything.
    own = (repo.obtain if FULL_ID.fullmatch(wanted) else repo.find)(wanted) if wanted else None
    name = base or (own and own[:12]) or fallback
    if not name:
        unknown = f"its base-commit {wanted} is not in {repo.name}"
        needs = "".join(f"\nIt also needs the patch with the id {p}" for p in series.prerequisites)
        raise BadSeries(
            f"{series.name}: {unknown if wanted else 'it has no base-commit'}, "
            f"so --mbox needs --base{needs}"
        )
    if own and not base and not is_kernel_tree(repo, own):
        raise BadSeries(f"{series.name}: its base-commit {wanted} is not a Linux kernel tree")
    start = bench.resolver.target(base or own or name).commit
    if wanted and own != start:
        absent = "" if own else ", which this repository does not have"
        notes.append(f"Applied to {name}, and not to its base-commit {wanted}{absent}.")
    ids = ", ".join(am.lacking(repo, series.prerequisites, start, own))
    lacks = ids and f"a prerequisite was not found in {name}: patch id {ids}"
    if lacks and not base:
        raise BadSeries(f"{series.name}: {lacks}; give a --base that has it")
    notes += [f"The series may not work as meant, since {lacks}."] * bool(lacks)
    if wanted and not lacks and not (own and repo.is_ancestor(own, start)):
        lacks = f"{name} lacks its base-commit {wanted}"
    for note in notes:
        progress.say(note)
    patches = _apply(repo, series, start, name)
    bench.trust.only(start, [each.commit for each in patches], senders_base=bool(own and not base))
    progress.say(f"applied the series of {len(patches)} to {name}")
    return Applied(start, patches, tuple(notes), lacks)


def apply_series(repo: Repository, mbox: Path, base: str) -> tuple[Patch, ...]:
    return _apply(repo, read_thread(repo, mbox), repo.resolve(base), base)


def _apply(repo: Repository, series: Series, base: str, name: str) -> tuple[Patch, ...]:
    """Commit each patch on the one before. The same mails and base give the same ids."""
    earliest = int(repo.committed(base).timestamp())
    patches, is_kernel = [], is_kernel_tree(repo, base)
    with am.branch_at(repo, base) as branch:
        commit = base
        for mail in series.mails:
            try:
                raw = _without_options(repo, mail, commit) if mail.options else mail.raw
                commit = branch.am(raw, max(mail.sent or 0, earliest), _mends(mail, earliest))
            except am.DoesNotApply as error:
                raise BadSeries(
                    f"{series.name}: patch {mail.number}/{mail.total} does not apply to {name}: "
                    f"{_cause(mail, str(error))}\n"
                    + ": ".join(filter(None, [mail.file, mail.subject * mail.titled]))
                ) from None
            if is_kernel and not is_kernel_tree(repo, commit):
                raise BadSeries(f"{series.name}: patch {mail.number} leaves no Linux kernel tree")
            patches.append(
                Patch(
                    commit=commit,
                    number=mail.number,
                    total=mail.total,
                    subject=mail.subject,
                    sender=mail.sender,
                    message_id=mail.message_id,
                )
            )
    return tuple(patches)


def _without_options(repo: Repository, mail: Mail, parent: str) -> bytes:
    """The mail with its diff as git writes it, so that it needs no -pN or -R."""
    if not mail.raw.endswith(mail.diff):
        raise am.DoesNotApply(f"an encoded mail cannot take {' '.join(mail.options)}")
    with repo.scratch_index(parent) as index:
        strict = "--cached", "--whitespace=nowarn", "--no-ignore-whitespace"
        done = repo.try_git("apply", *strict, *mail.options, data=mail.diff, env=index)
        if done.returncode:
            raise am.DoesNotApply(done.stderr.decode(errors="replace"))
        diff = repo.try_git("diff-index", "--cached", "--binary", parent, "--", env=index).stdout
    return mail.raw.removesuffix(mail.diff) + diff


def _cause(mail: Mail, complaint: str) -> str:
    """Git's first error, with the file added where git gives only a line of the diff."""
    errors = re.findall(r"^(?:error|fatal): (.*)", complaint, re.M)
    cause = errors[0] if errors else complaint.strip().partition("\n")[0]
    if place := re.search(r"at line (\d+)", cause):
        before = b"\n".join(mail.diff.split(b"\n")[: int(place[1])])
        if files := _FILE.findall(before):
            return f"{files[-1].decode(errors='replace')}: {cause} of the diff"
    return cause


def _mends(mail: Mail, earliest: int) -> list[str]:
    """Headers for a missing name or subject, and for a date that git would take from the clock."""
    headers = [f"Date: {formatdate(earliest, usegmt=True)}"] * (mail.sent is None)
    if mail.file and not mail.titled:
        headers.append(f"Subject: {mail.file}")
    return headers + ["From: kbench <kbench@invalid>"] * (
        not mail.author_name.strip(".,:;<>\"'\\ ")
    )
