import json

import kcidb_io
import msgspec
import pytest

from kbench.core.records import Provenance
from kbench.core.runs import Patch
from kbench.outputs import kcidb
from kbench.outputs.points import MeasurementSummary
from tests.support.reports import measurement, regression, sha

KERNEL_ORG = "https://git.kernel.org/pub/scm/linux/kernel/git"
URL = f"{KERNEL_ORG}/netdev/net-next.git"


def checkout(*measurements, run=None):
    points = msgspec.json.decode(msgspec.json.encode(measurements), type=list[MeasurementSummary])
    export = json.loads(kcidb.render(points, run))
    kcidb_io.schema.LATEST.validate(export)
    (only,) = export["checkouts"]
    return only


def test_a_checkout_has_what_the_dashboard_lists_it_by():
    known = measurement("v6.1", 1.0, day=1, provenance=Provenance(url=URL, branch="main"))
    assert checkout(known, measurement("v6.1", 2.0, day=2), measurement("v6.1", 3.0, label="")) == {
        "id": f"kbench:{sha('v6.1')}",
        "origin": "kbench",
        "comment": "Linux v6.1",
        "valid": True,
        "start_time": "2024-01-01T00:00:00+00:00",
        "patchset_hash": "",
        "git_commit_hash": sha("v6.1"),
        "git_commit_name": "v6.1",
        "git_commit_tags": ["v6.1"],
        "git_repository_url": URL,
        "git_repository_branch": "main",
        "tree_name": "net-next",
    }


def test_what_is_not_known_is_left_out():
    found = checkout(measurement("local", 1.0))
    assert found["patchset_hash"] == ""
    assert not {"git_repository_url", "git_repository_branch", "tree_name"} & set(found)


@pytest.mark.parametrize(("owner", "name"), [("torvalds", "mainline"), ("stable", "stable")])
def test_a_tree_called_linux_is_named_by_its_owner(owner, name):
    source = Provenance(url=f"{KERNEL_ORG}/{owner}/linux.git")
    assert checkout(measurement("v6.1", 1.0, provenance=source))["tree_name"] == name


@pytest.mark.parametrize(
    ("header", "message_id"), [("<1-2@example.invalid>", "1-2@example.invalid"), ("<odd>", None)]
)
def test_a_series_is_its_base_with_a_patchset(header, message_id):
    source = Provenance(url=URL, branch="main", base=sha("v6.1"), patchset_hash="a" * 64)
    patch = Patch(commit=sha("mail"), number=1, total=1, subject="", sender="", message_id=header)
    found = checkout(measurement("mail", 1.0, provenance=source), run=regression(patches=(patch,)))
    assert (found["git_commit_hash"], found["patchset_hash"]) == (sha("v6.1"), "a" * 64)
    assert (found["git_repository_url"], found.get("message_id")) == (URL, message_id)
    assert "git_repository_branch" not in found
