"""Which mails of a thread are the series to test.

b4 puts the versions together. It is given text alone and its configuration is never loaded, so it
needs no network, key or file. A patch that it does not take must be a reply, a copy or part of an
older version, or else the thread is refused.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from email.message import EmailMessage

import b4

from kbench.inputs.left_out import changed_lines, refuse_left_out
from kbench.inputs.mailboxes import BadSeries
from kbench.inputs.posts import Post, may_be_reply, replies

_MOST_VERSIONS = 100  # b4 recurses through them


@dataclass
class Version:
    patches: list[Post]
    base_commit: str = ""
    prerequisites: tuple[str, ...] = ()  # patch ids
    notes: list[str] = field(default_factory=list)


def newest_version(thread: Sequence[Post], decode: Callable[[Post], None]) -> Version:
    """`decode` fills in `text` and `has_diff`."""
    answers = replies(thread)
    posts = [post for post in thread if post not in answers]
    for post in posts:
        decode(post)
    for post in posts:
        _inherit_version(post)
    others = [post for post in posts if _is_suggestion(post)]
    posts = [post for post in posts if post not in others]
    patches = [post for post in posts if post.has_diff and not post.is_cover]
    if not patches:
        raise BadSeries("no patch in it; give a thread's mbox or the output of git format-patch")
    for post in patches if len(patches) > 1 else ():
        if may_be_reply(post) or _follows_anothers_patch(post):
            raise BadSeries(
                f"{post} holds a diff, and may be a patch of the series or a reply; "
                "remove it, or number the patches"
            )

    latest, superseded = _last_posting([post for post in posts if post.has_diff or post.numbered])
    version = _assemble(latest)
    refuse_left_out(posts, version.patches)
    version.notes += [
        f"Passed over as a reviewer's diff: {p.subject}" for p in others if p.has_diff
    ]
    version.notes += [f"Passed over for a later posting: {post.subject}" for post in superseded]
    return version


def _inherit_version(post: Post) -> None:
    """Some authors write v2 in the cover letter alone."""
    tags = post.tags
    for earlier in (each.tags for each in post.ancestors() if post.numbered):
        before = earlier.counter < tags.counter and earlier.expected == tags.expected
        if before and tags.revision_inferred and not earlier.revision_inferred:
            tags.revision = earlier.revision
            return


def _is_suggestion(post: Post) -> bool:
    """A patch with which someone else answers the series, as neither a part nor a new version."""
    series = [each for each in post.ancestors() if each.has_diff or each.numbered]
    if not series or post.same_sender(series[-1]):
        return False
    part = post.numbered and any(post.tags.expected == each.tags.expected for each in series)
    newer = post.tags.revision > series[-1].tags.revision
    return not (part or newer or _follows_anothers_patch(post))


def _follows_anothers_patch(post: Post) -> bool:
    """Without numbers, a second author's part of a series looks the same as a reviewer's patch."""
    parent = post.parent
    if not parent or not parent.has_diff or post.same_sender(parent):
        return False
    return not (post.numbered or parent.numbered) and post.tags.revision == parent.tags.revision


def _last_posting(posts: list[Post]) -> tuple[list[Post], list[Post]]:
    """An RFC and its patches each count versions from 1. Gives the later, and what it replaces."""
    firsts = [post for post in posts if post.tags.counter == 1]
    titles = [{post.title for post in firsts if post.tags.rfc == rfc} for rfc in (0, 1)]
    if not all(titles) or not (titles[0] & titles[1] or any(post.numbered for post in firsts)):
        return posts, []
    rfc = max(firsts, key=lambda post: (post.date or 0, not post.tags.rfc)).tags.rfc
    return [p for p in posts if p.tags.rfc == rfc], [p for p in firsts if p.tags.rfc != rfc]


def _assemble(posts: list[Post]) -> Version:
    given: dict[str, Post] = {}
    faults: dict[int, BadSeries] = {}
    numbers = sorted({post.tags.revision for post in posts}, reverse=True)
    if len(numbers) > _MOST_VERSIONS:
        raise BadSeries(f"{len(numbers):,} versions in it; give one thread")
    for number in numbers:
        try:
            own = _in_order([post for post in posts if post.tags.revision == number])
            given |= {_name(post): post for post in own}
        except BadSeries as error:
            faults[number] = error

    lacks: list[str] = []
    for number in numbers:
        if number in faults:  # to fall back would be to guess
            raise faults[number]
        box = _mailbox(given.values())
        series = box.get_series(number, codereview_trailers=False)
        found = [given[m.msgid] if m else None for m in series.patches[1:]] if series else [None]
        if not series or None in found:
            total = max(post.tags.expected for post in posts if post.tags.revision == number)
            which = f" of v{number}" * (numbers != [1])
            lacks.append(f"patch {found.index(None) + 1}/{total}{which} is missing")
            if series:  # only a cover letter without any of its patches may be passed over
                raise BadSeries(lacks[-1])
            continue
        patches = list(filter(None, found))
        notes = [f"Of the versions in the thread, v{number} is tested."] * (len(numbers) > 1)
        notes += [f"A later version is incomplete: {each}." for each in lacks]
        oldest = min(post.tags.revision for post in patches)
        if oldest != number:
            notes.append(f"The patches that v{number} does not replace are of earlier versions.")
        sources = [each for n in numbers if oldest <= n <= number and (each := box.series.get(n))]
        head = next((each for each in sources if each.base_commit), series)
        return Version(patches, head.base_commit or "", tuple(head.prereq_patch_ids or ()), notes)
    raise BadSeries(lacks[0])


def _in_order(posts: list[Post]) -> list[Post]:
    """One version's cover letter and patches, each once. Those without n/m get their numbers."""
    slots: dict[object, Post] = {}
    for post in sorted(posts, key=lambda post: (post.date or 0) * post.tags.resend):
        slot = post.tags.counter if post.numbered else post.title or post
        other = slots.get(slot)
        if other and slot and not post.tags.resend and changed_lines(post) != changed_lines(other):
            raise BadSeries(
                f"patch {post.tags.counter}/{post.tags.expected} is there twice, and no version "
                f"tells {other} from {post}"
            )
        copy = other and post.message_id and post.message_id == other.message_id
        # A patch may come again after its revert, and that is no second copy.
        if other and len(slots) > 1 and not (post.numbered or post.tags.resend or copy):
            raise BadSeries(f"{post} is there twice; remove one, or number the patches")
        slots[slot] = post
    patches = [post for slot, post in slots.items() if slot != 0]
    if not any(post.numbered for post in patches):
        total = max(len(patches), slots[0].tags.expected if 0 in slots else 0)
        for number, post in enumerate(patches, 1):
            post.tags.counter, post.tags.expected = number, total
    total = max((post.tags.expected for post in patches), default=1)
    for post in patches:
        if post.tags.expected != total or post.tags.counter > total:
            raise BadSeries(f"{post} is not one of the series of {total}")
        if not post.has_diff:
            raise BadSeries(f"patch {post.tags.counter}/{total} holds no diff")
    cover = [slots[0]] if 0 in slots and (not patches or slots[0].tags.expected == total) else []
    return cover + patches


def _name(post: Post) -> str:
    return f"{id(post)}@kbench"


def _mailbox(posts: Iterable[Post]) -> b4.LoreMailbox:
    """Good for one `get_series`: a second would count a cover letter twice."""
    box = b4.LoreMailbox()
    for post in posts:
        box.add_message(_for_b4(post))
    for message in box.msgid_map.values():
        message._git_patch_id = ""  # or b4 starts git, with the user's configuration
    return box


def _for_b4(post: Post) -> EmailMessage:
    """With headers of our own, as b4 needs an id and a sound date in each."""
    message, tags = EmailMessage(), post.tags
    message["Subject"] = f"[PATCH v{tags.revision} {tags.counter}/{tags.expected}]"
    message["Message-ID"] = f"<{_name(post)}>"
    answered = (each for each in post.ancestors() if each.has_diff)
    if (parent := next(answered, None)) and parent.tags.revision < tags.revision:
        message["In-Reply-To"] = f"<{_name(parent)}>"
    lines = re.findall(r"^(?:base-commit|prerequisite-patch-id): [0-9a-f]{7,64}\b", post.text, re.M)
    message.set_content("\n".join(["---", "+++" * post.has_diff, *lines]))
    return message
