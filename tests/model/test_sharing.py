"""From the plugin's shared writes to the lines of a report."""

import pytest

from kbench import catalog
from kbench.compare.scenario import judge_scenario
from kbench.core.errors import BootError
from kbench.core.kernel import Kernel
from kbench.core.records import Reading
from kbench.core.rule import Rule
from kbench.model.report import Simulation
from kbench.model.sharing import with_sharing
from kbench.model.symbols import Symbols
from kbench.outputs import terminal
from kbench.system import process
from tests.support.records import replace
from tests.support.reports import measurement, regression

TEXT, DATA, HEAP = 0xFFFFFFFF81000000, 0xFFFFFFFF82000000, 0xFFFF888000000000
SYSTEM_MAP = f"""\
0000000000001000 D per_cpu_thing
{TEXT:x} T look_up
{DATA:x} B __bss_start
{DATA:x} b hits.3
{DATA + 64:x} B _end
"""
MODULE = b"""nop
.section .kbench.fields
.ascii "field struct rtable 0 dst.dev\\nfield struct rtable 64 dst.refs\\n"
.ascii "field struct rtable 64 dst.alias\\nfield struct rtable 96 rt_genid\\n"
"""
ROUTE = TEXT, HEAP + 64, 100


@pytest.fixture
def read(tmp_path):
    kernel = Kernel(None, tmp_path)
    kernel.symbols.write_text(SYSTEM_MAP)
    assert process.run(["as", "-o", kernel.module], data=MODULE).returncode == 0

    def call(*shared, reads=(), contenders=1):
        simulation = Simulation(
            100, contending_operations=contenders, writes=list(shared), reads=list(reads)
        )
        return with_sharing(
            Reading(), simulation, Symbols(kernel, 0), [(HEAP, 128, "struct rtable")]
        )

    return call


def test_each_object_gets_its_name(read):
    reading = read(ROUTE, (TEXT, DATA + 8, 50), (TEXT, HEAP + 128, 20), (TEXT, DATA + 64, 5))
    assert reading.metrics == {"shared-writes": (1.75,), "shared-reads": (0.0,)}
    assert [(w.function, w.object, w.offset, w.lines) for w in reading.shared_writes] == [
        ("look_up", "struct rtable", 64, 1),
        ("look_up", "hits", 8, 0.5),
        ("look_up", "allocated memory", 0, 0.25),
    ]


def test_false_sharing_is_reported_with_its_function_and_field(read, capsys):
    base, head = (
        measurement("a", 100, metrics=each.metrics, shared_reads=each.shared_reads)
        for each in (read(ROUTE), read(ROUTE, reads=[(TEXT, HEAP + 98, 100)]))
    )
    result = judge_scenario(Rule(), list(catalog.metrics().values()), base, head, {})
    assert [each.name for each in result.metrics if each.verdict == "regression"] == [
        "shared-reads"
    ]
    terminal.show(replace(regression(), scenarios=(result,)))
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["look_up", "struct", "rtable:", "rt_genid", "+1.00"] in rows


def test_a_cpu_that_ran_alone_proves_nothing(read):
    with pytest.raises(BootError, match="other CPUs ran nothing"):
        read(contenders=0)


def test_a_new_counter_is_a_regression_and_a_moved_field_is_not_named(read, capsys):
    base, head = (
        measurement("a", 100, metrics=each.metrics, shared_writes=each.shared_writes)
        for each in (read(ROUTE), read((TEXT, HEAP + 72, 100), (TEXT, DATA + 8, 100)))
    )
    result = judge_scenario(Rule(), list(catalog.metrics().values()), base, head, {})
    assert result.verdict == "regression"
    terminal.show(replace(regression(), scenarios=(result,)))
    out = capsys.readouterr().out
    assert ["look_up", "hits+8", "+1.00"] in [line.split() for line in out.splitlines()]
    assert "struct rtable" not in out
