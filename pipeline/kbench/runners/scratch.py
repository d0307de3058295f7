"""Temporary folders for a boot's files. A later run removes those that a killed run left."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from kbench.system.locks import lock

_OWN_FILE = re.compile(r"\.?initramfs-\d+(\.\w+\.partial)?")


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Yield a new folder and hold its lock. First remove the old ones that nobody has locked."""
    parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        with lock(parent):
            for other in parent.glob("boot-????????"):
                with suppress(OSError), lock(other, wait=False):
                    # The user may keep folders here too.
                    if all(_OWN_FILE.fullmatch(each.name) for each in other.iterdir()):
                        shutil.rmtree(other)
            folder = Path(tempfile.mkdtemp(prefix="boot-", dir=parent))
            stack.enter_context(lock(folder))
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        yield folder
