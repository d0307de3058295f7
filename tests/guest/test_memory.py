"""The metric `memory` on a real kernel."""

from pathlib import Path

import pytest

from kbench.core.scenarios import Scenario
from tests.support.guest import boot, make_load, write_initramfs

pytestmark = pytest.mark.kernel


@pytest.fixture
def reading(kernel, cache, tmp_path):
    def call(function="fib_lookup", routes=2000, append="", program=()):
        load = make_load([Scenario(name="a", function=function)], routes=routes)
        write_initramfs(tmp_path / "initramfs", kernel.module, load, cache, program=program)
        console = boot(kernel.image, tmp_path / "initramfs", append)
        return load.read(console).readings(1.0, 1)["a"]

    return call


def test_it_covers_the_trie_and_does_not_move_with_the_rest_of_memory(reading):
    plain, moved = reading(), reading(append="mem=200M dhash_entries=3000 percpu_alloc=page")
    (size,) = plain.metrics["memory"]
    trie = plain.shape["size_kb"] * 1024 / 2000  # without what kmalloc rounds up
    assert trie < size < 1.5 * trie
    assert moved.metrics["memory"] == pytest.approx((size,), abs=2)


def test_pages_outside_the_slabs_count(reading):
    plain = reading().metrics["memory"][0]
    more = reading(program=[Path(__file__).with_name("take_pages.c")]).metrics["memory"][0]
    assert more - plain == pytest.approx(50 * 4096 / 2000, abs=4)


def test_a_table_that_is_too_small_has_no_value(reading):
    small = reading(routes=1000)
    assert (small.status, set(small.metrics)) == ("ok", {"mean"})
