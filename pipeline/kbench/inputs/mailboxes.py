"""Reads a file of mails, and has git split it."""

import codecs
import re
import tempfile
from pathlib import Path

from kbench.core.errors import UsageError
from kbench.source.repository import Repository
from kbench.system.input_files import Refusal, naming_file, unpacked

MAX_MIB = 256
_ENVELOPE = re.compile(rb"\AFrom .*\n")


class BadSeries(UsageError):
    """The mails are at fault, and not the options."""


def read_file(file: Path) -> bytes:
    with naming_file(file, BadSeries), unpacked(file) as (stream, _):
        data = stream.read((MAX_MIB << 20) + 1)
        if len(data) > MAX_MIB << 20:
            raise Refusal(f"more than {MAX_MIB} MiB; give one thread")
        if b"\0" in data:
            raise Refusal("git takes no mail that holds NUL bytes, as one in UTF-16 does")
        data = data.removeprefix(codecs.BOM_UTF8).lstrip()
        last = data.rpartition(b"\n")[2]
        # Git checks any other line against the tree, so only an added one could be cut off unseen.
        if last.startswith(b"+"):
            raise Refusal("its last line has no newline, and may be cut off")
    return data + b"\n" if last else data


def split(repo: Repository, data: bytes, *options: str) -> list[bytes]:
    with tempfile.TemporaryDirectory(prefix="kbench-mail-") as folder:
        if data:
            repo.git("mailsplit", "-b", "-d8", *options, f"-o{folder}", data=data)
        return [without_envelope(file.read_bytes()) for file in sorted(Path(folder).iterdir())]


def without_envelope(mail: bytes) -> bytes:
    """Remove the "From " line that starts a mail in an mbox."""
    head, blank, body = _ENVELOPE.sub(b"", mail).partition(b"\n\n")
    # Patchwork labels a header in plain UTF-8 with a charset that git refuses.
    return head.replace(b"=?unknown-8bit?", b"=?UTF-8?") + blank + body
