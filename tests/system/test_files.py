import os
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from kbench.system.files import write_output
from tests.support.command import KBENCH
from tests.support.full_disk import small_disk
from tests.support.reports import measurement, stored


@pytest.fixture
def csv(tmp_path):
    """The arguments for a report of several pages of memory."""
    results = [measurement(f"v4.{n}", 100.0) for n in range(50)]
    store = stored(tmp_path / "results", measurements=results)
    return "report", "--format", "csv", "--results", str(store.path)


@pytest.mark.parametrize("name", ["old", "symbolic", "hard", "new"])
def test_a_report_on_a_full_disk_leaves_what_was_there(tmp_path, csv, name):
    with small_disk(tmp_path / "disk") as disk:
        (disk.path / "old").write_text("last week's")
        (disk.path / "symbolic").symlink_to("old")
        if name == "hard":
            (disk.path / "hard").hardlink_to(disk.path / "old")
        disk.fill(leave=4096)
        before = sorted(disk.path.iterdir())
        done = disk.kbench(*csv, "-o", name)
        assert (done.code, done.error) == (4, f"kbench: error: No space left on device: {name}")
        assert (disk.path / "old").read_text() == "last week's"
        assert sorted(disk.path.iterdir()) == before


def test_an_output_keeps_its_mode_and_its_links(tmp_path):
    file, symbolic, hard = (tmp_path / name for name in ("f" * 255, "symbolic", "hard"))
    symbolic.symlink_to(file.name)
    write_output(symbolic, "through a link to nothing")
    file.chmod(0o640)
    write_output(symbolic, "through a link")
    assert (file.read_text(), stat.S_IMODE(file.stat().st_mode)) == ("through a link", 0o640)
    hard.hardlink_to(file)
    for text in "short", "much longer than it was before":
        write_output(hard, text)
        assert file.read_text() == text
    assert symbolic.is_symlink()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_it_keeps_its_owner(tmp_path):
    file = tmp_path / "theirs"
    file.touch()
    os.chown(file, 1234, 1234)
    write_output(file, "new")
    assert (file.read_text(), file.stat().st_uid, file.stat().st_gid) == ("new", 1234, 1234)


def test_a_pipe_stays_a_pipe(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with ThreadPoolExecutor() as pool:
        read = pool.submit(pipe.read_text)
        write_output(pipe, "a report")
    assert (read.result(), pipe.is_fifo()) == ("a report", True)


def test_dev_stdout_goes_where_the_shell_sent_it(tmp_path, csv):
    command = [*KBENCH, *csv, "-o", "/dev/stdout"]
    piped = subprocess.run(command, capture_output=True, check=True).stdout
    with (tmp_path / "log").open("ab", buffering=0) as log:
        log.write(b"before\n")
        subprocess.run(command, stdout=log, check=True)
        log.write(b"after\n")
    assert piped.startswith(b"series,")
    assert (tmp_path / "log").read_bytes() == b"before\n" + piped + b"after\n"
