"""The guest's whole file system: init, and the files of one boot."""

from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

from kbench.core.machines import NATIVE
from kbench.core.scenarios import BATCH, ROUNDS
from kbench.guest import cpio
from kbench.system import process
from kbench.system.files import shipped

# What init needs of any kernel. Merged slabs would hide the FIB's own; that option has two names.
# Drivers that are built in make no interfaces by themselves, as if they were unloaded modules.
COMMAND_LINE = (
    "loglevel=5 panic=-1 oops=panic slab_nomerge slub_nomerge"
    " dummy.numdummies=0 bonding.max_bonds=0 fb_tunnels=none"
)

_LIBRARY = Path(__file__).parent / "init"
_FLAGS = (
    *("-std=gnu11", "-O2", "-Wall", "-Wextra", "-ffreestanding", "-fno-strict-aliasing"),
    *("-fno-stack-protector", "-fno-asynchronous-unwind-tables"),
    *("-U_FORTIFY_SOURCE", "-fno-pie", "-no-pie", "-static", "-nostdlib"),
    *("-s", "-Wl,--build-id=none", "-Wl,-z,noexecstack"),
    *NATIVE.init_flags,
    *(f"-DBATCH={BATCH}", f"-DROUNDS={ROUNDS}"),
)


def compile_init(program: Sequence[Path], cache: Path) -> Path:
    """Links `program`, which defines run(), with the library in init/."""
    sources = [*program, *sorted(_LIBRARY.glob("*.[ch]")), shipped("kmod") / "uapi.h"]
    flags = [*_FLAGS, f"-iquote{_LIBRARY}", f"-iquote{shipped('kmod')}"]
    return process.compile_program(sources, flags, cache / "programs", "init")


def archive(program: Sequence[Path], files: Mapping[str, bytes | cpio.Link], cache: Path) -> bytes:
    """The same arguments give the same bytes. The paths of `files` are relative to the root."""
    parents = {str(parent) for path in files for parent in PurePosixPath(path).parents[:-1]}
    return cpio.archive(
        [
            *map(cpio.folder, sorted({"dev", "proc", "sys"} | parents)),
            cpio.character_device("dev/console", 5, 1),
            cpio.file("init", compile_init(program, cache).read_bytes()),
            *(cpio.file(path, data) for path, data in files.items()),
        ]
    )
