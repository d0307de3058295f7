"""What git says of a remote, with none of the secrets in its URL."""

import re
from urllib.parse import unquote

from kbench.source.repository import without_credentials


def masked(message: str, url: str) -> str:
    """git, curl and ssh also quote parts of a URL, so each of its secret words is hidden."""

    def words(text: str) -> set[str]:
        return set(re.findall(r"\w+", f"{text} {unquote(text)}".lower()))

    secret = words(url) - words(without_credentials(url))
    return re.sub(
        r"\w+",
        lambda word: "***" if word[0].lower() in secret else word[0],
        without_credentials(message),
    )
