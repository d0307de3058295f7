"""Commits the patches of a series as `git am` would, but without a checkout.

The same mails on the same base give the same commit ids.
"""

import os
import re
from collections.abc import Collection

from kbench.build.job import is_kernel_tree
from kbench.core.runs import Patch
from kbench.inputs.mail import Mail, PatchSeries, parse_date
from kbench.inputs.mailboxes import BadSeries
from kbench.source.repository import Repository

_SEARCHED = 2000  # how many commits are searched for a series' prerequisites
_FILE = re.compile(rb"^\+\+\+ (?:b/)?(.*)", re.M)
# The user's settings must neither change a commit, nor run a program for a stranger's patch.
_NO_SETTINGS = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_COUNT": "0",
    "GIT_CONFIG_PARAMETERS": "",
    "GIT_COMMITTER_NAME": "kbench",
    "GIT_COMMITTER_EMAIL": "kbench@invalid",
}


def commit_series(repo: Repository, series: PatchSeries, base: str, name: str) -> tuple[Patch, ...]:
    """`base` is a commit id, and `name` is what messages call it."""
    earliest = int(repo.committed(base).timestamp())
    patches, commit, is_kernel = [], base, is_kernel_tree(repo, base)

    def git(mail: Mail, *arguments: str, data: bytes = b"") -> bytes:
        env = index | _NO_SETTINGS | _authorship(mail, earliest)
        done = repo.try_git(*arguments, data=data, env=env)
        if done.returncode:
            raise BadSeries(
                f"{series.name}: patch {mail.tags.counter}/{mail.tags.expected} does not apply to "
                f"{name}: {_cause(mail, done.stderr.decode(errors='replace'))}\n"
                + ": ".join(filter(None, [mail.file, mail.subject]))
            )
        return done.stdout

    with repo.scratch_index(base) as index:
        for mail in series.mails:
            strict = "--whitespace=nowarn", "--no-ignore-whitespace"
            git(mail, "apply", "--cached", *strict, *mail.apply_options, data=mail.diff)
            tree = git(mail, "write-tree").decode().strip()
            title = os.fsencode(mail.info.get("Subject", mail.file))
            message = git(mail, "stripspace", data=title + b"\n\n" + mail.body)
            command = "-c", "i18n.commitEncoding=UTF-8", "commit-tree", "-p", commit, tree
            commit = git(mail, *command, data=message).decode().strip()
            number, total = mail.place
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


def _authorship(mail: Mail, earliest: int) -> dict[str, str]:
    """Git needs an author, and would take a missing date from the clock."""
    name, address, date = (mail.info.get(key, "")[:2000] for key in ("Author", "Email", "Date"))
    if not name.strip(".,:;<>\"'\\ "):
        name, address = "kbench", "kbench@invalid"
    written = parse_date(date)
    return {
        "GIT_AUTHOR_NAME": name,
        "GIT_AUTHOR_EMAIL": address,
        "GIT_AUTHOR_DATE": f"@{earliest} +0000" if written is None else date,
        "GIT_COMMITTER_DATE": f"@{max(written or 0, earliest)} +0000",
    }


def _cause(mail: Mail, complaint: str) -> str:
    """Take git's first error, and add the file's name if git gives only a line of the diff."""
    errors = re.findall(r"^(?:error|fatal): (.*)", complaint, re.M)
    cause = errors[0] if errors else complaint.strip().partition("\n")[0]
    if place := re.search(r"at line (\d+)", cause):
        before = b"\n".join(mail.diff.split(b"\n")[: int(place[1])])
        if files := _FILE.findall(before):
            return f"{files[-1].decode(errors='replace')}: {cause} of the diff"
    return cause


def lacking(repo: Repository, patch_ids: Collection[str], tip: str, since: str | None) -> list[str]:
    """The patch ids that are not among the latest commits of since..tip."""
    if not patch_ids:
        return []
    if since:
        repo.need_range(since, tip)
    span = [tip, f"^{since}"] if since else [tip]
    options = "--no-merges", "--min-parents=1", f"--max-count={_SEARCHED}"
    commits = repo.git("rev-list", *options, *span, "--")
    diffs = repo.try_git("diff-tree", "--stdin", "--patch", data=f"{commits}\n".encode()).stdout
    found = {row.split()[0] for row in repo.git("patch-id", "--stable", data=diffs).splitlines()}
    return [each for each in patch_ids if each not in found]
