"""Whatever a cache has built before, each kernel is that of a clean build of its commit."""

import os
import random
import shutil
import subprocess

import pytest

from kbench.core.errors import BuildError
from kbench.measure.bench import Bench
from kbench.measure.targets import Target
from kbench.system.settings import Settings
from tests.support.toy import RULES, Toy

MAKEFILE = """\
VERSION = 6
PATCHLEVEL = 1
include vendor/flags.mk
-include vendor/extra.mk
objects = $(patsubst %.c,%.o,$(sort $(wildcard net/ipv4/*.c)))
flags = -Ifirst -Iinclude -Igenerated $(FLAGS) -DSLOW=$(shell grep -c SLOW .config)

alldefconfig:
\tcp $(KCONFIG_ALLCONFIG) .config
\tmkdir -p include/config arch/x86/boot
\techo 6.1.0-toy > include/config/kernel.release
bzImage: $(objects)
\tcat $(objects) > arch/x86/boot/bzImage
\ttouch System.map
generated/made.h:
\tmkdir -p generated; echo "#define MADE 1$$(sh scripts/made.sh)" > $@
$(objects): | generated/made.h
modules_prepare:
modules:
\techo module > $(M)/kbench.ko
"""
FRONTEND = """\
#include "cost.h"
#include "linked.h"
#include "made.h"
#include "../../sub/sub.h"
int figures[] = { COST, LINKED, MADE, SUB, FLAG, SLOW };
"""
FILES = {
    "vendor/flags.mk": "FLAGS = -DFLAG=1\n",
    "vendor/one.h": "#define LINKED 1\n",
    "vendor/two.h": "#define LINKED 2\n",
    "scripts/made.sh": "echo 1\n",
    "include/cost.h": "#define COST 1\n",
    "include/embed.h": '#define EMBED(f) __asm__(".data\\n.incbin \\"" f "\\"\\n");\n',
    "table.txt": "1\n",
    "net/ipv4/fib_frontend.c": FRONTEND,
    "net/ipv4/embeds.c": '#include "embed.h"\nEMBED("table.txt")\nEMBED("include/cost.h")\n',
    "net/ipv4/optional.c": '#if __has_include("optional.h")\nint optional = 1;\n#endif\n',
    "net/ipv4/a.c": "int renamed = 1;\n",
}


class History:
    def __init__(self, folder, rules):
        self.toy, self.makefile = Toy(folder / "linux"), MAKEFILE + rules
        self.top = self.toy.path
        self.sub = Toy(self.top / "sub")
        self.sub.commit({"sub.h": "#define SUB 1\n"})
        (self.top / "include/linked.h").symlink_to("../vendor/one.h")
        self.write(FILES | {"Makefile": self.makefile})

    def write(self, files):
        for name, text in files.items():
            (self.top / name).parent.mkdir(parents=True, exist_ok=True)
            (self.top / name).write_text(text)

    def toggle(self, name, text):
        if (self.top / name).exists():
            (self.top / name).unlink()
        else:
            self.write({name: text})

    def relink(self):
        link = self.top / "include/linked.h"
        other = "two" if "one" in str(link.readlink()) else "one"
        link.unlink()
        link.symlink_to(f"../vendor/{other}.h")

    def rename(self):
        old = next(path for name in "az" if (path := self.top / f"net/ipv4/{name}.c").exists())
        old.rename(old.with_stem("z" if old.stem == "a" else "a"))

    def changes(self, n):
        """`n` is small, so that earlier contents come back."""
        return [
            lambda: self.write({"include/cost.h": f"#define COST {n}\n"}),
            lambda: self.write({"vendor/one.h": f"#define LINKED {n}0\n"}),
            self.relink,
            lambda: self.write({"vendor/flags.mk": f"FLAGS = -DFLAG={n}\n"}),
            lambda: self.toggle("vendor/extra.mk", "FLAGS += -fcommon\n"),
            lambda: self.write({"table.txt": f"{n}\n"}),
            lambda: self.write({"scripts/made.sh": f"echo {n}\n"}),
            lambda: self.write({"Makefile": self.makefile.replace("MADE 1", f"MADE {n}")}),
            lambda: self.write({".config": f"CONFIG_SLOW=y\n# {n}\n"}),
            lambda: self.sub.commit({"sub.h": f"#define SUB {n}\n"}),
            self.rename,
            lambda: self.toggle("net/ipv4/cost.h", "#define COST 70\n"),
            lambda: self.toggle("first/linked.h", "#define LINKED 80\n"),
            lambda: self.toggle("include/optional.h", ""),
            lambda: self.write({"net/ipv4/fib_frontend.c": f"{FRONTEND}/* {n} */\n"}),
            lambda: self.write({"net/ipv4/other.c": "int other;\n" if n > 2 else "not C\n"}),
            lambda: self.write({f"Documentation/{n % 2}.rst": f"{n}\n"}),
        ]


def clean_build(sources, path):
    """With no part of kbench. None if it fails."""
    folder = shutil.copytree(sources, sources.with_suffix(".clean"), symlinks=True)
    (folder / "asked").write_text("CONFIG_NET=y\n")
    goals = "KCONFIG_ALLCONFIG=asked alldefconfig", "bzImage"
    command = " && ".join(f"make CC=gcc {each}" for each in goals)
    done = subprocess.run(command, shell=True, cwd=folder, env={"PATH": path}, capture_output=True)
    image = None if done.returncode else (folder / "arch/x86/boot/bzImage").read_bytes()
    shutil.rmtree(folder)
    return image


@pytest.fixture
def toolchains(tmp_path):
    """Values of PATH. The second has an assembler that adds a symbol."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/as").write_text(f'#!/bin/sh\nexec {shutil.which("as")} --defsym=x=1 "$@"\n')
    (tmp_path / "bin/as").chmod(0o755)
    return os.environ["PATH"], f"{tmp_path}/bin:{os.environ['PATH']}"


@pytest.mark.parametrize(("rules", "seed"), [("plain", 0), ("kbuild", 1), ("kbuild", 2)])
def test_each_kernel_is_that_of_a_clean_build(
    tmp_path, meters, monkeypatch, toolchains, rules, seed
):
    rng, history, commits = random.Random(seed), History(tmp_path, RULES[rules]), []
    kinds = range(len(history.changes(0)))
    for number, kind in enumerate([-1, *rng.sample(kinds, len(kinds))]):
        history.changes(rng.randint(2, 5))[kind]()
        commits.append(history.toy.commit({}))
        ignore = shutil.ignore_patterns(".git")
        shutil.copytree(history.top, tmp_path / str(number), symlinks=True, ignore=ignore)

    # Mostly to a neighbour, since a long jump hides a fault behind a change that cleans the tree.
    order, number = [], rng.randrange(len(commits))
    while len(order) < 24:
        order.append(number)
        others = [each for each in range(len(commits)) if each not in order] or range(len(commits))
        near = min(others, key=lambda each: (abs(each - number), rng.random()))
        number = near if rng.random() < 0.8 else rng.randrange(len(commits))

    settings = Settings(cache=tmp_path / "cache", repo=str(history.top))
    for step, number in enumerate(order):
        path = toolchains[rng.random() < 0.15]
        monkeypatch.setenv("PATH", path)
        bench = Bench(settings)
        try:
            image = bench.kernels.get(Target(commits[number])).image.read_bytes()
        except BuildError:
            image = None
        bench.release_kernels()
        assert image == clean_build(tmp_path / str(number), path), order[: step + 1]
        assert image or "not C" in (tmp_path / f"{number}/net/ipv4/other.c").read_text()
