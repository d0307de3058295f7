import os
import shutil
import subprocess

import pytest

from kbench.core.errors import UsageError
from kbench.source.edits import edited_files, snapshot
from kbench.source.mirror import open_repository
from tests.support.toy import state

OTHER = "net/ipv4/other.c"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


@pytest.fixture
def changes(toy, tmp_path):
    """What a snapshot has of each file in which it differs from HEAD."""

    def changes(where=toy.path, leave_out=()):
        repo = open_repository(str(where), tmp_path / "cache")
        commit = snapshot(repo, leave_out)
        return {path: repo.read(commit, path) for path in repo.changed_paths("HEAD", commit)}

    return changes


def test_all_that_is_on_disk_is_taken_and_nothing_is_written(toy, changes):
    write(toy.path, {OTHER: "staged\n", "lost": "staged\n", "staged.c": "s\n", "ita.c": "i\n"})
    toy.git("add", OTHER, "lost", "staged.c")
    toy.git("add", "--intent-to-add", "ita.c")
    toy.git("mv", "Kconfig", "Kconfig.moved")
    toy.git("rm", "-q", "--cached", "hook.sh")
    write(toy.path, {OTHER: "on disk\n", "net/é *.c": "new\n", "a.o": "x", "out/run.json": "x"})
    write(toy.path, {".git/info/exclude": "*.o\nhook.sh\n"})
    (toy.path / "drivers/unused.c").unlink()
    shutil.rmtree(toy.path / "Documentation")
    write(toy.path, {"Documentation": "now a file\n"})
    before = state(toy.path)
    assert changes(toy.path / "net/ipv4", [toy.path / "out"]) == {
        OTHER: "on disk\n",
        "lost": "staged\n",
        "staged.c": "s\n",
        "ita.c": "i\n",
        "Kconfig": None,
        "Kconfig.moved": (toy.path / "Kconfig.moved").read_text(),
        "hook.sh": None,
        "net/é *.c": "new\n",
        "drivers/unused.c": None,
        "Documentation/notes.rst": None,
        "Documentation": "now a file\n",
    }
    assert state(toy.path) == before


def test_the_same_files_give_the_same_commit_and_no_edits_give_head(toy, tmp_path):
    repo = open_repository(str(toy.path), tmp_path / "cache")
    write(toy.path, {"notes.txt": "x"})
    assert edited_files(repo) == []
    unstaged = snapshot(repo)
    toy.git("add", "-A")
    assert snapshot(repo) == unstaged and repo.describe(unstaged).work_tree
    assert edited_files(repo) == ["notes.txt"]
    (toy.path / "notes.txt").unlink()
    assert snapshot(repo) == toy.base


def test_an_edit_within_the_second_of_the_index_is_seen(toy, changes):
    toy.git("config", "core.trustctime", "false")
    for path in toy.path / OTHER, toy.path / ".git/index":
        os.utime(path, (1e9, 1e9))
    toy.git("update-index", "--refresh")
    write(toy.path, {OTHER: "int ether;\n"})
    for path in toy.path / OTHER, toy.path / ".git/index":
        os.utime(path, (1e9, 1e9))
    assert changes() == {OTHER: "int ether;\n"}


def test_a_linked_work_tree_has_its_own_edits(toy, changes, tmp_path):
    toy.git("worktree", "add", "-q", str(tmp_path / "linked"))
    toy.commit({"lost": "later\n"})
    write(toy.path, {"first.c": "x"})
    write(tmp_path / "linked", {OTHER: "linked\n"})
    assert changes(tmp_path / "linked") == {OTHER: "linked\n"}


def test_sparse_split_and_hidden_files(toy, changes):
    toy.git("sparse-checkout", "set", "--sparse-index", "net")
    write(toy.path, {OTHER: "sparse\n"})
    assert not (toy.path / "drivers").exists() and changes() == {OTHER: "sparse\n"}
    toy.git("sparse-checkout", "disable")
    toy.git("update-index", "--split-index", "--assume-unchanged", OTHER)
    toy.git("update-index", "--skip-worktree", "lost")
    write(toy.path, {"lost": "skipped\n"})
    assert changes() == {OTHER: "sparse\n", "lost": "skipped\n"}


def test_a_checkout_with_crlf_and_without_modes(toy, changes):
    toy.git("config", "core.autocrlf", "true")
    toy.git("config", "core.fileMode", "false")
    (toy.path / "lost").chmod(0o755)
    write(toy.path, {OTHER: "int a;\r\n"})
    assert changes() == {OTHER: "int a;\n"}


def test_submodules_and_nested_repositories_are_left_out(toy, changes, capsys):
    toy.git("clone", "-q", ".", "sub")
    toy.commit({})
    toy.git("clone", "-q", ".", "nested")
    write(toy.path, {"sub/lost": "edited\n", OTHER: "int a;\n"})
    assert changes() == {OTHER: "int a;\n"}
    assert "leaving out nested/" in capsys.readouterr().err


def test_a_conflict_and_a_bare_repository_are_refused(toy, changes, tmp_path):
    toy.git("clone", "-q", "--bare", ".", str(tmp_path / "bare"))
    with pytest.raises(UsageError, match="has no work tree"):
        changes(tmp_path / "bare")
    theirs = toy.commit({OTHER: "theirs\n"})
    toy.git("checkout", "-q", "v1.0")
    toy.commit({OTHER: "ours\n"})
    subprocess.run(["git", "merge", theirs], cwd=toy.path, capture_output=True)
    with pytest.raises(UsageError, match=f"conflict in {OTHER}"):
        changes()
