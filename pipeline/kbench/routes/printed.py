"""What surrounds the routes in a file that was saved from a terminal."""

import re

from kbench.routes.formats import KNOWN
from kbench.routes.prefixes import NoRoute, is_prefix, quoted

_COMMAND = r"(?:(?:sudo|show|sh|ip|vtysh|birdc6?|route|netstat|cat|exit)\b.*)?"
PROMPT = re.compile(rf"(?:\[[^\]\n]*\]|[\w@.:~/()-]*)[#$>] *{_COMMAND}$", re.M)
_NUMBER = re.compile(r"[\da-f.:]{2,}", re.I)
_MISTYPED = re.compile(r"(?:\d\.\d+\.\d+|:[\da-f]*:[\da-f]*)/\d", re.I)


def has_address(line: str) -> bool:
    words = (word.strip(".") for word in _NUMBER.findall(line))
    return any(is_prefix(word) or is_prefix(word.strip(":")) for word in words) or bool(
        _MISTYPED.search(line)
    )


def is_remark(line: str) -> bool:
    """A blank line, a comment or a prompt."""
    text = line.strip()
    return not text or text.startswith(("#", "//", ";", "```")) or PROMPT.match(text) is not None


def pass_over(line: str, what: str) -> None:
    """Only a line without an address may be a legend, a heading or a total."""
    if has_address(line) and not is_remark(line):
        raise unknown(line, what)


def unknown(line: str, what: str) -> NoRoute:
    return NoRoute(f"{quoted(' '.join(line.split()))} is not a line of {what}; {KNOWN}")
