"""A mail's headers, the tags in its subject, and its place in a thread."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from email.errors import HeaderParseError
from email.parser import HeaderParser
from email.utils import mktime_tz, parseaddr, parsedate_tz

import b4

b4.can_network = False
logging.getLogger("b4").addHandler(logging.NullHandler())

_TAGS = re.compile(r"(?:\[[^]]*\]\s*)*")
_PATCH_TAG = re.compile(r"\[[^]]*(?:\bPATCH|\bRFC\b|\d/\d)[^]]*\]", re.I)
# Such as 1/3, "1 of 3" from Mercurial, or PATCH1/3. The stable trees 5.4/5.10 are no number.
_NUMBER = re.compile(r"(?<![\d.])(\d{1,4}) ?(?:/|of) ?(\d{1,4})(?![\d.])")
_GLUED_VERSION = re.compile(r"(?<=PATCH)[-_/]?(?=v\d)", re.I)
_PREFIX = re.compile(r".*[:\uff1a]\s*(?:\[[^]]*\]\s*)*")
_MESSAGE_ID = re.compile(r"<[^<>\s]+>")


@dataclass(eq=False)
class Post:
    """A mail, or a patch in a file."""

    raw: bytes
    file: str  # its name, if it is one of a folder's
    subject: str
    sender: str
    message_id: str
    date: int | None
    answers: list[str]  # message ids, the nearest first
    tags: b4.LoreSubject
    parent: "Post | None" = None
    text: str = ""  # the body, decoded
    has_diff: bool = False

    def __str__(self) -> str:
        subject = repr(self.subject) if self.subject else "a mail without a subject"
        return f"{subject} in {self.file}" if self.file else subject

    @property
    def title(self) -> str:
        return _title(self.subject)

    @property
    def numbered(self) -> bool:
        return not self.tags.counters_inferred

    @property
    def is_cover(self) -> bool:
        return self.numbered and not self.tags.counter

    def ancestors(self) -> Iterator["Post"]:
        seen, post = {self}, self.parent
        while post and post not in seen:
            yield post
            seen.add(post)
            post = post.parent

    def same_sender(self, other: "Post") -> bool:
        # parseaddr recurses at each "(".
        return len({parseaddr(each.sender[-256:])[1].lower() for each in (self, other)}) == 1


def read_posts(mails: Sequence[tuple[str, bytes]]) -> list[Post]:
    """`mails` holds the name of each one's file, and the mail."""
    posts = [_post(file, raw) for file, raw in mails]
    by_id = {found[0]: post for post in posts if (found := _MESSAGE_ID.search(post.message_id))}
    for post in posts:
        post.parent = next((by_id[id] for id in post.answers if id in by_id), None)
    return posts


def replies(posts: Sequence[Post]) -> set[Post]:
    """The posts that are plainly replies. Each language and mail program has its own "Re:"."""
    subjects = {post.subject for post in posts}

    def is_reply(post: Post) -> bool:
        if (
            post.parent
            and post.subject == post.parent.subject
            and not post.same_sender(post.parent)
        ):
            return True
        if _is_tagged(post):
            return False
        if post.title.lower().startswith("re:") or _quoted_subject(post) in subjects:
            return True
        tagged = [each for each in post.ancestors() if _PATCH_TAG.search(each.subject)]
        return bool(tagged) and post.tags.revision_inferred and not post.same_sender(tagged[-1])

    return {post for post in posts if is_reply(post)}


def may_be_reply(post: Post) -> bool:
    """True of a post that has no tag of a patch itself, and quotes or answers one that has."""
    if _is_tagged(post) or not post.tags.revision_inferred:
        return False
    return bool(_quoted_subject(post)) or any(map(_is_tagged, post.ancestors()))


def _is_tagged(post: Post) -> bool:
    return bool(_PATCH_TAG.search(post.subject.removesuffix(post.title)))


def _quoted_subject(post: Post) -> str | None:
    """What follows a prefix such as "Antw:", if that starts with the tag of a patch."""
    tag = _PATCH_TAG.search(post.subject)
    prefixed = tag and _PREFIX.fullmatch(post.subject[: tag.start()])
    return post.subject[tag.start() :] if tag and prefixed else None


def seconds(date: str) -> int | None:
    with suppress(OverflowError, ValueError):
        if (parsed := parsedate_tz(date)) and 0 <= (since_1970 := mktime_tz(parsed)) < 1 << 32:
            return since_1970
    return None


def _post(file: str, raw: bytes) -> Post:
    headers = HeaderParser().parsestr(raw.decode(errors="replace"))
    subject, sender, message_id, date = (
        _decoded(headers.get(name, "")) for name in ("Subject", "From", "Message-ID", "Date")
    )
    earlier = f"{headers.get('References', '')} {headers.get('In-Reply-To', '')}"
    answers = _MESSAGE_ID.findall(earlier)[::-1]
    tags = _GLUED_VERSION.sub(" ", _NUMBER.sub(r" \1/\2 ", subject.removesuffix(_title(subject))))
    # Patchwork writes "net,v2,1/3".
    parsed = b4.LoreSubject(tags.replace(",", " ").replace("=?", ""))
    return Post(raw, file, subject, sender, message_id, seconds(date), answers, parsed)


def _decoded(header: str) -> str:
    header = " ".join(header[:2000].split())
    with suppress(HeaderParseError, UnicodeError):
        # Without the address, or b4 would encode the name again.
        text, bracket, rest = header.partition("<") if header.endswith(">") else (header, "", "")
        return f"{b4.LoreMessage.clean_header(text)}{' ' * text.endswith(' ')}{bracket}{rest}"
    return header


def _title(subject: str) -> str:
    return _TAGS.sub("", subject, count=1)
