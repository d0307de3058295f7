import json
import re

import pytest

from kbench.core.errors import UsageError
from tests.support.route_files import PREFIXES, read

LIST = "".join(f"{prefix}\n" for prefix in PREFIXES)
IP_ROUTE = """\
default via 10.0.0.1 dev eth0 proto dhcp metric 100
blackhole 10.0.0.0/8 proto bird
10.1.2.0/23 proto bird metric 32
\tnexthop via 10.0.0.1 dev eth0 weight 1
\tnexthop via 10.0.0.2 dev eth0 weight 1
203.0.113.7 via 10.0.0.1 dev eth0
local 10.0.0.9 dev eth0 table local proto kernel scope host src 10.0.0.9
broadcast 10.255.255.255 dev eth0 table local proto kernel scope link
2001:db8:a::/48 via fe80::1 dev eth0 metric 1024 pref medium
"""
IP_JSON = [
    {"dst": "default", "gateway": "10.0.0.1", "flags": []},
    {"type": "blackhole", "dst": "10.0.0.0/8"},
    {"dst": "10.1.2.0/23", "nexthops": [{"gateway": "10.0.0.1"}]},
    {"dst": "203.0.113.7"},
    {"type": "local", "dst": "10.0.0.9", "table": "local"},
    {"dst": "2001:db8:a::/48", "pref": "medium"},
]


def rows(layout):
    return "".join(layout.format(prefix, *prefix.split("/")) + "\n" for prefix in PREFIXES)


SPELLINGS = {
    "list": LIST,
    "crlf": LIST.replace("\n", "\r\n"),
    "cr": LIST.replace("\n", "\r"),
    "no last newline": LIST.strip(),
    "upper case": LIST.upper(),
    "reversed and doubled": "\n\n".join(PREFIXES[::-1] * 2),
    "joined files with marks": f"\ufeff{LIST}\ufeff{LIST}",
    "utf-16": LIST.encode("utf-16"),
    "utf-16 without a mark": LIST.encode("utf-16-be"),
    "latin-1 comment": f"# café\n{LIST}".encode("latin-1"),
    "title": f"Routes under 10.0.0.0/8, and more\n======\n\nprefix\n{LIST}",
    "comments": "; one\n// two\n" + rows("  {} # see 192.0.2.0/24, network"),
    "origins": rows("{}\t64500"),
    "address and length": rows("{1}\t{2}\t64500"),
    "netmasks": LIST.replace("/8", "/255.0.0.0").replace("/23", " 255.255.254.0"),
    "bare host": LIST.replace("/32", ""),
    "quoted": rows('"{}",'),
    "csv": "asn,Prefix,name\n" + rows('1,{},"two\nlines, quoted"'),
    "csv with a title": "Network,,\nas of today,,\n,,\nhop,prefix,x\n"
    + rows("192.0.2.1,{},")
    + ",,",
    "csv with semicolons": "sep=;\nnote;IP prefix;x\n" + rows(";{};1,5"),
    "csv with tabs": "via\tcidr\n" + rows("192.0.2.0/24\t{}"),
    "csv with lengths": "network,prefix_length\n" + rows("{1},{2}"),
    "csv with lengths from a data frame": "network,length\n" + rows("{1},{2}.0"),
    "csv with lengths as exponents": "network,length\n"
    + rows("{1},{2}").replace(",23", ",2.3E+01"),
    "csv with a worded mask": "Dest,Dest Subnet Mask\n"
    + rows("{1},{2}").replace(",23", ",255.255.254.0"),
    "csv with a bare host": "prefix,as path length\n" + rows("{},3").replace("/32", ""),
    "csv with a commented header": "# aggregate,prefix\n" + rows("192.0.2.0/24,{}"),
    "csv with a commented row": "asn,prefix\n" + rows("1,{}") + "#2,192.0.2.0/24\n",
    "csv with error cells": "asn,prefix\n" + rows("#N/A,{}"),
    "joined csv": ("asn,prefix\n" + rows("1,{}")) * 2,
    "bgpdump -m": rows("TABLE_DUMP2|1|B|192.0.2.1|64500|{}|64500 64501|IGP"),
    "ip route": IP_ROUTE,
    "ip route after a prompt": f"$ ip route show table all\n{IP_ROUTE}",
    "ip -color route": re.sub(r"default|\d\S+/\d+", "\x1b[35m\\g<0>\x1b[0m", IP_ROUTE),
    "ip -j route": json.dumps(IP_JSON),
    "ip -j -p route": "\ufeff" + json.dumps(IP_JSON, indent=4).replace("\n", "\r\n"),
    "a list for each family": f"{json.dumps(IP_JSON[:-1])}\n{json.dumps(IP_JSON[-1:])}\n",
    "a tunnel's dst": json.dumps(IP_JSON).replace('/23"', '/23", "encap": "ip", "dst": "1.1.1.1"'),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_spellings_give_the_same_routes(tmp_path, name):
    assert read(tmp_path, SPELLINGS[name]) == PREFIXES


@pytest.mark.parametrize(
    ("content", "default"),
    [
        ("default via fe80::1 dev eth0\n10.0.0.0/8 dev eth0", "::/0"),
        ("default dev ppp0 metric 1024 pref medium", "::/0"),
        ("default dev ppp0\n2001:db8::/32 dev eth0", "::/0"),
        ("default dev ppp0", "0.0.0.0/0"),
        ("default via inet6 fe80::1 dev eth0\n2001:db8::/32 dev eth0", "0.0.0.0/0"),
        ('[{"dst": "default", "gateway": "fe80::1"}]', "::/0"),
    ],
)
def test_the_family_of_a_default_route(tmp_path, content, default):
    assert [prefix for prefix in read(tmp_path, content) if prefix.endswith("/0")] == [default]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"{LIST}banana\n", "line 6: 'banana' is not an IPv4 or IPv6 prefix"),
        (f"300.0.0.0/8\n{LIST}", "line 1: '300.0.0.0/8' is not"),
        (f"10.0.0/8\n{LIST}", "line 1: '10.0.0/8' is not"),
        (f"2001:db8:::/32\n{LIST}", "line 1: '2001:db8:::/32' is not"),
        ("10.0.0.0/33\n", "line 1: '10.0.0.0/33' needs a length from 0 to 32"),
        ("10.0.0.1/8\n", "bits set beyond its length; is it 10.0.0.0/8?"),
        (f"{LIST}10.9.", "line 6: '10.9.' is not an IPv4 or IPv6 prefix (the file may be cut off)"),
        ("10.0.0.0/8 11.0.0.0/8\n", "line 1: several prefixes"),
        ("10.0.0.0 192.0.2.1 255.0.0.0 UG\n", "line 1: '10.0.0.0' has no prefix length"),
        ("asn,prefix\n1,banana\n2,10.0.0.0/8\n", "line 2: 'banana' is not"),
        ("asn,prefix\n1,10.0.0.0/8\n2,\n", "line 3: no prefix in column 2"),
        ('prefix,name\n10.0.0.0/8,"open\n11.0.0.0/8,b\n', "cut off, or bad CSV"),
        ("network,len\n10.0.0.0,8\n11.0.0.0,\n", "line 3: '11.0.0.0' has no length in column 2"),
        ("network,Maske\n10.0.0.0,255.0.0.0\n", "line 2: '10.0.0.0' has no length, and column 2"),
        ("network,len\n10.0.0.0,8.5\n", "line 2: '10.0.0.0/8.5' needs a length"),
        ("asn,name\n1,a\n", "line 1: 'asn,name' is not a route"),
        ("# only this\n", "no routes"),
        ("[]", "no routes"),
        (json.dumps(IP_JSON)[:-9], "cut off"),
        (json.dumps(IP_JSON)[:-1], "cut off"),
        ('[{"dst": "10.0.0.0/8"},\n{"ifname": "lo"}]', 'route 2 (line 2): no "dst"'),
        ('[{"dst": ' + "[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value[:30],
)
def test_refusals_name_the_place_and_the_cause(tmp_path, content, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        read(tmp_path, content)
