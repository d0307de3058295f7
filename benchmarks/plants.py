"""Plant slowdowns in real kernel source, and see whether `kbench bisect` names each.

    python benchmarks/plants.py --repo BARE -- --route-count 20000

BARE is a bare repository with Linux 6.1 or so as the tag `base`. It is only read. Each plant gets
a made-up history of 30 commits with a side branch, in which harmless commits also edit the
function that the lookup spends its time in. What follows `--` goes to `kbench bisect`.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from planted import KBENCH, TRIE

from kbench.jobs.demo.commit_writer import CommitWriter, FileEdit
from kbench.jobs.demo.history import add_comment, add_helper, slow_lookup

MAKEFILE, KCONFIG = "net/ipv4/Makefile", "net/ipv4/Kconfig"
COMMITS, FORK, MERGE = 30, 12, 21  # the commits between FORK and MERGE alternate between branches

Edits = Mapping[str, FileEdit]


def swap(old: str, new: str) -> FileEdit:
    return lambda text: re.sub(old, new, text, flags=re.M)


def optional_slow_lookup(text: str) -> str:
    call = r"= (fib_audit_hash\(.*\));"
    return re.sub(call, r"= IS_ENABLED(CONFIG_IP_FIB_AUDIT) ? \1 : 0;", slow_lookup()(text))


OPTION = '\nconfig IP_FIB_AUDIT\n\tbool "Audit lookups"\n\tdefault n\n'
NO_INLINING: Edits = {MAKEFILE: lambda text: text + "CFLAGS_fib_trie.o += -fno-inline\n"}
DEEP_TRIE: Edits = {TRIE: swap(r"(int inflate_threshold\w* =) \d+", r"\1 130")}

# Each plant's edits, by position in the history. Position 0 is the good end: it is not guilty.
PLANTS: dict[str, dict[int, Edits]] = {
    "makefile": {17: NO_INLINING},
    "kconfig": {
        0: {TRIE: optional_slow_lookup, KCONFIG: lambda text: text + OPTION},
        9: {KCONFIG: swap(r'("Audit lookups"\n\tdefault) n', r"\1 y")},
    },
    "insertion": {25: DEEP_TRIE},
    "merge": {MERGE: {TRIE: slow_lookup()}},
    "two": {9: {TRIE: slow_lookup(20)}, 25: DEEP_TRIE},
}


def harmless(position: int, on_side: bool) -> Edits:
    """The two branches keep to files of their own, so that they merge cleanly."""
    if on_side:
        return {"net/ipv4/fib_rules.c": add_comment(position)}
    choices: list[Edits] = [
        {"Documentation/networking/fib_trie.rst": add_comment(position)},
        {TRIE: swap(r"^\t/\* Step 1: Travel", rf"\t/* Note {position}. */\n\g<0>")},
        {"net/ipv4/fib_frontend.c": add_helper(position)},
        {"fs/xfs/xfs_super.c": add_comment(position)},
        {"net/core/dst.c": add_helper(position)},
    ]
    return choices[position % len(choices)]


def write_history(writer: CommitWriter, plant: Mapping[int, Edits]) -> set[str]:
    """Tag `good` and `bad`, and return the guilty commits."""
    main = side = writer.commit("base", "Prepare", plant[0]) if 0 in plant else "base"
    writer.tag("good", writer.repo.resolve(main))
    guilty = set()
    for position in range(1, COMMITS + 1):
        on_side = FORK < position < MERGE and position % 2 == 1
        subject = f"Change {position}"
        if position == MERGE:
            made = main = writer.commit(main, subject, plant.get(position, {}), merge=side)
        elif on_side:
            made = side = writer.commit(
                side, subject, plant.get(position, harmless(position, True))
            )
        else:
            made = main = writer.commit(
                main, subject, plant.get(position, harmless(position, False))
            )
        if position == FORK:
            side = main
        if position in plant:
            guilty.add(made)
    writer.tag("bad", main)
    return guilty


def try_plant(name: str, origin: Path, folder: Path, options: list[str]) -> bool:
    guilty = write_history(CommitWriter.fork(origin, folder / name), PLANTS[name])
    command = [str(KBENCH), "bisect", "good", "bad", "--json"]
    command += ["--repo", str(folder / name), "--results", str(folder / "results")]
    start = time.monotonic()
    done = subprocess.run([*command, "--scenario", "ipv4-bgp", *options], stdout=subprocess.PIPE)
    if done.returncode not in (0, 1):
        print(f"{name:10} kbench failed with exit code {done.returncode}")
        return False
    run = json.loads(done.stdout)
    right = {each["commit"] for each in run["culprits"] if each["verified"]} == guilty
    right &= len(run["culprits"]) == len(guilty)
    print(
        f"{name:10} {'named and verified' if right else 'MISSED'}: "
        f"{run['scenarios'][0]['delta_ns']:+.1f} ns under {run['meter']}, "
        f"{len(run['steps'])} tests, {run['builds']} builds, {time.monotonic() - start:.0f} s",
        flush=True,
    )
    return right


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repo", type=Path, required=True, metavar="BARE")
    parser.add_argument("--plant", action="append", choices=PLANTS)
    parser.add_argument("options", nargs="*", help="for kbench bisect")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        named = [
            try_plant(name, arguments.repo, Path(folder), arguments.options)
            for name in arguments.plant or PLANTS
        ]
    sys.exit(0 if all(named) else 1)


if __name__ == "__main__":
    main()
