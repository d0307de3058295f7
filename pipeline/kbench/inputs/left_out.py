"""The check that a verdict on a thread is not a verdict on a part of it."""

import re
from collections import defaultdict
from collections.abc import Sequence

from kbench.inputs.mailboxes import BadSeries
from kbench.inputs.posts import Post

_NO_TITLES = {"", "*** SUBJECT HERE ***"}
_VERSION_LINK = re.compile(r"\b(?:v\d+|RFC)\b.{0,80}?\s{0,20}https?://(\S+)", re.I)
_CHANGE_ID = re.compile(r"^change-id: (\S+)", re.M)


def changed_lines(post: Post) -> tuple[str, ...]:
    """What copies of a patch have in common. They differ in the footers of their lists."""
    text = post.text.rpartition("\n-- \n")[0] or post.text
    return tuple(re.findall(r"^(?:[-+]|diff --git ).*", text, re.M))


def refuse_left_out(posts: Sequence[Post], tested: Sequence[Post]) -> None:
    """Each patch among `posts` must be tested, be a copy, or belong to an older version.

    A lower version number is not enough, since it may be that of another series. The two postings
    must also be linked, and their dates must not say the opposite.
    """
    postings = _postings(posts)
    taken = set(tested)
    waiting = [each for each in postings if taken.isdisjoint(each)]
    newer = [post for each in postings if not taken.isdisjoint(each) for post in each]
    accounted = set(newer)
    waiting = [each for each in waiting if _is_earlier(each, newer)]
    while newer:
        links = set().union(*map(_links, newer))
        older = [each for each in waiting if any(_marks(post) & links for post in each)]
        newer = [post for each in older for post in each]
        accounted.update(newer)
        waiting = [each for each in waiting if each[0] not in accounted]

    diffs = {changed_lines(post) for post in tested}
    # A cover letter without a number is known by the patches that answer it.
    covers = {post.parent for post in posts if post.has_diff}
    for post in posts:
        if post in accounted or post.is_cover:
            continue
        if post.has_diff and changed_lines(post) not in diffs:
            raise BadSeries(
                f"{post} would be left out, and nothing shows that it is an older version of "
                f"{tested[0]}; give one series"
            )
        if not post.has_diff and post.tags.patch and post not in covers:
            raise BadSeries(f"{post} holds no diff that git can read")


def _postings(posts: Sequence[Post]) -> list[list[Post]]:
    """The posts that were sent together. Where the numbers do not show that, each is alone."""
    groups: dict[object, list[Post]] = defaultdict(list)
    for post in posts:
        groups[(post.tags.revision, post.tags.expected) if post.numbered else post].append(post)
    found = []
    for group in groups.values():
        titles = {(post.tags.counter, post.title) for post in group}
        if len(titles) == len(dict(titles)):
            found.append(group)
        else:
            found += [[post] for post in group]
    return found


def _is_earlier(posting: list[Post], tested: list[Post]) -> bool:
    """By its tags, unless it was sent after the tested posts."""
    last = max(post.date or 0 for post in tested)
    if last and min(post.date or 0 for post in posting) > last:
        return False
    own = posting[0].tags
    return any(
        own.revision < post.tags.revision or own.rfc != post.tags.rfc or post.tags.resend
        for post in tested
    )


def _marks(post: Post) -> set[str]:
    """What a later version may know this post by."""
    return {post.title, post.message_id.strip("<> "), *_CHANGE_ID.findall(post.text)} - _NO_TITLES


def _links(post: Post) -> set[str]:
    """Its own marks, the ids of the mails that it answers, and those in its links to versions."""
    answered = (id.strip("<>") for each in (post, *post.ancestors()) for id in each.answers)
    linked = (part for url in _VERSION_LINK.findall(post.text) for part in url.split("/"))
    return {*_marks(post), *answered, *linked}
