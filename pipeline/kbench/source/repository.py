"""A kernel repository, read and never written."""

import io
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from kbench.core.ancestry import DEPTH, Ancestry
from kbench.core.errors import HostError, UsageError
from kbench.core.records import Commit
from kbench.core.releases import preference
from kbench.source.tag_names import as_text, for_git, tag_in
from kbench.system import process
from kbench.system.files import digest

# Hooks and `git bisect run` set these, and they would redirect our own calls.
_INHERITED = re.compile(
    r"GIT_(DIR|COMMON_DIR|WORK_TREE|INDEX_FILE|PREFIX|NAMESPACE|QUARANTINE_PATH"
    r"|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES)"
)
_FIXED = {
    "LC_ALL": "C",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",
    # An id means the same files and parents in every clone: no `git replace`, and no grafts.
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_GRAFT_FILE": "",
    # For the repositories that kbench makes, so that an older git can use the same cache.
    "GIT_DEFAULT_REF_FORMAT": "files",
}
_ALTERNATES = "GIT_ALTERNATE_OBJECT_DIRECTORIES"
# The user's settings must not shape a checkout or the output that we parse, nor run programs.
_OVERRIDES = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.ignoreStat=false",
    "core.autocrlf=false",
    "core.symlinks=true",
    "core.fileMode=true",
    "core.quotePath=false",
    "core.useReplaceRefs=false",
    "core.logAllRefUpdates=false",  # the log of a fetch would quote its URL
    "core.disambiguate=committish",
    "submodule.recurse=false",
    "log.showSignature=false",
    "color.ui=never",
    "gc.auto=0",
    "maintenance.auto=false",
)
# A URL that is the whole text may hold spaces. One inside a text ends at the next.
_URL = re.compile(
    r"(?P<scheme>(?P<whole>^(?:\w+::)?[\w+.-]+)?://)(?P<rest>(?(whole).*|\S*?(?='?:?(?:\s|$))))",
    re.S,
)
_SCP_LIKE = re.compile(r"(?!\S*://)[\w.+%-]+(?::\S*)?@[\w.\[\]-]+:\S*")  # user@host:path
_DISTRUST = b"safe.directory"  # in what git says of another user's repository
_IDENTITY = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "kbench"), ("EMAIL", "kbench@invalid"), ("DATE", "@0 +0000"))
}
LANDMARK = "net/ipv4/fib_frontend.c"
LANDMARKS = ("Makefile", LANDMARK)  # every kernel tree has these files
LINK, PROGRAM, SUBMODULE = "120000", "100755", "160000"  # the modes of a tree's entries
FULL_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")  # by SHA-1 or SHA-256
# The refs that a name may stand for, in git's order.
_SPELLINGS = ("refs/{}", "refs/tags/{}", "refs/heads/{}", "refs/remotes/{}", "refs/remotes/{}/HEAD")
WORK_TREE_COMMITTER = "kbench, of a work tree"  # marks a commit of uncommitted edits
_LAST_DATE = int(datetime(9999, 12, 30, tzinfo=UTC).timestamp())  # git knows later ones


def _git(
    args: process.Argv, data: bytes = b"", env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[bytes]:
    base = {key: value for key, value in os.environ.items() if not _INHERITED.fullmatch(key)}
    options = [part for override in _OVERRIDES for part in ("-c", override)]
    return process.run(["git", *options, *args], data=data, env={**base, **_FIXED, **(env or {})})


def complaint(done: subprocess.CompletedProcess[bytes]) -> str:
    lines = done.stderr.decode(errors="replace").strip().splitlines()
    fatal = [line for line in lines if line.startswith(("fatal: ", "error: "))] or lines
    text = fatal[0].split(": ", 1)[-1] if fatal else f"exit code {done.returncode}"
    if _DISTRUST in done.stderr:
        text += "; if you trust its owner: git config --global --add safe.directory THAT_PATH"
    return without_credentials(text)


def is_url(location: str) -> bool:
    # Unlike Path.exists, this raises no error that quotes a URL with a long token.
    return bool(re.match(r"[\w+.-]+://|[^/:]+:", location)) and not os.path.exists(location)  # noqa: PTH110


def without_credentials(text: str) -> str:
    """A URL, or a text with URLs in it, less their user info, queries and fragments."""
    if scp := _SCP_LIKE.fullmatch(text):
        return _public_part(scp[0])
    return _URL.sub(lambda url: url["scheme"] + _public_part(url["rest"]), text)


def _public_part(address: str) -> str:
    """A password may hold any character, so all that comes before the last `@` may be one."""
    user, _, rest = ("", "", address) if address.startswith("/") else address.rpartition("@")
    if re.search(r"[?#]", user):
        return "***"  # the `@` may as well be in the query, and then the rest is secret too
    return "***/" * ("/" in user) + re.split(r"[?#]", rest)[0]


def first_name(revision: str) -> str:
    """The ref or id that a revision such as `v6.1~2` starts from."""
    return re.split(r"[~^:]|@\{", revision)[0]


def _quoted(path: bytes) -> str:
    """As git reads a path in a list, where a colon would otherwise end it."""
    return '"' + "".join(f"\\{byte:03o}" for byte in path) + '"'


class Repository:
    """Objects that kbench makes (patched trees, reverts, mailed patches) go to the cache."""

    def __init__(self, git_dir: Path, objects: Path, name: str, url: str | None = None) -> None:
        self.name = name
        self.url = url  # as it was given, with its secrets: show and store only `name`
        self.work_tree: Path | None = None  # the top of the user's files, if they are checked out
        self._given: dict[str, str] = {}  # the tag by which each commit was last resolved
        self._env = {"GIT_DIR": str(git_dir), "GIT_OBJECT_DIRECTORY": str(objects)}

    @classmethod
    def open(cls, location: str, cache: Path) -> "Repository":
        """A local repository, or a URL, which is mirrored in the cache as far as needed."""
        repos = cache.absolute() / "repos"
        if is_url(location):
            from kbench.source.mirror import Mirror

            return Mirror(location, repos)

        if not Path(location).is_dir():
            raise UsageError(f"--repo {location}: no such folder")
        query = ["--absolute-git-dir", "--path-format=absolute", "--git-path", "objects"]
        done = _git(["-C", location, "rev-parse", *query])
        name = str(Path(location).resolve())
        if done.returncode and _DISTRUST in done.stderr:
            raise UsageError(f"{name} belongs to another user: {complaint(done)}")
        if done.returncode:
            raise UsageError(
                f"{name} is not a git repository of a Linux tree (use --repo): {complaint(done)}"
            )
        git_dir, theirs = os.fsdecode(done.stdout).splitlines()
        ours = repos / digest(theirs)
        (ours / "pack").mkdir(parents=True, exist_ok=True)
        repo = cls(Path(git_dir), ours, name)
        repo._env[_ALTERNATES] = _quoted(os.fsencode(theirs))
        if top := _git(["-C", location, "rev-parse", "--show-toplevel"]).stdout:
            repo.work_tree = Path(os.fsdecode(top).removesuffix("\n"))
        return repo

    @classmethod
    def create(cls, path: Path, object_format: str = "sha1") -> "Repository":
        """A new bare repository. It is kbench's own, so refs and objects may be written to it."""
        return cls._make(path, "init", "--initial-branch=main", f"--object-format={object_format}")

    @classmethod
    def borrow(cls, origin: Path, path: Path) -> "Repository":
        """Likewise, but with the refs of a local repository, whose objects it uses in place."""
        return cls._make(path, "clone", "--shared", "--", origin)

    @classmethod
    def _make(cls, path: Path, command: str, *arguments: str | Path) -> "Repository":
        path = path.absolute()
        done = _git([command, "--quiet", "--bare", "--template=", *arguments, path])
        if done.returncode:
            raise HostError(f"cannot create {path}: {complaint(done)}")
        return cls(path, path / "objects", str(path))

    def try_git(
        self, *args: str | Path, data: bytes = b"", env: Mapping[str, str] | None = None
    ) -> subprocess.CompletedProcess[bytes]:
        whole = {**self._env, **(env or {})}
        if env and _ALTERNATES in env and _ALTERNATES in self._env:
            whole[_ALTERNATES] += f":{self._env[_ALTERNATES]}"
        # Paths are then relative to the top of the tree, wherever kbench was started.
        return _git(["-C", whole.get("GIT_WORK_TREE", "/"), *args], data, whole)

    def git(
        self, *args: str | Path, data: bytes = b"", env: Mapping[str, str] | None = None
    ) -> str:
        """The output of a git command that should not fail, less its last newline."""
        return self._output(*args, data=data, env=env).decode(errors="replace").removesuffix("\n")

    def _output(
        self, *args: str | Path, data: bytes = b"", env: Mapping[str, str] | None = None
    ) -> bytes:
        done = self.try_git(*args, data=data, env=env)
        if done.returncode:
            command = next(word for word in args[::2] if word != "-c")
            raise HostError(f"git {command} failed in {self.name}: {complaint(done)}")
        return done.stdout

    def find(self, revision: str) -> str | None:
        """The full id of a commit, if the repository has it."""
        revision = for_git(revision)
        done = self.try_git("rev-parse", "--verify", "--quiet", "--end-of-options", revision)
        if done.returncode == 0:
            peeled = f"{done.stdout.decode().strip()}^{{commit}}"
            done = self.try_git("rev-parse", "--verify", "--quiet", peeled)
        found = done.stdout.decode().strip()
        return found if done.returncode == 0 and found.isalnum() else None

    def obtain(self, revision: str) -> str | None:
        """As `find`, but a mirror first fetches the commit."""
        return self.find(revision)

    def need_range(self, one: str, other: str) -> None:
        """Have a mirror fetch the history between two commits."""

    def look_back(self, commit: str, find: Callable[[], str | None]) -> str | None:
        """The ancestor that `find` picks, once a mirror has fetched enough history for that."""
        return find()

    def resolve(self, revision: str) -> str:
        """The commit. If the revision is a tag, `describe` calls it by that name from now on."""
        self.refuse_ambiguous(revision)
        found = self.obtain(revision)
        if found is None:
            self.refuse_ambiguous(revision)  # a mirror knows more ids now
            hint = " (a shallow clone: try git fetch --unshallow --tags)" if self.shallow else ""
            raise UsageError(f"unknown revision {revision!r} in {self.name}{hint}")
        if revision != found:
            self._given[found] = tag_in(revision)
        return found

    def refuse_ambiguous(self, revision: str) -> None:
        """Git would take the first meaning of a name, and at most warn."""
        name = first_name(for_git(revision))
        # Only a branch has an upstream or a log.
        if not for_git(revision).startswith(f"{name}@{{") and (meanings := self._clash(name)):
            raise UsageError(
                f"{as_text(name)} is ambiguous in {self.name}: give {' or '.join(meanings)}"
            )

    def spell_tag(self, tag: str) -> str:
        """The tag's name, with `tags/` before it if that alone is ambiguous or like an option."""
        return f"tags/{tag}" if tag.startswith("-") or self._clash(for_git(tag)) else tag

    def _clash(self, name: str) -> list[str]:
        """All that the name may mean, if that is not one commit."""
        if name in ("", "HEAD", "@") or name.startswith("refs/") or FULL_ID.fullmatch(name):
            return []
        refs = self._refs_named(name)
        commits = []
        if re.fullmatch(r"[0-9a-fA-F]{4,63}", name):
            ids = self.git("rev-parse", f"--disambiguate={name}").split()
            commits = sorted(self.present(ids, "commit"))
        if refs and commits[1:]:  # a tag such as 2024 starts many ids, and abbreviates none
            commits = []
        if len({*refs.values(), *commits}) < 2:
            return []
        return [f"{as_text(ref)} ({target[:12]})" for ref, target in refs.items()] + commits

    def _refs_named(self, name: str) -> dict[str, str]:
        wanted = [spelling.format(name) for spelling in _SPELLINGS]
        refs = self._peeled_refs("--", *wanted)
        return {ref: refs[ref] for ref in wanted if ref in refs}

    def _peeled_refs(self, *selection: str) -> dict[str, str]:
        """At least the refs that `git show-ref` selects, each followed through any tags of tags."""
        done = self.try_git("show-ref", "--dereference", *selection)
        if done.returncode > 1:
            raise HostError(f"git show-ref failed in {self.name}: {complaint(done)}")
        rows = (row.split(" ") for row in os.fsdecode(done.stdout).split("\n")[:-1])
        return {ref.removesuffix("^{}"): target for target, ref in rows}

    def present(self, ids: Iterable[str], kind: str | None = None) -> set[str]:
        """Those of the objects that the repository has."""
        names = "".join(f"{each}\n" for each in ids).encode()
        rows = map(str.split, self.git("cat-file", "--batch-check", data=names).splitlines())
        return {row[0] for row in rows if row[1] != "missing" and kind in (None, row[1])}

    @property
    def shallow(self) -> bool:
        return self.git("rev-parse", "--is-shallow-repository") == "true"

    def _show(self, commit: str, layout: str) -> str:
        options = ["-1", "--no-commit-header", "--encoding=UTF-8", f"--format={layout}"]
        return self.git("rev-list", *options, commit, "--")

    def describe(self, commit: str) -> Commit:
        subject, author, committer = self._show(commit, "%s%x00%an <%ae>%x00%cn").split("\0")
        if committer == WORK_TREE_COMMITTER:
            return Commit(commit=commit, subject=subject, work_tree=True)
        tags, given = self.tags_at(commit), self._given.get(commit, "")
        label = given if given in tags else max(tags, key=preference, default="")
        return Commit(commit=commit, subject=subject, author=author, label=label)

    def committed(self, commit: str) -> datetime:
        seconds = self._show(commit, "%ct")
        return datetime.fromtimestamp(
            min(int(seconds), _LAST_DATE) if seconds.isdigit() else 0, UTC
        )

    def parents(self, commit: str) -> list[str]:
        """Of a merge that brings in another project, only those that hold the kernel."""
        parents = self._show(commit, "%P").split()
        foreign = self.foreign([(parent, commit) for parent in parents]) if parents[1:] else ()
        return [parent for parent in parents if (parent, commit) not in foreign] or parents

    def foreign(self, pairs: Collection[tuple[str, str]]) -> set[tuple[str, str]]:
        """The pairs of commits in which the first lacks the kernel that the second holds."""
        rows = "".join(f"{other} {own}\n" for other, own in pairs).encode()
        options = "--stdin", "-r", "-s", "--no-renames", "--diff-filter=D", "--format=%H %P"
        found = self.git("diff-tree", *options, "--", *LANDMARKS, data=rows) if pairs else ""
        return {(other, own) for other, own in map(str.split, found.splitlines())}

    def ancestry(self, commit: str) -> Ancestry:
        """As far as it is here already."""
        line = self.git("rev-list", "--first-parent", f"--max-count={DEPTH}", commit, "--").split()
        # The object itself names its parents, even where a shallow history hides them.
        header = self.git("cat-file", "commit", line[-1]).partition("\n\n")[0]
        return Ancestry.of(line, whole="\nparent " not in header)

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self.try_git("merge-base", "--is-ancestor", older, newer).returncode == 0

    def ancestors_among(self, commit: str, others: Collection[str]) -> set[str]:
        """With the commit itself. Git's quicker ways to tell go by dates, which may be wrong."""
        history = io.BytesIO(self._output("rev-list", commit, "--") if others else b"")
        return set(others).intersection(line.decode().strip() for line in history)

    def merge_base(self, one: str, other: str) -> str | None:
        self.need_range(one, other)
        return self.fetched_merge_base(one, other) or None

    def fetched_merge_base(self, one: str, *others: str) -> str:
        """With a merge of the `others`, by what is here already. Empty if there is none."""
        return self.try_git("merge-base", one, *others).stdout.decode().strip()

    def tags(self) -> dict[str, str]:
        """Tags of commits, by name."""
        tags = self._all_tags()
        commits = self.present(tags.values(), "commit")
        return {name: target for name, target in tags.items() if target in commits}

    def tags_at(self, commit: str) -> list[str]:
        return [name for name, target in self._all_tags().items() if target == commit]

    def _all_tags(self) -> dict[str, str]:
        return {
            as_text(ref.removeprefix("refs/tags/")): target
            for ref, target in self._peeled_refs("--tags").items()
            if ref.startswith("refs/tags/")
        }

    def changed_paths(self, one: str, other: str) -> list[str]:
        listing = self.git("diff-tree", "-r", "-z", "--name-only", "--no-renames", one, other)
        return listing.split("\0")[:-1]

    def listing(self, tree: str) -> dict[str, str]:
        """Each file's mode and blob id, by path."""
        rows = self.git("ls-tree", "-r", "-z", "--full-tree", tree).split("\0")[:-1]
        return {path: entry for entry, _, path in (row.partition("\t") for row in rows)}

    def read(self, tree: str, path: str) -> str | None:
        """A file's text, or None if the tree has no such file."""
        done = self.try_git("cat-file", "blob", f"{tree}:{path}")
        return None if done.returncode else done.stdout.decode(errors="replace")

    def read_many(self, tree: str, paths: Iterable[str]) -> dict[str, str]:
        """The texts of those of these files that the tree has."""
        wanted = [path for path in paths if "\n" not in path]
        names = "".join(f"{tree}:{path}\n" for path in wanted).encode()
        output = io.BytesIO(self._output("cat-file", "--batch=%(objectsize)", data=names))
        found = {}
        for path in wanted:
            if (size := output.readline().strip()).isdigit():
                found[path] = output.read(int(size) + 1)[:-1].decode(errors="replace")
        return found

    def without_filters(self) -> list[str]:
        """Git's options for a checkout in which no .gitattributes starts a filter of the user's."""
        keys = self.try_git("config", "--null", "--name-only", "--get-regexp", r"^filter\.").stdout
        return [word for key in keys.split(b"\0")[:-1] for word in ("-c", f"{os.fsdecode(key)}=")]

    @contextmanager
    def scratch_index(self, tree: str) -> Iterator[dict[str, str]]:
        """The environment for plumbing on a private index that starts as `tree`."""
        folder = tempfile.mkdtemp(prefix="kbench-index-")
        try:
            work = Path(folder, "empty")
            work.mkdir()
            env = {"GIT_INDEX_FILE": f"{folder}/index", "GIT_WORK_TREE": str(work)}
            self.git("read-tree", tree, env=env)
            yield env
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def commit_tree(
        self, tree: str, parents: Sequence[str], message: str, env: Mapping[str, str] | None = None
    ) -> str:
        """A commit on no branch. The same arguments give the same id."""
        links = [part for parent in parents for part in ("-p", parent)]
        identity = {**_IDENTITY, **(env or {})}
        return self.git(
            "commit-tree", "--no-gpg-sign", *links, tree, data=message.encode(), env=identity
        )
