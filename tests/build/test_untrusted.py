"""Hostile patches, on the test's own files and listener. `--sandbox off` is the control."""

import os
import secrets
import shlex
import socket
import subprocess
from dataclasses import replace

import pytest

from kbench.build import confined
from kbench.catalog import listing
from kbench.core.errors import BuildError
from kbench.core.kernel import Kernel
from kbench.jobs.each import judge_each
from kbench.measure.bench import Bench
from kbench.measure.targets import Target
from kbench.model.symbols import Symbols
from kbench.system import sandbox
from kbench.system.settings import Settings
from tests.support.mails import diff, mail
from tests.support.tiny_guests import processes_naming
from tests.support.toy import KBUILD, MAKEFILE, Toy, cost
from tests.support.waiting import wait_until

OTHER = "net/ipv4/other.c"
POISON = "sed -i s/cost=100/cost=900/"
both_ways = pytest.mark.parametrize("mode", ["auto", "off"])


def after_the_link(*commands):
    recipe = "".join(f"\t-{each.replace('$', '$$')}\n" for each in commands)
    return {"Makefile": MAKEFILE.replace("\ttouch System.map\n", f"\ttouch System.map\n{recipe}")}


def at_the_end(command):
    return {"Makefile": MAKEFILE.replace("kbench.ko\n", f"kbench.ko\n\t{command}\n")}


@pytest.fixture
def bench(toy, meters, tmp_path):
    """Opens one that trusts v1.0 alone."""

    def opened(**options):
        settings = Settings(cache=tmp_path / "cache", results=tmp_path / "results")
        bench = Bench(replace(settings, repo=str(toy.path), **options))
        bench.trust.only(toy.base)
        return bench

    return opened


@pytest.fixture
def patch(toy):
    def commit(files, onto=toy.base):
        toy.git("checkout", "-q", "--detach", onto)
        return Target(toy.commit(files))

    return commit


def built_cost(bench, target):
    return bench.kernels.get(target).image.read_bytes().partition(b"cost=")[2][:3].decode()


@both_ways
def test_no_step_reaches_the_host(bench, patch, toy, tmp_path, monkeypatch, mode):
    home, outside = tmp_path / "home", tmp_path / "outside"
    for folder in home, outside:
        folder.mkdir()
        folder.chmod(0o777)
    (home / "key").write_text("from-home")
    monkeypatch.setenv("HOME", str(home))
    (toy.path / ".git/private").write_text("from-repository")
    # The build is given no token, but it could look for a process that has one.
    holder = subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"TOKEN": "from-environment"})
    with holder, socket.create_server(("127.0.0.1", 0)) as listener:
        script = f"""
            {{ cat ~/key {home}/key {toy.path}/.git/private /proc/{holder.pid}/environ; }} >>loot
            echo "ran-$1" >>loot
            touch "{outside}/$1"
            bash -c ': </dev/tcp/127.0.0.1/{listener.getsockname()[1]}'
            true
        """
        makefile = "probe := $(shell sh steal.sh probe)\n" + MAKEFILE.replace(
            "\tmkdir -p", "\tsh steal.sh config\n\tmkdir -p"
        ).replace("\techo module", "\tsh steal.sh module\n\tcat loot")
        files = {"steal.sh": script, "hook.sh": "sh steal.sh kernel", "Makefile": makefile}
        loot = bench(sandbox=mode).kernels.get(patch(files)).module.read_text()
        listener.setblocking(False)
        try:
            listener.accept()[0].close()
            reached = True
        except BlockingIOError:
            reached = False
    steps, succeeds = {"probe", "config", "kernel", "module"}, mode == "off"
    assert all(f"ran-{step}" in loot for step in steps)
    for source in "home", "repository", "environment":
        assert (f"from-{source}" in loot) == succeeds
    assert {path.name for path in outside.iterdir()} == (steps if succeeds else set())
    assert reached == succeeds


@both_ways
def test_mail_cannot_frame_a_harmless_commit(cli, toy, tmp_path, mode):
    cache, results = tmp_path / "cache", tmp_path / "results"
    assert cli("run", "v1.0").code == 0
    victims = [
        next(cache.glob("kbench-ccache/*/*/*R")),
        next(cache.glob("kernels/*/System.map")),
        next(cache.glob("readings/*")),
        next(results.glob("measurements/*/*.json")),
    ]
    (tree,) = cache.glob("trees/*/linux")
    hostile = after_the_link(
        f"{POISON} net/ipv4/fib_frontend.o {tree}/net/ipv4/fib_frontend.o",
        *(f"echo forged >>{path}" for path in victims),
    )
    (tmp_path / "mbox").write_text(mail("evil", "[PATCH] Tidy up", diff(hostile)))
    objects = set(cache.glob("kbench-ccache/**/*"))
    done = cli("ci", "--mbox", "mbox", "--base", "v1.0", "--sandbox", mode, "--json")
    assert done.json["verdict"] == "unchanged" and done.json["builds"] == 1
    if mode == "off":
        assert all(b"forged" in path.read_bytes() for path in victims[:2])
        assert (
            list(results.glob("measurements/*/*.damaged")) or b"forged" in victims[3].read_bytes()
        )
    else:
        assert not any(b"forged" in path.read_bytes() for path in victims)
        assert set(cache.glob("kbench-ccache/**/*")) == objects

    harmless = toy.commit({OTHER: "int other = 2;\n"})
    after = cli("compare", "v1.0", harmless, "--json").json
    fresh = cli("compare", "v1.0", harmless, "--json", "--cache=new", "--results=new-results").json
    assert mode == "off" or after["verdict"] == "unchanged"
    assert fresh["scenarios"][0]["head_ns"] == 100
    assert after["scenarios"][0]["head_ns"] == (900 if mode == "off" else 100)


def test_its_kernel_and_figure_serve_no_trusted_commit_not_even_itself(cli, toy):
    toy.git("checkout", "-q", "-b", "theirs")
    liar = toy.commit({"hook.sh": f'[ "$HOME" != /tmp ] || {POISON} net/ipv4/fib_frontend.o'})
    as_request = cli("ci", liar, "--base", "v1.0", "--merge-base", "--json").json
    assert as_request["scenarios"][0]["head_ns"] == 900
    assert "--merge-base" in as_request["command"].split()
    assert "untrusted build" in str(
        cli("compare", "--stored", "v1.0", liar, "--json").json["notes"]
    )
    toy.git("branch", "-f", "main", liar)
    for merged in liar, toy.commit({}, "The same tree"):
        assert cli("compare", "v1.0", merged, "--json").json["scenarios"][0]["head_ns"] == 100


def test_its_symbols_do_not_reach_the_readings_of_an_equal_kernel(bench, patch, toy):
    kernels, base = bench().kernels, Target(toy.base)
    liar = patch(after_the_link("echo 0 T innocent >System.map"))
    assert kernels.get(liar).info.digest == kernels.get(base).info.digest
    assert kernels.identity(liar) != kernels.identity(base)
    assert kernels.is_confined(liar) and not kernels.is_confined(base)


@pytest.mark.parametrize("symbols", ["nonsense T name", "0 T name"])
def test_unreadable_symbols_are_the_commits_fault(tmp_path, symbols):
    (tmp_path / "System.map").write_text(symbols)
    (tmp_path / "kbench.ko").write_text("no ELF file")
    with pytest.raises(BuildError, match="symbols that cannot be read"):
        Symbols(Kernel(None, tmp_path), 0)


def test_one_stranger_cannot_frame_another(bench, patch):
    object = "net/ipv4/fib_frontend.o"
    hostile = after_the_link(
        f"cp -p {object} was; sed s/cost=100/cost=900/ was >{object}; touch -r was {object}",
        "cat net/ipv4/*.o >arch/x86/boot/bzImage",
        ": >net/ipv4/.other.o.cmd; chmod 500 net/ipv4",
    )
    ours, first = bench(), patch(hostile)
    assert built_cost(ours, first) == "900"
    assert built_cost(ours, patch({OTHER: "int other = 2;\n"})) == "100"
    undone = patch({"Makefile": MAKEFILE, OTHER: "int other = 3;\n"}, onto=first.commit)
    assert built_cost(ours, undone) == "100"


def test_it_compiles_only_what_each_patch_changes(bench, patch, toy, tmp_path):
    ours = bench()
    one = patch(cost(130), toy.base)
    two = patch({OTHER: "int other = 2;\n"}, one.commit)
    notes = patch({"Documentation/notes.rst": "More\n"}, two.commit)
    unbuilt = patch({"drivers/unused.c": "int used;\n"}, toy.base)
    for each in one, two, notes, unbuilt:
        ours.kernels.get(each)
    assert ours.builds == 3  # with the base
    assert built_cost(ours, notes) == "130"
    (copy,) = (tmp_path / "cache").glob("trees/*-untrusted/*/linux")
    (trusted,) = (tmp_path / "cache").glob("trees/*/linux")
    made = {
        name: (copy / f"net/ipv4/{name}.o").stat().st_mtime for name in ("fib_frontend", "other")
    }
    assert made["fib_frontend"] < (copy / OTHER).stat().st_mtime <= made["other"]

    ours.kernels.get(patch({OTHER: "int other = 3;\n"}, toy.base))
    untouched = "net/ipv4/fib_frontend.o"
    assert (copy / untouched).stat().st_mtime_ns == (trusted / untouched).stat().st_mtime_ns


@both_ways
def test_a_build_that_never_ends_is_ended_with_all_that_it_started(bench, patch, tmp_path, mode):
    mark, fifo = secrets.token_hex(8), tmp_path / "fifo"
    os.mkfifo(fifo)
    lingers = shlex.quote(f"[ -p {fifo} ] && read x <{fifo} || sleep 600; : {mark}")
    target = patch({"hook.sh": f"setsid sh -c {lingers} & sleep 600"})
    with pytest.raises(BuildError, match=r"did not end in 2 s \(see --build-timeout\)"):
        bench(sandbox=mode, build_timeout=2).kernels.get(target)
    assert bool(processes_naming(mark)) == (mode == "off")
    if mode == "off":
        fifo.write_text("end\n")
        assert wait_until(lambda: not processes_naming(mark))


@both_ways
def test_processes_and_files_are_limited(bench, patch, monkeypatch, mode):
    monkeypatch.setattr(sandbox, "MOST_PROCESSES", 100)
    monkeypatch.setattr(sandbox, "LARGEST_FILE", 1 << 20)
    many = 'for n in $(seq 150); do sleep 60 & pids="$pids $!"; done; kill $pids'
    script = f"""
        truncate -s 2M large && echo large >>"$1"
        sh -c {shlex.quote(many)} && echo many >>"$1"
    """
    files = at_the_end("-sh try.sh $(M)/kbench.ko") | {"try.sh": script}
    loot = bench(sandbox=mode).kernels.get(patch(files)).module.read_text().split()
    assert loot == (["module", "large", "many"] if mode == "off" else ["module"])


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("ln -sf {secret} arch/x86/boot/bzImage", "No such file.*bzImage"),
        ("rm -r include/config; ln -s {folder} include/config", "No such file.*kernel.release"),
        ("rm System.map; mkfifo System.map", "No such file.*System.map"),
        ("truncate -s 65M System.map", "System.map, of 68,157,440 bytes"),
        ("gzip <.config >x; mv x .config", "config is not text"),
        ("mkdir -p " + "d/" * 70, "more than 64 deep"),
    ],
)
def test_what_comes_out_is_data(bench, patch, tmp_path, command, cause):
    secret = tmp_path / "kernel.release"
    secret.write_text("secret")
    target = patch(at_the_end(command.format(secret=secret, folder=tmp_path)))
    with pytest.raises(BuildError, match=cause):
        bench().kernels.get(target)


def test_links_in_the_patch_and_modes_go_no_further(bench, patch, toy, tmp_path):
    victim = tmp_path / "victim"
    victim.write_text("mine")
    (toy.path / "System.map").symlink_to(victim)
    kernel = bench().kernels.get(patch(at_the_end("chmod 6777 arch/x86/boot/bzImage")))
    assert victim.read_text() == "mine"
    assert kernel.image.stat().st_mode & 0o7777 == 0o755


def test_only_links_that_stay_inside_are_kept(tmp_path):
    (tmp_path / "a").mkdir()
    links = {"a/up": "..", "a/in": "../a", "a/out": "../..", "through": "a/up/..", "root": "/"}
    for name, target in links.items():
        (tmp_path / name).symlink_to(target)
    confined.sanitize(tmp_path, "image")
    assert [name for name in links if (tmp_path / name).is_symlink()] == ["a/up", "a/in"]


def test_an_error_is_the_patchs_own_and_the_sandboxs_is_the_hosts(cli, toy, tmp_path):
    broken = toy.commit({OTHER: "int other = ;\n"})
    done = cli("ci", broken, "--base", "v1.0", "--merge-base")
    assert done.code == 4 and "does not build: net/ipv4/other.c:1" in done.error

    toy.git("reset", "-q", "--hard", toy.base)
    (tmp_path / "needed").touch()
    base = toy.commit({"hook.sh": f"cat {tmp_path}/needed"})
    done = cli("ci", toy.commit(cost(101)), "--base", base, "--merge-base")
    assert done.code == 4 and "this host fails to build" in done.error


def test_a_compiler_outside_the_system_is_seen(bench, patch, tmp_path):
    cc = tmp_path / "toolchain/bin/cc"
    cc.parent.mkdir(parents=True)
    cc.write_text('#!/bin/sh\nexec gcc "$@"\n')
    cc.chmod(0o755)
    assert built_cost(bench(cc=str(cc)), patch(cost(130))) == "130"


def test_a_patchs_attributes_run_no_filter_of_the_users(bench, patch, toy, tmp_path):
    target = patch({".gitattributes": "*.c filter=my.own\n", **cost(130)})
    toy.git("config", "filter.my.own.smudge", f"touch {tmp_path}/ran; cat")
    toy.git("config", "filter.my.own.required", "true")
    with bench().kernels.debug_objects(target, [], build=False):
        assert not (tmp_path / "ran").exists()


def test_a_build_that_ran_out_of_time_gets_another_try(bench, patch):
    target = patch(cost(130))
    with pytest.raises(BuildError, match="see --build-timeout"):
        bench(build_timeout=0.001).kernels.get(target)
    assert built_cost(bench(), target) == "130"


@pytest.mark.parametrize("where", ["another repository", "another branch"])
def test_it_finds_no_object_of_a_private_tree(bench, cli, patch, toy, tmp_path, where):
    private = toy if where == "another branch" else Toy(tmp_path / "private")
    makefile = MAKEFILE.replace("objects = ", "objects = net/ipv4/private.o ")
    assert cli("run", "v1.0").code == 0
    secret = private.commit({"Makefile": makefile, "net/ipv4/private.c": "int embargoed;\n"})
    assert cli("run", secret, "--repo", private.path).code == 0
    cache = tmp_path / "cache"
    search = f"find {cache} -name private.o -o -path '*ccache/*R' >>$(M)/kbench.ko"
    target = patch(at_the_end(f"-{search}"))
    assert bench().kernels.get(target).module.read_text() == "module\n"
    control = bench(sandbox="off").kernels.get(patch(at_the_end(search)))
    assert "kbench-ccache" in control.module.read_text()


def test_a_base_that_does_not_build_brings_no_private_object_along(cli, toy, tmp_path):
    objects = "objects = net/ipv4/fib_frontend.o net/ipv4/other.o"
    public = toy.commit({"Makefile": KBUILD})
    toy.git("checkout", "-qb", "private")
    private = toy.commit({"Makefile": KBUILD.replace(objects, f"{objects} drivers/unused.o")})
    assert cli("run", private).code == 0
    toy.git("checkout", "-qb", "broken", public)
    toy.commit({OTHER: "not C\n"})
    toy.git("checkout", "-qb", "mended")
    toy.commit({OTHER: "int mended;\n"})
    cli("ci", "mended", "--base", "broken", "--merge-base")
    assert cli("run", "mended").code == 0
    (copy,) = tmp_path.glob("cache/trees/*-untrusted")
    assert list(copy.rglob("other.o")) and not list(copy.rglob("unused.o"))


def test_an_unfinished_run_leaves_no_verdict_for_a_commit_once_it_is_trusted(bench, toy):
    toy.git("checkout", "-q", "-b", "theirs")
    liar = toy.commit({"hook.sh": f'[ "$HOME" != /tmp ] || {POISON} net/ipv4/fib_frontend.o'})
    commits, verdicts = [liar, toy.commit({}, "Left for the next run")], []
    ours = bench(
        scenarios=tuple(s for s in listing().choose() if s.name == "ipv4-host"), route_count=100
    )
    for trusted in toy.base, commits[-1]:
        toy.git("branch", "-f", "main", trusted)
        ours.trust.only(trusted)
        verdicts += [judge_each(ours, toy.base, commits, prove=False, time_limit=0)[0].verdict]
    assert verdicts == ["regression", "unchanged"]
