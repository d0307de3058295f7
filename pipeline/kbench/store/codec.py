"""A record as the bytes of a file, with a checksum, and back."""

import re
from dataclasses import is_dataclass, replace
from pathlib import Path
from typing import TypeVar

import msgspec

from kbench.core.errors import UsageError
from kbench.core.records import FORMAT
from kbench.system.files import digest

T = TypeVar("T")

_FIRST_CHECKED_FORMAT = 2
_CHECKSUM = re.compile(rb'\{"checksum":"(\w*)",')


class Damaged(Exception):
    """The file does not hold what was written."""


class TooNew(Exception):
    """A later release wrote the file."""


class _Format(msgspec.Struct):
    format: int


class _Checked(msgspec.Struct):
    """The keys of a measurement or a run for which more than the type is checked."""

    checksum: str | None = None
    status: str = "ok"
    median_ns: float | None = 0.0
    mad_ns: float | None = 0.0
    metrics: dict[str, msgspec.Raw] = {}


def encode(record: object, indent: int = -1) -> bytes:
    """The checksum is the first key. It covers all the rest, but for white space."""
    data = msgspec.json.encode(record)
    sealed = b'{"checksum":"%s",%s' % (digest(data).encode(), data[1:])
    return msgspec.json.format(sealed, indent=indent) + b"\n"


def decode(data: bytes, kind: type[T]) -> T:
    version = parse(data, _Format).format
    if version > FORMAT:
        raise TooNew(f"it has format {version}; upgrade kbench to read it")
    checked = parse(data, _Checked)
    if checked.checksum is not None or version >= _FIRST_CHECKED_FORMAT:
        compact = msgspec.json.format(data, indent=-1)
        found = _CHECKSUM.match(compact)
        if not found or found[1].decode() != digest(b"{" + compact[found.end() :]):
            raise Damaged("it is damaged (its checksum does not match)")
    lacks_time = None in (checked.median_ns, checked.mad_ns)
    if checked.status == "ok" and lacks_time and not checked.metrics:
        raise Damaged("it is damaged (its figure is null)")
    record = parse(data, kind)
    # msgspec does not set a dataclass's defaults, and would then leave their keys out of the JSON.
    return replace(record) if is_dataclass(record) and not isinstance(record, type) else record


def parse(data: bytes, kind: type[T]) -> T:
    """Decode without looking for a format or a checksum."""
    try:
        return msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise Damaged(f"it is damaged ({error})") from error
    except RecursionError as error:
        raise Damaged("it is damaged (it is nested too deeply)") from error


def read_state(path: Path, kind: type[T], remedy: str = "go on without it") -> T:
    """Read a file of `watch` or `check`. To pass over a damaged one would repeat or lose work."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise UsageError(f"{path} is damaged ({error}); delete it to {remedy}") from error
