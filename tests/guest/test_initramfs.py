import shutil
import subprocess
from dataclasses import replace

import pytest

from kbench import catalog, workloads
from kbench.core.plan import NextHop
from kbench.system.files import module_sources, shipped
from kbench.workloads.probes.load import ProbeLoad
from kbench.workloads.probes.scenario import built_in_probes
from tests.support.guest import make_load, write_initramfs

SHARING = [
    each
    for each in catalog.scenarios().values()
    if each.probe in built_in_probes() and workloads.file_family(each) == 4 and not each.size
]


@pytest.fixture(scope="module")
def write(tmp_path_factory):
    folder = tmp_path_factory.mktemp("initramfs")
    (folder / "kbench.ko").write_bytes(b"module!")

    def call(load, **options):
        write_initramfs(folder / "out", folder / "kbench.ko", load, folder, **options)
        return (folder / "out").read_bytes()

    return call


def test_the_same_load_gives_the_same_bytes(write):
    load = make_load(SHARING)
    assert write(load) == write(load) != write(load, poweroff=True)


def test_sizes_do_not_depend_on_the_scenarios_that_share_a_table(write):
    alone, together = (make_load(each, timed=100_000) for each in (SHARING[:1], SHARING))
    assert len(write(alone)) == len(write(together))
    assert alone.memory_mb == together.memory_mb


def test_each_path_of_an_ipv6_route_gets_memory():
    load = ProbeLoad(6, bytes(18 * 100_000), ())
    wide = replace(load, next_hops=(NextHop(tuple(range(16)), (1,) * 16),))
    assert wide.memory_mb > load.memory_mb + 2500


@pytest.mark.skipif(not shutil.which("cpio"), reason="cpio is not installed")
def test_cpio_reads_the_archive(write):
    load = make_load(SHARING, routes=7)
    archive = write(load)
    for name, content in ("kbench.ko", b"module!"), ("routes", load.routes):
        command = ["cpio", "-i", "--to-stdout", name]
        assert subprocess.run(command, input=archive, capture_output=True).stdout == content


def test_what_a_build_by_hand_leaves_is_no_source_of_the_module(tmp_path, monkeypatch):
    kmod = shutil.copytree(shipped("kmod"), tmp_path / "kmod")
    monkeypatch.setattr("kbench.system.files.shipped", lambda name: tmp_path / name)
    before = module_sources()
    for name in "kbench.mod.c", "features.inc", "probes/fib_lookup.o":
        (kmod / name).write_text("generated")
    assert module_sources() == before
    assert kmod / "probes/table.h" in before
