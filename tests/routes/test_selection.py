"""Which of a file's routes count, in every format that can tell."""

import json

import pytest

from kbench.core.errors import UsageError
from kbench.routes.reading import read_routes
from tests.support.route_files import routes

A, B = "192.0.2.7", "192.0.2.8"


def cases(table):
    return pytest.mark.parametrize("content", table.values(), ids=table)


def left_out(folder):
    return read_routes(folder / "table").left_out


def zebra(prefix, gateway, **fields):
    hop = {"ip": gateway, "interfaceName": "a", "active": True, "fib": True}
    route = {"prefix": prefix, "protocol": "bgp", "selected": True, "installed": True}
    return route | {"nexthops": [hop]} | fields


def path(gateway, **fields):
    return {"valid": True, "bestpath": True, "nexthops": [{"ip": gateway}]} | fields


def gateways(folder, content):
    return {prefix: hops.removesuffix(" a") for prefix, hops in routes(folder, content).items()}


def frr_tables(other, main):
    return f"""{other}
K>* 10.0.0.0/8 [255/8192] unreachable (ICMP unreachable), 01:00:00
S>* 11.0.0.0/8 [1/0] via {B}, a, weight 1, 01:00:00

{main}
S>* 10.0.0.0/8 [1/0] via {A}, a, weight 1, 01:00:00
"""


def zebra_tables(**other):
    first = {prefix: [zebra(prefix, B, **other)] for prefix in ("10.0.0.0/8", "11.0.0.0/8")}
    main = zebra("10.0.0.0/8", A, vrfId=0, vrfName="default", table=254)
    return json.dumps(first) + json.dumps({"10.0.0.0/8": [main]})


RED = {"routes": {"10.0.0.0/8": [path(B)], "11.0.0.0/8": [path(B)]}}
MAIN = {"routes": {"10.0.0.0/8": [path(A)]}}


@cases(
    {
        "frr": frr_tables("VRF red:", "VRF default:"),
        "frr 10": frr_tables("IPv4 unicast VRF red:", "IPv4 unicast VRF default:"),
        "frr table": frr_tables("VRF default table 7:", "VRF default table 254:"),
        "frr, two commands": frr_tables("table 7:", "Codes: K - kernel route"),
        "frr json": zebra_tables(vrfId=5, vrfName="red", table=254),
        "frr json table": zebra_tables(vrfId=0, table=7),
        "bgp": f"""Instance red:
BGP table version is 2, local router ID is 192.0.2.1, vrf id 5
*> 10.0.0.0/8       {B}      0 64510 i
*> 11.0.0.0/8       {B}      0 64510 i
Instance default:
BGP table version is 1, local router ID is 192.0.2.1, vrf id 0
*> 10.0.0.0/8       {A}      0 64510 i
""",
        "bgp json": json.dumps({"red": RED, "default": MAIN}),
        "bgp json, two commands": json.dumps({"vrfId": 5} | RED) + json.dumps({"vrfId": 0} | MAIN),
        "bird": f"""Table red4:
10.0.0.0/8 blackhole [s 10:00:00] * (200)
11.0.0.0/8 unicast [s 10:00:00] * (200)
\tvia {B} on a
Table master4:
10.0.0.0/8 unicast [s 10:00:00] * (200)
\tvia {A} on a
""",
        "ip": f"unreachable 10.0.0.0/8 table red\n11.0.0.0/8 via {B} dev a table red\n"
        f"throw 12.0.0.0/8 table red\n10.0.0.0/8 via {A} dev a metric 20\n",
        "csv": f"VRF,prefix,gateway,metric\nred,10.0.0.0/8,{B},\nred,11.0.0.0/8,{B},\n"
        f"default,10.0.0.0/8,{B},30\ndefault,10.0.0.0/8,{A},20\n",
    }
)
def test_the_main_table_wins_and_the_others_add_their_prefixes(tmp_path, content):
    assert gateways(tmp_path, content) == {"10.0.0.0/8": A, "11.0.0.0/8": B}


@cases(
    {
        "frr": f"""S>* 10.0.0.0/8 [1/0] via {A}, a, weight 1, 01:00:00
S   11.0.0.0/8 [1/0] via 198.51.100.9 inactive, weight 1, 01:00:00
B>r 12.0.0.0/8 [20/0] via {B}, a, weight 1, 01:00:00
  r                   via {A}, a, weight 1, 01:00:00
""",
        "frr json": json.dumps(
            {
                "10.0.0.0/8": [zebra("10.0.0.0/8", A)],
                "11.0.0.0/8": [{"protocol": "static", "nexthops": [{"ip": B}]}],
                "12.0.0.0/8": [zebra("12.0.0.0/8", B, installed=False, failed=True)],
            }
        ),
        "bird": f"""11.0.0.0/8 via {B} on a [b 10:00:00] ! (100)
           via {A} on a [c 10:00:00] (100)
10.0.0.0/8 via {A} on a [b 10:00:00] * (100)
""",
        "ip": f"""10.0.0.0/8 proto static
\tnexthop via {A} dev a weight 1
\tnexthop via {B} dev b weight 1 dead linkdown
11.0.0.0/8 via {B} dev b dead linkdown
12.0.0.0/8 dev b dead linkdown
""",
        "ip json": json.dumps(
            [{"dst": "10.0.0.0/8", "gateway": A}]
            + [{"dst": f"{n}.0.0.0/8", "gateway": B, "flags": ["dead"]} for n in (11, 12)]
        ),
    }
)
def test_routes_that_forward_nothing_are_left_out(tmp_path, content):
    assert gateways(tmp_path, content) == {"10.0.0.0/8": A}
    assert left_out(tmp_path) == {"not installed": 2}


@cases(
    {
        "text": f"""     Network          Next Hop            Metric LocPrf Weight Path
 *>  10.0.0.0/8       {A}                0             0 64510 i
                      0.0.0.0                  0         32768 i
     11.0.0.0/8       0.0.0.0                  0         32768 i
 s>                   {B}                0             0 64510 i
     100.100.100.128/25
                      0.0.0.0                  0         32768 i
 *d  12.0.0.0/8       {B}                0             0 64510 i
  h  13.0.0.0/8       {B}                0             0 64510 i
""",
        "json": json.dumps(
            {
                "10.0.0.0/8": [path(A), path("0.0.0.0", valid=False, bestpath=False)],
                "11.0.0.0/8": [{"nexthops": []}, path(B, suppressed=True)],
                "100.100.100.128/25": [{"nexthops": [{"ip": "0.0.0.0"}]}],
                "12.0.0.0/8": [path(B, bestpath=False, damped=True)],
                "13.0.0.0/8": [{"history": True, "nexthops": []}],
            }
        ),
    }
)
def test_invalid_bgp_paths_are_left_out(tmp_path, content):
    assert routes(tmp_path, content) == {"10.0.0.0/8": A, "11.0.0.0/8": B}
    assert left_out(tmp_path) == {"invalid": 4, "withdrawn": 1}


def test_a_cached_clone_is_left_out(tmp_path):
    content = "fd00::1 via fe80::1 dev a metric 0\n    cache\nfd00::/8 via fe80::1 dev a metric 9\n"
    assert gateways(tmp_path, content) == {"fd00::/8": "fe80::1"}
    assert left_out(tmp_path) == {"cached": 1}


@pytest.mark.parametrize("letter", "qtod")
def test_a_status_letter_in_place_of_the_star(tmp_path, letter):
    content = f"""B>{letter} 10.0.0.0/8 [20/0] via 198.51.100.9 (recursive), weight 1, 01:00:00
  {letter}                     via {A}, a, weight 1, 01:00:00
  {letter}                   via {B}, b, weight 1, 01:00:00
  {letter}                   via 192.0.2.9, c inactive, weight 1, 01:00:00
  b                   via 192.0.2.10, d, weight 1
"""
    assert routes(tmp_path, content) == {"10.0.0.0/8": f"{A} a, {B} b"}


def test_a_recursive_route_of_bird_3(tmp_path):
    content = f"""10.0.0.0/8 recursive [b 10:00:00.000 from {A}] * (100/?) [i]
\tvia {A} table master4
fd00::/8 recursive [b 10:00:00.000] * (100/?) [i]
\tvia 2001:db8::1 fe80::1 table master6
"""
    assert routes(tmp_path, content) == {"10.0.0.0/8": A, "fd00::/8": "2001:db8::1"}


def proc(source, gateway):
    start = f"{source:0<32} {16 if source else 0:02x}"
    return f"fd{0:030} 08 {start} fe80{gateway:028} 00000400 00000001 00000000 00000003 a\n"


# Routes to fd00::/8 from two sources, and then one from any.
SOURCES = {"fd01::/16": 1, "fd02::/16": 2, "": 3}
SPELLINGS = {
    "ip": lambda source, n: f"fd00::/8 {source and 'from'} {source} via fe80::{n} dev a metric 9\n",
    "ip json": lambda source, n: json.dumps(
        [{"dst": "fd00::/8", "from": source, "gateway": f"fe80::{n}"}]
    ),
    "frr": lambda source, n: f"K>* fd00::/8 {source and 'from'} {source} via fe80::{n}, a\n",
    # FRR puts such a route under its source.
    "frr json": lambda source, n: json.dumps(
        {source or "fd00::/8": [zebra("fd00::/8" + (source and f" from {source}"), f"fe80::{n}")]}
    ),
    "bird": lambda source, n: f"fd00::/8 {source and 'from'} {source} via fe80::{n} on a [s 1] *\n",
    "proc": lambda source, n: proc(source[:4], n),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_source_specific_routes_are_no_multipath_and_come_last(tmp_path, name):
    lines = [SPELLINGS[name](source, n) for source, n in SOURCES.items()]
    assert gateways(tmp_path, "".join(lines[:2])) == {"fd00::/8": "fe80::1"}
    assert gateways(tmp_path, "".join(lines)) == {"fd00::/8": "fe80::3"}


def test_a_source_that_is_also_a_destination_repeats_its_key(tmp_path):
    own, default = zebra("fd01::/16", "fe80::1"), zebra("::/0 from fd01::/16", "fe80::2")
    content = f'{{"fd01::/16": [{json.dumps(own)}], "fd01::/16": [{json.dumps(default)}]}}'
    assert gateways(tmp_path, content) == {"::/0": "fe80::2", "fd01::/16": "fe80::1"}


def test_a_route_for_one_tos_comes_last(tmp_path):
    content = f"10.0.0.0/8 tos 0x10 via {B} dev a\n10.0.0.0/8 via {A} dev a metric 9\n"
    assert gateways(tmp_path, content) == {"10.0.0.0/8": A}


@cases(
    {
        "tables": "default via fe80::1 dev a table 7\ndefault via fe80::2 dev a table 8\n",
        "advertised": "default via fe80::1 dev a proto ra\ndefault via fe80::2 dev a proto ra\n",
        "route -6": "::/0 fe80::1 UG 512 1 0 a\n::/0 fe80::2 UG 512 1 0 a\n",
    }
)
def test_separate_defaults_are_no_multipath(tmp_path, content):
    assert gateways(tmp_path, content) == {"::/0": "fe80::1"}


NHID = f"""unreachable default table red metric 4278198272
default nhid 5 proto bgp metric 20
10.0.0.0/8 nhid 7 proto bgp metric 20
\tnh_info id 7 group 5/6,3 scope global proto zebra
11.0.0.0/8 nhid 6 proto bgp metric 20
\tnh_info id 6 via {A} dev a scope link proto zebra
"""
GROUP = {"id": 7, "group": [{"id": 5}, {"id": 6, "weight": 3}]}


@cases(
    {
        "lines": NHID,
        "oneline": NHID.replace("\n\t", "\\\t"),
        "json": json.dumps(
            [
                {"type": "unreachable", "dst": "default", "table": "red"},
                {"dst": "default", "nhid": 5},
                {"dst": "10.0.0.0/8", "nhid": 7, "nh_info": GROUP},
                {"dst": "11.0.0.0/8", "nhid": 6, "nh_info": {"id": 6, "gateway": A}},
            ]
        ),
    }
)
def test_nexthop_ids_stand_in_for_next_hops(tmp_path, content):
    expected = {"0.0.0.0/0": "nhid 5", "10.0.0.0/8": "nhid 5, nhid 6 x3", "11.0.0.0/8": "nhid 6"}
    assert routes(tmp_path, content) == expected


def test_a_route_without_next_hops_does_not_take_those_of_a_worse_one(tmp_path):
    content = f"unreachable 10.0.0.0/8 table 7\n10.0.0.0/8 metric 20\n11.0.0.0/8 via {A} dev a\n"
    assert gateways(tmp_path, content) == {"10.0.0.0/8": "", "11.0.0.0/8": A}


BOTH_FAMILIES = "10.0.0.0/8 dev a scope link\nfd00::/8 dev a  metric 256\n"


@pytest.mark.parametrize(
    ("content", "default"),
    [
        (f"{BOTH_FAMILIES}default from fd00::/16 dev b  metric 1024", "::/0"),
        (f"{BOTH_FAMILIES}unreachable default dev lo table 7  metric -16769024", "::/0"),
        (f"{BOTH_FAMILIES}default metric 9\n\tnexthop via fe80::1 dev a", "::/0"),
        (f"{BOTH_FAMILIES}default dev b scope link  metric 9", "0.0.0.0/0"),
        (f"{BOTH_FAMILIES}default dev b", "0.0.0.0/0"),
        ("fd00::/8 dev a metric 256 pref medium\ndefault nhid 5 metric 20", "0.0.0.0/0"),
        (f"fd00::/8 dev a\ndefault\n\tnexthop via {A} dev a", "0.0.0.0/0"),
        ("default nhid 5 via inet6 fe80::1 dev a \\\tnh_info id 5 via fe80::1 dev a", "0.0.0.0/0"),
        ("prefix,gateway\n10.0.0.0/8,\nfd00::/8,\ndefault,fe80::1", "::/0"),
        ("prefix,gateway\n10.0.0.0/8,fe80::1\ndefault,fe80::1", "0.0.0.0/0"),
        (f"prefix,gateway\nfd00::/8,\ndefault,{A}", "0.0.0.0/0"),
    ],
)
def test_what_shows_the_family_of_a_default(tmp_path, content, default):
    assert [prefix for prefix in routes(tmp_path, content) if prefix.endswith("/0")] == [default]


@cases(
    {
        "busybox": f"{BOTH_FAMILIES}default dev b  metric 5\n",
        "list": "default\n10.0.0.0/8\nfd00::/8\n",
        "csv": "prefix,device\ndefault,a\n10.0.0.0/8,a\nfd00::/8,a\n",
    }
)
def test_a_default_of_either_family_is_refused(tmp_path, content):
    with pytest.raises(UsageError, match=r"could be of either; write 0\.0\.0\.0/0 or ::/0"):
        routes(tmp_path, content)
