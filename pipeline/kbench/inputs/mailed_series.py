"""Reads the patch series in an mbox, a Maildir or a folder of patches."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from kbench.inputs import mailboxes
from kbench.inputs.mail import Mail, PatchSeries, link_thread, parse_mail, replies
from kbench.inputs.mail_thread import newest_version
from kbench.inputs.mailboxes import BadSeries
from kbench.inputs.patch_folder import PatchFolder, open_folder
from kbench.source.repository import Repository
from kbench.system.input_files import naming_file

_HUNK = re.compile(rb"^(diff --git |@@ -)", re.M)
_VERSIONED_NAME = re.compile(r"v\d+-")
_NUMBERED_NAME = re.compile(r"\d{4}(?=-)")


def read_series(repo: Repository, path: Path, name: str = "") -> PatchSeries:
    """Return all of a queue, or a thread's newest version without its cover letter and replies."""
    name = name or str(path)
    with naming_file(path):
        folder = open_folder(path)
        if folder:
            mails = list(_read_folder(repo, folder))
        else:
            data = mailboxes.read_file(path)
            mails = [parse_mail(raw) for raw in mailboxes.split(repo, data, "--mboxrd")]
    link_thread(mails)
    queue = folder and _is_queue(folder, mails)
    # Replies are dropped before they are decoded, so that a faulty one cannot stop the series.
    dropped = set() if queue else replies(mails)
    kept = [mail for mail in mails if mail not in dropped]
    try:
        for mail in kept:
            _decode(repo, mail)
        series = _whole_queue(kept) if queue else newest_version(kept)
    except BadSeries as error:
        hint = "\nTo have all its patches tested, list them in order in a file named series there."
        may_be_queue = folder and folder.kind == "patches" and mails and not queue
        raise BadSeries(f"{name}: {error}{hint if may_be_queue else ''}") from None
    series.name = name
    series.notes = [*(folder.notes if folder else ()), *series.notes]
    return series


def _is_queue(folder: PatchFolder, mails: Sequence[Mail]) -> bool:
    """A folder of patches is a queue unless it looks like the mails of one series."""
    if folder.kind != "patches":
        return folder.kind == "quilt"
    thread = any(mail.is_cover for mail in mails) or any(mail.parent for mail in replies(mails))
    titles = {(mail.title, mail.tags.revision) for mail in mails if mail.title}
    reposted = len(titles) > len(dict(titles))
    totals = {mail.tags.expected for mail in mails}
    one_total = all(mail.numbered for mail in mails) and len(totals) == 1
    # git format-patch starts a file's name with the version, and with the number in the subject.
    versions = any(_VERSIONED_NAME.match(mail.file) for mail in mails)
    formatted = all(
        (number := _NUMBERED_NAME.match(mail.file)) and int(number[0]) == mail.tags.counter
        for mail in mails
    )
    return not (thread or reposted or one_total or versions or formatted)


def _whole_queue(mails: Sequence[Mail]) -> PatchSeries:
    """A queue's patches come from many series, so their versions and numbers mean nothing."""
    patches = []
    for mail in mails:
        if mail.has_diff:
            patches.append(mail)
        elif not (mail.is_cover or mail.file.endswith((".cover", "cover-letter.patch"))):
            raise BadSeries(f"{mail.file} holds no unified diff")
    if not patches:
        raise BadSeries("no patch in it")
    for number, mail in enumerate(patches, 1):
        mail.tags.counter, mail.tags.expected = number, len(patches)
    # Only the first patch counts: a later one names the base of the series that it came from.
    return PatchSeries(patches, heads=[mails[0]], notes=[])


def _read_folder(repo: Repository, folder: PatchFolder) -> Iterator[Mail]:
    size = 0
    for file, options in folder.files:
        data = mailboxes.read_file(file)
        if (size := size + len(data)) > mailboxes.MAX_MIB << 20:
            raise BadSeries(f"{folder.path}: more than {mailboxes.MAX_MIB} MiB; give one series")
        if not data:
            raise BadSeries(f"{file} is empty")
        if folder.kind == "maildir":  # a file is one mail, even if some lines start with "From "
            data = mailboxes.without_envelope(data)
        name = os.fsencode(file.relative_to(folder.path)).decode(errors="replace")
        for raw in mailboxes.split(repo, data):
            yield parse_mail(raw, " ".join(name.split()), options)


def _decode(repo: Repository, mail: Mail) -> None:
    """Fill in the mail's text, diff and author, as `git am` reads them."""
    with tempfile.TemporaryDirectory(prefix="kbench-mail-") as folder:
        body, diff = Path(folder, "body"), Path(folder, "diff")
        command = ["-c", "i18n.commitEncoding=UTF-8", "mailinfo", "-u", "--scissors"]
        done = repo.try_git(*command, "--quoted-cr=strip", body, diff, data=mail.raw)
        if done.returncode and not mail.tags.counter:  # of a cover letter, only the base matters
            mail.text = mail.raw.decode(errors="replace")
            return
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip()
            raise BadSeries(f"cannot decode {mail}: {cause}")
        mail.body, mail.diff = body.read_bytes(), diff.read_bytes()
        mail.text = body.read_text("utf-8", "replace") + mail.diff.decode(errors="replace")
    mail.info = dict(re.findall(r"^(\w+): (.*)", os.fsdecode(done.stdout), re.M))
    if first := _HUNK.search(mail.diff):
        mail.has_diff = True
        # If another mail's patch follows this one's, git would make one commit of both.
        rest = mail.diff[first.end() :].partition(b"\nSubject:")[2]
        if _HUNK.search(rest) and b"multipart/" not in mail.raw.partition(b"\n\n")[0].lower():
            raise BadSeries(f'{mail} runs on into other mails; a "From " line is lost or damaged')
