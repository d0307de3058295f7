"""Both searches of race.py, for slowdowns planted at random in upstream's history.

    python benchmarks/blind_searches.py --repo LINUX --seed 1 v2.6.38..v3.1

The seed draws a range for each plant, and the commit that gets it. That commit and all after it
are written again with the plant, in a clone. The plants are for Linux 2.6.38 to 3.1.
"""

import argparse
import random
import sys
import tempfile
from functools import cache
from pathlib import Path
from statistics import median
from typing import NamedTuple

from planted import at_start, before
from race import Race, clone, describe

from kbench.jobs.demo.commit_writer import FileEdit
from kbench.source.repository import Repository
from kbench.source.reverts import file_versions

FEWEST, MOST = 1000, 2000  # commits in a range
TIMES = 3  # as fast as the plain search, in the median

_COUNT = """
	static DEFINE_SPINLOCK(counting); static atomic_t count[8]; int i;
	spin_lock_bh(&counting);
	for (i = 0; i < 8; i++) atomic_inc(&count[i]);
	spin_unlock_bh(&counting);
"""
_BIT_BY_BIT = """
	for (pdw = 0; pdw < prefixlen; pdw++)
		if ((a1[pdw >> 5] ^ a2[pdw >> 5]) & htonl(0x80000000 >> (pdw & 31)))
			return 0;
"""


class Plant(NamedTuple):
    scenario: str
    path: str
    edit: FileEdit


PLANTS = {
    "counters under a lock": Plant(
        "ipv4-bgp", "net/core/fib_rules.c", at_start("fib_rules_lookup", _COUNT)
    ),
    "a slower comparison in a header": Plant(
        "ipv6-host",
        "include/net/ipv6.h",
        before("\t/* check complete u32 in prefix */", _BIT_BY_BIT),
    ),
    "a node that spans cache lines": Plant(
        "ipv6-host", "include/net/ip6_fib.h", before("\t__u16\t\t\tfn_bit;", "\tu8 fn_notes[128];")
    ),
}


def draw(repo: Repository, span: str, rng: random.Random) -> tuple[str, str, str]:
    """The ends, from the first-parent line, and any commit between them that is no merge."""
    line = repo.git("rev-list", "--first-parent", "--reverse", span).split()
    while True:
        good, bad = (line[place] for place in sorted(rng.sample(range(len(line)), 2)))
        if FEWEST <= int(repo.git("rev-list", "--count", f"{good}..{bad}")) <= MOST:
            between = repo.git("rev-list", "--no-merges", f"{good}..{bad}").split()
            return good, bad, rng.choice(between)


def rewrite(repo: Repository, guilty: str, bad: str, plant: Plant) -> tuple[str, str]:
    """The new ids of the guilty commit and the bad end."""
    span = "--ancestry-path", "--topo-order", "--reverse", f"{guilty}..{bad}"
    commits = [guilty, *repo.git("rev-list", *span).split()]

    @cache
    def planted(blob: str) -> str:
        text = repo.try_git("cat-file", "blob", blob).stdout.decode("latin-1")
        if (edited := plant.edit(text)) == text:
            sys.exit(f"the plant does not fit {plant.path} ({blob})")
        return repo.git("hash-object", "-w", "--stdin", data=edited.encode("latin-1"))

    new: dict[str, str] = {}
    for commit, blob in zip(commits, file_versions(repo, plant.path, commits), strict=True):
        assert blob
        rest = repo.try_git("cat-file", "commit", commit).stdout.partition(b"\nauthor ")[2]
        rows = [f"tree {with_file(repo, f'{commit}^{{tree}}', plant.path, planted(blob))}"]
        rows += [f"parent {new.get(parent, parent)}" for parent in repo.parents(commit)]
        data = "\n".join(rows).encode() + b"\nauthor " + rest
        new[commit] = repo.git("hash-object", "-w", "-t", "commit", "--stdin", data=data)
    return new[guilty], new[bad]


def with_file(repo: Repository, tree: str, path: str, blob: str) -> str:
    name, _, below = path.partition("/")
    rows = repo.git("ls-tree", tree)
    old = next(row.split()[2] for row in rows.split("\n") if row.endswith(f"\t{name}"))
    new = with_file(repo, old, below, blob) if below else blob
    return repo.git("mktree", data=rows.replace(f"{old}\t{name}", f"{new}\t{name}").encode())


def gain(origin: Path, span: str, rng: random.Random, plant: Plant) -> float | None:
    """How many times as fast kbench is, if it names the planted commit."""
    with tempfile.TemporaryDirectory() as folder:
        linux = clone(origin, Path(folder))
        repo = Repository(linux / ".git", linux / ".git/objects", str(linux))
        good, bad, guilty = draw(repo, span, rng)
        count = repo.git("rev-list", "--count", f"{good}..{bad}")
        print(f"{good[:12]}..{bad[:12]}, {count} commits, at {guilty[:12]}", end=", ")
        guilty, bad = rewrite(repo, guilty, bad, plant)
        print(f"which becomes {guilty[:12]}", flush=True)
        race = Race(linux, good, bad, plant.scenario)
        race.compare_ends()
        describe("kbench", ours := race.kbench())
        describe("git bisect run", plain := race.plain())
    return plain.seconds / ours.seconds if guilty in ours.named else None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repo", type=Path, required=True)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("span", metavar="OLD..NEW")
    arguments = parser.parse_args()
    gains = []
    for name, plant in PLANTS.items():
        print(f"{name}, in {plant.scenario}")
        rng = random.Random(f"{arguments.seed} {name}")
        gains.append(times := gain(arguments.repo, arguments.span, rng, plant))
        print(f"{times:.1f} times as fast\n" if times else "NOT NAMED\n", flush=True)
    middle = median(each or 0 for each in gains)
    print(f"the median is {middle:.1f} times as fast (at least {TIMES})")
    return int(not all(gains) or middle < TIMES)


if __name__ == "__main__":
    sys.exit(main())
