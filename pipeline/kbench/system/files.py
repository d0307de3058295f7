"""Atomic writes, digests, and the data that ships with kbench."""

import errno
import hashlib
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

T = TypeVar("T")
_PACKAGE = Path(__file__).resolve().parent.parent


def shipped(name: str) -> Path:
    """The folder `kmod`, `kconfigs`, `patches` or `bisect`, from the wheel or the checkout."""
    packaged = _PACKAGE / "data" / name
    return packaged if packaged.exists() else _PACKAGE.parent.parent / name


def module_sources() -> list[Path]:
    """The files that build the kernel module, without the output of a build by hand."""
    return sorted(
        path
        for path in shipped("kmod").rglob("*")
        if (path.suffix in (".c", ".h", ".sh") or path.name in ("Kbuild", "Makefile"))
        and not path.name.endswith(".mod.c")
    )


def write_atomic(
    path: Path, data: bytes | str, *, mode: int | None = None, sync: bool = True
) -> None:
    """After a crash or a full disk, `path` holds its old content or all of the new.

    Without `sync` a power cut may still damage it. That suits many files that can be made again.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name[:50]}.{secrets.token_hex(4)}.partial")
    with _naming(path):
        file = partial.open("xb")
        try:
            with file:
                if mode is not None:
                    os.fchmod(file.fileno(), mode)
                file.write(_encoded(data))
                file.flush()
                if sync:
                    os.fsync(file.fileno())
            partial.replace(path)
        except BaseException:
            partial.unlink(missing_ok=True)
            raise


def write_program(path: Path, text: str) -> None:
    write_atomic(path, text, mode=0o755)


def load(path: Path, kind: type[T], *, msgpack: bool = False) -> T | None:
    """Read a record from the cache. Returns None if the file is missing or damaged."""
    decode = msgspec.msgpack.decode if msgpack else msgspec.json.decode
    try:
        return decode(path.read_bytes(), type=kind)
    except (OSError, msgspec.DecodeError, UnicodeError):
        return None


def write_output(path: Path, data: bytes | str, *, append: bool = False) -> None:
    """Write to a path that the user named. If the disk is full, a file keeps its old content.

    A file also keeps its mode, its owner and its links. A pipe or a device is simply written to.
    """
    data = _encoded(data)
    path.parent.mkdir(parents=True, exist_ok=True)
    with _naming(path):
        if not path.exists():
            write_atomic(Path(os.path.realpath(path)), data)
        elif not path.is_file() or _is_descriptor(path):
            with path.open("ab") as stream:
                stream.write(data)
        elif append or not _replace(path.resolve(), data):
            _write_in_place(path, data, append)


def _is_descriptor(path: Path) -> bool:
    """Whether it leads to a file that a process has open, as /dev/stdout does."""
    while path.is_symlink():
        if path.parent.resolve().is_relative_to("/proc"):
            return True
        path = path.parent / path.readlink()
    return False


def _replace(path: Path, data: bytes) -> bool:
    """Put a new file in the old one's place. Returns False if that would change too much."""
    old = path.stat()
    ours = (old.st_uid, old.st_gid) == (os.geteuid(), os.getegid())
    if old.st_nlink > 1 or not (ours and os.access(path, os.W_OK)):
        return False
    try:
        write_atomic(path, data, mode=stat.S_IMODE(old.st_mode))
    except OSError as error:
        # The folder is read-only, or the file is mounted by itself, as in a container.
        if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS, errno.EBUSY):
            return False
        raise
    return True


def _write_in_place(path: Path, data: bytes, append: bool) -> None:
    """Reserve the space before the old content is touched."""
    with os.fdopen(os.open(path, os.O_WRONLY), "wb") as file:
        size = file.seek(0, os.SEEK_END)
        start = file.seek(size if append else 0)
        try:
            if start + len(data) > size:
                os.posix_fallocate(file.fileno(), size, start + len(data) - size)
        except OSError:
            file.truncate(size)
            raise
        file.write(data)
        file.truncate()


def _encoded(data: bytes | str) -> bytes:
    return data.encode() if isinstance(data, str) else data


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Make an error name `path`, since a failed write names no file, or a temporary one."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def digest(*parts: bytes | str) -> str:
    """A 96-bit name for a sequence of values."""
    state = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="surrogateescape") if isinstance(part, str) else part
        state.update(len(data).to_bytes(8, "little") + data)
    return state.hexdigest()[:24]


def digest_files(*paths: Path) -> str:
    """A name for the content of these files, wherever they lie."""
    parts = []
    for path in paths:
        with path.open("rb") as file:
            parts.append(hashlib.file_digest(file, "sha256").digest())
    return digest(*parts)
