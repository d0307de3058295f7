"""Refuses a thread if one of its patches would be left untested without a good reason."""

import re
from collections import defaultdict
from collections.abc import Sequence

from kbench.inputs.mail import Mail
from kbench.inputs.mailboxes import BadSeries

_NO_TITLES = {"", "*** SUBJECT HERE ***"}
_VERSION_LINK = re.compile(r"\b(?:v\d+|RFC)\b.{0,80}?\s{0,20}https?://(\S+)", re.I)
_CHANGE_ID = re.compile(r"^change-id: (\S+)", re.M)


def changed_lines(mail: Mail) -> tuple[str, ...]:
    """Return what copies of a patch share. Each mailing list adds a footer of its own."""
    text = mail.text.rpartition("\n-- \n")[0] or mail.text
    return tuple(re.findall(r"^(?:[-+]|diff --git ).*", text, re.M))


def refuse_left_out(mails: Sequence[Mail], tested: Sequence[Mail]) -> None:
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

    diffs = {changed_lines(mail) for mail in tested}
    # A cover letter without a number is known by the patches that answer it.
    covers = {mail.parent for mail in mails if mail.has_diff}
    for mail in mails:
        if mail in accounted or mail.is_cover:
            continue
        if mail.has_diff and changed_lines(mail) not in diffs:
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
