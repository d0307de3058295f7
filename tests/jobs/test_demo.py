import random

import pytest

from kbench.jobs.demo.commit_writer import CommitWriter
from kbench.jobs.demo.history import COMMITS, write_history


@pytest.mark.kernel
@pytest.mark.parametrize(("forwarding", "path"), [(False, "fib_trie.c"), (True, "ip_forward.c")])
def test_the_history_has_one_plant_and_a_merge(kernel_repo, tmp_path, forwarding, path):
    writer = CommitWriter.fork(kernel_repo, tmp_path / "linux.git")
    plant = write_history(writer, random.Random(1), forwarding=forwarding)

    def commits(*options):
        return writer.repo.git("log", "--format=%H", "demo-1..demo-2", *options).split()

    assert len(commits()) == COMMITS
    assert len(commits("--merges")) == 1
    assert commits("-Sfib_audit_hash", "--", f"net/ipv4/{path}") == [plant]


def test_a_source_that_is_no_kernel_is_refused(cli, tmp_path):
    done = cli("demo", "--source", tmp_path)
    assert (done.code, "not a Linux kernel tree" in done.error) == (2, True)


def test_a_users_repository_in_the_demos_place_is_left_alone(cli, toy, tmp_path):
    head = toy.commit({"net/ipv4/fib_trie.c": ""})
    theirs = str(tmp_path / "cache/demo/linux.git")
    toy.git("clone", "-q", "--bare", ".", theirs)
    assert "is not kbench's" in cli("demo", "--source", toy.path).error
    assert toy.git("-C", theirs, "rev-parse", "main") == head
