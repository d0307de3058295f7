"""What a run says of how it was made can be shown to anyone."""

import shlex
import shutil

import pytest

from kbench.cli.merging import merge
from tests.support.mails import SLOW, mail
from tests.support.toy import cost


@pytest.fixture
def home(tmp_path):
    """Files of the user's, away from the folder in which kbench runs."""
    folder = tmp_path / "private-folder"
    folder.mkdir()
    (folder / "cc").write_text('#!/bin/sh\nexec gcc "$@"\n')
    (folder / "cc").chmod(0o755)
    (folder / "a.config").write_text("CONFIG_X86_64=y\nCONFIG_PREEMPT=y\n")
    (folder / "table").write_text("10.0.0.0/8\n")
    (folder / "mine.toml").write_text('[variants.mine]\nappend = "quiet"\n')
    return folder


@pytest.fixture
def work(cli, tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "work"


def stored(work):
    files = [path for name in ("runs", "reports") for path in work.glob(f"results/{name}/*")]
    assert files
    return "".join(path.read_text() for path in files)


def test_it_names_files_without_their_folders(cli, toy, home, work, tmp_path):
    (home / "mbox").write_text(mail("a", "[PATCH] tune", SLOW))
    files = {"mbox": "mbox", "cc": "cc", "kconfig": "a.config", "routes": "table"}
    options = [f"--{flag}={home / name}" for flag, name in files.items()]
    done = cli("ci", "--base", "v1.0", *options, "--settings", home / "mine.toml", "--json")
    sides = cli("compare", "v1.0", "v1.0", "--head-config", home / "a.config")
    assert (done.code, sides.code) == (1, 0)
    for text in stored(work), done.out, sides.out:
        assert str(tmp_path) not in text and home.name not in text

    shutil.copytree(home, work, dirs_exist_ok=True)
    again = cli(*shlex.split(done.json["command"])[1:], "--json")
    assert (again.code, again.json["command"]) == (1, done.json["command"])


def test_a_token_in_the_url_is_in_no_file_and_no_output(cli, toy, work, tmp_path, monkeypatch):
    url = "https://me:t0k3n@example.invalid/linux.git?private_token=t0k3n"
    monkeypatch.setenv("GIT_CONFIG_COUNT", "1")
    monkeypatch.setenv("GIT_CONFIG_KEY_0", f"url.{toy.path.as_uri()}.insteadOf")
    monkeypatch.setenv("GIT_CONFIG_VALUE_0", url)
    toy.commit(cost(130), tag="v1.1")
    done = cli("ci", "v1.1", "--repo", url)
    assert done.code == 1 and "--repo https://example.invalid/linux.git " in stored(work)
    assert "t0k3n" not in done.out + done.err
    files = (path for path in tmp_path.rglob("*") if path.is_file())
    assert [path for path in files if b"t0k3n" in path.read_bytes()] == []


def test_nor_is_the_path_of_a_failures_log(cli, toy, work, tmp_path):
    toy.commit({"net/ipv4/other.c": "#error typo\n"}, tag="v1.1")
    cli("ci", "v1.1", "--each", "--results", work / "results")
    assert "typo" in stored(work) and str(tmp_path) not in stored(work)


def test_the_demo_is_repeated_as_the_demo(cli, toy, work, tmp_path, monkeypatch):
    def write_history(writer, *_, **__):
        plant = writer.commit("base", "Plant", {"include/cost.h": lambda _: '#define COST "130"'})
        writer.tag("demo-1", writer.repo.resolve("base"))
        writer.tag("demo-2", plant)
        return plant

    monkeypatch.setattr("kbench.jobs.demo.write_history", write_history)
    toy.commit({"net/ipv4/fib_trie.c": ""})
    done = cli("demo", "--source", toy.path, "--seed", 3, "--json")
    assert done.code == 0 and done.json["command"].startswith("kbench demo --seed 3 ")
    assert str(tmp_path) not in stored(tmp_path / "cache/demo")


@pytest.mark.parametrize(
    ("given", "flags"),
    [
        ({"repo": "/srv/private/linux"}, ()),
        ({"repo": "file:///srv/private/linux"}, ()),
        ({"repo": "../private/linux"}, ()),
        ({"repo": "linux"}, ("--repo", "linux")),
        ({"cc": "/opt/private/bin/gcc"}, ("--cc", "./gcc")),
        (
            {"lava_url": "https://u:t0k3n@lab.invalid/?t=t0k3n"},
            ("--lava-url", "https://lab.invalid/"),
        ),
    ],
)
def test_options_as_others_see_them(work, given, flags):
    assert merge(given, None).flags == flags
