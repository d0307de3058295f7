from pathlib import Path

from kbench.core.errors import KernelError
from kbench.store.logs import FailureLogs


def fail(logs, commit, kind, log):
    """The file that the error then names."""
    error = KernelError("it fails", log=log)
    logs.keep(commit, kind, error)
    return Path(str(error).removeprefix("it fails\nThe whole log is in "))


def test_a_command_keeps_one_log_for_each_commit_and_kind_of_failure(tmp_path):
    logs = FailureLogs(tmp_path)
    build = fail(logs, "abc", "build", b"one\ntwo\n")
    console = fail(logs, "abc", "console", b"panic\n")
    other = fail(logs, "def", "build", b"other\n")
    assert fail(logs, "abc", "build", b"two\none\n") == build
    files = {path: path.read_text() for path in tmp_path.glob("logs/*")}
    assert files == {build: "one\ntwo\n", console: "panic\n", other: "other\n"}
    assert {commit: tmp_path / name for commit, name in logs.kept.items()} == {
        "abc": build,
        "def": other,
    }


def test_a_log_that_was_deleted_is_written_again(tmp_path):
    logs = FailureLogs(tmp_path)
    (first := fail(logs, "abc", "build", b"one\n")).unlink()
    assert fail(logs, "abc", "build", b"two\n") == first
    assert first.read_text() == "two\n"


def test_a_later_command_replaces_no_log(tmp_path):
    texts = [b"one\n", b"two\n"]
    files = [fail(FailureLogs(tmp_path), "abc", "build", text) for text in texts]
    assert [file.read_bytes() for file in files] == texts


def test_another_failure_of_the_same_commit_has_its_own_log(tmp_path):
    logs = FailureLogs(tmp_path)
    fail(logs, "abc", "build", b"one\n")
    logs.keep("abc", "build", KernelError("another variant fails otherwise", log=b"two\n"))
    assert (tmp_path / logs.kept["abc"]).read_text() == "two\n"
