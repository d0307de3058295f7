import subprocess
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from kbench.core.errors import HostError, UsageError
from kbench.jobs import publish
from kbench.store.results import Store
from kbench.store.watch_state import WatchState
from tests.support import conda_forge
from tests.support.full_disk import small_disk
from tests.support.json_server import serve_json
from tests.support.pushing import commit, git, new_repository
from tests.support.reports import measurement, regression, sha, stored

BRANCH = "kbench-results"


@pytest.fixture
def remote(tmp_path):
    subprocess.run(["git", "init", "-q", "--bare", tmp_path / "the remote"], check=True)
    return str(tmp_path / "the remote")


def pulled(folder, remote):
    store = Store(folder / "pulled")
    publish.pull(store, remote, BRANCH)
    return store


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.json")}


def test_pushes_at_once_lose_no_result(tmp_path, remote):
    results = [measurement(f"v4.{n}", 100.0) for n in range(6)]
    stores = [stored(tmp_path / m.label, measurements=[m]) for m in results]
    with ThreadPoolExecutor(len(stores)) as pool:
        list(pool.map(lambda store: publish.push(store.path, remote, BRANCH), stores))
    assert sorted(pulled(tmp_path, remote).measurements(), key=lambda m: m.label) == results


def test_shards_merge_and_only_sound_results_are_pushed(tmp_path, remote, capsys):
    for n in (1, 2):
        store = stored(tmp_path / f"shards/{n}", measurements=[measurement(f"v4.{n}", 100.0)])
    (store.path / "runs").mkdir()
    (store.path / "runs/cut.json").write_text('{"format": 1')
    (store.path / "other.json").write_text("{}")
    (store.path / "logs").mkdir()
    (store.path / "logs/abc-build.log").write_text("error")
    publish.push(tmp_path / "shards", remote, BRANCH)
    names = subprocess.check_output(["git", "-C", remote, "ls-tree", "-r", "--name-only", BRANCH])
    assert [name.partition(b"/")[0] for name in names.split()] == [b"measurements"] * 2
    assert "cut.json: it is damaged" in capsys.readouterr().err


def test_a_result_on_the_branch_is_never_replaced(tmp_path, remote):
    for ns in (100.0, 999.0):
        store = stored(tmp_path / str(ns), measurements=[measurement("v4.0", ns, id="abc")])
        publish.push(store.path, remote, BRANCH)
    assert pulled(tmp_path, remote).measurement("abc").median_ns == 100


@pytest.mark.parametrize(
    "damage", [lambda text: text[:90], lambda text: text.replace("100", "900")]
)
def test_a_damaged_file_on_the_branch_gives_way_to_a_sound_copy(tmp_path, remote, damage):
    store = stored(tmp_path / "stores/a", measurements=[measurement("v4.0", 100.0, id="abc")])
    publish.push(store.path, remote, BRANCH)
    git(tmp_path, "clone", "-q", "-b", BRANCH, remote, "stores/b")
    clone, name = tmp_path / "stores/b", "measurements/ab/abc.json"
    commit(clone, "Damage it", {name: damage((clone / name).read_text())})
    git(clone, "push", "-q")
    assert publish.push(tmp_path / "stores", remote, BRANCH) == 1
    assert pulled(tmp_path, remote).measurement("abc").median_ns == 100


def test_a_pull_that_fills_the_disk_is_finished_by_the_next(tmp_path, remote):
    results = [measurement(f"v4.{n}", 100.0) for n in range(30)]
    store = stored(tmp_path / "store", regression(), measurements=results)
    publish.push(store.path, remote, BRANCH)
    with small_disk(tmp_path / "disk") as disk:
        disk.fill(leave=10 * 4096)
        done = disk.kbench("results", "pull", "--remote", remote)
        assert (done.code, "No space left" in done.error) == (4, True)
        part = contents(disk.path / "results")
        assert part and part.items() < contents(store.path).items()
        disk.make_room()
        done = disk.kbench("results", "pull", "--remote", remote, "--json")
        assert done.json["pulled"] == 31 - len(part)
        assert contents(disk.path / "results") == contents(store.path)


def test_a_pull_repairs_damaged_files_and_replaces_no_sound_one(tmp_path, remote):
    results = [measurement(name, 100.0, id=name) for name in ("empty", "cut", "edited", "sound")]
    source = stored(tmp_path / "store", regression(), measurements=results)
    WatchState(source.path).begin({"v1": sha("1")})
    publish.push(source.path, remote, BRANCH)
    store = pulled(tmp_path, remote)
    files = {path.stem: path for path in store.path.rglob("*.json")}
    (run,) = store.path.glob("runs/*")
    for path in files["cut"], files["skipped"], run:
        path.write_bytes(path.read_bytes()[:20])
    files["empty"].write_bytes(b"")
    files["edited"].write_text(edited := files["edited"].read_text().replace("100", "900"))
    for each in store, source:
        each.add(measurement("sound", 70.0, id="sound"))

    assert publish.pull(store, remote, BRANCH) == 5
    assert contents(store.path) == contents(source.path)
    assert [path.read_text() for path in store.path.rglob("*.damaged")] == [edited]
    assert publish.pull(store, remote, BRANCH) == 0


@pytest.mark.parametrize("refs", ["files", "reftable"])
@pytest.mark.parametrize("has_branch", [False, True])
@pytest.mark.parametrize(("ours", "theirs"), [("sha1", "sha256"), ("sha256", "sha1")])
def test_any_format_of_repository_will_do(tmp_path, monkeypatch, ours, theirs, has_branch, refs):
    conda_forge.use_new_git(tmp_path, monkeypatch)
    monkeypatch.setenv("GIT_DEFAULT_HASH", ours)
    monkeypatch.setenv("GIT_DEFAULT_REF_FORMAT", refs)
    remote = new_repository(tmp_path / "remote", f"--object-format={theirs}")
    assert (remote / ".git/reftable").exists() == (refs == "reftable")
    if has_branch:
        commit(remote, "Start")
    store = Store(tmp_path / "store")
    for tag in "v4.0", "v4.1":
        store.add(measurement(tag, 100.0))
        assert publish.push(store.path, str(remote), BRANCH) == 1
    assert publish.push(store.path, str(remote), BRANCH) == 0
    assert contents(pulled(tmp_path, str(remote)).path) == contents(store.path)


@pytest.mark.parametrize("status", [401, 403, 404, 500])
@pytest.mark.parametrize("form", ["http://me:SECRET@{}/x.git", "http://{}/x?private_token=SECRET"])
def test_no_error_quotes_a_secret_of_the_remote(tmp_path, form, status):
    with serve_json(SimpleNamespace(answer=lambda *_: (status, {}, {}))) as server:
        host = server.url.removeprefix("http://")
        with pytest.raises(HostError, match=host) as failure:
            pulled(tmp_path, form.format(host))
    assert "SECRET" not in str(failure.value)


@pytest.mark.parametrize("url", ["ssh://me:SECRET@localhost/x", "ssh://me:SEC/RET@localhost/x"])
def test_nor_one_that_ssh_quotes_in_parts(tmp_path, monkeypatch, url):
    monkeypatch.setenv("GIT_SSH_COMMAND", 'no() { echo "refused: $*" >&2; exit 255; }; no')
    with pytest.raises(HostError, match="refused") as failure:
        pulled(tmp_path, url)
    assert "SEC" not in str(failure.value) and "RET" not in str(failure.value)


def test_new_runs_are_those_made_since_the_pull(tmp_path, remote):
    assert not pulled(tmp_path, remote).runs()
    publish.push(stored(tmp_path / "old", regression(head=sha("old"))).path, remote, BRANCH)
    store = pulled(tmp_path, remote)
    assert len(store.runs()) == 1
    assert publish.new_runs(store) == []
    store.add_run(regression(id="run-2", unfinished=True))
    store.add_run(regression(id="run-3"))
    assert [run.id for run in publish.new_runs(store)] == ["run-3"]


def test_what_watch_has_done_travels_with_the_results(tmp_path, remote):
    state = WatchState(tmp_path / "first")
    state.begin({"v1": sha("1")})
    state.finish("v2", sha("2"), "run-1")
    publish.push(tmp_path / "first", remote, BRANCH)
    later = WatchState(pulled(tmp_path, remote).path)
    assert later.pending({f"v{n}": sha(n) for n in "123"}) == ["v3"]


def test_a_refused_push_says_why(tmp_path, remote):
    hook = tmp_path / "the remote/hooks/pre-receive"
    hook.write_text("#!/bin/sh\necho protected branch\nexit 1\n")
    hook.chmod(0o755)
    store = stored(tmp_path / "store", measurements=[measurement("v4.0", 1.0)])
    with pytest.raises(HostError, match="protected branch"):
        publish.push(store.path, remote, BRANCH)


def test_a_missing_remote_and_a_bad_branch_name_are_errors(tmp_path, remote):
    with pytest.raises(HostError, match="does not appear to be a git repository"):
        pulled(tmp_path, str(tmp_path / "nowhere"))
    with pytest.raises(UsageError, match="--branch"):
        publish.push(tmp_path, remote, "a..b")


def test_a_remote_may_be_a_relative_path(tmp_path, remote, monkeypatch):
    monkeypatch.chdir(tmp_path)
    store = stored(tmp_path / "store", measurements=[measurement("v4.0", 1.0)])
    assert publish.push(store.path, "the remote", BRANCH) == 1
    assert contents(pulled(tmp_path, "the remote").path) == contents(store.path)
