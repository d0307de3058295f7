"""A small disk that really fills up. It is a tmpfs in a mount namespace of its own."""

import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.support.command import KBENCH, Done

_MOUNT = 'mount -t tmpfs -o size=4m none "$0" && echo mounted && read -r _'


class Disk:
    """`kbench` starts in the disk's top folder, which the test sees as `path`."""

    def __init__(self, holder, folder):
        self.path = Path(f"/proc/{holder}/root{folder}")
        enter = ["nsenter", f"--target={holder}", "--user", "--mount", "--preserve-credentials"]
        self._enter = [*enter, "env", f"--chdir={folder}"]

    def kbench(self, *args):
        command = [*self._enter, *KBENCH, *map(str, args)]
        done = subprocess.run(command, capture_output=True, text=True)
        return Done(done.returncode, done.stdout, done.stderr)

    def fill(self, leave=0):
        """Take all the free space but `leave` bytes."""
        with (self.path / "filler").open("wb", buffering=0) as file:
            with suppress(OSError):
                while True:
                    file.write(bytes(4096))
            file.truncate(file.tell() - leave)

    def make_room(self):
        (self.path / "filler").unlink()


@contextmanager
def small_disk(folder):
    folder.mkdir()
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", _MOUNT, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if holder.stdout.readline() != b"mounted\n":
            pytest.skip("cannot mount a tmpfs in a namespace here")
        yield Disk(holder.pid, folder)
