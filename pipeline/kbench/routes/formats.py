"""Lists the formats of route files, by the names that `--routes-format` takes."""

FORMATS = {
    "mrt": "MRT table dumps",
    "list": "a prefix on each line",
    "csv": "a column named prefix",
    "ip": "ip route",
    "frr": "FRR's show ip route",
    "bgp": "FRR's show bgp",
    "bird": "BIRD's show route",
    "route": "Linux's route -n and netstat -rn",
    "proc": "/proc/net/route and ipv6_route",
    "proc-be": "the same from a big-endian CPU",
}
KNOWN_FORMATS = "the formats that --routes-format can name are " + ", ".join(
    f"{name} ({what})" for name, what in FORMATS.items()
)
NOT_A_TABLE = "BGP updates, not a table; use a table dump (named rib.* or bview.*)"
