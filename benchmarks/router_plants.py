"""Plant faults all over a router, and see whether the default suites fail on each and name it.

    python benchmarks/router_plants.py -- --route-count 20000

The plants are for Linux 6.1. Several share a history, each in a commit of its own among harmless
ones. `kbench compare` must fail in each plant's figures, and `kbench ci` must verify the plants,
each for its own figures, and accuse nothing else. What follows `--` goes to both.
"""

import sys
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from planted import TRIE, against_base, at_start, before, parser, spin, swap, workshop

from kbench.jobs.demo.commit_writer import CommitWriter, FileEdit
from kbench.jobs.demo.history import add_comment, add_helper

ROUTE, ROUTE6 = "net/ipv4/route.c", "net/ipv6/route.c"
FORWARD, FORWARD6 = "net/ipv4/ip_forward.c", "net/ipv6/ip6_output.c"
FRONTEND, SEMANTICS = "net/ipv4/fib_frontend.c", "net/ipv4/fib_semantics.c"
DST, NEIGHBOUR, NEXTHOP = "net/core/dst.c", "net/core/neighbour.c", "net/ipv4/nexthop.c"

SLOW = spin(100)
COUNTER = "{ static unsigned long lookups_seen; WRITE_ONCE(lookups_seen, lookups_seen + 1); }"
# Counts the routes of one walk, and spins for longer at each.
QUADRATIC6 = (
    "{ static int seen; static unsigned long when;"
    f" if (time_after(jiffies, when + 5)) seen = 0; when = jiffies; seen++; {spin('seen / 4')} }}"
)
INPUT = "net/ipv4/ip_input.c"
RARE = f"static DEFINE_PER_CPU(int, seen); if (this_cpu_inc_return(seen) % 64 == 0) {spin(5000)}"
FEW6 = f"if (fl6->daddr.s6_addr[15] % 64 == 1) {spin(3000)}"
ATOMIC = "static atomic64_t packets; atomic64_inc(&packets);"
# Only one CPU writes, so no line is written by two.
FALSE_SHARING = (
    "static struct { long setting, count; } ____cacheline_aligned both;"
    " if (!READ_ONCE(both.setting) && smp_processor_id()) WRITE_ONCE(both.count, jiffies);"
)


class Plant(NamedTuple):
    file: str
    edit: FileEdit
    worse: tuple[str, ...] = ()  # as "scenario/metric"


def both(figure: str) -> tuple[str, ...]:
    return f"ipv4-{figure}", f"ipv6-{figure}"


def starts(file: str, function: str, statements: str, *worse: str) -> Plant:
    return Plant(file, at_start(function, statements), worse)


def precedes(file: str, line: str, statements: str, *worse: str) -> Plant:
    return Plant(file, before(line, statements), worse)


# "scenario/broken" stands for its self-check.
HISTORIES: dict[str, Sequence[Plant]] = {
    "input": [
        starts(ROUTE, "ip_route_input_slow", SLOW, "ipv4-input/time"),
        starts(FRONTEND, "inet_rtm_newroute", spin(400), "ipv4-insert/time"),
        starts(ROUTE6, "ip6_pol_route_input", SLOW, "ipv6-input/time"),
        starts(FRONTEND, "inet_rtm_delroute", spin(200), "ipv4-delete/time"),
        starts(TRIE, "fib_table_lookup", COUNTER, "ipv4-smp/shared-writes"),
        starts(ROUTE6, "inet6_rtm_newroute", spin(500), "ipv6-insert/time"),
        precedes(TRIE, "\t\t\t\terr = fib_dump_info(", spin(50), "ipv4-dump/time"),
    ],
    "forward": [
        starts(FORWARD, "ip_forward", SLOW, "ipv4-forward/time"),
        starts(ROUTE6, "inet6_rtm_delroute", spin(200), "ipv6-delete/time"),
        starts(FORWARD6, "ip6_forward", SLOW, "ipv6-forward/time"),
        starts(ROUTE6, "rt6_dump_route", spin(50), "ipv6-dump/time"),
        starts(DST, "dst_release", SLOW, *both("smp/time")),
        precedes(
            TRIE,
            "\t\t\tfib_notify_alias_delete(net, n->key, &n->leaf, fa,",
            spin("found"),
            "ipv4-linkdown/growth",
        ),
    ],
    "neighbour": [
        # The link's header is never cached, so each packet builds its own.
        precedes(NEIGHBOUR, "\t\tdev->header_ops->cache(", "if (0)", *both("forward/time")),
        starts(FRONTEND, "inet_rtm_newroute", "synchronize_net();", "ipv4-insert/waits"),
    ],
    "selection": [
        starts(
            SEMANTICS, "fib_select_multipath", f"if (!res->fi->nh) {SLOW}", "ipv4-multipath/time"
        ),
        starts(
            ROUTE6,
            "fib6_select_path",
            f"if (res->f6i->fib6_nsiblings) {SLOW}",
            "ipv6-multipath/time",
        ),
        starts(NEXTHOP, "nexthop_select_path", SLOW, *both("nexthop/time")),
        starts("net/l3mdev/l3mdev.c", "l3mdev_fib_rule_match", SLOW, *both("vrf/time")),
    ],
    "deferred": [
        starts(ROUTE6, "ip6_route_output_flags", COUNTER, "ipv6-smp/shared-writes"),
        starts(NEXTHOP, "__remove_nexthop_fib", "synchronize_rcu();", "nexthop-linkdown/waits"),
        starts(TRIE, "__alias_free_mem", spin(200), "ipv4-linkdown/time"),  # an RCU callback
        precedes(ROUTE6, "\t\tif (rt->should_flush)", QUADRATIC6, "ipv6-linkdown/growth"),
    ],
    "whole-cost": [
        starts(FORWARD, "ip_forward", RARE, "ipv4-forward/mean"),
        starts(ROUTE6, "ip6_pol_route_output", FEW6, "ipv6-bgp/mean"),
        starts(ROUTE, "ipv4_dst_destroy", SLOW, "ipv4-drop/mean"),  # an RCU callback
        starts(FRONTEND, "fib_disable_ip", "msleep(500);", "ipv4-linkdown/sleep"),
    ],
    "sharing": [
        starts(FORWARD6, "ip6_forward", ATOMIC, "ipv6-smp-forward/shared-writes"),
        starts(FORWARD, "ip_forward", FALSE_SHARING, "ipv4-smp-forward/shared-reads"),
    ],
    "delivery": [
        starts(INPUT, "ip_list_rcv", spin(800), "ipv4-napi/time"),
        starts("net/ipv4/tcp_offload.c", "tcp_gro_receive", SLOW, *both("gro/time")),
        starts(ROUTE, "ip_error", SLOW, "ipv4-drop/time"),
    ],
    "operators": [
        starts(FRONTEND, "__fib_validate_source", SLOW, "ipv4-rpfilter/time"),
        starts("net/ipv6/icmp.c", "icmp6_send", spin(300), "ipv6-icmp/time"),
        precedes(
            ROUTE, "\t\t\tskb_flow_dissect_flow_keys(skb, &keys, flag);", SLOW, "ipv4-ports/time"
        ),
        starts(
            "net/netlink/af_netlink.c",
            "netlink_broadcast_deliver",
            spin(400),
            *both("replace/time"),
        ),
        precedes("net/ipv4/fib_lookup.h", "\tstruct rcu_head", "\tvoid *spare;", "ipv4-bgp/memory"),
    ],
    "undone": [
        # df6afe2f7c19 made this wait an expedited one, and 02b24941619f brought these hints.
        Plant(
            NEXTHOP, swap("synchronize_net();", "synchronize_rcu();"), ("nexthop-linkdown/sleep",)
        ),
        Plant(INPUT, swap("if (fib4_has_custom_rules(net) ||", "if (1 ||"), ("ipv4-napi/time",)),
    ],
    "broken": [
        precedes(FORWARD, "\tip_decrease_ttl(iph);", "if (0)", "ipv4-forward/broken"),
        # The hash loses its top bit, so the last paths get no flows.
        precedes(
            ROUTE6,
            "\tfirst = rt6_multipath_first_sibling_rcu(",
            "fl6->mp_hash >>= 1;",
            "ipv6-multipath/broken",
        ),
    ],
    "each-suite": [
        starts(ROUTE, "ip_route_output_key_hash", SLOW, "ipv4-output/time"),
        starts(FORWARD6, "ip6_forward", SLOW, "ipv6-forward/time"),
        starts(FRONTEND, "inet_rtm_newroute", spin(400), "ipv4-insert/time"),
        starts(TRIE, "fib_table_lookup", COUNTER, "ipv4-smp/shared-writes"),
    ],
}


def write(writer: CommitWriter, plants: Sequence[Plant]) -> tuple[str, dict[str, Plant]]:
    """The head, and the plants by commit. Each has harmless neighbours."""
    head, guilty = "base", {}
    for number, plant in enumerate(plants):
        source = plant.file if plant.file.endswith(".c") else TRIE
        head = writer.commit(head, "Add a helper", {source: add_helper(number)})
        head = writer.commit(head, f"Change {plant.file}", {plant.file: plant.edit})
        guilty[head] = plant
        head = writer.commit(head, "Add a note", {plant.file: add_comment(number)})
    return head, guilty


def failed_on(run: Mapping[str, Any], plants: Sequence[Plant]) -> bool:
    seen = {}
    for scenario in run["scenarios"]:
        if scenario["verdict"] == "broken":
            seen[f"{scenario['name']}/broken"] = scenario["note"]
        for metric in scenario["metrics"]:
            if metric["verdict"] == "regression":
                figures = f"{metric['base']} to {metric['head']} {metric['unit']}"
                seen[f"{scenario['name']}/{metric['name']}"] = figures
    expected = [key for plant in plants for key in plant.worse]
    for key in expected:
        print(f"  {key:26} {seen.get(key, 'MISSED')}")
    return set(expected) <= set(seen)


def named(run: Mapping[str, Any], guilty: Mapping[str, Plant]) -> bool:
    culprits = {each["commit"]: each for each in run.get("culprits", ())}
    right = True
    for commit, plant in guilty.items():
        culprit = culprits.pop(commit, None)
        keys = [key for key in plant.worse if not key.endswith("/broken")]
        proved = bool(culprit and culprit["verified"] and set(keys) <= set(culprit["metrics"]))
        print(f"  {plant.worse[0]:26} {'verified' if proved else 'NOT VERIFIED'}")
        right &= proved
    for innocent in culprits.values():
        print(f"  ACCUSED: {innocent['subject']}, for {', '.join(innocent['metrics'])}")
    return right and not culprits


def main() -> int:
    options = parser(__doc__)
    options.add_argument("--history", action="append", choices=HISTORIES)
    options.add_argument("--no-search", action="store_true", help="only compare")
    options.add_argument("options", nargs="*", help="for kbench")
    arguments = options.parse_args()
    results = []
    with workshop(arguments) as (writer, settings):
        for name in arguments.history or HISTORIES:
            head, guilty = write(writer, HISTORIES[name])
            code, run = against_base("compare", head, settings, arguments.options)
            right = failed_on(run, HISTORIES[name]) and code == 1
            if not arguments.no_search:
                code, run = against_base("ci", head, settings, arguments.options)
                right &= named(run, guilty) and code == 1
            print(f"{name}: exit code {code}, {'right' if right else 'WRONG'}", flush=True)
            results.append(right)
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
