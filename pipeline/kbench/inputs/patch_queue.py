"""Reads a queue of patches, such as a distribution keeps. All of it is tested, in its own order.

Its patches come from many series, so the versions and numbers in their subjects mean nothing.
"""

import re
from collections.abc import Sequence

from kbench.inputs.mail import Mail, PatchSeries, replies
from kbench.inputs.mailboxes import BadSeries
from kbench.inputs.patch_folder import PatchFolder

_VERSIONED_NAME = re.compile(r"v\d+-")
_NUMBERED_NAME = re.compile(r"\d{4}(?=-)")


def is_queue(folder: PatchFolder, mails: Sequence[Mail]) -> bool:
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


def whole_queue(mails: Sequence[Mail]) -> PatchSeries:
    """The mails must be decoded."""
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
    base, prerequisites = (
        re.findall(rf"^{name}: ([0-9a-f]{{7,64}})\b", mails[0].text, re.M)
        for name in ("base-commit", "prerequisite-patch-id")
    )
    return PatchSeries(patches, base[0] if base else "", tuple(prerequisites))
