"""Does `kbench profile BASE HEAD` put a planted line first?

Each plant is one line on the distribution's kernel source, and costs one incremental build. Those
named `cause-…` slow down lines that they do not touch, so the profile must give the reason.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

from planted import TRIE, against_base, parser, spin, workshop

from kbench.jobs.demo.commit_writer import FileEdit
from kbench.system.settings import Settings

RULES, RULES4 = "net/core/fib_rules.c", "net/ipv4/fib_rules.c"
ALIAS, NEXTHOP = "net/ipv4/fib_lookup.h", "include/net/nexthop.h"
ACCESSED = "\tif (!(fa_state & FA_S_ACCESSED))"
TOLERANCE = 0.01
SHIFT = "/*\n * These lines move all that follow.\n */\n"


class Plant(NamedTuple):
    file: str
    near: str  # the first line that starts like this
    line: str
    replaces: bool = False  # or else it goes before that one
    reason: str = ""  # a pattern

    def edit(self) -> FileEdit:
        def apply(text: str) -> str:
            start = text.index(f"\n{self.near}") + 1
            end = text.index("\n", start) + 1 if self.replaces else start
            return f"{SHIFT}{text[:start]}{self.line}\n{text[end:]}"

        return apply


PLANTS = {
    "loop": Plant(TRIE, "\tpn = t->kv;\n\tcindex = 0;\n\n\tn = get_child_rcu", f"\t{spin(60)}"),
    "miss": Plant(
        TRIE,
        "\tindex = key ^ n->key;",
        "\t{ static u8 seen[1 << 24]; if (READ_ONCE(seen[key & 0xffffff])) return -EAGAIN; }",
    ),
    "division": Plant(
        TRIE,
        "\t\tn = get_child_rcu(n, index);\n\t\tif (unlikely(!n))",
        "\t\t{ static u32 seven = 7; if (key % READ_ONCE(seven) > 9) return -EAGAIN; }",
    ),
    "branch": Plant(
        TRIE,
        "\t\tfib_alias_accessed(fa);",
        '\t\tif (key & 1) asm volatile("nop"); if (key & 2) asm volatile("nop; nop");',
    ),
    "lock": Plant(
        RULES4,
        "\ttb_id = fib_rule_get_table(rule, arg);",
        "\t{ static DEFINE_SPINLOCK(lock); spin_lock_bh(&lock); spin_unlock_bh(&lock); }",
    ),
    "reworded": Plant(
        RULES,
        "\tif ((rule->mark ^ fl->flowi_mark) & rule->mark_mask)",
        "\tif ((cmpxchg(&rule->mark, 0, 0) ^ fl->flowi_mark) & rule->mark_mask)",
        replaces=True,
    ),
    "twice": Plant(
        RULES4,
        "\tif (tbl)\n\t\terr = fib_table_lookup",
        "\tif (tbl) fib_table_lookup(tbl, &flp->u.ip4, arg->result, FIB_LOOKUP_NOREF);",
    ),
    "header-atomic": Plant(
        ALIAS,
        ACCESSED,
        "\tatomic_inc(&fa->fa_info->fib_clntref.refs), atomic_dec(&fa->fa_info->fib_clntref.refs);",
    ),
    "header-call": Plant(ALIAS, ACCESSED, "\tif (int_sqrt(fa->tb_id << 20) == 1) return;"),
    "header-loop": Plant(NEXTHOP, "\treturn fi->fib_nhs;", f"\t{spin(30)}"),
    "cause-depth": Plant(
        TRIE,
        "static const int inflate_threshold_root",
        "static const int inflate_threshold_root = 100;",
        replaces=True,
        reason="The trie is deeper",
    ),
    "cause-size": Plant(
        TRIE,
        "\tunion {\n\t\t/* This list pointer",
        "\tchar spare[192];",
        reason="struct key_vector has grown",
    ),
}


def annotated_ns(path: Path) -> float:
    """The total that callgrind_annotate finds, for one operation."""
    command = ["callgrind_annotate", "--auto=no", str(path)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    total = re.search(r"^ *([\d,]+) .*PROGRAM TOTALS", done.stdout, re.M)
    return int(total[1].replace(",", "")) / 1000 if total and not done.stderr else 0.0


def judge(name: str, head: str, settings: Settings, options: list[str]) -> tuple[bool, bool]:
    """Whether the plant is found, and whether the sums are right."""
    plant, path = PLANTS[name], settings.results.with_name("callgrind.out")
    options = ["--scenario", "ipv4-rules", "--callgrind", str(path), *options]
    code, run = against_base("profile", head, settings, options)
    if code:
        print(f"{name:14} failed: {run.get('error')}")
        return False, False
    lines: list[dict[str, Any]] = run["profile"]["lines"]
    before, after = (each["median_ns"] for each in run["measurements"])
    total, first, reasons = sum(each["ns"] for each in lines), lines[0], run["profile"]["reasons"]
    found = (first["file"], first["text"]) == (plant.file, plant.line)
    if plant.reason:
        found = any(re.search(plant.reason, each) for each in reasons)
    errors = total / (after - before) - 1, annotated_ns(path) / after - 1
    print(
        f"{name:14} {'found' if found else 'MISSED':6} change {after - before:+7.2f} ns,"
        f" lines {total:+7.2f} ({errors[0]:+.2%}), callgrind {errors[1]:+.2%};"
        f" first {first['ns']:+7.2f} {first['file']}:{first['line']}, next {lines[1]['ns']:+.2f}",
        *(f"    {each}" for each in reasons),
        sep="\n",
        flush=True,
    )
    return found, all(abs(each) <= TOLERANCE for each in errors)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--plant", action="append", choices=PLANTS)
    options.add_argument("options", nargs="*", help="for kbench profile")
    arguments = options.parse_args()
    if not shutil.which("callgrind_annotate"):
        sys.exit("this needs callgrind_annotate: apt install valgrind")
    outcomes = []
    with workshop(arguments) as (writer, settings):
        for name in arguments.plant or PLANTS:
            head = writer.commit("base", f"Plant {name}", {PLANTS[name].file: PLANTS[name].edit()})
            outcomes.append(judge(name, head, settings, arguments.options))
    found, summed = map(sum, zip(*outcomes, strict=True))
    print(f"of {len(outcomes)} plants, {found} are found, and {summed} add up within 1%")
    sys.exit(0 if found == summed == len(outcomes) else 1)


if __name__ == "__main__":
    main()
