r"""A tag's name as text. Git allows any bytes; those that are not UTF-8 are spelt as `\xff`.

No ref has a backslash in its name, so that spelling means one tag only.
"""

import os
import re


def as_text(name: str) -> str:
    """Spell a name that came from git or from the command line."""
    return os.fsencode(name).decode(errors="backslashreplace")


def for_git(text: str) -> str:
    """Undo `as_text`."""
    escape = rb"\\x([89a-f][0-9a-f])"
    data = text.encode(errors="surrogateescape")
    return os.fsdecode(re.sub(escape, lambda byte: bytes([int(byte[1], 16)]), data))


def tag_in(revision: str) -> str:
    """The tag that a revision such as `refs/tags/v6.1^{}` would name."""
    return re.sub(r"^(refs/)?tags/|\^(0|\{(commit)?\})$", "", as_text(revision))
