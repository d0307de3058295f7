import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.toy import FILES, MAKEFILE, cost


def figure(done):
    assert done.code == 0, done.err
    return done.json["measurements"][0]["median_ns"]


@pytest.mark.parametrize(
    ("files", "builds"),
    [
        ({"Documentation/notes.rst": "More\n"}, 0),
        ({"drivers/unused.c": "does not compile"}, 0),
        ({"drivers/Makefile": "obj-y += x.o\n"}, 0),
        ({"net/ipv4/other.c": "int another;\n"}, 1),
        (cost(101), 1),
        ({"Makefile": MAKEFILE + "# note\n"}, 1),
        ({"lost": "CONFIG_NONE\n"}, 1),
        ({"Documentation/new.rst": "New\n"}, 0),
        ({"net/ipv4/cost.h": '#define COST "100"\n'}, 1),  # shadows include/cost.h
    ],
)
def test_only_a_change_of_inputs_builds(cli, toy, files, builds):
    cli("run", "v1.0")
    assert cli("compare", "v1.0", toy.commit(files), "--json").json["builds"] == builds


def test_a_new_header_that_hides_an_old_one_is_compiled_in(cli, toy):
    hiding = toy.commit({"net/ipv4/cost.h": '#define COST "130"\n'})
    done = cli("compare", "v1.0", hiding, "--json")
    assert [done.json["scenarios"][0][key] for key in ("base_ns", "head_ns")] == [100, 130]


def test_ccache_gives_no_object_from_before_a_header_was_hidden(cli, toy):
    source = "net/ipv4/fib_frontend.c"
    cli("run", "v1.0")
    cli("run", toy.commit({source: FILES[source] + "int more;\n"}))
    cli("run", toy.commit({"net/ipv4/cost.h": '#define COST "130"\n'}))
    assert figure(cli("run", toy.commit({source: FILES[source]}), "--json")) == 130


@pytest.mark.parametrize(
    ("source", "text"),
    [("piggy.S", '.incbin "payload"\n'), ("piggy.c", 'asm(".incbin \\"payload\\"");\n')],
)
def test_ccache_gives_no_image_with_another_kernel_in_it(cli, toy, source, text):
    """Linux packs itself into its image like this."""
    packing = (
        "cp net/ipv4/fib_frontend.o payload\n"
        f"\t$(CC) -MD -MF piggy.d -c {source} -o piggy.o\n\tcat piggy.o"
    )
    base = toy.commit({"Makefile": MAKEFILE.replace("cat $(objects)", packing), source: text})
    done = cli("compare", base, toy.commit(cost(130)), "--json")
    assert [done.json["scenarios"][0][key] for key in ("base_ns", "head_ns")] == [100, 130]


def test_a_source_may_change_its_language(cli, toy):
    rule = "%.o: %.S\n\t$(CC) -c $< -o $@\n"
    cli("run", toy.commit({"Makefile": MAKEFILE + rule}))
    toy.git("rm", "-q", "net/ipv4/other.c")
    assert figure(cli("run", toy.commit({"net/ipv4/other.S": "nop\n"}), "--json")) == 100


def test_equal_kernels_share_one_boot(cli, toy, meters):
    commit = toy.commit({"net/ipv4/other.c": "int other; /* note */\n"})
    assert cli("compare", "v1.0", commit, "--json").json["builds"] == 2
    assert len(meters["model"].booted) == 1


def test_a_compile_error_is_shown_and_remembered(cli, toy, tmp_path):
    commit = toy.commit({"net/ipv4/other.c": "int other = ;\n"})
    first, second = cli("run", commit), cli("run", commit)
    assert first.code == second.code == 4
    assert "does not build: net/ipv4/other.c:1" in first.error
    assert second.error == first.error
    assert "building" not in second.err
    assert figure(cli("run", "v1.0", "--json")) == 100


def test_a_lost_option_is_an_error(cli, toy):
    done = cli("run", toy.commit({"lost": "CONFIG_IPV6_SUBTREES\n"}))
    assert done.code == 4
    assert "CONFIG_IPV6_SUBTREES=y was asked for" in done.error


def test_an_option_that_the_tree_lacks_is_not_lost(cli, toy):
    assert figure(cli("run", toy.commit({"lost": "CONFIG_NET_CORE\n"}), "--json")) == 100


def test_a_users_config_reports_what_was_forced(cli, tmp_path):
    (tmp_path / "my.config").write_text("CONFIG_IPV6=m\nCONFIG_MODULE_SIG=y\nCONFIG_NET=y\n")
    (measurement,) = cli("run", "v1.0", "--config", "my.config", "--json").json["measurements"]
    forced = measurement["kernel"]["forced"]
    assert {"IPV6: m -> y", "MODULE_SIG: y -> n"} <= set(forced)
    assert not [line for line in forced if line.startswith("NET:")]


def test_the_build_sees_no_secret(cli, toy, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "secret")
    assert cli("run", toy.commit({"hook.sh": 'test -z "$GITHUB_TOKEN"'})).code == 0


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("sh -c 'kill -KILL $$'", "killed"),
        ("kill -KILL $PPID", "killed"),
        ("cat Makefile > /dev/full", "disk is full"),
    ],
)
def test_a_fault_of_the_host_is_not_held_against_the_commit(cli, toy, tmp_path, fault, cause):
    (tmp_path / "faulty").touch()
    commit = toy.commit({"hook.sh": f"if [ -e {tmp_path}/faulty ]; then {fault}; fi\n"})
    done = cli("run", commit)
    assert done.code == 4
    assert cause in done.error
    (tmp_path / "faulty").unlink()
    assert figure(cli("run", commit, "--json")) == 100


def test_an_object_cut_off_by_a_kill_is_not_linked(cli, toy, tmp_path):
    cli("run", "v1.0")
    (tmp_path / "faulty").touch()
    fault = "echo 'cost=999;' > net/ipv4/fib_frontend.o; kill -KILL $PPID"
    commit = toy.commit({"hook.sh": f"if rm {tmp_path}/faulty; then {fault}; fi\n", **cost(120)})
    assert cli("run", commit).code == 4
    assert figure(cli("run", commit, "--json")) == 120


@pytest.mark.parametrize(
    "pattern", ["kernels/*/image", "kernels/*/entry.json", "commits/*/*", "trees/*/index"]
)
def test_a_damaged_cache_is_mended(cli, toy, tmp_path, pattern):
    cli("run", "v1.0")
    damaged = [*(tmp_path / "cache").glob(pattern), *(tmp_path / "cache").glob("readings/*")]
    assert len(damaged) > 1
    for path in damaged:
        path.write_bytes(b"cost=999;\xff")
    done = cli("compare", "v1.0", toy.commit(cost(130)), "--results", "other", "--json")
    assert [done.json["scenarios"][0][key] for key in ("base_ns", "head_ns")] == [100, 130]


def test_a_cache_path_may_hold_spaces(cli, tmp_path):
    options = ("--cache", tmp_path / "my cache", "--json")
    assert figure(cli("run", "v1.0", *options)) == 100
    assert cli("cache", "clean", *options).json["freed_bytes"] > 0


def test_two_builders_take_turns_in_one_tree(toy, meters, tmp_path):
    from kbench.measure.bench import Bench
    from kbench.measure.targets import Target
    from kbench.system.settings import Settings

    settings = Settings(cache=tmp_path / "cache", repo=str(toy.path))
    commits = {ns: toy.commit(cost(ns)) for ns in (110, 120, 130, 140)}
    with ThreadPoolExecutor(4) as threads:
        kernels = threads.map(lambda c: Bench(settings).kernels.get(Target(c)), commits.values())
    for ns, kernel in zip(commits, kernels, strict=True):
        assert f"cost={ns};".encode() in kernel.image.read_bytes()


@pytest.mark.skipif(os.geteuid() != 0, reason="mounting a small disk needs root")
def test_a_full_disk_is_named_and_survived(cli, toy, tmp_path):
    disk = tmp_path / "cache"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "none", disk]).returncode:
        pytest.skip("cannot mount a tmpfs here")
    try:
        cli("run", "v1.0")
        commit = toy.commit({"hook.sh": "head -c 5M /dev/zero > big", **cost(120)})
        done = cli("run", commit)
        assert done.code == 4
        assert "No space left" in done.error
        subprocess.run(["mount", "-o", "remount,size=64m", disk], check=True)
        assert figure(cli("run", commit, "--json")) == 120
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def lose(toy, path):
    blob = toy.git("rev-parse", f"HEAD:{path}")
    (toy.path / ".git/objects" / blob[:2] / blob[2:]).unlink()


def test_a_repository_may_lack_a_file_that_the_build_never_reads(cli, toy):
    notes = toy.commit({"Documentation/notes.rst": "More\n"})
    typo = toy.commit({"net/ipv4/other.c": "int other = ;\n"})
    lose(toy, "drivers/unused.c")
    done = cli("run", "v1.0", "--json")
    assert figure(done) == 100
    assert "lacks the file drivers/unused.c" in done.err
    assert cli("compare", "v1.0", notes, "--json").json["builds"] == 0
    assert list(cli("sweep", "v1.0", typo, "--json").json["failures"]) == [typo]


@pytest.mark.parametrize("path", ["net/ipv4/other.c", "net/ipv4/cost.h"])
def test_a_lacking_input_is_not_held_against_the_commit(cli, toy, path):
    commit = toy.commit({"net/ipv4/cost.h": '#define COST "130"\n'})  # shadows include/cost.h
    cli("run", "v1.0")
    lose(toy, path)
    done = cli("run", commit)
    assert done.code == 4
    assert f"lacks the file {path}" in done.error
    toy.git("hash-object", "-w", path)
    assert figure(cli("run", commit, "--json")) == 130
