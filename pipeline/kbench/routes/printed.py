"""Recognises the comments, prompts and headings around the routes in a saved file."""

import re

from kbench.routes.formats import KNOWN_FORMATS
from kbench.routes.prefixes import BadRoute, is_prefix, quoted
from kbench.system.delimited import HASH_COMMENT

_COMMAND = r"(?:(?:sudo|show|sh|ip|vtysh|birdc6?|route|netstat|cat|exit)\b.*)?"
PROMPT = re.compile(rf"(?:\[[^\]\n]*\]|[\w@.:~/()-]*)[#$>] *{_COMMAND}$", re.M)
COMMENT = re.compile(rf"\s*({HASH_COMMENT.pattern}|[;!%]|//|```)")  # in a list or a CSV
RULER = re.compile(r"""[\s,;|"'=+-]*""")  # a line that is empty, or has only separators
_NUMBER = re.compile(r"[\da-f.:]{2,}", re.I)
_MISTYPED = re.compile(r"(?:\d\.\d+\.\d+|:[\da-f]*:[\da-f]*)/\d", re.I)


def has_address(line: str) -> bool:
    words = (word.strip(".") for word in _NUMBER.findall(line))
    valid = any(is_prefix(word) or is_prefix(word.strip(":")) for word in words)
    return valid or _MISTYPED.search(line) is not None


def is_comment_or_prompt(line: str) -> bool:
    """True of a blank line too. A router's output has fewer kinds of comment than a list."""
    text = line.strip()
    return not text or text.startswith(("#", "//", ";", "```")) or PROMPT.match(text) is not None


def skip_line(line: str, format_name: str) -> None:
    """Let a legend, a heading or a total pass. A line with an address may be a route, and fails."""
    if has_address(line) and not is_comment_or_prompt(line):
        raise unknown_line(line, format_name)


def unknown_line(line: str, format_name: str) -> BadRoute:
    text = quoted(" ".join(line.split()))
    return BadRoute(f"{text} is not a line of {format_name}; {KNOWN_FORMATS}")
