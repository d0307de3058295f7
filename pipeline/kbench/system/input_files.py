"""Opens a file that the user names, unpacks it if it is compressed, and refuses a bad one."""

import bz2
import gzip
import lzma
import re
import stat
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from io import BufferedIOBase
from pathlib import Path

from kbench.core.errors import UsageError

CHUNK = 1 << 20
_PIPE_BYTES = 1 << 30

# bzip2's first bytes alone would also be an MRT time stamp of April 2005.
_FORMATS: dict[str, tuple[bytes, Callable[[BufferedIOBase], BufferedIOBase]]] = {
    "gzip": (rb"\x1f\x8b", lambda file: gzip.GzipFile(fileobj=file)),
    "bzip2": (rb"BZh[1-9](1AY&SY|\x17rE8P\x90)", bz2.BZ2File),
    "xz": (rb"\xfd7zXZ\x00", lzma.LZMAFile),  # type: ignore[dict-item]
}
_UNREADABLE = {
    rb"PK\x03\x04": "a zip archive or a workbook: unpack it, or save it as CSV",
    rb"\x28\xb5\x2f\xfd": "compressed with zstd: unpack it, or use gzip, bzip2 or xz",
    rb".{257}ustar[\x00 ]": "a tar archive: unpack it",
} | {magic: "compressed twice: unpack it once" for magic, _ in _FORMATS.values()}


class Refusal(Exception):
    """Says why a file cannot be used. `naming_file` adds the file's name."""


def too_large(limit: int, what: str) -> Refusal:
    return Refusal(f"too large: the limit for {what} is {limit / (1 << 30):g} GiB, uncompressed")


@contextmanager
def naming_file(path: Path, refusal_type: type[UsageError] = UsageError) -> Iterator[None]:
    """Turn a `Refusal` or a failure to read into an error for the user that names the file."""
    try:
        yield
    except Refusal as error:
        raise refusal_type(f"{path}: {error}") from error
    except OSError as error:
        raise UsageError(f"cannot read {error.filename or path}: {error.strerror}") from error


@contextmanager
def unpacked(path: Path) -> Iterator[tuple[BufferedIOBase, str | None]]:
    """Yield the content as a stream that can be rewound, and the name of its compression."""
    with ExitStack() as stack:
        file = _open(path, stack)
        size = file.seek(0, 2)
        start = head(file)
        compression = next(
            (name for name, (magic, _) in _FORMATS.items() if re.match(magic, start)), None
        )
        stream = stack.enter_context(_FORMATS[compression][1](file)) if compression else file
        try:
            start = head(stream)
            for magic, advice in _UNREADABLE.items():
                if re.match(magic, start, re.DOTALL):
                    raise Refusal(advice)
            yield stream, compression
        except EOFError as error:
            raise Refusal(f"cut off: its {compression} data breaks off at byte {size:,}") from error
        except (OSError, zlib.error, lzma.LZMAError) as error:
            if getattr(error, "errno", None):  # the disk's fault, not the decompressor's
                raise
            raise Refusal(
                f"damaged: bad {compression} data before byte {file.tell():,} ({error})"
            ) from error


def head(stream: BufferedIOBase) -> bytes:
    """Read the first bytes, and leave the stream at its start."""
    stream.seek(0)
    start = stream.read(512)
    stream.seek(0)
    return start


def _open(path: Path, stack: ExitStack) -> BufferedIOBase:
    """A pipe cannot be rewound, so it is copied to a temporary file."""
    mode = path.stat().st_mode
    if stat.S_ISCHR(mode) or stat.S_ISBLK(mode):
        raise Refusal("a device, not a file")
    file = stack.enter_context(path.open("rb"))
    if file.seekable():
        return file
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    while chunk := file.read(CHUNK):
        copy.write(chunk)
        if copy.tell() > _PIPE_BYTES:
            raise too_large(_PIPE_BYTES, "a pipe")
    copy.seek(0)
    return copy
