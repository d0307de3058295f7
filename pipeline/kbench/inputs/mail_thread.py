"""Picks the series to test from the mails of a thread.

A patch that is not picked must be a reply, a copy or part of an older version. Otherwise the thread
is refused.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from kbench.inputs.mail import Mail, PatchSeries, may_be_reply, stated_ids
from kbench.inputs.mailboxes import BadSeries

_NO_TITLES = {"", "*** SUBJECT HERE ***"}
_VERSION_LINK = re.compile(r"\b(?:v\d+|RFC)\b.{0,80}?\s{0,20}https?://(\S+)", re.I)
_CHANGE_ID = re.compile(r"^change-id: (\S+)", re.M)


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
    _refuse_left_out(mails, series.mails)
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
    """Take the newest version that has a patch, with any patches that it reuses from older ones."""
    numbers = {mail.tags.revision for mail in mails if not mail.is_cover}
    newest = oldest = max(numbers)
    versions = {}
    for number in numbers:
        try:
            versions[number] = _in_order([mail for mail in mails if mail.tags.revision == number])
        except BadSeries:
            if number == newest:  # testing an older version instead would be a guess
                raise
    known = {mail for version in versions.values() for mail in version}
    found = {mail.place: mail for mail in versions[newest]}
    total = versions[newest][0].tags.expected
    places = [(counter, total) for counter in range(1, total + 1)]
    while missing := [place for place in places if place not in found]:
        sent = [mail for mail in versions[oldest] if not mail.is_cover]
        if oldest - 1 not in versions or not all(_answers_own_older(m, known) for m in sent):
            which = f" of v{newest}" if any(mail.tags.revision != 1 for mail in mails) else ""
            raise BadSeries(f"patch {missing[0][0]}/{total}{which} is missing")
        oldest -= 1
        found = {mail.place: mail for mail in versions[oldest]} | found

    totals = {mail.tags.revision: mail.tags.expected for mail in mails}
    notes = [f"Of the versions in the thread, v{newest} is tested."] if len(totals) > 1 else []
    for later in sorted((number for number in totals if number > newest), reverse=True):
        lacks = f"patch 1/{totals[later]} of v{later} is missing"
        notes.append(f"A later version is incomplete: {lacks}.")
    if oldest != newest:
        notes.append(f"The patches that v{newest} does not replace are of earlier versions.")
    heads = [
        [mail for mail in versions[number] if mail.tags.counter < 2]
        for number in range(newest, oldest - 1, -1)
    ]
    with_base = next((each for each in heads if stated_ids("base-commit", each)), heads[0])
    return PatchSeries([found[place] for place in places], with_base, notes)


def _answers_own_older(patch: Mail, known: Collection[Mail]) -> bool:
    """True of a reply to an older version of the same n/m. Only such a patch may be sent alone."""
    newer = patch
    for older in (each for each in patch.ancestors() if each.has_diff):
        if older not in known or older.tags.revision >= newer.tags.revision:
            break
        if older.place == patch.place:
            return True
        newer = older
    return False


def _in_order(mails: list[Mail]) -> list[Mail]:
    """Return one version's patches without copies, then its cover. Add any missing n/m."""
    slots: dict[object, Mail] = {}
    for mail in sorted(mails, key=lambda mail: (mail.date or 0) * mail.tags.resend):
        slot = mail.tags.counter if mail.numbered else mail.title or mail
        other = slots.get(slot)
        if (
            other
            and slot
            and not mail.tags.resend
            and _changed_lines(mail) != _changed_lines(other)
        ):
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
    total = max(mail.tags.expected for mail in patches)
    for mail in patches:
        if mail.tags.expected != total or mail.tags.counter > total:
            raise BadSeries(f"{mail} is not one of the series of {total}")
        if not mail.has_diff:
            raise BadSeries(f"patch {mail.tags.counter}/{total} holds no diff")
    return [*patches, slots[0]] if 0 in slots and slots[0].tags.expected == total else patches


def _changed_lines(mail: Mail) -> tuple[str, ...]:
    """Return what copies of a patch share. Each mailing list adds a footer of its own."""
    text = mail.text.rpartition("\n-- \n")[0] or mail.text
    return tuple(re.findall(r"^(?:[-+]|diff --git ).*", text, re.M))


def _refuse_left_out(mails: Sequence[Mail], tested: Sequence[Mail]) -> None:
    """Each patch among `mails` must be tested, be a copy, or belong to an older version.

    A lower version number is not enough, since it may be that of another series. The two postings
    must also be linked, and their dates must not say the opposite.
    """
    postings = _postings(mails)
    taken = set(tested)
    waiting = [each for each in postings if taken.isdisjoint(each)]
    newer = [mail for each in postings if not taken.isdisjoint(each) for mail in each]
    accounted = set(newer)
    waiting = [each for each in waiting if _is_earlier(each, newer)]
    while newer:
        references = set().union(*map(_references, newer))
        older = [each for each in waiting if any(_names(mail) & references for mail in each)]
        newer = [mail for each in older for mail in each]
        accounted.update(newer)
        waiting = [each for each in waiting if each[0] not in accounted]

    diffs = {_changed_lines(mail) for mail in tested}
    # A cover letter without a number is known by the patches that answer it.
    covers = {mail.parent for mail in mails if mail.has_diff}
    for mail in mails:
        if mail in accounted or mail.is_cover:
            continue
        if mail.has_diff and _changed_lines(mail) not in diffs:
            raise BadSeries(
                f"{mail} would be left out, and nothing shows that it is an older version of "
                f"{tested[0]}; give one series"
            )
        if not mail.has_diff and mail.tags.patch and mail not in covers:
            raise BadSeries(f"{mail} holds no diff that git can read")


def _postings(mails: Sequence[Mail]) -> list[list[Mail]]:
    """Group the mails that were sent together. If their numbers do not show it, each is alone."""
    groups: dict[object, list[Mail]] = defaultdict(list)
    for mail in mails:
        groups[(mail.tags.revision, mail.tags.expected) if mail.numbered else mail].append(mail)
    found = []
    for group in groups.values():
        titles = {(mail.tags.counter, mail.title) for mail in group}
        if len(titles) == len(dict(titles)):
            found.append(group)
        else:
            found += [[mail] for mail in group]
    return found


def _is_earlier(posting: list[Mail], tested: list[Mail]) -> bool:
    """The tags decide, but a posting that was sent after the tested mails is never earlier."""
    last = max(mail.date or 0 for mail in tested)
    if last and min(mail.date or 0 for mail in posting) > last:
        return False
    own = posting[0].tags
    return any(
        own.revision < mail.tags.revision or own.rfc != mail.tags.rfc or mail.tags.resend
        for mail in tested
    )


def _names(mail: Mail) -> set[str]:
    """A later version may refer to this mail by its title, its message id or its change-id."""
    return {mail.title, mail.message_id.strip("<> "), *_CHANGE_ID.findall(mail.text)} - _NO_TITLES


def _references(mail: Mail) -> set[str]:
    """Collect the names by which this mail may refer to an older version."""
    answered = (id.strip("<>") for each in (mail, *mail.ancestors()) for id in each.answers)
    linked = (part for url in _VERSION_LINK.findall(mail.text) for part in url.split("/"))
    return {*_names(mail), *answered, *linked}
