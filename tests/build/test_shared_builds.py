"""--remote-cache and --build-with, against the real servers."""

import base64
import os
import re
import signal
import stat
import subprocess
from contextlib import ExitStack
from itertools import count
from shutil import which

import pytest

from kbench.build import farm
from kbench.core.errors import BuildError
from kbench.measure.bench import Bench
from kbench.measure.targets import Target
from kbench.system.files import write_program
from kbench.system.settings import Settings
from tests.support import servers
from tests.support.toy import MAKEFILE, cost

OTHER = "net/ipv4/other.c"
GCC = "/usr/bin/gcc"
KEEP_STATISTICS = "cp ../ccache-statistics ../seen"
PROGRAMS = {"redis": "redis-server", "nginx": "nginx", "distccd": "distccd", "icecream": "iceccd"}


@pytest.fixture
def start(monkeypatch, tmp_path):
    with ExitStack() as stack:

        def started(kind, *options, **more):
            if kind == "folder":
                return servers.Server(0, tmp_path / "shared", f"file:{tmp_path}/shared")
            if not servers.find(PROGRAMS[kind]):
                pytest.skip(f"{PROGRAMS[kind]} is not installed")
            if kind == "icecream" and (os.geteuid() or not servers.find("ip")):
                pytest.skip("a worker of icecream needs root, and its network iproute2")
            server = stack.enter_context(getattr(servers, kind)(*options, **more))
            for name, value in server.env.items():
                monkeypatch.setenv(name, value)
            return server

        yield started


@pytest.fixture
def machine(toy, meters, tmp_path):
    """Each has a cache of its own."""
    numbers = count()

    def opened(**options):
        home = tmp_path / f"machine{next(numbers)}"
        return Bench(Settings(repo=str(toy.path), cache=home, results=home / "results", **options))

    return opened


def image(bench, commit):
    return bench.kernels.get(Target(commit)).image.read_bytes()


def statistics(bench):
    return "".join(path.read_text() for path in bench.settings.cache.glob("trees/*/seen"))


def signal_in_mid_build(server, name):
    command = f"sh -c 'kill -s {name} -- -{server.group}'"
    rule = f"net/ipv4/other.o: | middle\nmiddle: net/ipv4/fib_frontend.o\n\t{command}\n"
    return {"Makefile": MAKEFILE + rule}


@pytest.mark.parametrize("kind", ["folder", "redis", "nginx"])
def test_another_machine_takes_kernels_and_objects(start, machine, toy, capsys, kind):
    url = start(kind).url
    first, second = machine(remote_cache=url), machine(remote_cache=url)
    assert image(first, toy.base) == image(second, toy.base)
    assert (first.builds, second.builds) == (1, 0)
    assert first.kernels.get(Target(toy.base)).info == second.kernels.get(Target(toy.base)).info

    edit = {OTHER: "int other = 1;\n", "hook.sh": KEEP_STATISTICS}
    assert b"cost=100" in image(second, toy.commit(edit))
    assert statistics(second).split().count("remote_storage_hit") >= 1
    assert statistics(second).split().count("cache_miss") == 1
    assert "going on without" not in capsys.readouterr().err


def test_damaged_entries_are_passed_over_and_replaced(start, machine, toy, capsys):
    server = start("folder")
    sound = image(machine(remote_cache=server.url), toy.base)
    entries = [path for path in server.folder.rglob("*") if path.is_file()]
    for path in entries:
        data = bytearray(path.read_bytes())
        data[len(data) // 2] ^= 1
        path.write_bytes(data)
    second, third = machine(remote_cache=server.url), machine(remote_cache=server.url)
    assert image(second, toy.base) == image(third, toy.base) == sound
    assert (second.builds, third.builds) == (1, 0)
    assert "passing over the remote kernel" in capsys.readouterr().err


def test_a_header_that_hides_another_is_seen_by_a_new_machine(start, machine, toy):
    url = start("folder").url
    image(machine(remote_cache=url), toy.base)
    hiding = toy.commit({"net/ipv4/cost.h": '#define COST "130"\n'})
    assert b"cost=130" in image(machine(remote_cache=url), hiding)


@pytest.mark.parametrize("who", ["read-only", "auto", "off"])
def test_readers_and_strangers_write_nothing(start, machine, toy, who):
    server = start("folder")
    image(machine(remote_cache=server.url), toy.base)
    before = set(server.folder.rglob("*"))
    if who == "read-only":
        bench = machine(remote_cache=f"{server.url}|read-only")
    else:
        bench = machine(remote_cache=server.url, sandbox=who)
        bench.trust.only(toy.base)
    assert b"cost=130" in image(bench, toy.commit(cost(130)))
    assert bench.builds == 1 and set(server.folder.rglob("*")) == before


@pytest.mark.parametrize(
    ("kind", "fate"), [("redis", "KILL"), ("redis", "STOP"), ("nginx", "KILL")]
)
def test_a_cache_that_dies_or_hangs_in_mid_build_loses_nothing(
    start, machine, toy, capsys, kind, fate
):
    sound, server = image(machine(), toy.base), start(kind)
    commit = toy.commit(signal_in_mid_build(server, fate))
    url = server.url + "|operation-timeout=2000"
    assert image(machine(remote_cache=url), commit) == sound
    said = capsys.readouterr().err
    assert said.count("going on without the remote cache") == 1
    assert image(machine(remote_cache=url), toy.base) == sound
    said += capsys.readouterr().err
    assert said.count("going on without the remote cache") == 2 and "s3cret" not in said


def shares(machine, toy, url):
    """Whether a second machine takes the first one's kernel, and whether it takes its objects."""
    first, second = machine(remote_cache=url), machine(remote_cache=url)
    assert image(first, toy.base) == image(second, toy.base)
    kernels = second.builds == 0
    image(second, toy.commit({OTHER: "int other = 1;\n", "hook.sh": KEEP_STATISTICS}))
    return kernels, "remote_storage_hit" in statistics(second)


def ccache_version():
    said = subprocess.check_output(["ccache", "--version"], text=True)
    return tuple(map(int, re.search(r"(\d+)\.(\d+)", said).groups()))


def unless(variable, value):
    return f'if (${variable} != "{value}") {{ return 403; }}'


@pytest.mark.parametrize("syntax", [" @{} @{}", "|{}|{}"])
def test_a_token_and_a_layout_apply_to_kernels_and_objects(start, machine, toy, syntax):
    only_bazel = 'if ($uri !~ "^/cache/ac/[0-9a-f]{64}$") { return 400; }'
    server = start("nginx", unless("http_authorization", "Bearer a|b=") + only_bazel)
    url = server.url + syntax.format("bearer-token=a%7Cb=", "layout=bazel")
    assert shares(machine, toy, url) == (True, True)


def test_headers_apply_to_kernels_even_if_ccache_sends_none(start, machine, toy, capsys):
    server = start("nginx", unless("http_x_key", "a b") + unless("http_x_team", "net"))
    url = f"{server.url} @header=X-Key=a%20b @header=X-Team=net"
    sends_them = ccache_version() >= (4, 11)
    assert shares(machine, toy, url) == (True, sends_them)
    assert ("but no objects" in capsys.readouterr().err) != sends_them


def test_an_http_password_may_hold_any_character(start, machine, toy):
    login = base64.b64encode(b"u:a/$b@c:%").decode()
    server = start("nginx", unless("http_authorization", f"Basic {login}"))
    assert shares(machine, toy, server.url.replace("//", "//u:a%2F$b@c:%25@")) == (True, True)


@pytest.mark.parametrize(
    ("password", "url"),
    [
        ("a/$b", "redis://:a%2F$b@{server}/3"),
        ("a:b", "redis://a%3Ab@{server}"),
        ("ab", "redis+unix://ab@localhost{folder}/socket?db=2"),
    ],
)
def test_a_redis_without_hello_under_each_form_of_url(start, machine, toy, password, url):
    server = start("redis", "--rename-command", "HELLO", "", password=password)
    url = url.format(server=server.url.partition("@")[2], folder=server.folder)
    assert shares(machine, toy, url) == (True, True)


@pytest.mark.parametrize("layout", ["flat", "subdirs"])
def test_a_folder_has_one_layout_and_umask(start, machine, toy, layout):
    server = start("folder")
    server.folder.mkdir()
    server.folder.chmod(0o2775)
    url = f"{server.url}/new @layout={layout} @umask=007 @update-mtime"
    image(machine(remote_cache=url), toy.base)
    kernels = list(server.folder.glob("new/kbench-*" if layout == "flat" else "new/??/kbench-*"))
    assert kernels and set(kernels) == set(server.folder.rglob("kbench-*"))
    modes = {stat.filemode(path.stat().st_mode) for path in server.folder.rglob("*")}
    assert modes == {"drwxrws---", "-rw-rw----"}
    for path in kernels:
        os.utime(path, (0, 0))
    image(machine(remote_cache=url), toy.base)
    assert all(path.stat().st_mtime for path in kernels)


@pytest.mark.skipif(bool(servers.find("ccache-storage-https")), reason="ccache has the helper")
def test_kernels_are_shared_where_ccache_lacks_the_scheme(start, machine, toy, capsys, monkeypatch):
    url = start("nginx", tls=True).url
    assert shares(machine, toy, url) == (True, False)
    assert capsys.readouterr().err.count("with ccache-storage-https") == 2

    monkeypatch.delenv("SSL_CERT_FILE")
    stranger = machine(remote_cache=url)
    image(stranger, toy.base)
    assert stranger.builds == 1 and "CERTIFICATE_VERIFY_FAILED" in capsys.readouterr().err


@pytest.mark.parametrize("kind", ["nginx", "redis", "gone"])
def test_no_output_or_file_holds_a_secret(start, cli, toy, tmp_path, monkeypatch, kind):
    """ccache is set to keep logs, the server turns kbench away, and a build fails."""
    (tmp_path / "ccache.conf").write_text(f"log_file = {tmp_path}/ccache.log\ndebug = true\n")
    setting = f"CCACHE_CONFIGPATH={tmp_path}/ccache.conf"
    write_program(tmp_path / "bin/ccache", f'#!/bin/sh\n{setting} exec {which("ccache")} "$@"\n')
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    if kind == "redis":  # it quotes the arguments of a command that it does not know
        url = start("redis", "--rename-command", "AUTH", "").url.replace("s3cret", "Hidden1")
    else:
        server = start("nginx", "if ($request_method = PUT) { return 403; }")
        url = server.url.replace("//", "//Hidden1:Hidden2$@")
        url += "/Hidden3 @bearer-token=Hidden4 @header=Hidden5=Hidden6"
        if kind == "gone":
            server.signal(signal.SIGKILL)
    broken = toy.commit({OTHER: "int other = ;\n"})
    runs = [cli("run", each, "--remote-cache", url, "--json") for each in (broken, toy.base)]
    assert [done.code for done in runs] == [4, 0]
    assert "going on without the remote cache" in runs[1].err
    assert not re.search(r"Hidden\d", "".join(done.out + done.err for done in runs))
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert not [path for path in files if re.search(rb"Hidden\d", path.read_bytes())]


def test_bad_options_are_refused(cli):
    done = cli("run", "v1.0", "--headers=precompiled", "--build-with=distcc")
    assert done.code == 2 and "precompiled" in done.error
    done = cli("run", "v1.0", "--remote-cache=http://127.0.0.1:PA/SS@127.0.0.1", "--json")
    assert done.code == 2 and "%2F" in done.error and not re.search("PA|SS", done.out + done.err)


def test_distcc_gives_the_same_bytes_even_if_its_server_dies(start, machine, toy, capsys):
    sound, server = image(machine(), toy.base), start("distccd")
    assert image(machine(build_with="distcc"), toy.base) == sound
    assert "distcc compiled 2 of 2 files" in capsys.readouterr().err

    commit = toy.commit(signal_in_mid_build(server, "KILL"))
    assert image(machine(build_with="distcc"), commit) == sound
    assert re.search("1 of 2 files; the rest were compiled here.*connect", capsys.readouterr().err)


def test_icecream_gives_the_same_bytes_even_if_its_worker_dies(start, machine, toy, capsys):
    sound, worker = image(machine(), toy.base), start("icecream")
    assert image(machine(build_with="icecc"), toy.base) == sound
    assert "icecc compiled 2 of 2 files" in capsys.readouterr().err
    assert (worker.folder / "output").read_text().count("remote compile for file") == 2

    commit = toy.commit(signal_in_mid_build(worker, "KILL"))
    assert image(machine(build_with="icecc"), commit) == sound
    assert "icecc compiled 1 of 2 files; the rest were compiled here" in capsys.readouterr().err


def test_a_farm_that_hangs_is_given_up(start, machine, toy, capsys, monkeypatch):
    monkeypatch.setattr(farm, "TIMEOUT_S", 1)
    start("distccd").signal(signal.SIGSTOP)
    assert b"cost=100" in image(machine(build_with="distcc"), toy.base)
    assert re.search(r"0 of 2 files.*took over 1 s", capsys.readouterr().err)


@pytest.fixture
def server_with(start):
    """Starts a distccd whose gcc is a script, which finds `as` in its own folder first."""
    with servers.open_folder() as folder:

        def started(script, assembler=None):
            write_program(folder / "gcc", f'#!/bin/sh\ngcc="{GCC} -B{folder}/"\n{script}\n')
            if assembler:
                write_program(folder / "as", f"#!/bin/sh\n{assembler}\n")
            (folder / "list").write_text(f"{folder}/gcc\n")
            return start("distccd", env={"DISTCC_CMDLIST": str(folder / "list")})

        yield started


@pytest.mark.parametrize(
    "script",
    [
        '$gcc -fno-ident -O2 "$@"',
        '$gcc -fcommon "$@"',
        '$gcc "$@" 2>&1 | sed "s/checksum: /&0/" >&2',
    ],
    ids=["version", "options", "checksum"],
)
def test_a_server_with_another_compiler_is_not_believed(server_with, machine, toy, capsys, script):
    server_with(script)
    assert image(machine(build_with="distcc"), toy.base) == image(machine(), toy.base)
    assert re.search(r"0 of 2 files.*has another compiler", capsys.readouterr().err)


def test_a_server_with_another_assembler_gives_the_same_bytes(server_with, machine, toy, capsys):
    server_with('$gcc "$@"', assembler=f'{which("as")} --defsym another_version=1 "$@"')
    assert image(machine(build_with="distcc"), toy.base) == image(machine(), toy.base)
    assert "distcc compiled 2 of 2 files" in capsys.readouterr().err


def test_a_changed_header_is_seen_after_a_build_on_the_farm(start, machine, toy):
    start("distccd")
    bench = machine(build_with="distcc")
    image(bench, toy.base)
    assert b"cost=130" in image(bench, toy.commit(cost(130)))


@pytest.mark.parametrize("listed", [True, False])
def test_a_compiler_outside_usr_is_used_or_the_remedy_is_named(start, machine, toy, capsys, listed):
    with servers.open_folder() as folder:
        (folder / "gcc").symlink_to(GCC)
        (folder / "list").write_text(f"{folder}/gcc\n")
        start("distccd", env={"DISTCC_CMDLIST": str(folder / "list")} if listed else {})
        image(machine(build_with="distcc", cc=f"{folder}/gcc"), toy.base)
    said = "compiled 2 of 2 files" if listed else f"list {folder}/gcc in DISTCC_CMDLIST"
    assert said in capsys.readouterr().err


@pytest.mark.skipif(not which("distcc"), reason="distcc is not installed")
def test_a_localhost_entry_counts_as_here(machine, toy, capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("DISTCC_HOSTS", "localhost/4")
    monkeypatch.setenv("DISTCC_DIR", str(tmp_path))
    assert image(machine(build_with="distcc"), toy.base) == image(machine(), toy.base)
    assert re.search(r"0 of 2 files.*distcc chose localhost", capsys.readouterr().err)


@pytest.mark.parametrize("fault", ["int other = ;", '#include "no.h"', 'asm("nonsense");'])
def test_an_error_in_the_commit_is_the_local_compilers_and_costs_no_server(
    start, machine, toy, capsys, fault
):
    start("distccd")
    with pytest.raises(BuildError, match=r"net/ipv4/other.c:1:\d+: (fatal )?error|no such instr"):
        image(machine(build_with="distcc"), toy.commit({OTHER: f"{fault}\n"}))
    capsys.readouterr()
    image(machine(build_with="distcc"), toy.base)
    assert "distcc compiled 2 of 2 files" in capsys.readouterr().err


def test_a_server_that_fails_sound_files_is_set_aside(server_with, machine, toy, capsys):
    server = server_with("exit 1")
    assert image(machine(build_with="distcc"), toy.base) == image(machine(), toy.base)
    assert "a server failed a compile that works here" in capsys.readouterr().err
    assert list(server.folder.glob("lock/backoff_*"))
