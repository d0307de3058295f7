"""Results are published, so the messages in them must not name this host's folders."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")

# The fields of runs and measurements that can quote an error, with all that lies below them.
_MESSAGES = frozenset({"detail", "failure", "failures", "note", "notes", "output", "why_unknown"})

_LOG = re.compile(r"^(The whole log is in ).*/(?=logs/)", re.M)
_NAME = r"""[^\s/'"`:;,()<>*]+"""
# These are the same on every host, or else they are the guest's.
_SYSTEM = "bin|dev|devices|etc|lib|lib64|proc|sbin|sys|usr"
_PATH = re.compile(
    rf"""(?:(?<![^\s'"`(\[=,])|(?<=-I)|(?<=file://))/(?!(?:{_SYSTEM})/)"""
    rf"(?:{_NAME}/+)+(?={_NAME})"
)


def without_folders(text: str) -> str:
    """Cut each absolute path to its last name, and that of a log to its path within the store."""
    return _PATH.sub("", _LOG.sub(r"\1", text))


def edit_messages(record: T, edit: Callable[[str], str] = without_folders) -> T:
    """Edit the messages of a run or a measurement, but not its subjects or source lines."""

    def walk(value: Any, is_message: bool) -> Any:
        if isinstance(value, dict):
            return {key: walk(each, is_message or key in _MESSAGES) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(walk(each, is_message) for each in value)
        return edit(value) if is_message and isinstance(value, str) else value

    fields = msgspec.to_builtins(record)
    edited = walk(fields, False)
    return record if edited == fields else msgspec.convert(edited, type(record))
