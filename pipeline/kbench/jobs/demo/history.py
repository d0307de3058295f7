"""The demo's history: harmless commits, a merged side branch, and one planted slowdown."""

import random
import re

from kbench.jobs.demo.commit_writer import CommitWriter, FileEdit

COMMITS = 50
_SIDE_BRANCH = range(20, 28)

# The small kernel compiles the first of these, and not the others.
_BUILT = (
    "net/ipv4/fib_trie.c",
    "net/ipv4/fib_semantics.c",
    "net/ipv4/route.c",
    "net/ipv4/udp.c",
    "net/ipv6/ip6_fib.c",
    "net/core/neighbour.c",
    "mm/vmscan.c",
    "kernel/sys.c",
)
_NOT_BUILT = ("fs/ext4/inode.c", "net/bridge/br_fdb.c", "drivers/net/tun.c", "sound/core/pcm.c")
_ON_THE_SIDE = ("net/ipv4/tcp.c", "net/ipv4/arp.c", "drivers/net/veth.c")

_SLOW_HASH = """\
static noinline u32 fib_audit_hash(u32 key)
{
	int round;

	for (round = 0; round < %d; round++) {
		key = key * 33 + round;
		asm volatile("" : "+r" (key));
	}
	return key;
}

"""


def slow_lookup(rounds: int = 40) -> FileEdit:
    """An edit of net/ipv4/fib_trie.c that hashes the destination in every lookup."""
    call = "\tu32 audit __maybe_unused = fib_audit_hash(ntohl(flp->daddr));\n"
    return _hashing("fib_table_lookup", call, rounds)


def slow_forwarding(rounds: int) -> FileEdit:
    """The same for net/ipv4/ip_forward.c and every forwarded packet. No lookup runs it."""
    call = "\tu32 audit __maybe_unused = fib_audit_hash(ntohl(ip_hdr(skb)->daddr));\n"
    return _hashing("ip_forward", call, rounds)


def _hashing(function: str, call: str, rounds: int) -> FileEdit:
    return lambda text: re.sub(
        rf"^int {function}\([^{{;]*\{{\n",
        lambda start: _SLOW_HASH % rounds + start[0] + call,
        text,
        flags=re.M,
    )


def add_comment(number: int) -> FileEdit:
    return lambda text: f"{text}\n/* Note {number}. */\n"


def add_helper(number: int) -> FileEdit:
    """Unused code, which moves all that is linked after it."""
    header = f"int demo_helper_{number}(int value)"
    return lambda text: f"{text}\n{header};\n{header}\n{{\n\treturn value * {number};\n}}\n"


# Heavy enough for a noisy host, whose CPU also overlaps it with cache misses.
_ROUNDS = 150
_IN_LOOKUP = (
    "ipv4: hash each destination for auditing",
    {"net/ipv4/fib_trie.c": slow_lookup(_ROUNDS)},
)
_IN_FORWARDING = (
    "ipv4: hash each forwarded packet for auditing",
    {"net/ipv4/ip_forward.c": slow_forwarding(_ROUNDS)},
)


def write_history(writer: CommitWriter, rng: random.Random, *, forwarding: bool = False) -> str:
    """Tag `demo-1` and, COMMITS later, `demo-2`. Return the planted commit."""
    main = side = writer.repo.resolve("base")
    writer.tag("demo-1", main)
    writer.repo.git("update-ref", "-d", "refs/tags/base")
    place = rng.choice(
        [n for n in range(1, COMMITS) if n not in (*_SIDE_BRANCH, _SIDE_BRANCH.stop)]
    )
    plant = ""
    for number in range(1, COMMITS + 1):
        if number == place:
            main = plant = writer.commit(main, *(_IN_FORWARDING if forwarding else _IN_LOOKUP))
        elif number in _SIDE_BRANCH:
            side = _harmless(writer, side, number, rng.choice(_ON_THE_SIDE), rng)
        elif number == _SIDE_BRANCH.stop:
            main = writer.commit(main, "Merge branch 'cleanups'", {}, merge=side)
        else:
            main = _harmless(writer, main, number, rng.choice(_BUILT + _NOT_BUILT), rng)
    writer.tag("demo-2", main)
    return plant


def _harmless(writer: CommitWriter, parent: str, number: int, path: str, rng: random.Random) -> str:
    what, edit = rng.choice([("add a note", add_comment), ("add a helper", add_helper)])
    area = path.removesuffix(".c").replace("/", ": ")
    return writer.commit(parent, f"{area}: {what}", {path: edit(number)})
