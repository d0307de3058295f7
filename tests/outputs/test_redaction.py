"""No secret and no local path gets into a store, or from an old store into what is published."""

import shlex

import pytest

from kbench.jobs import publish
from kbench.jobs.report import ReportRequest, report
from kbench.outputs.redaction import redacted
from kbench.store import codec
from kbench.store.local_paths import without_folders
from kbench.store.results import Store
from tests.support.pushing import new_repository
from tests.support.reports import regression, stored

CITED = "See https://bugs.example.org/show?id=7"


def text_of(folder):
    return "".join(path.read_text() for path in folder.rglob("*") if path.is_file())


@pytest.fixture(params=["https://git.example.org/x?private_token=SECRET", "ssh://a:SECRET'@host/x"])
def old_store(request, tmp_path):
    """As release 8fadb5d wrote it."""
    run = regression(
        CITED,
        command=shlex.join(["kbench", "ci", "v3.12", "--repo", request.param, "--append", "a b"]),
        notes=(f"The search for the commit stopped: cannot fetch {request.param}: gone", CITED),
        failures={"v3": "no\nThe whole log is in /home/PRIVATE/my PRIVATE/logs/a-build-b.log"},
    )
    store = stored(tmp_path / "results")
    (store.path / "runs").mkdir()
    (store.path / "runs/20240110T000000.000000-run-1.json").write_bytes(codec.encode(run))
    assert store.runs() == [run]
    return store


def test_no_report_spreads_what_an_old_run_holds(old_store, tmp_path):
    out = tmp_path / "out"
    for format in "markdown", "json", "kcidb", "commit", "ktap", "mail", "html":
        report(old_store, ReportRequest(format=format, output=out / format))
    report(old_store, ReportRequest(format="json", history=True, output=out / "history"))
    assert "SECRET" not in text_of(out) and "PRIVATE" not in text_of(out)
    markdown = (out / "markdown").read_text()
    assert "/x --append 'a b'" in markdown and "is in logs/a-build-b.log" in markdown


def test_nor_does_a_push(old_store, tmp_path):
    remote, copy = str(new_repository(tmp_path / "remote", "--bare")), Store(tmp_path / "copy")
    before = text_of(old_store.path)
    publish.push(old_store.path, remote, "results")
    publish.pull(copy, remote, "results")
    assert "SECRET" not in text_of(copy.path) and "PRIVATE" not in text_of(copy.path)
    (old,), (new,) = old_store.runs(), copy.runs()
    assert (new.scenarios, new.culprits, new.notes[1]) == (old.scenarios, old.culprits, CITED)
    assert publish.push(old_store.path, remote, "results") == 0
    assert text_of(old_store.path) == before


def test_an_old_command_loses_its_local_paths():
    options = "--repo /home/me/linux --cc /opt/bin/gcc --routes '/home/me/a b.txt' --append /a/b"
    command = redacted(regression(command=f"kbench ci v2 {options}")).command
    assert command == "kbench ci v2 --cc ./gcc --routes 'a b.txt' --append /a/b"


def test_a_failed_build_stores_no_local_path(cli, toy, tmp_path, monkeypatch):
    monkeypatch.chdir(toy.path)
    monkeypatch.delenv("KBENCH_REPO")
    results = tmp_path / "my results"
    monkeypatch.setenv("KBENCH_RESULTS", str(results))
    # The process id makes the log differ each time that the build is tried.
    hook = 'echo "error: no $PWD, and no $CCACHE_DIR/x"; echo $$; exit 1'
    toy.commit({"hook.sh": hook}, tag="v1.1")
    done = cli("ci", "v1.1")
    (log,) = results.glob("logs/*")
    assert (done.code, f"The whole log is in {log}" in done.err) == (4, True)
    cli("sweep", "v1.0", "v1.1")
    cli("report", "--format", "html", "-o", results / "site")
    assert f"The whole log is in logs/{log.name}" in text_of(results / "reports")
    assert tmp_path.name not in text_of(results)


@pytest.mark.parametrize(
    ("text", "public"),
    [
        ("cannot boot: no space (/home/me/.cache/kbench/boots)", "cannot boot: no space (boots)"),
        ("make: Entering directory '/srv/c/trees/0a/linux'", "make: Entering directory 'linux'"),
        ("gcc -I/srv/c/include M=/srv/c/module", "gcc -Iinclude M=module"),
        ("/srv/c/probes/x.c:3:1: error", "x.c:3:1: error"),
        ("cannot fetch file:///home/me/linux", "cannot fetch file://linux"),
    ],
)
def test_a_path_keeps_only_its_last_name(text, public):
    assert without_folders(text) == public


def test_what_names_no_folder_of_the_user_stays():
    text = "net/ipv4/route.c 10.0.0.0/8 /24 https://a.org/b/c /dev/kvm /usr/include/a.h /* a/b */"
    assert without_folders(text) == text
