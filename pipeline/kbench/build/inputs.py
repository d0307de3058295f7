"""What a build depended on, and so which other trees would give the same kernel.

Those have the same files, and the same contents in each file that the build read. Only an edit
to a file that it never opened is shown not to matter. A file that is added or removed may be one
that the build looks for, and only make can tell.
"""

import hashlib
import os
from collections.abc import Iterable, Mapping

from msgspec import Struct

from kbench.system.files import digest

_EMPTY_BLOBS = tuple(hashlib.new(name, b"blob 0\0").hexdigest() for name in ("sha1", "sha256"))

HostFile = tuple[str, int, int]  # its path, size and time


def host_file(path: str) -> HostFile:
    try:
        status = os.stat(path)  # noqa: PTH116 (the path need not be valid)
    except (OSError, ValueError):
        return path, 0, 0
    return path, status.st_size, status.st_mtime_ns


class Inputs(Struct, frozen=True):
    read: dict[str, int] = {}  # files named in dependency records, and how many targets name each
    opened: frozenset[str] = frozenset()  # the other files that were read, such as Makefiles
    outside: tuple[HostFile, ...] = ()  # the host's headers that the records name

    def __or__(self, other: "Inputs") -> "Inputs":
        """Where both count a file, the count of `other` is kept."""
        read = self.read | other.read
        opened = (self.opened | other.opened).difference(read)
        return Inputs(read, opened, tuple(sorted({*self.outside, *other.outside})))

    @property
    def sources(self) -> list[str]:
        return [path for path in self.read if path.endswith((".c", ".h", ".S"))]

    @property
    def host_has_changed(self) -> bool:
        return any(host_file(each[0]) != each for each in self.outside)

    def may_read(self, path: str) -> bool:
        return path in self.read or path in self.opened

    def objects_rebuilt(self, paths: Iterable[str]) -> int:
        """About how many objects a change to these files compiles again."""
        counts = [self.read.get(path, 0) for path in paths]
        shared = max((count for count in counts if count > 1), default=0)
        return min(shared + counts.count(1), max(self.read.values(), default=0))

    def contents(self, listing: Mapping[str, str]) -> str:
        """A digest of what a tree has in the files that were read."""
        return digest(
            "".join(listing.get(path, "-") for path in sorted({*self.read, *self.opened}))
        )


def is_empty(entry: str) -> bool:
    """Whether a blob's id, or an entry of a listing, is that of an empty file."""
    return entry.endswith(_EMPTY_BLOBS)
