"""The check of how packets left, from made-up tallies."""

import random
from collections import Counter
from dataclasses import replace

import pytest

from kbench.core.scenarios import Scenario
from kbench.core.topology import router
from kbench.workloads.probes.transmitted import TTL, Tally, faults
from tests.support.guest import make_load

ROUTER = router(4, kind="multipath")


def lookups_of(timed):
    scenario = Scenario(name="a", function="ip_forward", topology="multipath")
    return make_load([scenario], timed=timed).lookups[0]


LOOKUPS = lookups_of(10_000)


def tallies(weights=None, seed=0, lookups=LOOKUPS):
    """As a router would send them that hashes each flow to a path by these weights."""
    rng, sent = random.Random(seed), lookups.timed + lookups.check
    paths, counts, firsts = {}, Counter(), {}
    for place, number in enumerate(lookups.followed + lookups.expected):
        group = ROUTER.next_hops[number]
        (path,) = rng.choices(group.gateways, weights or group.weights)
        key = number, paths.setdefault(sent[place * 4 :][:4], path)
        counts[key] += 1
        firsts.setdefault(key, place)
    found = []
    for (number, path), count in counts.items():
        gateway = ROUTER.gateways[path]
        mac = int.from_bytes(gateway.mac)
        found.append(Tally(number, count, firsts[number, path], mac, TTL - 1, 1, gateway.interface))
    return found


@pytest.mark.parametrize("seed", range(5))
def test_a_sound_hash_passes(seed):
    assert faults(tallies(seed=seed), LOOKUPS, ROUTER) == []


def test_a_few_flows_need_not_be_in_balance():
    few = replace(LOOKUPS, timed=LOOKUPS.timed[:16] * 2500, followed=LOOKUPS.followed[:4] * 2500)
    assert faults(tallies(lookups=few), few, ROUTER) == []


@pytest.mark.parametrize(
    "weights",
    [(1,) * 8, (1, 0, 0, 0, 0, 0, 0, 0), (1, 1, 1, 0, 2, 2, 4, 4), (1, 1, 1, 1, 2, 2, 4, 5)],
)
def test_other_weights_are_out_of_balance(weights):
    (fault,) = faults(tallies(weights), LOOKUPS, ROUTER)
    assert fault.startswith("multipath is out of balance: path ")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"device": ""}, "were not forwarded"),
        ({"device": "lo"}, "left the wrong way"),
        ({"mac": 0xFFFFFFFFFFFF}, "to ff:ff:ff:ff:ff:ff"),
        ({"ttl": TTL}, "64, not 63"),
        ({"form": 0}, "left damaged"),
    ],
)
def test_one_wrong_packet_is_named(change, words):
    first, *rest = tallies()
    wrong = [replace(first, count=1, **change), replace(first, count=first.count - 1)]
    (fault,) = faults([*wrong, *rest], LOOKUPS, ROUTER)
    assert fault.startswith("1 of 10,050 packets") and words in fault
    assert ".".join(map(str, LOOKUPS.timed[:4])) in fault


def test_flows_with_their_own_ports_must_be_in_balance_though_their_addresses_are_few():
    keys = {"topology": "multipath", "options": {"traffic": "flows"}}
    (lookups,) = make_load(
        [Scenario(name="a", function="ip_forward", **keys)], timed=10_000
    ).lookups
    few = replace(lookups, timed=lookups.timed[:16] * 2500, followed=lookups.followed[:4] * 2500)
    (fault,) = faults(tallies(lookups=few), few, ROUTER)
    assert fault.startswith("multipath is out of balance")


ANSWER = Tally(0, 550, 0, 0x020000000300, 64, 2, "kb0")
SILENCE = Tally(0, 550, 0, 0, 0, 0, "")


@pytest.mark.parametrize(
    ("traffic", "tally", "words"),
    [
        ("expired", ANSWER, None),
        ("expired", SILENCE, "got no answer"),
        ("expired", replace(ANSWER, form=1), "were forwarded"),
        ("expired", replace(ANSWER, device="kb1"), "answered the wrong way"),
        ("blackholed", SILENCE, None),
        ("blackholed", replace(ANSWER, form=1), "were forwarded"),
    ],
)
def test_an_attackers_packets_must_not_leave(traffic, tally, words):
    load = make_load([Scenario(name="a", function="ip_forward", options={"traffic": traffic})])
    found = faults([tally], load.lookups[0], router(4, attacked=True))
    assert [words in each for each in found] == ([True] if words else [])


def test_packets_that_no_tally_counts_are_a_fault():
    assert faults([], LOOKUPS, ROUTER) == ["only 0 of 10,050 packets were seen to leave"]
