import pytest

from kbench.build import housekeeping
from kbench.measure.bench import Bench
from kbench.measure.targets import Target
from kbench.system.settings import Settings
from tests.support.toy import cost


def test_trimming_spares_only_what_is_in_use(toy, meters, tmp_path):
    cache = tmp_path / "cache"
    bench = Bench(Settings(cache=cache, repo=str(toy.path)))
    old = bench.kernels.get(Target(toy.base))
    bench.release_kernels()
    held = bench.kernels.get(Target(toy.commit(cost(120))))

    housekeeping.trim(cache, 1.0)
    assert old.image.exists()
    housekeeping.trim(cache, 1e-6)
    assert held.image.exists()
    assert not old.image.exists()
    assert housekeeping.sizes(cache)["trees"] < 10_000
    assert bench.kernels.get(Target(toy.base)).info == old.info


def test_clean_frees_the_builds_and_keeps_the_results(cli, tmp_path):
    cli("sweep", "v1.0")
    before = cli("cache", "info", "--json").json
    freed = cli("cache", "clean", "--json").json["freed_bytes"]
    assert before["bytes"] / 2 < freed <= before["bytes"]
    assert cli("compare", "v1.0", "v1.0", "--json").json["builds"] == 0


ID = "0123456789abcdef01234567"
OLD_RELEASE = (
    *(f"trees/{ID}{end}/linux/Makefile" for end in ("", ".2", "-untrusted")),
    *(f"{part}/{ID}-{ID}/entry.json" for part in ("kernels", "modules")),
    *(f"commits/{ID}/abc.failed", f"readings/{ID}", f"ccache/{ID}.inputs", "ccache/a/b/objectR"),
)
USERS = (
    *(f"{part}/my-linux/index" for part in ("trees", "kernels", "modules", "commits", "readings")),
    *("repos/linux/big", "sources/linux.tar", "photos/big", "readings/notes.txt"),
    *(f"kernels/{ID}/index", f"trees/{ID}.orig/index", "ccache/ccache.conf"),
)


def make(folder, names, size=10):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(bytes(size))


def files(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def trim_to_nothing(cache):
    housekeeping.trim(cache, 1e-9)


def test_clean_removes_what_any_release_made_and_nothing_else(tmp_path):
    make(tmp_path, [*OLD_RELEASE, *USERS, "kbench-ccache/a/b/objectR"])
    assert housekeeping.clean(tmp_path) > 0
    assert files(tmp_path) == set(USERS)


def test_so_does_eviction(tmp_path):
    make(tmp_path, [*OLD_RELEASE, *USERS, "kbench-ccache/a/b/objectR"])
    trim_to_nothing(tmp_path)
    small = {f"commits/{ID}/abc.failed", f"readings/{ID}", "kbench-ccache/a/b/objectR"}
    assert files(tmp_path) == {*USERS, *small}


@pytest.mark.parametrize("remove", [housekeeping.clean, trim_to_nothing])
def test_the_users_own_ccache_stays(tmp_path, remove):
    own = {"ccache/a/b/objectR", "ccache/tmp/x", "ccache/ccache.conf"}
    make(tmp_path, [*own, f"kernels/{ID}-{ID}/entry.json"])
    (tmp_path / "kbench-ccache").mkdir()
    remove(tmp_path)
    assert files(tmp_path) == own


@pytest.mark.parametrize("remove", [housekeeping.clean, trim_to_nothing])
def test_links_lead_to_no_loss_elsewhere(tmp_path, remove):
    cache, elsewhere = tmp_path / "cache", tmp_path / "elsewhere"
    own = {"index", "a/b/objectR", f"{ID}.inputs", "linux/.kbench-version", "my-linux/index"}
    make(elsewhere, [*own, f"{ID}-{ID}/entry.json"])
    links = "modules", "ccache", "kbench-ccache", f"trees/{ID}.1", f"trees/{ID}/linux"
    for name in *links, f"commits/{ID}":
        (cache / name).parent.mkdir(parents=True, exist_ok=True)
        (cache / name).symlink_to(elsewhere)
    remove(cache)
    assert files(elsewhere) == own  # the module was kbench's, in a part that the user had moved
    assert not (cache / "trees" / ID).exists()


def test_the_users_files_do_not_count_towards_the_limit(cli, toy, tmp_path):
    own = [name for name in USERS if not name.endswith(".conf")]
    make(tmp_path / "cache", own, size=3_000_000)
    head = toy.commit(cost(120))
    for revision in "v1.0", head:
        assert cli("run", revision, "--cache-limit-gb", "0.005").code == 0
    assert cli("compare", "v1.0", head, "--results", "other", "--json").json["builds"] == 0
    assert cli("cache", "info", "--json").json["bytes"] < 3_000_000
    cli("cache", "clean")
    assert files(tmp_path / "cache") > set(own)
