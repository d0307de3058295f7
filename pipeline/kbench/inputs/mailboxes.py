"""The mails in a file."""

import codecs
import re
import tempfile
from pathlib import Path

from kbench.core.errors import UsageError
from kbench.routes.limits import Refusal
from kbench.routes.unpacking import unpacked
from kbench.source.repository import Repository

MOST_MIB = 256
_ENVELOPE = re.compile(rb"\AFrom .*\n")


class BadSeries(UsageError):
    """The mails are at fault, and not the options."""


def read_file(file: Path) -> bytes:
    try:
        with unpacked(file) as (stream, _):
            data = stream.read((MOST_MIB << 20) + 1)
    except Refusal as error:
        raise BadSeries(f"{file}: {error}") from error
    if len(data) > MOST_MIB << 20:
        raise BadSeries(f"{file}: more than {MOST_MIB} MiB; give one thread")
    if b"\0" in data:
        raise BadSeries(f"{file}: git takes no mail that holds NUL bytes, as one in UTF-16 does")
    data = data.removeprefix(codecs.BOM_UTF8).lstrip()
    last = data.rpartition(b"\n")[2]
    # Git checks any other line against the tree, so only an added one could be cut off unseen.
    if last.startswith(b"+"):
        raise BadSeries(f"{file}: its last line has no newline, and may be cut off")
    return data + b"\n" * bool(last)


def split(repo: Repository, data: bytes, *options: str) -> list[bytes]:
    """The mails, each without the "From " line that parts it from the last."""
    with tempfile.TemporaryDirectory(prefix="kbench-mail-") as folder:
        if data:
            repo.git("mailsplit", "-b", "-d8", *options, f"-o{folder}", data=data)
        return [bare(file.read_bytes()) for file in sorted(Path(folder).iterdir())]


def bare(mail: bytes) -> bytes:
    """Patchwork labels a header in plain UTF-8 as of an unknown charset, which git refuses."""
    head, blank, body = _ENVELOPE.sub(b"", mail).partition(b"\n\n")
    return head.replace(b"=?unknown-8bit?", b"=?UTF-8?") + blank + body
