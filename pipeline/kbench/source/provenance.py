"""Where others can get a commit. The answer is published, so it holds no secret and no path."""

import hashlib
import re
from functools import lru_cache
from typing import NamedTuple

from kbench.core.records import Provenance
from kbench.source.repository import Repository

_PATH = r"(?P<path>\w[\w.~+%/-]*?)/*"
_HTTPS = re.compile(
    rf"https://(?:[^/]*@)?(?P<host>[\w.-]+(?::\d+)?)/{_PATH}(?:[?#][^@]*)?", re.ASCII
)
# These serve the same paths over HTTPS. On another host, the path may be somebody's folder.
_FORGE = re.compile(
    r"(?:(?:git|ssh|http)://)?(?:[^/]*@)?"
    rf"(?P<host>git\.kernel\.org|github\.com|gitlab\.com)(?::?/|:){_PATH}",
    re.ASCII,
)
_OUR_COMMITTER = "kbench@invalid"


class _Branch(NamedTuple):
    name: str
    tip: str
    date: int


def public_url(location: str) -> str:
    """The repository's https:// address without credentials; empty if it has none."""
    found = _HTTPS.fullmatch(location) or _FORGE.fullmatch(location)
    return f"https://{found['host']}/{found['path']}" if found else ""


@lru_cache(maxsize=16)
def provenance(repo: Repository, commit: str) -> Provenance:
    base, hashes = _patches(repo, commit)
    url, branch = _home(repo, base)
    if not hashes:
        return Provenance(url=url, branch=branch)
    patchset = _sha256("".join(f"{each}\n" for each in hashes).encode())
    return Provenance(url=url, branch=branch, base=base, patchset_hash=patchset)


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _patches(repo: Repository, commit: str) -> tuple[str, list[str]]:
    """Takes off the commits that kbench made, of mails or as reverts, and hashes their diffs."""
    hashes: list[str] = []
    while is_ours(repo, commit) and (parents := repo.parents(commit)):
        diff = repo.try_git("diff-tree", "--patch", "--binary", "--full-index", parents[0], commit)
        hashes.insert(0, _sha256(diff.stdout))
        commit = parents[0]
    return commit, hashes


def is_ours(repo: Repository, commit: str) -> bool:
    committer = repo.git("rev-list", "-1", "--no-commit-header", "--format=%ce", commit, "--")
    return committer == _OUR_COMMITTER and not repo.tags_at(commit)


def _home(repo: Repository, commit: str) -> tuple[str, str]:
    """The first public branch that holds the commit, or else just the first public address."""
    remotes = _remotes(repo)
    made = repo.committed(commit).timestamp()
    for prefix, url in remotes.items():
        layout = "--format=%(committerdate:unix) %(objectname) %(refname)"
        rows = [line.split(" ") for line in repo.git("for-each-ref", layout, prefix).split("\n")]
        branches = sorted(
            (
                _Branch(row[2].removeprefix(prefix), row[1], int(row[0] or 0))
                for row in rows
                if row[1:]
            ),
            key=lambda each: (each.name not in ("main", "master"), each.name),
        )
        # A tip that is older than the commit holds it only if a clock was wrong, so one walk
        # rules out all of those together.
        for older in (False, True):
            group = [b for b in branches if (b.date < made) == older and b.name != "HEAD"]
            if group and _holds(repo, group, commit):
                return url, next(each.name for each in group if _holds(repo, [each], commit))
    return next(iter(remotes.values()), ""), ""


def _holds(repo: Repository, branches: list[_Branch], commit: str) -> bool:
    """By what is here already: a name is not worth a fetch."""
    return repo.fetched_merge_base(commit, *(each.tip for each in branches)) == commit


def _remotes(repo: Repository) -> dict[str, str]:
    """Public addresses, `origin` first, by the prefix of the refs that hold their branches."""
    if repo.url:
        locations = {"refs/heads/": repo.url}
    else:
        listing = repo.try_git("config", "--null", "--get-regexp", r"^remote\..*\.url$").stdout
        found = re.findall(r"remote\.(.*)\.url\n([^\0]*)\0", listing.decode(errors="replace"))
        locations = {}
        for name, location in sorted(found, key=lambda remote: remote[0] != "origin"):
            locations.setdefault(f"refs/remotes/{name}/", location)
    return {prefix: url for prefix, each in locations.items() if (url := public_url(each))}
