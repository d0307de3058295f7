"""Reftable and SHA-256, which git 3.0 makes the defaults."""

import pytest

from kbench.source.mirror import open_repository
from kbench.source.repository import Repository
from kbench.system.files import digest
from tests.support import conda_forge
from tests.support.toy import Toy, cost

VARIABLES = {"GIT_DEFAULT_REF_FORMAT": "reftable", "GIT_DEFAULT_HASH": "sha256"}
CONFIG = "[init]\ndefaultRefFormat = reftable\ndefaultObjectFormat = sha256\n"


@pytest.fixture(params=["the repository", "the variables", "the config"])
def toy(request, tmp_path, monkeypatch):
    """Either the repository has the new formats, or the user's defaults ask for them."""
    conda_forge.use_new_git(tmp_path, monkeypatch)
    with monkeypatch.context() as making:
        for name, value in VARIABLES.items() if request.param == "the repository" else ():
            making.setenv(name, value)
        toy = Toy(tmp_path / "linux")
    formats = toy.git("rev-parse", "--show-ref-format", "--show-object-format").split()
    assert (formats == ["reftable", "sha256"]) == (request.param == "the repository")
    for name, value in VARIABLES.items() if request.param == "the variables" else ():
        monkeypatch.setenv(name, value)
    if request.param == "the config":
        (tmp_path / "gitconfig").write_text(CONFIG)
        monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    return toy


@pytest.mark.parametrize("toy", ["the repository", "the variables"], indirect=True)
def test_watch_names_a_culprit_by_url_and_reverts_it(cli, toy):
    watch = "watch", "--once", "--json", "--repo", toy.path.as_uri()
    assert cli(*watch).code == 0
    plant = toy.commit(cost(130))
    toy.commit({"net/ipv4/other.c": "int b;\n"}, tag="v1.1")
    (run,) = cli(*watch).json["runs"]
    (culprit,) = run["culprits"]
    checks = {check["name"]: check["outcome"] for check in culprit["checks"]}
    assert (culprit["commit"], culprit["verified"], checks["revert"]) == (plant, True, "agrees")
    assert cli(*watch).json["runs"] == []


@pytest.mark.parametrize("toy", ["the repository", "the config"], indirect=True)
def test_mail_edits_and_a_step_of_git_bisect(cli, toy, tmp_path):
    plant = toy.commit(cost(130), "ipv4: slow down")
    (tmp_path / "mbox").write_text(toy.git("format-patch", "--stdout", "--base=v1.0", "-1") + "\n")
    for location in (toy.path, toy.path.as_uri()):
        run = cli("ci", "--mbox", "mbox", "--json", "--repo", location).json
        assert [culprit["subject"] for culprit in run["culprits"]] == ["ipv4: slow down"]

    bad = toy.commit({"Documentation/notes.rst": "More\n"})
    toy.git("checkout", "--quiet", "v1.0")
    toy.git("bisect", "start", "--no-checkout", bad, "v1.0")
    assert toy.git("rev-parse", "BISECT_HEAD") == plant
    assert cli("bisect-step").out == "bad\n"

    (toy.path / "include/cost.h").write_text(cost(130)["include/cost.h"])
    assert cli("compare", "--json").json["scenarios"][0]["delta_ns"] == 30


def test_a_mirror_takes_ids_and_replaces_a_cache_of_the_wrong_format(toy, tmp_path):
    second, _ = toy.commit(cost(130)), toy.commit(cost(140))
    url = toy.path.as_uri()
    other = "sha1" if len(second) == 64 else "sha256"
    Repository.create(tmp_path / "cache/repos" / f"{digest(url)}.git", other)
    repo = open_repository(url, tmp_path / "cache")
    assert repo.obtain("1" * 40) is repo.obtain("1" * 64) is None
    assert repo.resolve(second) == second
    assert repo.git("rev-list", "--all") == second
    assert repo.resolve(toy.base[:-8]) == toy.base
