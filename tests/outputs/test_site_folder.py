import shutil

import pytest

from kbench.core.errors import UsageError
from kbench.jobs.report import ReportRequest, report
from kbench.outputs.site import page_name
from tests.support.full_disk import small_disk
from tests.support.reports import regression, stored


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_a_deleted_runs_page_goes_and_the_users_files_stay(tmp_path):
    gone, kept = regression("A private subject", id="gone"), regression(id="kept")
    store, site = stored(tmp_path / "results", gone, kept), tmp_path / "site"
    own = {"CNAME": "a", "run-notes.html": "b", "about.html": "c", "extra.js": "d"}
    site.mkdir()
    for name, text in own.items():
        (site / name).write_text(text)
    report(store, ReportRequest(format="html", output=site))
    assert "A private subject" in contents(site)[page_name(gone)]

    next(store.path.glob("runs/*-gone.json")).unlink()
    report(store, ReportRequest(format="html", output=site))
    after = contents(site)
    assert "A private subject" not in "".join(after.values())
    assert page_name(kept) in after and own.items() < after.items()


@pytest.mark.parametrize("name", ["index.html", "runs.html", "site.css"])
def test_the_site_replaces_no_file_of_the_users(tmp_path, name):
    site = tmp_path / "site"
    site.mkdir()
    (site / name).write_text("my own")
    with pytest.raises(UsageError, match=f"would replace .*{name}"):
        report(stored(tmp_path / "results"), ReportRequest(format="html", output=site))
    assert contents(site) == {name: "my own"}


def test_a_full_disk_leaves_the_old_pages_whole(tmp_path):
    store = stored(tmp_path / "results", regression())
    command = "report", "--format", "html", "--results", store.path
    with small_disk(tmp_path / "disk") as disk:
        report(store, ReportRequest(format="html", output=tmp_path / "site"))
        before = contents(shutil.copytree(tmp_path / "site", disk.path / "site"))
        store.add_run(regression(id="new"))
        disk.fill()
        assert "No space left" in disk.kbench(*command).error
        assert contents(disk.path / "site") == before
