"""Recognises the URL of a repository, and removes its secrets before it is shown or stored."""

import os
import re
from urllib.parse import unquote

# A URL that is the whole text may hold spaces. One inside a text ends at the next space.
_URL = re.compile(
    r"(?P<scheme>(?P<whole>^(?:\w+::)?[\w+.-]+)?://)(?P<rest>(?(whole).*|\S*?(?='?:?(?:\s|$))))",
    re.S,
)
_SCP_LIKE = re.compile(r"(?!\S*://)[\w.+%-]+(?::\S*)?@[\w.\[\]-]+:\S*")  # user@host:path


def is_url(location: str) -> bool:
    # Unlike Path.exists, this raises no error that quotes a URL with a long token.
    return bool(re.match(r"[\w+.-]+://|[^/:]+:", location)) and not os.path.exists(location)  # noqa: PTH110


def without_credentials(text: str) -> str:
    """Remove the user info, the query and the fragment from each URL in the text."""
    if scp := _SCP_LIKE.fullmatch(text):
        return _public_part(scp[0])
    return _URL.sub(lambda url: url["scheme"] + _public_part(url["rest"]), text)


def _public_part(address: str) -> str:
    """A password may hold any character, so everything before the last `@` is dropped."""
    user, _, rest = ("", "", address) if address.startswith("/") else address.rpartition("@")
    if re.search(r"[?#]", user):
        return "***"  # the `@` may as well be in the query, and then the rest is secret too
    return ("***/" if "/" in user else "") + re.split(r"[?#]", rest)[0]


def masked(message: str, url: str) -> str:
    """Hide each secret word of the URL, since git, curl and ssh also quote parts of it."""

    def words(text: str) -> set[str]:
        return set(re.findall(r"\w+", f"{text} {unquote(text)}".lower()))

    secret = words(url) - words(without_credentials(url))
    return re.sub(
        r"\w+",
        lambda word: "***" if word[0].lower() in secret else word[0],
        without_credentials(message),
    )
