import shutil

import pytest

from kbench.build.diagnosis import explain
from kbench.core.errors import BuildError, HostError

STOP = "\nmake: *** [Makefile:900: net] Error 2\n"
BROKEN = "net/a.c:3:1: error: expected ';' before '}' token"


@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        ("Can't use 'defined(@array)' at kernel/timeconst.pl line 9.", "63a3f603413f"),
        ("a.h:9:1: fatal error: linux/compiler-gcc14.h: No such file or directory", "cb984d101b30"),
        ("cc1: error: code model kernel does not support PIC mode", "-fno-PIE"),
        ("a.c:(.text+0x1): undefined reference to `____ilog2_NaN'", "474c90156c8d"),
        ("ld: a.o:(.bss+0x0): multiple definition of `__force_order'", "-fcommon"),
        ("gcc: error: unrecognized command-line option '-m'", "de2a8cf98ecd"),
        ("Unsupported relocation type: R_X86_64_PLT32 (4)", "b21ebf2fb4cd"),
        ("a.c:1:1: error: '-mindirect-branch' and '-fcf-protection' are not compatible", "=none"),
        ("a.h:1:9: error: cannot use keyword 'false' as enumeration constant", "ee2ab467bddf"),
        ("a.S: Error: .size expression for f does not evaluate to a constant", "CONFIG_XEN"),
        ("drivers/acpi/osl.c:1:1: error: a causes a section type conflict with b", "CONFIG_ACPI"),
        ("a.o: warning: objtool: missing symbol table", "1d489151e9f9"),
        ("a.h:5:2: error: pointer may be used after 'realloc' [-Werror=use-after-free]", "52a9dab"),
        ("a.c:1:1: error: passing argument 1 aliases argument 4 [-Werror=restrict]", "ad343a98"),
        ("/bin/sh: 1: scripts/mkcompile_h: Permission denied", "execute bit"),
    ],
)
def test_a_known_failure_is_named_with_its_remedy(line, remedy):
    error = explain(line + STOP, "v1")
    known = [text for text in str(error).splitlines() if text.startswith("known failure: ")]
    assert isinstance(error, BuildError)
    assert len(known) == 1
    assert remedy in known[0]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("as: fatal error: cannot write a.o: No space left on device", "the disk is full"),
        ("cc1: out of memory allocating 65536 bytes", "--jobs"),
        ("gcc: fatal error: Killed signal terminated program cc1", "killed"),
    ],
)
def test_the_hosts_fault_is_not_the_commits(line, cause):
    error = explain(f"  CC      a.o\n{line}{STOP}", "v1")
    first, second = str(error).splitlines()
    assert isinstance(error, HostError)
    assert cause in first
    assert second == line


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("elf.h:10:10: fatal error: gelf.h: No such file or directory", "libelf-dev"),
        ("/bin/sh: 1: bison: not found", "is missing (bison)"),
        ("/usr/bin/env: 'bison': No such file or directory", "is missing (bison)"),
    ],
)
def test_what_is_said_to_be_missing_is_looked_for(line, cause, tmp_path, monkeypatch):
    (tmp_path / "gcc").symlink_to(shutil.which("true"))
    (tmp_path / "bison").symlink_to(shutil.which("true"))
    bare = tmp_path / "bare"
    bare.mkdir()
    (bare / "gcc").symlink_to(shutil.which("false"))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert isinstance(explain(line + STOP, "v1"), BuildError)
    monkeypatch.setenv("PATH", str(bare))
    error = explain(line + STOP, "v1")
    assert isinstance(error, HostError) and cause in str(error)


def test_warnings_and_the_source_that_they_quote_are_not_causes():
    log = [
        "  CC      arch/x86/boot/compressed/error.o",
        "a.c: In function 'error':",
        "a.c:7:6: warning: unused variable 'error' [-Wunused-variable]",
        '    7 |  int error = printk("Killed process: out of memory");',
        "      |      ^~~~~",
        "a.c:2:5: note: 'error' was declared here",
        "log2.h:22:1: warning: ignoring attribute 'noreturn' of '____ilog2_NaN'",
        BROKEN,
    ]
    error = explain("\n".join(log) + STOP, "v1")
    assert isinstance(error, BuildError)
    assert str(error).splitlines() == [f"v1 does not build: {BROKEN}", STOP.strip()]


def test_without_an_error_line_the_end_of_the_log_is_shown():
    assert str(explain("one\ntwo\n", "v1")) == "v1 does not build: one\ntwo"
    assert "without a word" in str(explain("", "v1"))


def test_a_flood_of_errors_is_cut_short():
    assert len(str(explain(f"{BROKEN}{'x' * 5000}\n" * 1000, "v1"))) < 2000
