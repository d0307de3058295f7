import os
import subprocess
import sys
from pathlib import Path

import pytest

from kbench.system.files import shipped
from tests.support.toy import cost


@pytest.mark.parametrize(
    ("files", "word"),
    [
        (cost(108), "good"),
        (cost(135), "bad"),
        (cost("panic"), "skip"),
        (cost("broken"), "skip"),
        ({"net/ipv4/other.c": "int = ;"}, "skip"),
    ],
)
def test_a_step_is_judged_against_the_original_ends(cli, toy, files, word):
    middle = toy.commit(files)
    later = toy.commit({**cost(250), "net/ipv4/other.c": "int other;\n"})
    toy.git("bisect", "start", toy.commit(cost(140)), "v1.0")
    toy.git("bisect", "bad", later)
    assert toy.git("rev-parse", "HEAD") == middle
    assert cli("bisect-step").out == f"{word}\n"


def test_ends_that_do_not_differ_abort(cli, toy):
    toy.commit(cost(150))
    toy.git("bisect", "start", toy.commit(cost(101)), "v1.0")
    done = cli("bisect-step")
    assert (done.out, "nothing to bisect" in done.error) == ("", True)


@pytest.mark.parametrize("arguments", [[], ["--no-such-option"], ["--help"], ["--json"]])
def test_a_failure_of_the_script_is_never_bad(toy, tmp_path, arguments):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    script = [shipped("bisect") / "run.sh", "--cache", tmp_path / "cache", *arguments]
    done = subprocess.run(script, cwd=toy.path, env={**os.environ, "PATH": path})
    assert done.returncode == 128
