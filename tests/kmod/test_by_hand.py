"""/sys/kernel/kbench in a real guest."""

import re
from dataclasses import replace
from errno import EINTR, EINVAL, ENODEV, ENOENT, EOPNOTSUPP
from pathlib import Path

import pytest

from kbench.core.scenarios import Scenario
from kbench.guest import cpio
from tests.support.guest import boot, make_load, write_initramfs

pytestmark = pytest.mark.kernel

IPV4 = make_load([Scenario(name="a", function="fib_lookup")], extra=["64.0.0.0/2"])
IPV6 = make_load([Scenario(name="a", function="ip6_route_output")], extra=["2400::/6"])
NO_ROUTES = replace(IPV4, routes=b"")
SUMMARY = re.compile(r"min=(\d+) max=(\d+) average=(\d+) 50th=(\d+) 90th=(\d+) 95th=(\d+) .*\n")
NO_MATCH = (0, 'msg="no match"\n')
QUICK = ["echo warmup_count 100", "echo loop_count 500", "echo max_loop_count 5000"]
DONE = (0, "")

DEFAULTS = {
    "warmup_count": "100000",
    "loop_count": "5000",
    "max_loop_count": "1000000",
    "batch_count": "1",
    "flow_oif": "0",
    "flow_iif": "0",
    "flow_tos": "0x00",
    "flow_label": "0x00000000",
    "flow_mark": "0x00000000",
    "flow_dst_ipaddr_s": "0.0.0.0",
    "flow_dst_ipaddr_e": "223.255.255.255",
    "flow_src_ipaddr": "0.0.0.0",
    "function": "fib_lookup",
}
BAD_VALUES = {
    "warmup_count": ["0", "-1", "", "ten"],
    "loop_count": ["0", "10000001", "18446744073709551617", "5 5", "1.5", "9" * 100],
    "max_loop_count": ["0", "1e6"],
    "batch_count": ["0", "1001"],
    "flow_oif": ["-1", "nowhere", "2147483648"],
    "flow_tos": ["256"],
    "flow_label": ["0x100000"],
    "flow_mark": ["0x100000000", "0x", "0xg"],
    "flow_dst_ipaddr_s": ["", "10.0.0", "10.0.0.256", "10.0.0.0/8", "10.0.0.1 x", "1.2.3.4.5"],
    "flow_dst_ipaddr_e": ["2001:db8::1::2", "2001:db8", "2001:db8::/32", ":"],
    "flow_src_ipaddr": ["localhost"],
    "function": ["fib"],
}


@pytest.fixture(scope="module")
def shell(kernel, cache, tmp_path_factory):
    """Runs shell.c's commands in a new guest, and gives each result as (errno, text)."""
    archive = tmp_path_factory.mktemp("by-hand") / "initramfs"

    def call(load, *commands, append=""):
        program = [Path(__file__).with_name("shell.c")]
        write_initramfs(archive, kernel.module, load, cache, program=program)
        script = cpio.file("script", "".join(f"{line}\n" for line in commands).encode())
        archive.write_bytes(archive.read_bytes() + cpio.archive([script]))
        console = boot(kernel.image, archive, append).decode().replace("\r", "")
        assert not re.search("WARNING|BUG|cannot", console), console
        return [(int(code), text) for code, text in re.findall(r"<<(\d+) (.*?)>>", console, re.S)]

    return call


def summary(result):
    code, text = result
    match = SUMMARY.match(text)
    assert code == 0 and match, result
    low, high, average, p50, p90, p95 = map(int, match.groups())
    assert 0 < low <= p50 <= p90 <= p95 <= high and low <= average <= high
    return dict(field.split("=") for field in match[0].split())


def test_a_run_with_the_defaults(shell):
    *settings, run = shell(IPV4, *(f"cat {name}" for name in DEFAULTS), "cat run")
    assert settings == [(0, f"{value}\n") for value in DEFAULTS.values()]
    assert run[1].count("\n") == 1
    assert (summary(run)["count"], summary(run)["batch"]) == ("5000", "1")


def test_a_bad_value_is_refused_and_changes_nothing(shell):
    writes = [f"echo {name} {value}" for name, values in BAD_VALUES.items() for value in values]
    results = shell(NO_ROUTES, *writes, *(f"cat {name}" for name in DEFAULTS))
    assert dict(zip(writes, results, strict=False)) == dict.fromkeys(writes, (EINVAL, ""))
    assert results[len(writes) :] == [(0, f"{value}\n") for value in DEFAULTS.values()]


def test_good_values_read_back(shell):
    cases = [
        ("loop_count", " 0x10 ", "16"),
        ("flow_oif", "kb1", "kb1"),
        ("flow_iif", "1", "lo"),
        ("flow_iif", "999", "999"),
        ("flow_tos", "16", "0x10"),
        ("flow_mark", "4294967295", "0xffffffff"),
        ("flow_src_ipaddr", "192.0.2.1", "192.0.2.1"),
        ("flow_dst_ipaddr_s", "2001:DB8:0::1", "2001:db8::1"),
    ]
    commands = [line for name, text, _ in cases for line in (f"echo {name} {text}", f"cat {name}")]
    *results, function, end = shell(IPV4, *commands, "cat function", "cat flow_dst_ipaddr_e")
    assert results == [each for _, _, shown in cases for each in (DONE, (0, f"{shown}\n"))]
    assert function == (0, "ip6_route_output\n")
    assert end == (0, "3fff:ffff:ffff:ffff:ffff:ffff:ffff:ffff\n")


def test_the_function_the_batch_and_the_flow_take_effect(shell):
    results = shell(
        IPV4,
        *QUICK,
        *("echo flow_dst_ipaddr_s 64.0.0.0", "echo flow_dst_ipaddr_e 65.0.0.0"),
        *("echo batch_count 5", "cat run_verbose"),
        *("echo function fib_table_lookup", "cat run"),
        *("echo function ip_route_output_key", "cat run"),
        *("echo function ip_forward", "echo flow_iif kb1", "echo flow_src_ipaddr 198.18.1.2"),
        *("cat run", "echo flow_iif lo", "cat run"),
        # The one route in the range leaves by kb0.
        *("echo function fib_lookup", "echo flow_oif kb1", "cat run"),
    )
    answers = (each for each in results if each != DONE)
    verbose, table, output, forward, no_dummy, other_interface = answers
    assert int(summary(output)["50th"]) < int(summary(forward)["50th"])
    assert no_dummy == (ENODEV, "")
    assert summary(verbose)["batch"] == "5"
    assert (
        int(summary(table)["50th"]) < int(summary(verbose)["50th"]) < int(summary(output)["50th"])
    )
    assert 475 <= sum(int(row.split()[1]) for row in verbose[1].splitlines()[2:]) <= 500
    assert other_interface == NO_MATCH


def test_ipv6_scans_until_it_has_enough_matches(shell):
    results = shell(
        IPV6,
        *QUICK,
        *("echo flow_dst_ipaddr_s 2000::", "cat run"),
        *("echo max_loop_count 800", "cat run"),
        *("echo flow_dst_ipaddr_s 3000::", "cat run"),
    )
    enough, cut_short, nothing = (each for each in results if each != DONE)
    assert summary(enough)["count"] == "500"
    assert float(summary(enough)["avgdepth"]) <= int(summary(enough)["maxdepth"])
    assert 100 <= int(summary(cut_short)["count"]) <= 140  # an eighth of the range has a route
    assert nothing == NO_MATCH


def test_no_table_and_no_ipv6_do_no_harm(shell):
    functions = ("fib_lookup", "fib_table_lookup", "ip6_route_output")
    commands = [line for name in functions for line in (f"echo function {name}", "cat run")]
    results = shell(NO_ROUTES, *QUICK, *commands, append="ipv6.disable=1")
    assert [each for each in results if each != DONE] == [NO_MATCH, NO_MATCH, (EOPNOTSUPP, "")]


def test_two_readers_take_turns_and_a_write_does_not_disturb_them(shell):
    # Each run outlasts the sleep.
    commands = ("start run", "start run", "sleep", "echo loop_count 7", "wait")
    written, first, second = shell(IPV4, *commands)
    assert written == DONE
    assert summary(first)["count"] == summary(second)["count"] == "5000"


def test_a_signal_and_rmmod_each_end_an_endless_run(shell):
    results = shell(
        IPV4,
        "echo warmup_count 1000000000",
        *("start run", "sleep", "interrupt", "wait"),
        *("start run", "start run", "sleep", "rmmod", "wait", "cat run"),
    )
    assert sorted(results[1:-1]) == [DONE, (EINTR, ""), (EINTR, "")]
    assert results[-1] == (ENOENT, "")
