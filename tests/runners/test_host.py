"""Which CPUs are timed, and what tells one machine from another, on made-up sysfs trees."""

import os
import platform

import pytest

from kbench.runners import host
from kbench.system.files import digest

CPUS = "sys/devices/system/cpu"
# Three performance cores with two threads each, then two clusters of four efficiency cores.
HYBRID = {"sys/devices/cpu_core/cpus": "0-5", "sys/devices/cpu_atom/cpus": "6-13"}
for cpu in range(14):
    core = f"{cpu & ~1}-{cpu | 1}" if cpu < 6 else str(cpu)
    cache = core if cpu < 6 else "6-9" if cpu < 10 else "10-13"
    HYBRID[f"{CPUS}/cpu{cpu}/topology/thread_siblings_list"] = core
    HYBRID[f"{CPUS}/cpu{cpu}/cache/index2/shared_cpu_list"] = cache


@pytest.fixture
def become(tmp_path_factory, monkeypatch):
    def made_up(files, allowed="0-13", boot="first"):
        root = tmp_path_factory.mktemp("root")
        same = {"etc/machine-id": "image", "proc/cpuinfo": "model name : Toy"}
        for name, text in (same | files | {"proc/sys/kernel/random/boot_id": boot}).items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text + "\n")
        monkeypatch.setattr(host, "ROOT", root)
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: host.cpu_list(allowed))
        monkeypatch.setattr(os, "sched_setaffinity", lambda *_: None)
        return host.this_host("").id

    return made_up


def card(name, address, kind=0, more=None):
    files = {"device": "", "address": address, "addr_assign_type": str(kind)} | (more or {})
    return {f"sys/class/net/{name}/{file}": text for file, text in files.items()}


@pytest.mark.parametrize(
    ("allowed", "isolated", "expected"),
    [
        ("0-13", "", [5, 3]),
        ("0-1,6-9", "2-5,10-13", [5, 3]),
        ("0-3,6-13", "4-5", [5, 3]),
        ("0-9", "10-13", [13, 9]),
        ("6-13", "", [13, 9]),
        ("10-13", "", [13, 12]),
        ("4-13", "", [5, 13]),
        ("4-5", "", [5, 4]),
        ("7", "", [7]),
    ],
)
def test_the_timed_cpus_of_a_hybrid_host(become, allowed, isolated, expected):
    become(HYBRID | {f"{CPUS}/isolated": isolated}, allowed)
    assert host.timing_cpus(2) == expected


def test_with_one_kind_of_core_the_last_cores_are_timed(become):
    become({name: text for name, text in HYBRID.items() if name.startswith(CPUS)}, "0-5")
    assert host.timing_cpus(4) == [5, 3, 1, 4]


def test_a_host_with_permanent_addresses_keeps_the_id_of_its_stored_timings(become):
    stored = digest("image", platform.node(), "Toy", "aa", "bb")[:12]
    cards = card("eth0", "bb") | card("eth1", "aa")
    assert become(cards) == become(cards, boot="second") == stored
    # Those were timed on the last CPU, which on a hybrid host is an efficiency core.
    assert become(cards | HYBRID, "6-13") == stored
    assert become(cards | HYBRID, "0-13") == become(cards | HYBRID, "0-3") != stored


@pytest.mark.parametrize("kind", [1, 2, 3], ids=["random", "stolen", "set"])
def test_a_passing_address_does_not_count(become, kind):
    wired = card("eth0", "aa")
    assert become(wired | card("usb0", "01", kind)) == become(wired | card("usb0", "02", kind))
    alone = card("usb0", "01", kind)
    assert become(alone) != become(alone, boot="second")


@pytest.mark.parametrize("file", ["phy80211/macaddress", "bonding_slave/perm_hwaddr"])
def test_a_card_that_uses_another_address_is_known_by_its_own(become, file):
    before = become(card("net0", "aa"))
    assert become(card("net0", "01", 3, {file: "aa"}), boot="second") == before
    assert become(card("net0", "01", 3, {file: "bb"}), boot="second") != before
