"""Picks the series to test from the mails of a thread.

b4 puts the versions together. It gets only text and its configuration is never loaded, so it needs
no network, key or file. A patch that it does not take must be a reply, a copy or part of an older
version; otherwise the thread is refused.
"""

import re
from collections.abc import Iterable, Sequence
from email.message import EmailMessage

import b4

from kbench.inputs.left_out import changed_lines, refuse_left_out
from kbench.inputs.mail import Mail, PatchSeries, may_be_reply
from kbench.inputs.mailboxes import BadSeries

_MAX_VERSIONS = 100  # b4 recurses through them


def newest_version(mails: Sequence[Mail]) -> PatchSeries:
    """The mails must be decoded, and plain replies must have been removed."""
    for mail in mails:
        _inherit_version(mail)
    suggestions = [mail for mail in mails if _is_suggestion(mail)]
    mails = [mail for mail in mails if mail not in suggestions]
    patches = [mail for mail in mails if mail.has_diff and not mail.is_cover]
    if not patches:
        raise BadSeries("no patch in it; give a thread's mbox or the output of git format-patch")
    for mail in patches if len(patches) > 1 else ():
        if may_be_reply(mail) or _follows_anothers_patch(mail):
            raise BadSeries(
                f"{mail} holds a diff, and may be a patch of the series or a reply; "
                "remove it, or number the patches"
            )

    latest, superseded = _last_posting([mail for mail in mails if mail.has_diff or mail.numbered])
    series = _assemble(latest)
    refuse_left_out(mails, series.mails)
    diffs = [mail for mail in suggestions if mail.has_diff]
    series.notes += [f"Passed over as a reviewer's diff: {mail.subject}" for mail in diffs]
    series.notes += [f"Passed over for a later posting: {mail.subject}" for mail in superseded]
    return series


def _inherit_version(mail: Mail) -> None:
    """Copy the version from the cover letter, since some authors write v2 only there."""
    tags = mail.tags
    for earlier in (each.tags for each in mail.ancestors() if mail.numbered):
        before = earlier.counter < tags.counter and earlier.expected == tags.expected
        if before and tags.revision_inferred and not earlier.revision_inferred:
            tags.revision = earlier.revision
            return


def _is_suggestion(mail: Mail) -> bool:
    """True of someone else's answer to a series, unless it is a part or a new version of it."""
    series = [each for each in mail.ancestors() if each.has_diff or each.numbered]
    if not series or mail.same_sender(series[-1]):
        return False
    part = mail.numbered and any(mail.tags.expected == each.tags.expected for each in series)
    newer = mail.tags.revision > series[-1].tags.revision
    return not (part or newer or _follows_anothers_patch(mail))


def _follows_anothers_patch(mail: Mail) -> bool:
    """Without numbers, a second author's part of a series looks the same as a reviewer's patch."""
    parent = mail.parent
    if not parent or not parent.has_diff or mail.same_sender(parent):
        return False
    return not (mail.numbered or parent.numbered) and mail.tags.revision == parent.tags.revision


def _last_posting(mails: list[Mail]) -> tuple[list[Mail], list[Mail]]:
    """Choose between an RFC and a posting without that tag, which both count versions from 1.

    Return the mails of the later one, and the first patches of the other.
    """
    firsts = [mail for mail in mails if mail.tags.counter == 1]
    titles = [{mail.title for mail in firsts if mail.tags.rfc == rfc} for rfc in (0, 1)]
    if not all(titles) or not (titles[0] & titles[1] or any(mail.numbered for mail in firsts)):
        return mails, []
    rfc = max(firsts, key=lambda mail: (mail.date or 0, not mail.tags.rfc)).tags.rfc
    superseded = [mail for mail in firsts if mail.tags.rfc != rfc]
    return [mail for mail in mails if mail.tags.rfc == rfc], superseded


def _assemble(mails: list[Mail]) -> PatchSeries:
    """Have b4 build the newest version, with any patches that it reuses from older ones."""
    given: dict[str, Mail] = {}
    faults: dict[int, BadSeries] = {}
    numbers = sorted({mail.tags.revision for mail in mails}, reverse=True)
    if len(numbers) > _MAX_VERSIONS:
        raise BadSeries(f"{len(numbers):,} versions in it; give one thread")
    for number in numbers:
        try:
            own = _in_order([mail for mail in mails if mail.tags.revision == number])
            given |= {_id_for_b4(mail): mail for mail in own}
        except BadSeries as error:
            faults[number] = error

    missing: list[str] = []
    for number in numbers:
        if number in faults:  # testing an older version instead would be a guess
            raise faults[number]
        box = _mailbox(given.values())
        series = box.get_series(number, codereview_trailers=False)
        found = [given[m.msgid] if m else None for m in series.patches[1:]] if series else [None]
        if not series or None in found:
            total = max(mail.tags.expected for mail in mails if mail.tags.revision == number)
            which = "" if numbers == [1] else f" of v{number}"
            missing.append(f"patch {found.index(None) + 1}/{total}{which} is missing")
            if series:  # only a cover letter without any of its patches may be passed over
                raise BadSeries(missing[-1])
            continue
        patches = list(filter(None, found))
        notes = [f"Of the versions in the thread, v{number} is tested."] if numbers[1:] else []
        notes += [f"A later version is incomplete: {each}." for each in missing]
        oldest = min(mail.tags.revision for mail in patches)
        if oldest != number:
            notes.append(f"The patches that v{number} does not replace are of earlier versions.")
        sources = [each for n in numbers if oldest <= n <= number and (each := box.series.get(n))]
        head = next((each for each in sources if each.base_commit), series)
        prerequisites = tuple(head.prereq_patch_ids or ())
        return PatchSeries(patches, head.base_commit or "", prerequisites, notes)
    raise BadSeries(missing[0])


def _in_order(mails: list[Mail]) -> list[Mail]:
    """Drop the copies among one version's mails, and number the patches that have no n/m."""
    slots: dict[object, Mail] = {}
    for mail in sorted(mails, key=lambda mail: (mail.date or 0) * mail.tags.resend):
        slot = mail.tags.counter if mail.numbered else mail.title or mail
        other = slots.get(slot)
        if other and slot and not mail.tags.resend and changed_lines(mail) != changed_lines(other):
            raise BadSeries(
                f"patch {mail.tags.counter}/{mail.tags.expected} is there twice, and no version "
                f"tells {other} from {mail}"
            )
        copy = other and mail.message_id and mail.message_id == other.message_id
        # A patch may be applied again after its revert, so an equal one need not be a copy.
        if other and len(slots) > 1 and not (mail.numbered or mail.tags.resend or copy):
            raise BadSeries(f"{mail} is there twice; remove one, or number the patches")
        slots[slot] = mail
    patches = [mail for slot, mail in slots.items() if slot != 0]
    if not any(mail.numbered for mail in patches):
        total = max(len(patches), slots[0].tags.expected if 0 in slots else 0)
        for number, mail in enumerate(patches, 1):
            mail.tags.counter, mail.tags.expected = number, total
    total = max((mail.tags.expected for mail in patches), default=1)
    for mail in patches:
        if mail.tags.expected != total or mail.tags.counter > total:
            raise BadSeries(f"{mail} is not one of the series of {total}")
        if not mail.has_diff:
            raise BadSeries(f"patch {mail.tags.counter}/{total} holds no diff")
    cover = [slots[0]] if 0 in slots and (not patches or slots[0].tags.expected == total) else []
    return cover + patches


def _id_for_b4(mail: Mail) -> str:
    return f"{id(mail)}@kbench"


def _mailbox(mails: Iterable[Mail]) -> b4.LoreMailbox:
    """Call `get_series` on it only once: a second call would count a cover letter twice."""
    box = b4.LoreMailbox()
    for mail in mails:
        box.add_message(_for_b4(mail))
    for message in box.msgid_map.values():
        message._git_patch_id = ""  # or b4 starts git, with the user's configuration
    return box


def _for_b4(mail: Mail) -> EmailMessage:
    """Make a stand-in with clean headers, since b4 needs an id and a valid date in each mail."""
    message, tags = EmailMessage(), mail.tags
    message["Subject"] = f"[PATCH v{tags.revision} {tags.counter}/{tags.expected}]"
    message["Message-ID"] = f"<{_id_for_b4(mail)}>"
    answered = (each for each in mail.ancestors() if each.has_diff)
    if (parent := next(answered, None)) and parent.tags.revision < tags.revision:
        message["In-Reply-To"] = f"<{_id_for_b4(parent)}>"
    lines = re.findall(r"^(?:base-commit|prerequisite-patch-id): [0-9a-f]{7,64}\b", mail.text, re.M)
    message.set_content("\n".join(["---", "+++" if mail.has_diff else "", *lines]))
    return message
