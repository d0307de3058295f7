"""Tables as routers print them. printed/capture.sh made the files, with FRR 8.4 and BIRD 2.0."""

import json
import re
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kbench.cli.main import invoke
from kbench.core.errors import UsageError
from kbench.routes.formats import FORMATS
from tests.support.route_files import routes

PRINTED = Path(__file__).with_name("printed")
LONG = "2001:db8:aaaa:bbbb:cccc:dddd:eeee:0/112"
BOTH = "192.0.2.130 eth1, 192.0.2.2 eth0"
BOTH_6 = "fe80::ff:fe00:102 eth1, fe80::ff:fe00:2 eth0"
KERNEL = {
    "0.0.0.0/0": "192.0.2.126 eth0",
    "10.0.0.0/8": BOTH,
    "100.100.100.128/25": BOTH,
    "172.16.0.0/16": BOTH,
    "192.0.2.0/25": "eth0",
    "192.0.2.128/25": "eth1",
    "198.51.100.0/24": "192.0.2.5 eth0",
    "203.0.113.0/25": "drop",
    "203.0.113.128/26": "192.0.2.5 eth0",
    "203.0.113.200/32": "eth1",
    "::/0": "fe80::1 eth0",
    "2001:db8::/64": "eth0",
    "2001:db8:1::/64": "eth1",
    "2001:db8:a::/48": BOTH_6,
    "2001:db8:b::/48": "drop",
    LONG: BOTH_6,
    "fe80::/64": "eth0",
}
FIRST_HOPS = {prefix: hops.split(", ")[-1] for prefix, hops in KERNEL.items()}
BGP = {
    "0.0.0.0/0": "192.0.2.126",
    **dict.fromkeys(
        ["10.0.0.0/8", "100.100.100.128/25", "172.16.0.0/16"], "192.0.2.130, 192.0.2.2"
    ),
    "198.51.100.0/24": "192.0.2.5",
    "203.0.113.0/25": "0.0.0.0",
    "203.0.113.128/26": "198.51.100.9",
    "203.0.113.200/32": "0.0.0.0",
    "::/0": "fe80::1",
    **dict.fromkeys(["2001:db8:a::/48", LONG], "fe80::ff:fe00:102, fe80::ff:fe00:2"),
    "2001:db8:b::/48": "::",
}
BIRD = {
    "0.0.0.0/0": "192.0.2.126 eth0",
    **dict.fromkeys(["10.0.0.0/8", "100.100.100.128/25", LONG], "drop"),
    "172.16.0.0/16": "192.0.2.131 eth1, 192.0.2.3 eth0 x3",
    **dict.fromkeys(["192.0.2.0/25", "2001:db8::/64"], "eth0"),
    **dict.fromkeys(["192.0.2.128/25", "2001:db8:1::/64"], "eth1"),
    "198.51.100.0/24": "192.0.2.4 eth0",
    **dict.fromkeys(["203.0.113.0/25", "203.0.113.128/26", "203.0.113.200/32"], "192.0.2.1 eth0"),
    **dict.fromkeys(["::/0", "2001:db8:b::/48"], "2001:db8::1 eth0"),
    "2001:db8:a::/48": "2001:db8:1::3 eth1, 2001:db8::3 eth0",
}
FILES = {
    "frr-route.txt": ("frr", KERNEL),
    "frr-route.json": ("frr", KERNEL),
    "frr-bgp.txt": ("bgp", BGP),
    "frr-bgp-all.json": ("bgp", BGP),
    "bird-all.txt": ("bird", BIRD),
    "ip-d.txt": ("ip", KERNEL),
    "ip-d-N.txt": ("ip", KERNEL),
    "ip-d-N.json": ("ip", KERNEL),
    "ip-o.txt": ("ip", KERNEL),
    "route-n.txt": ("route", FIRST_HOPS),
    "netstat-rn.txt": ("route", FIRST_HOPS),
    "proc.txt": ("proc", FIRST_HOPS),
}
files = pytest.mark.parametrize("name", FILES)


@files
def test_real_output(tmp_path, name):
    format, expected = FILES[name]
    text = (PRINTED / name).read_text()
    assert routes(tmp_path, text) == routes(tmp_path, text, format) == expected
    session = f"edge-1# show ip route 10.0.0.0/8 longer\n{text}\n[root@192.0.2.1 ~]# "
    assert routes(tmp_path, session.replace("\n", "\r\n")) == expected
    pasted = text if name.endswith(".json") else text.replace(" ", "\xa0")
    assert routes(tmp_path, f"```\n{pasted}\n```\n") == expected


@files
def test_no_line_with_a_prefix_is_passed_over(tmp_path, name):
    lines = (PRINTED / name).read_text().splitlines(keepends=True)
    for at in (0, 1, 9, len(lines)):
        with pytest.raises(UsageError):
            routes(tmp_path, "".join([*lines[:at], "-> 11.0.0.0/8 to 192.0.2.9\n", *lines[at:]]))


@files
def test_another_format_is_refused(tmp_path, name):
    for format in FORMATS.keys() - {FILES[name][0]}:
        with suppress(UsageError):  # `ip -o` is a list too, and FRR's JSON tells its own kind
            assert (
                routes(tmp_path, (PRINTED / name).read_text(), format).keys()
                == FILES[name][1].keys()
            )


@given(
    st.sampled_from(sorted(FILES)), st.integers(0, 2500), st.text('0aq /.:*>[]{}",\n', max_size=3)
)
def test_a_changed_file_is_read_or_refused(tmp_path_factory, name, at, noise):
    text = (PRINTED / name).read_text()
    with suppress(UsageError):
        assert routes(tmp_path_factory.getbasetemp(), text[:at] + noise + text[at + 2 :])


BIG_ENDIAN = "br0\tC6336400\tC0000207\t0003\t0\t0\t0\tFFFFFF00\t0\t0\t0\n"
OTHERS = {
    "later FRR": (
        """IPv4 unicast VRF default:
O   10.0.0.0/8 [110/20] via 192.0.2.9, eth0, weight 1, 2d03h11m
B>q 10.0.0.0/8 [20/0] via 192.0.2.7, eth0 onlink, label 16, weight 3, 01w2d03h
  q                   via fe80::7, eth1, weight 2, 01w2d03h
                      via 192.0.2.8 inactive, weight 1, 01w2d03h
L>* 192.0.2.1/32 is directly connected, eth0, 00:00:12
S   11.0.0.0/8 [1/0] via 192.0.2.99 inactive, weight 1, 00:00:12
T[10]>* 12.0.0.0/8 [15/0] unreachable (ICMP unreachable), 00:00:12
""",
        {
            "10.0.0.0/8": "192.0.2.7 eth0 x3, fe80::7 eth1 x2",
            "12.0.0.0/8": "drop",
        },
    ),
    "BGP without its heading, with internal, classful and withdrawn paths": (
        """ *>i10.0.0.0/8       192.0.2.7     0    100      0 i
 * i                 192.0.2.8     0    100      0 i
N*> 172.16.0.0       192.0.2.8     0             0 64510 i
 h  11.0.0.0/8       192.0.2.8                   0 64510 i
 *>  203.0.113.128/25
                     swp1                        0 64510 i
 *=                  swp2                        0 64510 i
 *>ifd00::/16        fe80::7                     0 i
""",
        {
            "10.0.0.0/8": "192.0.2.7",
            "172.16.0.0/16": "192.0.2.8",
            "203.0.113.128/25": "swp1, swp2",
            "fd00::/16": "fe80::7",
        },
    ),
    "BIRD 1": (
        """BIRD 1.6.8 ready.
10.0.0.0/8         via 192.0.2.8 on eth0 [b 2024-01-01] (100) [AS64510i]
                   via 192.0.2.7 on eth0 [a 2024-01-01] * (100) [AS64510i]
11.0.0.0/8         multipath [ospf1 10:00:00] * I (150/20) [192.0.2.7]
\tvia 192.0.2.7 on eth0 weight 2
\tvia 192.0.2.8 on eth0 weight 1
192.0.2.0/24       dev eth0 [direct1 10:00:00] * (240)
""",
        {
            "10.0.0.0/8": "192.0.2.7 eth0",
            "11.0.0.0/8": "192.0.2.7 eth0 x2, 192.0.2.8 eth0",
            "192.0.2.0/24": "eth0",
        },
    ),
    "the main table and the lowest metric count": (
        """10.0.0.0/8 via 192.0.2.6 dev a table 7
10.0.0.0/8 via 192.0.2.7 dev a metric 200
10.0.0.0/8 via inet6 fe80::8 dev a metric 30
10.0.0.0/8 via 192.0.2.9 dev a metric 30
""",
        {"10.0.0.0/8": "fe80::8 a"},
    ),
    "IPv6 multipath, a line for each hop": (
        "fd00::/8 via fe80::1 dev a metric 9\nfd00::/8 via fe80::2 dev b metric 9\n",
        {"fd00::/8": "fe80::1 a, fe80::2 b"},
    ),
    "a multipath default": (
        "default\n\tnexthop via 192.0.2.7 dev a weight 2\n\tnexthop dev b weight 1\n7 11.0.0.0/8\n",
        {"0.0.0.0/0": "b, 192.0.2.7 a x2", "11.0.0.0/8": "drop"},
    ),
    "multipath routes with nothing on their own lines": (
        "10.0.0.0/8 \n\tnexthop via 192.0.2.7 dev a\n11.0.0.0/8 \n\tnexthop via 192.0.2.8 dev a\n"
        "12.0.0.0/8 \\\tnexthop via 192.0.2.9 dev a\n",
        {"10.0.0.0/8": "192.0.2.7 a", "11.0.0.0/8": "192.0.2.8 a", "12.0.0.0/8": "192.0.2.9 a"},
    ),
    "route, in German and without -n": (
        """Kernel-IP-Routentabelle
Ziel            Router          Genmask         Flags Metric Ref    Use Iface
default         _gateway        0.0.0.0         UG    100    0        0 eth0
10.0.0.0        -               255.0.0.0       !     0      -        0 -
""",
        {"0.0.0.0/0": "_gateway eth0", "10.0.0.0/8": "drop"},
    ),
    "FRR's JSON by VRF": (
        '{}\n{"red": {"10.0.0.0/8": [{"protocol": "bgp", "selected": true, '
        '"nexthops": [{"ip": "192.0.2.7", "fib": true}]}]}}',
        {"10.0.0.0/8": "192.0.2.7"},
    ),
    "CSV": (
        "Destination,Destination Mask,Next Hop\n10.0.0.0,255.128.0.0,192.0.2.7\n11.0.0.0,8,\n",
        {"10.0.0.0/9": "192.0.2.7", "11.0.0.0/8": ""},
    ),
    "CSV that starts with a number": (
        "6\t10.0.0.0/8\n2\t11.0.0.0/8\n",
        {"10.0.0.0/8": "", "11.0.0.0/8": ""},
    ),
}


@pytest.mark.parametrize("name", OTHERS)
def test_other_spellings(tmp_path, name):
    assert routes(tmp_path, OTHERS[name][0]) == OTHERS[name][1]


@pytest.mark.parametrize(
    "content",
    [
        "Prefix  Next Hop  Interface\n10.0.0.0/8  192.0.2.7  Gi0/1\n            192.0.2.8  Gi0/2\n",
        "10.0.0.0/8  192.0.2.7  20\n            192.0.2.8  64510\n",
        "10.0.0.0/8\t192.0.2.7\n\t192.0.2.8\n",
        "+ 10.0.0.0/8\n192.0.2.7\n",
        "ip route 10.0.0.0/8 Null0\nip route 11.0.0.0/8 Null0\n12.0.0.0/8\n",
        "route 10.0.0.0/8 blackhole;\nroute 11.0.0.0/8 blackhole;\n12.0.0.0/8\n",
        "inet.0: 1 destinations\n10.0.0.0/8  *[BGP/170] 1d\n   > to 192.0.2.7 via ge-0/0/0.0\n",
        "Destination Gateway Flags\ndefault 192.0.2.7 UGS em0\n10.0.0.0/8 link#1 U em0\n",
        "S*   0.0.0.0/0 [1/0] via 192.0.2.7\n     10.0.0.0/8 is variably subnetted, 2 subnets\n",
        "1 10.0.0.0/8\n2 11.0.0.0/8\n",
        '{"prefixes": [{"ip_prefix": "10.0.0.0/8"}]}',
        '[{"prefix": "10.0.0.0/8"}]',
        "*> 10.0.0.0/8   192.0.2.7   64510   00:01:00   [{Origin: i}]\n",
        "*> 10.0.0.0/8 192.0.2.7 0 i\n*> 11.0.0.0/8 192.0.2.7 64510 00:01:00 [{Origin: i}]\n",
        "Network  Next Hop  Metric  LocPrf\n * >  10.0.0.0/8  192.0.2.7  0  100  i\n",
        "B    10.0.0.0/8 [20/0] via 192.0.2.7, 1d02h\n",
    ],
    ids=lambda content: content[:24],
)
def test_an_unknown_format_is_refused_with_those_that_are_read(tmp_path, content):
    with pytest.raises(UsageError, match=".*".join(FORMATS)):
        routes(tmp_path, content)


@pytest.mark.parametrize(
    "content",
    [
        '{"rib": [{"prefix": "10.0.0.0/8", "true_nexthop": "192.0.2.7", "best": true}]}',
        '{"10.0.0.0/8": [{"nlri": {"prefix": "10.0.0.0/8"}, "attrs": [], "best": true}]}',
        '{"prefixes": ["10.0.0.0/8"]}',
    ],
    ids=["OpenBGPD", "GoBGP", "strings"],
)
def test_other_json_is_called_unknown(tmp_path, content):
    with pytest.raises(UsageError, match="JSON in an unknown format"):
        routes(tmp_path, content)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("BGP4MP|1|A|192.0.2.7|1|10.0.0.0/8|1|IGP\n", "line 1: BGP updates, not a table"),
        ("BGP4MP_ET|1.5|W|192.0.2.7|1|10.0.0.0/8\n", "line 1: BGP updates, not a table"),
        ("type,prefix\nA,10.0.0.0/8\nW,10.0.0.0/8\n", "line 3: BGP updates, not a table"),
        ("*> 10.0.0.0/8 192.0.2.7 0 i\n*> 100.100.100.128/25\n", "cut off"),
        ("*> 10.0.0.0/8 192.0.2.7 0 i\nRoute Distinguisher: 1:1\n", "line 2: these are no unicast"),
        ('{"ipv4Vpn": {"10.0.0.0/8": [{"nexthops": []}]}}', "'ipv4Vpn' holds no unicast routes"),
        ('{"10.0.0.0/8": [{"nexthops": []}]', "cut off"),
        ("B>* 10.0.0.1/8 [20/0] via 192.0.2.7, eth0\n", "line 1: '10.0.0.1/8' has bits set"),
        ("link-local 0.0.0.0 255.255.0.0 U 1000 0 0 eth0\n", "print the table with -n"),
        ("\tnexthop via 192.0.2.7 dev a\n", "line 1: a next hop, with no route before it"),
        ("10.0.0.0/8 via 192.0.2.7 dev a weight x\n", "the weight 'x' is not a whole number"),
        ("local 10.0.0.1 dev a\n", "no routes in it: only 1 local"),
        (BIG_ENDIAN, "line 1: FFFFFF00 is no netmask of a little-endian CPU; try --routes-format"),
    ],
    ids=lambda value: value[:24],
)
def test_refusals(tmp_path, content, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        routes(tmp_path, content)


def test_a_title_with_an_address_is_named(tmp_path, capsys):
    assert routes(tmp_path, "Table of 192.0.2.1\n10.0.0.0/8\n") == {"10.0.0.0/8": ""}
    assert "line 1, 'Table of 192.0.2.1' is taken for a title" in capsys.readouterr().err


def test_the_command(tmp_path, capsys):
    assert invoke(["routes", str(PRINTED / "ip-d.txt"), "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert (summary["next_hops"], summary["multipath"], summary["blackholes"]) == (9, 5, 2)
    assert summary["left_out"] == {"local, broadcast or multicast": 14}
    assert routes(tmp_path, BIG_ENDIAN, "proc-be") == {"198.51.100.0/24": "192.0.2.7 br0"}
    assert invoke(["routes", str(tmp_path / "table")]) == 2
    assert invoke(["routes", str(tmp_path / "table"), "--routes-format", "proc-be"]) == 0
