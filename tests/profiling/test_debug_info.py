"""Lines for a toy kernel that is really compiled, linked and compressed, as Kbuild does it."""

import pytest

from kbench.core.profiles import Cost
from kbench.core.stacks import Address, Frame, Sample
from kbench.measure.bench import Bench
from kbench.profiling.binutils import disassemble
from kbench.profiling.debug_info import DebugInfoReader
from kbench.system.settings import Settings
from tests.support.toy import MAKEFILE

KBUILD = (
    MAKEFILE.partition("bzImage vmlinux")[0]
    + """\
objects = $(patsubst %.c,%.o,$(wildcard net/ipv4/*.c))
command = $(CC) -Wp,-MMD,$(@D)/.$(@F).d -O2 -fno-pie -Iinclude $(file <flags) -c -o $@ $<
bzImage: $(objects)
\tld -e 0 -o vmlinux $^ && nm -n vmlinux > System.map
\t{ head -c 497 /dev/zero; printf '\\1'; head -c 526 /dev/zero; gzip < vmlinux; } > arch/x86/boot/$@
modules_prepare:
modules:
\tcp net/ipv4/other.o $(M)/kbench.ko
%.o: %.c flags
\t$(command)
\t{ echo 'savedcmd_$@ := $(command)'; cat $(@D)/.$(@F).d; } > $(@D)/.$(@F).cmd
-include net/ipv4/.*.cmd
"""
)
FRONTEND, OTHER, HEADER = "net/ipv4/fib_frontend.c", "net/ipv4/other.c", "include/cost.h"
TWIN = "static __attribute__((used)) int twin(void) { return %d; }\n"
FILES = {
    "Makefile": KBUILD,
    "flags": "-DSTEP=1",
    HEADER: "struct node { long key; };\n"
    "static inline void touch(volatile struct node *n)\n"
    "{ n->key = STEP; }\n",
    FRONTEND: '#include "cost.h"\nextern struct node root;\nvoid lookup(void)\n{ touch(&root); }\n'
    + TWIN % 1,
    OTHER: "long root[4];\n" + TWIN % 2,
}


@pytest.fixture
def bench(toy, meters, tmp_path):
    return Bench(Settings(cache=tmp_path / "cache", results=tmp_path, repo=str(toy.path)))


def build(bench, commit):
    return bench.kernels.get(bench.resolver.target(commit))


def look_up(bench, commit, name, may_build=False):
    """What is known of the first instruction of each function of that name."""
    rows = map(str.split, build(bench, commit).symbols.read_text().splitlines())
    places = [Address(name, int(row[0], 16), 0) for row in rows if row[-1] == name]
    samples = [Sample(each, (), b"", Cost(ns=1, instructions=1)) for each in places]
    reader = DebugInfoReader(bench.repo, bench.resolver, bench.kernels, bench.settings.cache)
    info = reader.read(bench.resolver.target(commit), samples, [name], may_build=may_build)
    return [info.inlined.get(each) for each in places], info


def test_lines_are_the_commits_own_and_the_work_tree_is_left_alone(bench, toy, tmp_path):
    base = toy.commit(FILES)
    added = toy.commit({"net/ipv4/new.c": "\nint fresh(void) { return 3; }\n"})
    toy.git("checkout", "-q", base)
    head = toy.commit({HEADER: "\n\n" + FILES[HEADER].replace("key;", "key, spare;")})
    for commit in added, base, head:
        build(bench, commit)
    (tree,) = (tmp_path / "cache/trees").glob("*/linux")
    before = {path: path.stat().st_mtime_ns for path in tree.rglob("*")}

    for commit, line, size in (base, 3, 8), (head, 5, 16):
        frames, info = look_up(bench, commit, "lookup")
        assert frames == [(Frame("lookup", FRONTEND, 4), Frame("touch", HEADER, line))]
        assert info.structures == {"node": size}
    assert look_up(bench, added, "fresh")[0] == [(Frame("fresh", "net/ipv4/new.c", 2),)]
    assert look_up(bench, base, "twin")[0] == [
        (Frame("twin", FRONTEND, 5),),
        (Frame("twin", OTHER, 2),),
    ]
    assert before == {path: path.stat().st_mtime_ns for path in tree.rglob("*")}


def test_code_that_differs_gets_no_lines_until_the_work_tree_fits(bench, toy):
    base = toy.commit(FILES)
    build(bench, base)
    build(bench, toy.commit({"flags": "-DSTEP=2"}))
    frames, info = look_up(bench, base, "lookup")
    assert (frames, info.missing) == ([None], {"lookup"})
    frames, info = look_up(bench, base, "lookup", may_build=True)
    assert (frames[0][-1], info.missing) == (Frame("touch", HEADER, 3), set())


@pytest.mark.parametrize("mode", ["auto", "off"])
def test_a_strangers_source_is_compiled_in_the_sandbox(toy, meters, tmp_path, mode):
    """It has another line if the compiler sees a file of the host. `off` is the control."""
    base, own = toy.commit(FILES), tmp_path / "own.h"
    own.write_text("")
    source = f'#if __has_include("{own}")\n#line 90\n#endif\nint peek(void) {{ return 1; }}\n'
    patch = toy.commit({OTHER: source + FILES[OTHER]})
    places = {"cache": tmp_path / "cache", "results": tmp_path, "repo": str(toy.path)}
    bench = Bench(Settings(**places, sandbox=mode))
    bench.trust.only(base)
    assert look_up(bench, patch, "peek")[0] == [(Frame("peek", OTHER, 91 if mode == "off" else 4),)]


def test_branches_are_disassembled_at_their_own_addresses():
    code = [(0xFFFFFFFF81000100, bytes.fromhex(each)) for each in ("f0ff07", "e8fbfeffff", "7502")]
    assert disassemble(code, hex) == [
        "lock incl (%rdi)",
        "call 0xffffffff81000000",
        "jne 0xffffffff81000104",
    ]
