"""The compile tests, on miniature headers that declare each era's functions."""

import pytest

from kbench.system import process
from kbench.system.files import shipped

PRELUDE = """
#define NULL ((void *)0)
struct net; struct sock; struct dst_entry; struct fib_result; struct flowi4; struct flowi6;
typedef unsigned int __u32;
typedef struct { int readers; } rwlock_t;
typedef struct { int owner; } spinlock_t;
"""
OLDEST = {
    "flowi": "struct flowi { int oif; };",
    "rtable": "struct rtable { int rt_gateway; };",
    "table": "struct fib6_table { rwlock_t tb6_lock; };",
    "lookup": "int fib_lookup(struct net *, struct flowi *, struct fib_result *);",
    "output": "int ip_route_output_key(struct net *, struct rtable **, struct flowi *);",
    "output6": "struct dst_entry *ip6_route_output(struct net *, struct sock *, struct flowi *);",
    "key": "#define KEY __u32 hash_rnd",
    "hash": "struct neigh_hash_table { void *hash_buckets; KEY; };",
    "neighbours": "struct neigh_table { rwlock_t lock; struct neigh_hash_table *nht; };",
}
# In the order of history: a new declaration, and the probe that stops holding with it.
CHANGES = [
    (
        "output",
        "struct rtable *ip_route_output_key(struct net *, struct flowi *);",
        "ROUTE_OUTPUT_RETURNS_INT",
    ),
    ("flowi", "struct flowi { int flowi_oif; };", "FLOWI_HAS_BARE_NAMES"),
    (
        "lookup",
        "int fib_lookup(struct net *, struct flowi4 *, struct fib_result *);",
        "FIB_LOOKUP_TAKES_FLOWI",
    ),
    (
        "output",
        "struct rtable *ip_route_output_key(struct net *, struct flowi4 *);",
        "ROUTE_OUTPUT_TAKES_FLOWI",
    ),
    (
        "output6",
        "struct dst_entry *ip6_route_output(struct net *, struct sock *, struct flowi6 *);",
        "ROUTE6_OUTPUT_TAKES_FLOWI",
    ),
    ("key", "#define KEY __u32 hash_rnd[4]", "NEIGH_KEY_IS_ONE_WORD"),
    (
        "lookup",
        "int fib_lookup(struct net *, struct flowi4 *, struct fib_result *, unsigned int);",
        "FIB_LOOKUP_LACKS_FLAGS",
    ),
    ("table", "struct fib6_table { spinlock_t tb6_lock; };", "FIB6_TABLE_HAS_RWLOCK"),
    ("rtable", "struct rtable { int rt_gw4; };", "RTABLE_HAS_RT_GATEWAY"),
    ("hash", "struct neigh_hash_table { void *hash_heads; KEY; };", "NEIGH_HAS_HASH_BUCKETS"),
    (
        "neighbours",
        "struct neigh_table { spinlock_t lock; struct neigh_hash_table *nht; };",
        "NEIGH_TABLE_HAS_RWLOCK",
    ),
]
PROBES = {probe for _, _, probe in CHANGES}


def probe(folder, declarations, exports=(), flags=()):
    (folder / "net").mkdir(exist_ok=True)
    (folder / "net/ip6_route.h").write_text(PRELUDE + "\n".join(declarations.values()))
    for name in "ip_fib.h", "neighbour.h", "route.h":
        (folder / "net" / name).touch()
    symvers = folder / "Module.symvers"
    if exports is not None:
        symvers.write_text("".join(f"0x0\t{name}\tvmlinux\tEXPORT_SYMBOL\n" for name in exports))
    kmod = shipped("kmod")
    command = ["sh", kmod / "features.sh", kmod / "features.c", symvers]
    return process.run([*command, "gcc", f"-I{folder}", *flags])


def defined(done):
    assert done.returncode == 0, done.stderr
    return {line.split()[1] for line in done.stdout.decode().splitlines()}


@pytest.mark.parametrize("flags", [(), ("-std=gnu89", "-Wall", "-Werror"), ("-w",)])
def test_each_change_in_history_ends_one_probe(tmp_path, flags):
    declarations, holding = dict(OLDEST), set(PROBES)
    assert defined(probe(tmp_path, declarations, flags=flags)) & PROBES == holding
    for part, declaration, ended in CHANGES:
        declarations[part] = declaration
        holding.remove(ended)
        assert defined(probe(tmp_path, declarations, flags=flags)) & PROBES == holding


@pytest.mark.parametrize("first", ["", "struct net *,"])
def test_fib_table_lookup_may_take_a_namespace(tmp_path, first):
    rest = "struct fib_table *, const struct flowi4 *, struct fib_result *, int"
    declared = OLDEST | {"in table": f"struct fib_table; int fib_table_lookup({first} {rest});"}
    assert ("FIB_TABLE_LOOKUP_TAKES_NET" in defined(probe(tmp_path, declared))) == bool(first)


def test_exports_are_told_by_their_whole_names(tmp_path):
    found = defined(probe(tmp_path, OLDEST, ["__fib_lookup", "nft_fib_table_lookup"]))
    assert {name for name in found if name.startswith("EXPORTS_")} == {"EXPORTS___fib_lookup"}


def test_a_compiler_that_gives_up_passes_no_probe(tmp_path):
    done = probe(tmp_path, {"broken": "#include <absent.h>"})
    assert (done.returncode, done.stdout) == (1, b"")
    assert b"absent.h" in done.stderr


def test_a_tree_without_its_list_of_exports_is_named(tmp_path):
    done = probe(tmp_path, OLDEST, exports=None)
    assert done.returncode == 1
    assert b"Module.symvers is missing" in done.stderr
