import os

import msgspec
import pytest

from kbench.core.errors import BootError, UsageError
from kbench.core.records import Commit, KernelInfo
from kbench.core.scenarios import LOOKUPS
from kbench.guest.record import RecordLines
from kbench.jobs.trace import Trace, render, trace
from kbench.measure.bench import Bench
from kbench.system.settings import Settings
from kbench.workloads.tracing import Bucket, latencies


def traced(packets, *rows):
    return latencies(RecordLines(packets=[packets], latency=rows))


def test_the_histogram_has_no_gaps():
    found = traced("40 40", "11 10 15000", "9 30 9000")
    assert found.histogram == (Bucket(257, 512, 30), Bucket(513, 1024, 0), Bucket(1025, 2048, 10))
    assert (found.packets, found.calls, found.mean) == (40, 40, 600)


def test_a_trace_that_saw_nothing_is_no_result():
    with pytest.raises(BootError, match="forwarded 39 of 40"):
        traced("40 39", "9 39 9000")
    with pytest.raises(BootError, match="no call"):
        traced("40 40")


def test_the_text_sets_the_tracer_beside_the_module():
    result = Trace(
        commit=Commit(commit="a" * 40, subject="", label="v6.1\x1b"),
        kernel=KernelInfo(release="", digest="", config_hash="", requested_config="", compiler=""),
        method="bpf",
        meter="model",
        unit="instructions",
        routes=1000,
        tracer=traced("40 40", "9 30 9000", "10 10 7000"),
        module_untraced=200,
        module_traced=1450.5,
    )
    lines = [" ".join(line.split()) for line in render(result).splitlines()]
    assert lines[0] == "fib_table_lookup on v6.1, traced with bpf (meter: model)"
    assert {"257 to 512 30 " + "#" * 40, "513 to 1,024 10 " + "#" * 13} < set(lines)
    assert {"400.0 by bpf, under packets", "1,250.5 is what tracing adds"} < set(lines)
    assert "counts instructions" in lines[-1]
    assert "instructions" not in render(msgspec.structs.replace(result, meter="kvm", unit="ns"))


@pytest.mark.parametrize(
    ("method", "options", "cause"),
    [
        ("ftrace", {}, "needs synthetic events"),
        ("bpf", {}, "needs CONFIG_KPROBE_EVENTS"),
        ("bpf", {"meter": "uml"}, "no kprobes"),
        ("bpf", {"runner": "lava"}, "--runner lava"),
    ],
)
def test_what_cannot_be_traced_is_refused_before_a_build(toy, tmp_path, method, options, cause):
    bench = Bench(Settings(cache=tmp_path / "cache", repo=str(toy.path), **options))
    with pytest.raises(UsageError, match=cause):
        trace(bench, "v1.0", method)


@pytest.mark.kernel
@pytest.mark.skipif(
    "TEST_TRACE" not in os.environ, reason="a second kernel: make test-extra runs it"
)
@pytest.mark.parametrize("method", ["ftrace", "bpf"])
def test_a_tracer_sees_every_packet_and_part_of_its_own_cost(kernel_repo, cache, tmp_path, method):
    settings = Settings(
        cache=cache,
        cache_limit_gb=60,
        results=tmp_path,
        repo=str(kernel_repo),
        meter="model",
        route_count=2000,
        jobs=len(os.sched_getaffinity(0)),
    )
    result = trace(Bench(settings), "base", method)
    tracer = result.tracer
    assert tracer.packets == LOOKUPS <= tracer.calls
    assert result.module_untraced < tracer.mean < result.module_traced
    assert sum(each.low * each.calls for each in tracer.histogram) <= tracer.mean * tracer.calls
    assert sum(each.high * each.calls for each in tracer.histogram) >= tracer.mean * tracer.calls
