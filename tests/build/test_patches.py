import os
import subprocess
from pathlib import Path

import pytest

from kbench.build.job import BuildJob
from kbench.build.make import Make
from kbench.build.patches import Patches, fixes_digest
from kbench.build.recipe import Recipe
from kbench.core.errors import BuildError, UsageError
from kbench.source.repository import Repository
from kbench.system.settings import Settings, Variant

PERL = "sub f {{\n\tif (!{}) {{\n\t\t@val = compute_values($hz);\n\t}}\n}}\n"
GCC_H = """/* one header for each gcc */
#define __gcc_header(x) #x
#define _gcc_header(x) __gcc_header(linux/compiler-gcc##x.h)
#define gcc_header(x) _gcc_header(x)
#include gcc_header(__GNUC__)
"""
VDSO = """# link flags
VDSO_LDFLAGS_vdso.lds = {} -Wl,-soname=linux-vdso.so.1 \\
\t\t      \t-Wl,-z,max-page-size=4096 -Wl,-z,common-page-size=4096
VDSO_LDFLAGS_vdso32.lds = {} -Wl,-soname=linux-gate.so.1

"""
IDT = "i = 0\n\t.rept 32\n\tjmp {0}\n\ti = i + 1\n\t.endr\n\t.globl {0}\n{0}:\n"
CASES = "switch (type) {{\n{1}{0}case R_X86_64_PC32:\n\t\t/*\n\t\t */\n}}\n"
MAKE_CMD = "escsq = $1\nmake-cmd = {}\n\n"
POUND_FIXED = "$(call escsq,$(subst $(pound),$$(pound),$(subst $$,$$$$,$(cmd_$(1)))))"
POUND_FORMS = {
    "make-pound-1": r"$(subst \#,\\\#,$(subst $$,$$$$,$(call escsq,$(cmd_$(1)))))",
    "make-pound-2": r"$(subst \\,\\\\,$(subst \#,\\\#,$(subst $$,$$$$,$(call escsq,$(cmd_$(1))))))",
    "make-pound-3": r"$(call escsq,$(subst \#,\\\#,$(subst $$,$$$$,$(cmd_$(1)))))",
}
SECOND_CPU = """#include <unistd.h>
#define boot_init_stack_canary() asm volatile("notq %%fs:40" ::: "memory")
__attribute__((noipa)) void cpu_startup_entry(void) {{ _exit(0); }}
__attribute__((noipa)) void start_secondary(void) {{
\tboot_init_stack_canary();
\tcpu_startup_entry();{}
}}
int main(void) {{ start_secondary(); return 1; }}
"""
FLAGS = "KBUILD_CFLAGS := -Wall"

# For each shipped fix: a tree that needs it, and the files that differ in one that does not.
# A path that ends in * is executable.
TREES = {
    "execute-bits": (
        {"scripts/setlocalversion": "#!/bin/sh\n"},
        {"scripts/setlocalversion*": "#!/bin/sh\n"},
    ),
    "export-fib-lookup": (
        {
            "net/ipv4/fib_rules.c": "int fib_lookup(void) {}\n",
            "net/ipv4/fib_frontend.c": "\n#include <net/ip_fib.h>\n#include <net/rtnetlink.h>\n",
        },
        {"net/ipv4/fib_rules.c": "int fib_lookup(void) {}\nEXPORT_SYMBOL_GPL(fib_lookup);\n"},
    ),
    "timeconst-defined": (
        {"kernel/timeconst.pl": PERL.format("defined(@val)")},
        {"kernel/timeconst.pl": PERL.format("@val")},
    ),
    **{
        name: (
            {"scripts/Kbuild.include": MAKE_CMD.format(form)},
            {"scripts/Kbuild.include": MAKE_CMD.format(POUND_FIXED)},
        )
        for name, form in POUND_FORMS.items()
    },
    "compiler-header": (
        {"include/linux/compiler-gcc.h": GCC_H},
        {"include/linux/compiler-gcc.h": "#if GCC_VERSION >= 40300\n#endif\n"},
    ),
    "ilog2-nan": (
        {
            "include/linux/log2.h": (
                "\nextern __attribute__((const, noreturn))\nint ____ilog2_NaN(void);\n\n"
            )
        },
        {"include/linux/log2.h": "#define ilog2(n) ((n) < 2 ? 0 : 1)\n"},
    ),
    "vdso-m-option": (
        {"arch/x86/vdso/Makefile": VDSO.format("-m elf_x86_64", "-m elf_i386")},
        {"arch/x86/vdso/Makefile": VDSO.format("-m64", "-m32")},
    ),
    "gnu89": ({"Makefile": f"{FLAGS} -std=gnu89\n"}, {"Makefile": f"{FLAGS} -std=gnu11\n"}),
    "no-pie": ({"Makefile": f"{FLAGS}\n"}, {"Makefile": f"{FLAGS} -fno-PIE\n"}),
    "no-sse": (
        {"arch/x86/boot/compressed/Makefile": f"{FLAGS}\n"},
        {"arch/x86/boot/compressed/Makefile": f"{FLAGS} -mno-mmx -mno-sse\n"},
    ),
    "no-cf-protection": (
        {"Makefile": f"{FLAGS}\n", "arch/x86/Makefile": f"{FLAGS}\n"},
        {"arch/x86/Makefile": f"{FLAGS} -fcf-protection=none\n"},
    ),
    "common-force-order": (
        {"arch/x86/boot/compressed/pgtable_64.c": "unsigned long __force_order;\n"},
        {"arch/x86/boot/compressed/pgtable_64.c": "extern unsigned long __force_order;\n"},
    ),
    "common-yylloc": (
        {"scripts/dtc/dtc-lexer.l": "YYLTYPE yylloc;\n"},
        {"scripts/dtc/dtc-lexer.l": "extern YYLTYPE yylloc;\n"},
    ),
    "canary-tail-call": (
        {"arch/x86/kernel/smpboot.c": SECOND_CPU.format("")},
        {"arch/x86/kernel/smpboot.c": SECOND_CPU.format("prevent_tail_call_optimization();")},
    ),
    "module-plt32": (
        {"arch/x86/kernel/module.c": CASES.format("\t\t", "")},
        {"arch/x86/kernel/module.c": CASES.format("\t\t", "\t\tcase R_X86_64_PLT32:\n")},
    ),
    "relocs-plt32": (
        {"arch/x86/tools/relocs.c": "REL_TYPE(R_X86_64_PLT32)\n" + CASES.format("\t", "")},
        {"arch/x86/tools/relocs.c": CASES.format("\t", "\tcase R_X86_64_PLT32:\n")},
    ),
    "max-page-size": (
        {"arch/x86/Makefile": "LDFLAGS := -m elf_x86_64\n"},
        {"arch/x86/Makefile": "LDFLAGS += -z max-page-size=0x200000\n"},
    ),
    "absolute-jiffies": (
        {"arch/x86/kernel/vmlinux.lds.S": "#if A\n#else\n\t\tjiffies_64 = jiffies;\n#endif\n"},
        {"arch/x86/kernel/vmlinux.lds.S": "#if A\n#else\njiffies_64 = jiffies;\n#endif\n"},
    ),
    "early-idt-stride": (
        {"arch/x86/kernel/head_64.S": IDT.format("early_idt_handler")},
        {"arch/x86/kernel/head_64.S": IDT.format("early_idt_handler_common")},
    ),
    "no-objtool": (
        {"Makefile": "  objtool_target := tools/objtool\n", "arch/x86/Kconfig": "config X86\n"},
        {"arch/x86/Kconfig": "config X86\n\tselect HAVE_STATIC_CALL_INLINE\n"},
    ),
    "subcmd-werror": (
        {"tools/lib/subcmd/subcmd-util.h": "ret = realloc(ptr, 1);\n"},
        {"tools/lib/subcmd/subcmd-util.h": "ret = realloc(ptr, size);\n"},
    ),
}

CHANGE = "--- a/a.c\n+++ b/a.c\n@@ -1 +1 @@\n-old\n+new\n"


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    return Repository.create(tmp_path_factory.mktemp("trees") / "git")


def commit(repo, files):
    with repo.scratch_index(repo.git("mktree")) as env:
        for path, text in files.items():
            blob = repo.git("hash-object", "-w", "--stdin", data=text.encode())
            mode = "100755" if path.endswith("*") else "100644"
            entry = f"{mode},{blob},{path.removesuffix('*')}"
            repo.git("update-index", "--add", "--cacheinfo", entry, env=env)
        return repo.commit_tree(repo.git("write-tree", env=env), [], "a tree")


def only(name):
    patches = Patches()
    patches.fixes = [fix for fix in patches.fixes if fix.name == name]
    return patches


def names(patched):
    return [fix.name for fix in patched.fixes]


def patched_file(repo, name):
    """The text of the one file in the fix's fixture, once patched."""
    files = TREES[name][0]
    (path,) = files
    return repo.read(only(name).apply(repo, commit(repo, files)).tree, path)


def run(*argv, text=None, cwd=None):
    env = {"PATH": os.environ["PATH"]}
    return subprocess.run(
        argv, input=text, cwd=cwd, env=env, text=True, capture_output=True, check=True
    ).stdout


def user_folder(tmp_path, manifest=None, patch=CHANGE):
    (tmp_path / "mine.patch").write_text(patch)
    if manifest is not None:
        (tmp_path / "manifest.toml").write_text(f'[[fix]]\nname = "mine"\n{manifest}\n')
    patches = Patches([tmp_path])
    patches.fixes = patches.fixes[len(TREES) :]
    return patches


def test_every_shipped_fix_has_a_symptom_a_test_and_fixtures():
    fixes = Patches().fixes
    assert sorted(fix.name for fix in fixes) == sorted(TREES)
    assert all(fix.symptom and fix.needed for fix in fixes)


@pytest.mark.parametrize("name", TREES)
def test_a_fix_is_used_only_where_it_is_needed(repo, name):
    needy, difference = TREES[name]
    patches, old = only(name), commit(repo, needy)
    patched = patches.apply(repo, old)
    assert names(patched) == [name]
    (fix,) = patched.fixes
    assert bool(repo.changed_paths(old, patched.tree)) == bool(fix.patch or fix.executable)

    new = commit(repo, needy | difference)
    untouched = patches.apply(repo, new)
    assert names(untouched) == []
    assert repo.changed_paths(new, untouched.tree) == []


def test_a_tree_without_the_files_needs_nothing(repo):
    assert names(Patches().apply(repo, commit(repo, {"README": "\n"}))) == []


def test_only_scripts_get_their_execute_bit_back(repo):
    scripts = {"scripts/setlocalversion": "#!/bin/sh\n", "arch/x86/a b.pl": "#! /bin/perl\n"}
    others = {"scripts/a.c": "int a;\n", "Documentation/a.sh": "#!/bin/sh\n"}
    tree = only("execute-bits").apply(repo, commit(repo, scripts | others)).tree
    executable = {path for path, entry in repo.listing(tree).items() if entry[:6] == "100755"}
    assert executable == set(scripts)


def test_the_compiler_header_gives_any_gcc_the_features_of_the_last_gcc_4(repo, tmp_path):
    (tmp_path / "linux").mkdir()
    (tmp_path / "linux/compiler-gcc4.h").write_text(
        "#if __GNUC_MINOR__ >= 5\nall_of_them\n#endif\n"
    )
    source = patched_file(repo, "compiler-header")
    assert "all_of_them" in run("gcc", "-std=gnu89", "-E", f"-I{tmp_path}", "-", text=source)


def test_the_early_idt_handlers_keep_their_stride(repo, tmp_path):
    run("as", "-o", tmp_path / "a.o", text=patched_file(repo, "early-idt-stride"))
    assert int(run("nm", "-g", tmp_path / "a.o").split()[0], 16) == 32 * 5


def test_a_second_cpu_outlives_the_change_of_its_canary(tmp_path):
    (tmp_path / "smpboot.c").write_text(SECOND_CPU.format(""))
    makefile = "all:;gcc -O2 -fstack-protector-all $(CFLAGS_smpboot.o) smpboot.c && ./a.out\n"
    (fix,) = only("canary-tail-call").fixes
    run("make", "-f", "-", *fix.make, text=makefile, cwd=tmp_path)
    with pytest.raises(subprocess.CalledProcessError) as unfixed:
        run("make", "-f", "-", text=makefile, cwd=tmp_path)
    assert "stack smashing" in unfixed.value.stderr


@pytest.mark.parametrize("name", POUND_FORMS)
def test_a_saved_command_keeps_its_pound_sign(repo, name):
    makefile = patched_file(repo, name) + (
        "cmd_cc = cc -DSTR=\\#s\n$(eval saved := $(call make-cmd,cc))\n$(info $(saved))\nall:;@:\n"
    )
    assert run("make", "-f", "-", text=makefile) == "cc -DSTR=#s\n"


def test_an_optional_flag_goes_only_to_a_compiler_that_knows_it(repo, tmp_path):
    fixes = user_folder(tmp_path, 'optional_cflags = ["-fno-such-thing", "-fno-common"]').fixes
    tree = tmp_path / "linux"
    tree.mkdir()
    (tree / "Makefile").write_text("all:;@echo $(CC)\n")
    recipe = Recipe(Settings(cache=tmp_path / "cache"), Variant(), "x86_64", align=False)
    make = Make(recipe, BuildJob(repo, "", "", "", tuple(fixes), {}, {}), tmp_path)
    make("a tree")
    assert make.log.read_text() == "ccache gcc -fno-common\n"


def test_a_bare_patch_is_used_where_it_applies(repo, tmp_path):
    patches = user_folder(tmp_path)
    patched = patches.apply(repo, commit(repo, {"a.c": "old\n"}))
    assert (names(patched), repo.read(patched.tree, "a.c")) == (["mine"], "new\n")
    assert names(patches.apply(repo, commit(repo, {"a.c": "other\n"}))) == []


def test_a_needed_patch_that_does_not_apply_fails_the_commit(repo, tmp_path):
    patches = user_folder(tmp_path, 'patch = "mine.patch"\nneeded = [{ file = "a.c" }]')
    with pytest.raises(BuildError, match="the fix mine is needed, but its patch does not apply"):
        patches.apply(repo, commit(repo, {"a.c": "other\n"}))


def test_a_fix_can_ask_for_a_file_to_be_absent(repo, tmp_path):
    patches = user_folder(tmp_path, 'needed = [{ file = "a.c", absent = true }]')
    assert names(patches.apply(repo, commit(repo, {"b.c": "\n"}))) == ["mine"]
    assert names(patches.apply(repo, commit(repo, {"a.c": "\n"}))) == []


def test_a_file_that_is_no_patch_is_the_users_error(repo, tmp_path):
    with pytest.raises(UsageError, match="cannot use the patch"):
        user_folder(tmp_path, patch="hello\n").apply(repo, commit(repo, {"a.c": "old\n"}))


@pytest.mark.parametrize(
    ("manifest", "complaint"),
    [
        ("= 1", "manifest.toml"),
        ('cflag = ["-g"]', "unknown field `cflag`"),
        ('patch = "gone.patch"', "gone.patch of mine is missing"),
        ('needed = [{ file = "a.c", has = "(" }]', "bad regular expression"),
    ],
)
def test_a_bad_manifest_is_refused(tmp_path, manifest, complaint):
    with pytest.raises(UsageError, match=complaint):
        user_folder(tmp_path, manifest)


def test_a_folder_without_fixes_is_refused(tmp_path):
    with pytest.raises(UsageError, match="no such folder"):
        Patches([Path(tmp_path, "gone")])
    with pytest.raises(UsageError, match="no manifest"):
        Patches([tmp_path])


def test_a_kernel_is_keyed_by_what_its_fixes_do_and_not_by_their_prose(tmp_path):
    def key(more="", patch=CHANGE):
        return fixes_digest(user_folder(tmp_path, f'patch = "mine.patch"\n{more}', patch).fixes)

    assert key() == key('symptom = "reworded"')
    assert len({key(), key('cflags = ["-g"]'), key(patch=CHANGE.replace("new", "newer"))}) == 3
