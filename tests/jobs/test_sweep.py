import pytest

from kbench.core.releases import is_release, release_key
from kbench.jobs.sweep import shard
from tests.support.toy import cost
from tests.support.waiting import wait_until

ORDER = ["v2.6.39", "v3.0-rc7", "v3.0", "v3.0.1", "v3.9", "v3.10-rc2", "v3.10-rc10", "v3.10"]


def labels(done):
    return [measurement["label"] for measurement in done.json["measurements"]]


def test_release_order():
    assert sorted(sorted(ORDER), key=release_key) == ORDER
    assert list(filter(is_release, ORDER)) == ["v2.6.39", "v3.0", "v3.9", "v3.10"]


@pytest.mark.parametrize("count", [1, 3, 8, 11])
def test_shards_cover_everything_once(count):
    assert [tag for index in range(1, count + 1) for tag in shard(ORDER, index, count)] == ORDER


def test_a_sweep_goes_on_past_a_failure(cli, toy):
    for tag, ns in (("v1.9", 110), ("v1.10-rc1", "panic"), ("v1.10", 120), ("v1.11", 130)):
        toy.commit(cost(ns), tag=tag)
    done = cli("sweep", "v1.9..v1.10", "--json")
    assert (done.code, labels(done)) == (4, ["v1.9", "v1.10"])
    assert list(done.json["failures"]) == ["v1.10-rc1"]
    second_half = cli("sweep", "v1.0..", "--releases-only", "--shard", "2/2", "--json")
    assert labels(second_half) == ["v1.10", "v1.11"]


def test_a_measured_sweep_resumes(cli, toy, meters):
    toy.commit(cost(110), tag="v1.1")
    cli("sweep", "v1.0", "--meter", "kvm", "--boots", 3)
    done = cli("sweep", "v1.1", "v1.0", "--meter", "kvm", "--boots", 3, "--json")
    assert (labels(done), len(meters["kvm"].booted)) == (["v1.0", "v1.1"], 6)


@pytest.mark.parametrize(("meter", "first"), [("model", "building v1.1"), ("kvm", "booted")])
def test_only_a_modelled_boot_runs_beside_the_next_build(cli, toy, meters, tmp_path, meter, first):
    events = tmp_path / "events"
    events.touch()
    toy.commit({"hook.sh": f"echo building v1.1 >> {events}"}, tag="v1.1")
    read = meters[meter].read

    def slow_read(trials):
        if meter == "model":
            wait_until(events.read_text)
        with events.open("a") as file:
            file.write("booted\n")
        return read(trials)

    meters[meter].read = slow_read
    assert cli("sweep", "v1.0", "v1.1", "--meter", meter).code == 0
    assert events.read_text().splitlines()[0] == first
