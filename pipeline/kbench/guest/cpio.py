"""The "newc" archive that the kernel unpacks as its first file system."""

import os
import stat
from collections.abc import Iterable
from typing import NamedTuple


class Member(NamedTuple):
    name: str
    mode: int
    data: bytes = b""
    device: tuple[int, int] = (0, 0)


class Link(NamedTuple):
    target: str


def folder(name: str) -> Member:
    return Member(name, stat.S_IFDIR | 0o755)


def file(name: str, data: bytes | Link) -> Member:
    if isinstance(data, Link):
        return Member(name, stat.S_IFLNK | 0o777, data.target.encode())
    return Member(name, stat.S_IFREG | 0o755, data)


def character_device(name: str, major: int, minor: int) -> Member:
    return Member(name, stat.S_IFCHR | 0o600, device=(major, minor))


def archive(entries: Iterable[Member]) -> bytes:
    """The same entries give the same bytes: owners and times are zero."""
    parts = []
    for inode, entry in enumerate([*entries, Member("TRAILER!!!", 0)], start=1):
        name = os.fsencode(entry.name) + b"\0"
        fields = (inode, entry.mode, 0, 0, 1, 0, len(entry.data), 0, 0, *entry.device, len(name), 0)
        header = b"070701" + b"".join(b"%08x" % field for field in fields) + name
        parts += [header, bytes(-len(header) % 4), entry.data, bytes(-len(entry.data) % 4)]
    return b"".join(parts)
