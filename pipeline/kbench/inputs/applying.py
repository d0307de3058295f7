"""Commits the patches of a series. The same mails on the same base give the same commit ids."""

import re
from email.utils import formatdate

from kbench.build.job import is_kernel_tree
from kbench.core.runs import Patch
from kbench.inputs.mail import Mail, PatchSeries
from kbench.inputs.mailboxes import BadSeries
from kbench.source import am
from kbench.source.repository import Repository

_FILE = re.compile(rb"^\+\+\+ (?:b/)?(.*)", re.M)


def commit_series(repo: Repository, series: PatchSeries, base: str, name: str) -> tuple[Patch, ...]:
    """`base` is a commit id, and `name` is what messages call it."""
    earliest = int(repo.committed(base).timestamp())
    patches, is_kernel = [], is_kernel_tree(repo, base)
    with am.branch_at(repo, base) as branch:
        commit = base
        for mail in series.mails:
            number, total = mail.tags.counter, mail.tags.expected
            try:
                raw = _without_options(repo, mail, commit) if mail.apply_options else mail.raw
                date = max(mail.author_date or 0, earliest)
                commit = branch.am(raw, date, _missing_headers(mail, earliest))
            except am.DoesNotApply as error:
                raise BadSeries(
                    f"{series.name}: patch {number}/{total} does not apply to {name}: "
                    f"{_cause(mail, str(error))}\n"
                    + ": ".join(filter(None, [mail.file, mail.subject]))
                ) from None
            if is_kernel and not is_kernel_tree(repo, commit):
                raise BadSeries(f"{series.name}: patch {number} leaves no Linux kernel tree")
            patches.append(
                Patch(
                    commit=commit,
                    number=number,
                    total=total,
                    subject=mail.subject or mail.file,
                    sender=mail.sender,
                    message_id=mail.message_id,
                )
            )
    return tuple(patches)


def _without_options(repo: Repository, mail: Mail, parent: str) -> bytes:
    """Have git rewrite the mail's diff, so that it needs no -pN or -R."""
    if not mail.raw.endswith(mail.diff):
        raise am.DoesNotApply(f"an encoded mail cannot take {' '.join(mail.apply_options)}")
    with repo.scratch_index(parent) as index:
        strict = "--cached", "--whitespace=nowarn", "--no-ignore-whitespace"
        done = repo.try_git("apply", *strict, *mail.apply_options, data=mail.diff, env=index)
        if done.returncode:
            raise am.DoesNotApply(done.stderr.decode(errors="replace"))
        diff = repo.try_git("diff-index", "--cached", "--binary", parent, "--", env=index).stdout
    return mail.raw.removesuffix(mail.diff) + diff


def _cause(mail: Mail, complaint: str) -> str:
    """Take git's first error, and add the file's name if git gives only a line of the diff."""
    errors = re.findall(r"^(?:error|fatal): (.*)", complaint, re.M)
    cause = errors[0] if errors else complaint.strip().partition("\n")[0]
    if place := re.search(r"at line (\d+)", cause):
        before = b"\n".join(mail.diff.split(b"\n")[: int(place[1])])
        if files := _FILE.findall(before):
            return f"{files[-1].decode(errors='replace')}: {cause} of the diff"
    return cause


def _missing_headers(mail: Mail, date: int) -> list[str]:
    """Git needs an author and a subject, and would take a missing date from the clock."""
    headers = []
    if mail.author_date is None:
        headers.append(f"Date: {formatdate(date, usegmt=True)}")
    if mail.file and not mail.subject:
        headers.append(f"Subject: {mail.file}")
    if not mail.author_name.strip(".,:;<>\"'\\ "):
        headers.append("From: kbench <kbench@invalid>")
    return headers
