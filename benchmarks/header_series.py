"""The CPU time of a search after its ends, where each commit edits a header and the timed function.

    python benchmarks/header_series.py --seed 1 -- --route-count 20000

The unit is the rebuild that one such commit causes. The edits are for Linux 6.1, and differ in
each run, so that no cache has them. What follows `--` goes to kbench.
"""

import json
import random
import sys
import time

from planted import KBENCH, TRIE, at_start, parser, spin, usage, workshop, workshop_options

from kbench.jobs.demo.commit_writer import FileEdit

COMMITS = 25
HEADER = "include/linux/skbuff.h"
# Whether a second meter is asked would depend on what else the cache has built.
_NO_EXTRAS = "--culprit-lines", "off", "--second-meter", "none"


def declare(name: str) -> FileEdit:
    return lambda text: f"{text}\nextern int {name};\n"


def define(value: int) -> FileEdit:
    return lambda text: f"{text}\nint planted_value = {value};\n"


def statement(number: int, slow: bool) -> FileEdit:
    """Each lands on the line next to the one before."""
    edit = at_start("fib_table_lookup", spin(100) if slow else 'asm volatile("nop");')
    return lambda text: edit(text).replace("int planted ", f"int planted_{number} ")


def main() -> int:
    options = parser(__doc__)
    options.add_argument("--seed", type=int, default=1, help="picks the slow commit")
    options.add_argument("options", nargs="*", help="for kbench")
    arguments = options.parse_args()
    slow, unique = random.Random(arguments.seed).randrange(1, COMMITS - 1), int(time.time())
    with workshop(arguments) as (writer, settings):
        # The cache has no build or figure of this, so the work tree is brought to it.
        good = writer.commit("base", "Start", {TRIE: define(unique)})
        commits = [good]
        for number in range(COMMITS):
            edits = {
                HEADER: declare(f"spare_{unique}_{number}"),
                TRIE: statement(number, number == slow),
            }
            commits.append(writer.commit(commits[-1], f"Change {number}", edits))
        chosen = [*workshop_options(settings), *arguments.options]
        tiny = [*workshop_options(settings), "--route-count", "100"]
        usage([KBENCH, "run", good, *tiny])
        rebuild = usage([KBENCH, "run", commits[-1], *tiny]).seconds
        usage([KBENCH, "compare", good, commits[-1], *chosen])
        search = usage([KBENCH, "bisect", good, commits[-1], "--json", *_NO_EXTRAS, *chosen])
    run = json.loads(search.output)
    named = [(each["commit"], each["verified"]) for each in run["culprits"]]
    right = named == [(commits[slow + 1], True)]
    ratio = search.seconds / rebuild
    print(f"commit {slow + 1} of {COMMITS} is {'verified' if right else 'NOT VERIFIED'}")
    print(f"a rebuild: {rebuild:.0f} s; the search: {search.seconds:.0f} s, {run['builds']} builds")
    print(f"{ratio:.2f} rebuilds (at most 2.5)")
    return int(not right or ratio > 2.5)


if __name__ == "__main__":
    sys.exit(main())
