"""The series in a thread of mails or a queue of patches: its patches in order, and its base."""

import os
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from kbench.core.errors import UsageError
from kbench.inputs import mailboxes
from kbench.inputs.mail_thread import newest_version
from kbench.inputs.mailboxes import BadSeries
from kbench.inputs.patch_folder import Folder, open_folder
from kbench.inputs.patch_queue import is_queue, whole_queue
from kbench.inputs.posts import Post, read_posts, seconds
from kbench.source.repository import Repository

_HUNK = re.compile(rb"^(diff --git |@@ -)", re.M)
_Found = tuple[str, bytes, tuple[str, ...]]  # a mail, between its file's name and its options


@dataclass(frozen=True)
class Mail:
    number: int
    total: int
    subject: str
    sender: str
    message_id: str
    sent: int | None  # seconds since 1970
    author_name: str
    diff: bytes
    raw: bytes  # as it came
    file: str  # its name, if it is one of a folder's
    options: tuple[str, ...]  # for `git apply`, from a quilt series
    titled: bool  # false if the subject is only the file's name


@dataclass(frozen=True)
class Series:
    name: str  # for messages
    mails: list[Mail]
    base_commit: str
    prerequisites: tuple[str, ...]  # patch ids
    notes: tuple[str, ...]  # on what was passed over


@dataclass(frozen=True)
class _Parts:
    """A mail as `git am` takes it apart."""

    info: dict[str, str]
    body: str
    diff: bytes


def read_thread(repo: Repository, path: Path, name: str = "") -> Series:
    """All of a queue, or a thread's newest version without cover letters, replies or copies."""
    name = name or str(path)
    try:
        folder = open_folder(path)
        mails = _mails_in(repo, folder) if folder else _mails_of(repo, path)
    except OSError as error:
        raise UsageError(f"cannot read {error.filename or path}: {error.strerror}") from error
    posts = read_posts([(file, raw) for file, raw, _ in mails])
    options = {post: each for post, (_, _, each) in zip(posts, mails, strict=True)}
    parts: dict[Post, _Parts] = {}

    def decode(post: Post) -> None:
        parts[post] = found = _take_apart(repo, post)
        post.text = found.body + found.diff.decode(errors="replace")
        post.has_diff = bool(_HUNK.search(found.diff))
        if _runs_on(post, found.diff):
            raise BadSeries(f'{post} runs on into other mails; a "From " line is lost or damaged')

    queue = folder and is_queue(folder, posts)
    try:
        version = (whole_queue if queue else newest_version)(posts, decode)
    except BadSeries as error:
        hint = "\nTo have all its patches tested, list them in order in a file named series there."
        mail_like = folder and folder.kind == "patches" and posts and not queue
        raise BadSeries(f"{name}: {error}{hint if mail_like else ''}") from None
    patches = [_mail(post, parts[post], options[post]) for post in version.patches]
    notes = (*(folder.notes if folder else ()), *version.notes)
    return Series(name, patches, version.base_commit, version.prerequisites, notes)


def _mails_of(repo: Repository, mbox: Path) -> list[_Found]:
    return [("", raw, ()) for raw in mailboxes.split(repo, mailboxes.read_file(mbox), "--mboxrd")]


def _mails_in(repo: Repository, folder: Folder) -> list[_Found]:
    found, size = [], 0
    for file, options in folder.files:
        data = mailboxes.read_file(file)
        if (size := size + len(data)) > mailboxes.MOST_MIB << 20:
            raise BadSeries(f"{folder.path}: more than {mailboxes.MOST_MIB} MiB; give one series")
        if not data:
            raise BadSeries(f"{file} is empty")
        # In a Maildir a file is one mail, whichever of its lines start with "From ".
        mails = mailboxes.split(repo, mailboxes.bare(data) if folder.kind == "maildir" else data)
        name = os.fsencode(file.relative_to(folder.path)).decode(errors="replace")
        found += [(" ".join(name.split()), raw, options) for raw in mails]
    return found


def _take_apart(repo: Repository, post: Post) -> _Parts:
    with tempfile.TemporaryDirectory(prefix="kbench-mail-") as folder:
        body, diff = Path(folder, "body"), Path(folder, "diff")
        command = ["-c", "i18n.commitEncoding=UTF-8", "mailinfo", "-u", "--scissors"]
        done = repo.try_git(*command, "--quoted-cr=strip", body, diff, data=post.raw)
        if done.returncode and not post.tags.counter:  # only a cover letter's base matters
            return _Parts({}, post.raw.decode(errors="replace"), b"")
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip()
            raise BadSeries(f"cannot decode {post}: {cause}")
        lines = done.stdout.decode(errors="replace").split("\n")
        info = {name: value for name, _, value in (line.partition(": ") for line in lines)}
        return _Parts(info, body.read_text("utf-8", "replace"), diff.read_bytes())


def _runs_on(post: Post, diff: bytes) -> bool:
    """True if another mail's patch follows this one's. Git would make one commit of both."""
    first = _HUNK.search(diff)
    rest = diff[first.end() :].partition(b"\nSubject:")[2] if first else b""
    attached = b"multipart/" in post.raw.partition(b"\n\n")[0].lower()
    return bool(_HUNK.search(rest)) and not attached


def _mail(post: Post, parts: _Parts, options: tuple[str, ...]) -> Mail:
    return Mail(
        number=post.tags.counter,
        total=post.tags.expected,
        subject=post.subject or post.file,
        sender=post.sender,
        message_id=post.message_id,
        sent=seconds(parts.info.get("Date", "")),
        author_name=parts.info.get("Author", ""),
        diff=parts.diff,
        raw=post.raw,
        file=post.file,
        options=options,
        titled=bool(post.subject),
    )
