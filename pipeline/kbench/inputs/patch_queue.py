"""A queue of patches, such as a distribution keeps. All of it is tested, in its own order.

Its patches come from many series, so the versions and numbers in their subjects mean nothing.
"""

import re
from collections.abc import Callable, Sequence

from kbench.inputs.mail_thread import Version
from kbench.inputs.mailboxes import BadSeries
from kbench.inputs.patch_folder import Folder
from kbench.inputs.posts import Post, replies

_VERSIONED_NAME = re.compile(r"v\d+-")
_NUMBERED_NAME = re.compile(r"\d{4}(?=-)")


def is_queue(folder: Folder, posts: Sequence[Post]) -> bool:
    """A folder of patches is a queue unless it looks like the mails of one series."""
    if folder.kind != "patches":
        return folder.kind == "quilt"
    thread = any(post.is_cover for post in posts) or any(post.parent for post in replies(posts))
    titles = {(post.title, post.tags.revision) for post in posts if post.title}
    reposted = len(titles) > len(dict(titles))
    one_total = all(post.numbered for post in posts) and len({p.tags.expected for p in posts}) == 1
    # git format-patch starts a file's name with the version, and with the number in the subject.
    versions = any(_VERSIONED_NAME.match(post.file) for post in posts)
    formatted = all(
        (number := _NUMBERED_NAME.match(post.file)) and int(number[0]) == post.tags.counter
        for post in posts
    )
    return not (thread or reposted or one_total or versions or formatted)


def whole_queue(posts: Sequence[Post], decode: Callable[[Post], None]) -> Version:
    """`decode` fills in `text` and `has_diff`."""
    patches = []
    for post in posts:
        decode(post)
        if post.has_diff:
            patches.append(post)
        elif not (post.is_cover or post.file.endswith((".cover", "cover-letter.patch"))):
            raise BadSeries(f"{post.file} holds no unified diff")
    if not patches:
        raise BadSeries("no patch in it")
    for number, post in enumerate(patches, 1):
        post.tags.counter, post.tags.expected = number, len(patches)
    # The base of a later patch is that of the series from which it was taken.
    base, prerequisites = (
        re.findall(rf"^{name}: ([0-9a-f]{{7,64}})\b", posts[0].text, re.M)
        for name in ("base-commit", "prerequisite-patch-id")
    )
    return Version(patches, base[0] if base else "", tuple(prerequisites))
