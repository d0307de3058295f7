"""Reads a range of history from git: its graph, and what each commit edits."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from kbench.bisection.search.graph import CommitGraph
from kbench.bisection.search.weights import CommitEdits
from kbench.core.errors import UsageError
from kbench.source.ranges import between, oldest, starts_of, walk
from kbench.source.repository import Repository

_HEADING = r"^[A-Za-z_].*\(.*$"  # git's default pattern takes a label for a function's start
_HUNK_HEADINGS = {
    "GIT_CONFIG_COUNT": "1",
    "GIT_CONFIG_KEY_0": "diff.default.xfuncname",
    "GIT_CONFIG_VALUE_0": f"{_HEADING}\n^((menu)?config .*)$",
}
_CALL = re.compile(r"\b([A-Za-z_]\w*)\(")
BUILD_FILE = re.compile(r"(.*/)?(Kconfig|Makefile|Kbuild)[^/]*")
_OPTION = re.compile(r"(?:(?:menu)?config|\s+select|\s+imply)\s+(\w+)")
_SETTING = re.compile(r"\s*(default|def_bool|def_tristate|select|imply)\b|.*(FLAGS|ccflags)")


def read_graph(repo: Repository, good: str, bad: str) -> CommitGraph:
    """Read `good..bad`, which must not be empty, and the older commits that its branches lack."""
    repo.need_range(good, bad)
    new = between(repo, good, bad)
    starts = starts_of(new)
    if (not starts or not all(new.values())) and repo.shallow:
        raise UsageError(
            f"{repo.name} is a shallow clone that lacks part of {good[:12]}..{bad[:12]}: "
            "deepen it with git fetch --unshallow"
        )
    if not starts:
        raise UsageError(f"{good[:12]} and {bad[:12]} have no history in common")
    # Walk back to where the oldest branch starts. A wrong commit date costs another round.
    old: dict[str, list[str]] = {}
    root: str | None = good
    while missing := starts - old.keys():
        root = root and repo.merge_base(root, oldest(repo, missing))
        old = walk(repo, good, *(["--not", f"{root}^@"] if root else []))
        if not root:
            break
    return CommitGraph(old, new)


def read_edits(
    repo: Repository, graph: CommitGraph, is_input: Callable[[str], bool]
) -> dict[str, CommitEdits]:
    """What each commit of the range does to the inputs of the build, in the graph's order."""
    edits = {
        graph.ids[number]: CommitEdits(merge=len(graph.parents[number]) > 1)
        for number in range(graph.good + 1, len(graph))
    }
    # Use the graph's parents, so that a merge of another project counts with all that it brings.
    rows = {
        c: " ".join([c, *(graph.ids[p] for p in graph.parents[graph.number[c]])]) for c in edits
    }
    for commit, paths in read_paths(repo, rows.values(), is_input).items():
        edits[commit].paths = paths

    # Git also lists the files that it merged cleanly. Only the hunks show the resolution.
    merges = [commit for commit, edit in edits.items() if edit.merge and edit.paths]
    own: dict[str, set[str]] = defaultdict(set)
    for commit, path, _ in _hunk_lines(repo, merges, []):
        own[commit].add(path)
    for commit in merges:
        edits[commit].paths = [path for path in edits[commit].paths if path in own[commit]]

    builders = [c for c, edit in edits.items() if any(map(BUILD_FILE.fullmatch, edit.paths))]
    for commit, path, line in _hunk_lines(repo, builders, ["*Kconfig*", "*Makefile*", "*Kbuild*"]):
        edit = edits[commit]
        if path in edit.paths and path not in edit.settings and _SETTING.match(line):
            edit.settings.append(path)
        if path in edit.paths and (option := _OPTION.match(line)):
            edit.options.add(option[1])
    return edits


def read_paths(
    repo: Repository, commits: Iterable[str], is_input: Callable[[str], bool]
) -> dict[str, list[str]]:
    """The inputs of the build that each commit edits."""
    listing = _diffs(repo, commits, ["-c", "--name-only"], [])
    return {
        commit: [path for path in lines if path and is_input(path)] for commit, lines in listing
    }


def add_functions(repo: Repository, edits: dict[str, CommitEdits], paths: Collection[str]) -> None:
    """Note in each edit which functions of these files it touches."""
    commits = [commit for commit, edit in edits.items() if any(p in paths for p in edit.paths)]
    for commit, _, line in _hunk_lines(repo, commits, [f":(literal){path}" for path in paths]):
        if name := _defined(line):
            edits[commit].functions.add(name)


def _diffs(
    repo: Repository, commits: Iterable[str], options: Sequence[str], pathspec: Sequence[str]
) -> Iterator[tuple[str, list[str]]]:
    names = "".join(f"{commit}\n" for commit in commits).encode()
    command = ["diff-tree", "--stdin", "-r", "--no-renames", "--format=%x01%H", *options]
    output = repo.git(*command, "--", *pathspec, data=names, env=_HUNK_HEADINGS) if names else ""
    for entry in f"\n{output}".split("\n\x01")[1:]:
        commit, *lines = entry.split("\n")
        yield commit, lines


def _hunk_lines(
    repo: Repository, commits: Iterable[str], pathspec: Sequence[str]
) -> Iterator[tuple[str, str, str]]:
    """The commit, path and text of each hunk's heading and of each changed line."""
    for commit, lines in _diffs(repo, commits, ["--cc", "-U0"], pathspec):
        path, columns = "", 0
        for line in lines:
            if line.startswith("diff --"):
                path, columns = line.rpartition(" ")[2].removeprefix("b/"), 0
            elif hunk := re.match(r"(@@+) .*? @@+ ?(.*)", line):
                columns = len(hunk[1]) - 1
                yield commit, path, hunk[2]
            elif columns:
                yield commit, path, line[columns:]


def _defined(line: str) -> str | None:
    """The function that a line of C starts to define, going by the kernel's layout of code."""
    if line.startswith("#define "):
        line = line.removeprefix("#define ")
    elif not re.match(_HEADING, line) or line.endswith(";"):
        return None
    name = _CALL.search(line)
    return name[1] if name else None


def definitions(repo: Repository, commit: str, sources: Collection[str]) -> dict[str, set[str]]:
    """The files among `sources` that define each function."""
    folders = sorted({f":(glob){path[: path.rfind('/') + 1]}*.[ch]" for path in sources})
    options = ["-z", "-I", "-E", "--no-line-number", "--no-column", "--no-color"]
    done = repo.try_git("grep", *options, "-e", r"^[A-Za-z_].*\(.*[^;]$", commit, "--", *folders)
    found = defaultdict(set)
    for row in done.stdout.decode(errors="replace").split("\n"):
        place, _, line = row.partition("\0")
        path = place.removeprefix(f"{commit}:")
        if path in sources and (name := _defined(line)):
            found[name].add(path)
    return dict(found)


def calls(repo: Repository, commit: str, path: str) -> dict[str, set[str]]:
    """What each function of a file calls."""
    found: dict[str, set[str]] = {}
    callees: set[str] = set()
    for line in (repo.read(commit, path) or "").split("\n"):
        if name := _defined(line):
            callees = found.setdefault(name, set())
        elif line.startswith("}"):
            callees = set()
        else:
            callees.update(_CALL.findall(line))
    return found
