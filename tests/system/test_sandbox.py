"""The sandbox on a host whose PATH starts with ccache's compiler links, as Fedora's does."""

import os
import shutil
from pathlib import Path

import pytest

from kbench.system import sandbox
from kbench.system.files import write_program
from tests.support.servers import open_folder


@pytest.fixture
def links():
    for folder in map(Path, ("/usr/lib64/ccache", "/usr/lib/ccache")):
        if (folder / "gcc").exists():
            return folder
    pytest.skip("ccache's compiler links are not installed")


def test_it_starts(links, monkeypatch):
    monkeypatch.setenv("PATH", f"{links}:{os.environ['PATH']}")
    assert sandbox.problem("gcc") is None


def test_it_runs_the_compiler_behind_the_link(links, monkeypatch):
    with open_folder() as prefix:
        write_program(prefix / "bin/gcc", "#!/bin/sh\necho the chosen one\n")
        monkeypatch.setenv("PATH", f"{links}:{prefix}/bin:{os.environ['PATH']}")
        assert shutil.which("gcc") == str(links / "gcc")
        env = {"PATH": os.environ["PATH"], "HOME": "/tmp"}
        with sandbox.spawn(["gcc", "--version"], sandbox.View(tools=["gcc"]), env=env) as child:
            assert child.stdout.read() == b"the chosen one\n"
