"""Changes to a tree or to the host that no cache may hide."""

import os
import shutil
import subprocess
from contextlib import contextmanager

import pytest

from kbench.build.dependencies import rules
from tests.support.toy import FILES, KBUILD, MAKEFILE, Toy, cost

FRONTEND, OTHER = "net/ipv4/fib_frontend.c", "net/ipv4/other.c"


def program(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def figure(cli, *arguments):
    done = cli("run", *arguments, "--json")
    assert done.code == 0, done.err
    return done.json["measurements"][0]["median_ns"]


def comment(toy, text="note"):
    return toy.commit({FRONTEND: f"{(toy.path / FRONTEND).read_text()}/* {text} */\n"})


def assert_named(cli, toy, change):
    base = toy.commit({})
    slow = toy.commit(change)
    step = cli("ci", slow, "--base", base, "--json")
    assert (step.code, step.json["scenarios"][0]["delta_ns"]) == (1, 30)
    harmless = comment(toy)
    assert cli("ci", harmless, "--base", slow).code == 0
    culprits = cli("ci", harmless, "--base", base, "--json").json["culprits"]
    assert [(each["commit"], each["verified"]) for each in culprits] == [(slow, True)]


@contextmanager
def mounted(folder, *arguments):
    folder.mkdir()
    if subprocess.run(["mount", *arguments, folder], capture_output=True).returncode:
        pytest.skip("cannot mount that here")
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def generating(rule, first="|"):
    """A tree whose figure is in a header that this rule makes."""
    makefile = f"{KBUILD}include/made.h: {rule}\n$(objects): {first} include/made.h\n"
    return {"Makefile": makefile, "include/cost.h": '#include "made.h"\n'}


def define(ns):
    return f'#define COST "{ns}"'


def test_the_target_of_a_linked_header(cli, toy):
    (toy.path / "vendor").mkdir()
    toy.git("mv", "include/cost.h", "vendor/cost.h")
    (toy.path / "include/cost.h").symlink_to("../vendor/cost.h")
    assert_named(cli, toy, {"vendor/cost.h": '#define COST "130"\n'})


def test_a_file_that_a_macro_has_the_assembler_read(cli, toy):
    macro = '#define EMBED(f) __asm__(".data\\n.incbin \\"" f "\\"\\n")\n'
    source = '#include "embed.h"\nEMBED("Documentation/table.rst");\n'
    toy.commit({"include/embed.h": macro, FRONTEND: source, "Documentation/table.rst": "cost=100;"})
    assert_named(cli, toy, {"Documentation/table.rst": "cost=130;"})


def test_a_makefile_that_the_top_one_includes(cli, toy):
    makefile = "include vendor/flags.mk\n" + MAKEFILE.replace("-Iinclude", "-Iinclude $(FLAGS)")
    flags = "FLAGS = -DCOST='\"{}\"'\n".format
    toy.commit({"Makefile": makefile, "vendor/flags.mk": flags(100), "include/cost.h": ""})
    assert_named(cli, toy, {"vendor/flags.mk": flags(130)})


@pytest.mark.parametrize("name", [".config", "include/config/options"])
def test_a_tracked_file_that_the_config_step_writes(cli, toy, name):
    flag = f"""-DCOST='"$(if $(shell grep SLOW {name}),130,100)"'"""
    makefile = MAKEFILE.replace("-Iinclude", f"-Iinclude {flag}").replace(
        "\techo 6.1", "\tcp .config include/config/options\n\techo 6.1"
    )
    toy.commit({"Makefile": makefile, name: "CONFIG_SLOW=y\n", "include/cost.h": ""})
    assert [figure(cli, comment(toy, n)) for n in range(3)] == [100, 100, 100]


def test_attributes_that_change_what_git_writes(cli, toy):
    source = 'char id[] = "$Id$";\n' + FILES[FRONTEND]
    hook = "! grep -q 'Id:' net/ipv4/fib_frontend.c || sed -i s/=100/=130/ net/ipv4/fib_frontend.o"
    assert figure(cli, toy.commit({FRONTEND: source, "hook.sh": hook})) == 100
    assert figure(cli, toy.commit({".gitattributes": "*.c ident\n"})) == 130
    assert figure(cli, toy.commit({".gitattributes": "\n"})) == 100


def test_a_wrapper_of_the_compiler(cli, toy, tmp_path, monkeypatch):
    toy.commit({"include/cost.h": '#ifndef COST\n#define COST "100"\n#endif\n'})
    assert figure(cli, "main") == 100
    for ns in 130, 160:
        wrapper = program(tmp_path / "hard/gcc", f"""exec gcc -DCOST='"{ns}"' "$@\"""")
        assert figure(cli, "main", "--cc", wrapper) == ns
    program(wrapper, f'exec gcc $(cat {tmp_path}/flags) "$@"')
    for ns in 170, 180:
        (tmp_path / "flags").write_text(f'-DCOST="{ns}"')
        assert figure(cli, "main", "--cc", wrapper) == ns


def slower_assembler(folder):
    edit = 'for last; do :; done; [ ! -f "$last" ] || sed -i s/cost=100/cost=130/ "$last"'
    return program(folder / "as", f'{edit}\nexec {shutil.which("as")} "$@"')


def test_another_assembler_has_the_base_built_again(cli, toy, tmp_path, monkeypatch):
    assert figure(cli, "v1.0") == 100
    monkeypatch.setenv("PATH", f"{slower_assembler(tmp_path / 'bin').parent}:{os.environ['PATH']}")
    done = cli("ci", comment(toy), "--json")
    assert (done.code, done.json["scenarios"][0]["base_ns"]) == (0, 130)


def test_a_toolchain_that_changes_during_a_build_leaves_nothing(cli, toy, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    upgrade = slower_assembler(tmp_path / "new")
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    step = f"alldefconfig:\n\t[ ! -e {upgrade} ] || mv {upgrade} {tmp_path}/bin\n"
    commit = toy.commit({"Makefile": MAKEFILE.replace("alldefconfig:\n", step)})
    assert "the toolchain has changed" in cli("run", commit).error
    assert figure(cli, commit) == 130
    (tmp_path / "bin/as").unlink()
    assert figure(cli, commit) == 100


def test_a_header_of_the_host(cli, toy, tmp_path):
    header = tmp_path / "host.h"
    commit = toy.commit({"include/cost.h": f'#include "{header}"\n'})
    assert "host.h: No such file" in cli("run", commit).error
    for ns in 100, 1300:
        header.write_text(f'#define COST "{ns}"\n')
        os.utime(header, (1000, 1000))  # as a package leaves it
        assert figure(cli, commit) == ns


@pytest.fixture
def submodule(toy, tmp_path):
    """The source of the submodule `vendor`, which holds one of its own."""
    inner, outer = Toy(tmp_path / "inner"), Toy(tmp_path / "outer")
    inner.commit(cost(130))
    add = "-c", "protocol.file.allow=always", "submodule", "add", "-q", "--name", "named"
    outer.git(*add, str(inner.path), "inner")
    outer.commit({})
    toy.git(*add, str(outer.path), "vendor")
    toy.git("-c", "protocol.file.allow=always", "submodule", "update", "--init", "--recursive")
    toy.commit({}, tag="unused")
    toy.commit({"include/cost.h": '#include "../vendor/inner/include/cost.h"\n'})


def test_a_submodule_is_built_at_its_recorded_commit(cli, toy, submodule):
    (toy.path / "vendor/inner/include/cost.h").write_text("not committed")
    assert figure(cli, "main") == 130


def test_a_submodule_that_the_repository_lacks_accuses_nobody(cli, toy, submodule, tmp_path):
    toy.git("clone", "-q", ".", str(tmp_path / "clone"))
    assert figure(cli, "unused", "--repo", "clone", "--sandbox", "on") == 100
    assert figure(cli, "unused", "--repo", "clone") == 100
    done = cli("ci", "main", "--base", "v1.0", "--repo", "clone")
    assert done.code == 4 and "lacks the submodule vendor" in done.error
    assert "verified" not in done.out
    assert figure(cli, "main") == 130


def test_a_commit_that_is_too_large_for_the_disk_is_not_at_fault(cli, toy, tmp_path):
    with mounted(tmp_path / "cache", "-t", "tmpfs", "-o", "size=2500k", "none"):
        head = toy.commit({OTHER: "char big[3000000] = {1};\n"})
        done = cli("ci", head)
        assert done.code == 4 and "No space left" in done.err and "verified" not in done.out
        subprocess.run(["mount", "-o", "remount,size=64m", tmp_path / "cache"], check=True)
        assert cli("ci", head).code == 0


@pytest.mark.parametrize("kind", ["noatime", "btrfs"])
def test_a_file_that_is_read_without_a_trace(cli, toy, tmp_path, kind):
    """On btrfs, cat shares the file's blocks."""
    arguments = "-t", "tmpfs", "-o", "noatime", "none"
    if kind == "btrfs":
        arguments = "-o", "loop", tmp_path / "disk"
        subprocess.run("truncate -s 300M disk; mkfs.btrfs -q disk", shell=True, cwd=tmp_path)
    with mounted(tmp_path / "cache", *arguments):
        toy.commit(generating("shipped\n\tcat $< >$@"))
        for ns in 100, 130:
            assert figure(cli, toy.commit({"shipped": define(ns) + "\n" * 9000})) == ns


def test_an_empty_file_is_filled_and_emptied(cli, toy):
    toy.commit({"hook.sh": "[ ! -s extra ] || sed -i s/=100/=130/ net/ipv4/fib_frontend.o\n"})
    assert figure(cli, toy.commit({"extra": "x"})) == 130
    assert [figure(cli, toy.commit({"extra": text})) for text in ("", "y")] == [100, 130]


def test_a_target_that_a_failed_rule_began_is_not_taken_for_finished(cli, toy):
    files = generating("made.sh\n\tsh made.sh >$@")
    assert cli("run", toy.commit(files | {"made.sh": f"echo '{define(100)}'; false\n"})).code == 4


def test_a_tool_of_the_host_on_which_its_output_does_not_depend(cli, toy):
    tool = "scripts/tool: scripts/tool.c\n\t$(HOSTCC) -MMD -MF scripts/.tool.cmd $< -o $@"
    toy.commit(generating(f"| scripts/tool\n\tscripts/tool >$@\n{tool}"))
    for ns in 100, 130:
        text = define(ns).replace('"', '\\"')
        source = f'int puts(const char *);\nint main(void) {{ puts("{text}"); }}\n'
        assert figure(cli, toy.commit({"scripts/tool.c": source})) == ns


def test_a_generated_header_is_hidden_or_no_longer_made(cli, toy):
    makefile = KBUILD.replace("-Iinclude", "-Ifirst -Imade -Iinclude") + (
        f"include lists.mk\nmade/%.h:\n\tmkdir -p made; echo '{define(110)}' >$@\n"
        "$(objects): | $(generic-y)\n"
    )
    assert (
        figure(cli, toy.commit({"Makefile": makefile, "lists.mk": "generic-y = made/cost.h"}))
        == 110
    )
    assert figure(cli, toy.commit({"lists.mk": "generic-y ="})) == 100
    toy.git("rm", "-q", "include/cost.h")
    assert figure(cli, toy.commit({"lists.mk": "generic-y = made/cost.h"})) == 110
    assert figure(cli, toy.commit({"first/cost.h": define(130)})) == 130


@pytest.mark.parametrize("sandbox", ["auto", "off"])
def test_a_header_that_is_embedded_too_in_a_pull_request(cli, toy, sandbox):
    source = '__asm__(".data\\n.incbin \\"include/both.h\\"");\n'
    files = {FRONTEND: source, OTHER: '#include "both.h"\n', "include/both.h": "/* cost=100; */"}
    toy.commit(files | {"Makefile": KBUILD})
    toy.git("checkout", "-qb", "topic")
    toy.commit({"include/both.h": "/* cost=130; */"})
    done = cli("ci", "topic", "--base", "main", "--merge-base", "--sandbox", sandbox, "--json")
    assert done.json["scenarios"][0]["delta_ns"] == 30


def test_an_error_that_a_newer_header_of_the_host_mends(cli, toy, tmp_path):
    (header := tmp_path / "host.h").write_text("\n")
    commit = toy.commit({OTHER: f'#include "{header}"\nint other = NEW;\n'})
    assert "undeclared" in cli("run", commit).error
    header.write_text("#define NEW 1\n")
    assert figure(cli, commit) == 100


def test_an_edit_to_documentation_runs_no_make(cli, toy, tmp_path, meters):
    figure(cli, toy.commit({"hook.sh": f"echo >>{tmp_path}/links\n"}))
    figure(cli, toy.commit({"Documentation/notes.rst": "More\n"}))
    assert (tmp_path / "links").read_text() == "\n"
    figure(cli, toy.commit({"Documentation/new.rst": "New\n"}))
    assert len(meters["model"].booted) == 1


def test_variables_are_told_from_rules():
    old = "SUBLEVEL = 1\nobj-y := a.o \\\n\tb.o\nx.h: y\n\tFOO=1 gen >$@\n"
    same = old.replace("= 1", "= 2").replace("b.o", "c.o") + "ifdef A\n\tobj-$(A) += d.o\nendif\n"
    assert rules(old) == rules(same) != rules(old.replace("FOO=1", "FOO=2"))
