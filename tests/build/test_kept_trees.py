import shutil

import pytest

from kbench.build import kept_trees
from tests.support.toy import FILES, MAKEFILE, cost

FRONTEND = "net/ipv4/fib_frontend.c"


def release(number):
    return {"Makefile": MAKEFILE.replace("PATCHLEVEL = 1", f"PATCHLEVEL = {number}")}


@pytest.fixture
def build(cli, toy, tmp_path):
    """Of a new commit on `base`: its figure, and when other.o was compiled for it."""

    def build(base, files, *options):
        toy.git("checkout", "-q", "--detach", base)
        done = cli("run", toy.commit(files), "--json", *options)
        assert done.code == 0, done.err
        (tree,) = (each for each in trees(tmp_path) if not each.suffix)
        compiled = (tree / "linux/net/ipv4/other.o").stat().st_mtime_ns
        return done.json["measurements"][0]["median_ns"], compiled

    return build


def trees(tmp_path):
    return [each.parent for each in tmp_path.glob("cache/trees/*/linux")]


def test_a_return_to_a_release_compiles_only_what_differs(build):
    _, first = build("v1.0", cost(110))
    assert build("v1.0", release(2))[1] != first
    assert build("v1.0", cost(120)) == (120, first)


def test_the_nearest_tree_of_a_release_is_taken(build, toy, monkeypatch):
    monkeypatch.setattr(kept_trees, "_FEW", 0)
    sources = {path: '#include "cost.h"\n' + FILES[path] for path in (FRONTEND, "net/ipv4/other.c")}
    near = toy.commit(sources)
    far = toy.commit(cost(150))
    _, first = build(near, {})
    _, second = build(far, {})
    edit = {FRONTEND: sources[FRONTEND] + "int more;\n"}
    assert first != second
    assert [build(each, edit) for each in (near, far)] == [(100, first), (150, second)]


@pytest.mark.parametrize(("limit", "kept"), [(20, 3), (12, 2), (5, 1)])
def test_the_limit_of_the_cache_bounds_their_number(build, tmp_path, limit, kept):
    for number in range(2, 7):
        files = release(number) | cost(100 + number)
        assert build("v1.0", files, "--cache-limit-gb", limit)[0] == 100 + number
    assert len(trees(tmp_path)) == kept


def test_a_header_that_hides_another_is_seen_in_a_tree_that_comes_back(build):
    build("v1.0", {})
    build("v1.0", release(2) | {FRONTEND: 'char cost[] = "cost=110;";\n'})
    assert build("v1.0", {"net/ipv4/cost.h": '#define COST "130"\n'})[0] == 130


def test_ccache_keeps_apart_two_trees_that_differ_in_a_hiding_header(build):
    hiding, edit = {"net/ipv4/cost.h": '#define COST "130"\n'}, {FRONTEND: FILES[FRONTEND] + "\n"}
    assert build("v1.0", hiding)[0] == 130
    assert build("v1.0", release(2) | edit)[0] == 100
    assert build("v1.0", hiding | edit)[0] == 130


def test_a_tree_whose_first_build_failed_is_not_kept(cli, toy, build, tmp_path):
    build("v1.0", {})
    assert cli("run", toy.commit(release(2) | {FRONTEND: "not C\n"})).code == 4
    build("v1.0", release(3))
    assert len(trees(tmp_path)) == 2


def test_a_cache_that_was_restored_from_a_copy_compiles_only_what_differs(build, tmp_path):
    _, first = build("v1.0", {})
    (tmp_path / "cache").rename(tmp_path / "saved")
    shutil.copytree(tmp_path / "saved", tmp_path / "cache", symlinks=True)
    assert build("v1.0", cost(120)) == (120, first)


def test_the_tree_in_use_may_be_gone(build, tmp_path):
    _, first = build("v1.0", {})
    build("v1.0", release(2))
    shutil.rmtree(next(each for each in trees(tmp_path) if not each.suffix))
    assert build("v1.0", cost(120)) == (120, first)
