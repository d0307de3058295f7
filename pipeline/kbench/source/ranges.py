"""The commits that one revision has and another lacks, whatever their dates.

Git stops walking the excluded side of `base..head` when its dates say that nothing more will turn
up. After a few commits with a wrong clock, it therefore lists commits that `base` has.
"""

from collections.abc import Collection, Iterable

from kbench.source.repository import Repository, as_lines

Parents = dict[str, list[str]]  # each commit's parents, in an order with parents first


def walk(repo: Repository, *revisions: str) -> Parents:
    """What `git rev-list` lists. It leaves out no commit, but may list some that were excluded."""
    listing = repo.git("rev-list", "--topo-order", "--reverse", "--parents", *revisions, "--")
    return {commit: parents for commit, *parents in map(str.split, listing.splitlines())}


def starts_of(commits: Parents) -> set[str]:
    """The parents of these commits that are not among them."""
    return {parent for parents in commits.values() for parent in parents} - commits.keys()


def oldest(repo: Repository, commits: Iterable[str]) -> str:
    """The commit with the earliest date, which is only a guess at the order of history."""
    return repo.git("rev-list", "--no-walk", "--stdin", data=as_lines(sorted(commits))).split()[-1]


def between(repo: Repository, base: str, head: str) -> Parents:
    """`base..head`, without the history of other projects that were merged in."""
    listed = walk(repo, head, f"^{base}")
    for commit in _held_by(repo, base, listed):
        del listed[commit]
    merged = [(parent, c) for c, parents in listed.items() if parents[1:] for parent in parents]
    for merge in {merge for _, merge in repo.foreign(merged)}:
        listed[merge] = repo.parents(merge)
    reached = {head}
    for commit in reversed(listed):
        if commit in reached:
            reached.update(listed[commit])
    return {commit: parents for commit, parents in listed.items() if commit in reached}


def _held_by(repo: Repository, base: str, listed: Parents) -> set[str]:
    """The listed commits that `base` has. They lie between it and a common ancestor of all."""
    starts = starts_of(listed)
    fork = base if all(listed.values()) else ""
    while fork:
        later = {fork, *repo.git("rev-list", "--ancestry-path", base, f"^{fork}", "--").split()}
        if starts <= later:
            return later & listed.keys()
        fork = repo.fetched_merge_base(fork, oldest(repo, starts - later))
    return repo.ancestors_among(base, listed)


def is_whole_between(history: Parents, one: str, other: str, cuts: Collection[str]) -> bool:
    """Whether the shallow history of two commits shows for certain what only one of them has.

    It does if those commits and their parents descend from every cut: none hides a way to them.
    """
    if one == other:
        return True
    both = 0b11
    sides = dict.fromkeys(history, 0) | {one: 0b01, other: 0b10}
    for commit in reversed(history):
        for parent in history[commit]:
            sides[parent] |= sides[commit]
    bits = {cut: 1 << n for n, cut in enumerate(each for each in cuts if each in history)}
    behind: dict[str, int] = {}  # the cuts among each commit's parents and their ancestors
    for commit, parents in history.items():
        behind[commit] = 0
        for parent in parents:
            behind[commit] |= behind[parent] | bits.get(parent, 0)
    own = {commit: parents for commit, parents in history.items() if sides[commit] != both}
    return all(behind[commit].bit_count() == len(bits) for commit in {*own, *starts_of(own)})
