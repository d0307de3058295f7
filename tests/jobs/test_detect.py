import csv
import json
import re

import pytest

from kbench.cli.main import invoke
from kbench.core.errors import UsageError
from kbench.core.rule import Rule
from kbench.jobs.detect import detect, render
from tests.support.toy import cost

CSV = """\
series,scenario,kernel,median_ns,mad_ns
lab,v4,3.9,15.1,
lab,v6,3.9,1000.5,80
lab,v4,3.10,20.1,
lab,v6,3.10,1070.5,20
lab,v4,3.11,25.2,1.5
lab,v6,3.11,1040.5,20
"""
CHANGES = [("v4", "3.10", "3.11", "regression", 5.1), ("v6", "3.10", "3.11", "improvement", -30)]


def run(tmp_path, content, rule=None, **options):
    path = tmp_path / "series.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return detect(path, rule or Rule(), **options)


def brief(detection):
    return [(c.scenario, c.base, c.head, c.verdict, c.delta_ns) for c in detection.changes]


def each_row(change):
    return "".join(",".join(change(line.split(","))) + "\n" for line in CSV.splitlines())


GERMAN = re.sub(r"(?<!v[46];3)\.", ",", CSV.replace(",", ";"))
SPELLINGS = {
    "plain": CSV,
    "excel": ("\ufeff" + CSV + ",,,,\n").replace("\n", "\r\n"),
    "old mac": CSV.replace("\n", "\r"),
    "unicode text": CSV.replace(",", "\t").encode("utf-16"),
    "cp1252": CSV.replace("lab", "Zürich").encode("cp1252"),
    "decimal commas": "sep=;\n" + GERMAN,
    "decimal commas, grouped": re.sub(r";1(0\d\d)", r";1.\1", GERMAN),
    "grouped": re.sub(r",1(0\d\d\.5)", r',"1,\1"', CSV),
    "quoted and padded": each_row(lambda row: [f' " {cell} "' for cell in row]),
    "title": "Lookups, by kernel,,,\n\n" + CSV + "# the end\n",
    "worded header": CSV.replace("median_ns,mad_ns", "Median (ns),MAD [ns]"),
    "other order and columns": each_row(lambda row: ["note", *row[::-1]]),
    "joined files": CSV.replace("lab,v4,3.11", CSV.partition("\n")[0] + "\nlab,v4,3.11"),
    "no series": each_row(lambda row: row[1:]),
    "merged labels": CSV.replace("\nlab", "\n").replace("\n,", "\nlab,", 1),
    "units and exponents": CSV.replace("20.1", "20.1 ns").replace("1070.5", "1.0705E+03"),
    "missing MADs": CSV.replace(",\n", ",n/a\n", 1).replace(",\n", "\n"),
    "a kernel not measured": CSV.replace("lab,v4,3.11", "lab,v4,3.10.1,,\nlab,v4,3.11"),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_spellings_give_the_same_changes(tmp_path, name):
    assert brief(run(tmp_path, SPELLINGS[name])) == CHANGES


def test_the_rule_can_be_tuned(tmp_path):
    assert brief(run(tmp_path, CSV, Rule(threshold_ns=6, mad_factor=2))) == []
    assert len(run(tmp_path, each_row(lambda row: row[:-1])).changes) == 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CSV.replace("20.1", "fast"), "line 4: the median 'fast' is not a time"),
        (CSV.replace("20.1", "1e999"), "line 4: the median '1e999' is not a time"),
        (CSV.replace(",80", ",-80"), "line 3: the mad '-80' is not a time"),
        (CSV.replace("25.2", "25,2"), "line 6 has 6 cells and the header 5"),
        (CSV.replace("25.2", '"25,2"'), "'25,2' is not a time of 0 or more, with the decimal"),
        (CSV.replace("3.11", ""), "line 6: the kernel is missing"),
        (CSV.replace("25.2", '"25.2'), "bad CSV"),
        (CSV.replace("median_ns", "mean"), "no column named median_ns"),
        (CSV.replace("mad_ns", "median"), "two columns are named median"),
        ("kernel;median_ns\na;1.234\nb;987\n", "line 2: '1.234' is ambiguous"),
        ("kernel,median_ns\na,1\n", "nothing to compare"),
        (b"PK\x03\x04", "a workbook"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_refusals(tmp_path, content, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        run(tmp_path, content)


def test_the_text(tmp_path):
    lines = render(run(tmp_path, CSV.replace("lab", "l\x1bab"))).splitlines()
    assert " ".join(lines[0].split()) == (
        "lab v4 3.10 -> 3.11 20.1 -> 25.2 ns +5.1 ns threshold 5.0 regression"
    )
    assert lines[-1] == "2 of 4 steps changed: 1 slower, 1 faster"


def test_only_a_regression_fails_the_command(tmp_path, capsys):
    path = tmp_path / "series.csv"
    path.write_text(CSV)
    assert invoke(["detect", str(path)]) == 1
    capsys.readouterr()
    assert invoke(["detect", str(path), "--threshold-ns", "6", "--json"]) == 0
    [change] = json.loads(capsys.readouterr().out)["changes"]
    assert (change["series"], change["verdict"], change["delta_ns"]) == ("lab", "improvement", -30)


def test_the_published_series(shared_data):
    changes = detect(shared_data / "published.csv", Rule()).changes
    assert len(changes) == 54
    assert len(detect(shared_data / "published.csv", Rule(mad_factor=0)).changes) == 132
    assert not [change for change in changes if change.series == "ipv4-2018"]
    found = {(c.scenario, c.head.rpartition(".")[0], c.verdict) for c in changes}
    assert found >= {
        ("ipv4-host", "2.6.39", "regression"),
        *(("ipv4-bgp", release, "improvement") for release in ("3.0", "3.6", "4.0", "4.1")),
        ("ipv6-48", "3.1", "regression"),
        ("ipv6-48", "3.9", "regression"),
        ("ipv6-48", "4.2", "improvement"),
    }


def table(text):
    return text.replace(" / ", "\n") + "\n"


@pytest.mark.parametrize(
    ("content", "base", "head", "threshold"),
    [
        ("kernel,median,unit / a,0.31,us / b,0.75,us", 310, 750, 5),
        ("kernel,median,Units / a,940,ns / b,1.001,µs", 940, 1001, 5),
        ("kernel,median,mad,unit / a,1,0.02,usec / b,2,,usec", 1000, 2000, 20),
        ("kernel,median,mad_ns,unit / a,1,20,microseconds / b,2,,us/op", 1000, 2000, 20),
        ("kernel,Median (μs),MAD / a,0.1,0.02 / b,0.2,0", 100, 200, 20),
        ("kernel,median_ms,mad [us] / a,0.0001,0.02 / b,2e-4,0", 100, 200, 20),
        ("kernel,median in seconds / a,1e-7 / b,2E-07", 100, 200, 5),
        ("kernel,median,mad / a,900 ns,20 / b,1.5us,0.03", 900, 1500, 30),
        ("kernel;median / a;900 ns / b;1,5 µs", 900, 1500, 5),
        ("kernel\tmedian_us / a\t1.204 / b\t1.75", 1204, 1750, 5),
        ("kernel,median_us / a,1.204 / b,1.750", 1204, 1750, 5),
        ("kernel,median,unit / a,40,nanoseconds (ns) / b,70,nanoseconds (ns)", 40, 70, 5),
        ("kernel,Median microseconds [µs] / a,1 / b,2", 1000, 2000, 5),
        ("kernel,median_ns,Std dev (ns),date,host / a,10,1,May,x / b,20,2,June,x", 10, 20, 5),
    ],
)
def test_units_and_decimals(tmp_path, content, base, head, threshold):
    [change] = run(tmp_path, table(content)).changes
    assert (change.base_ns, change.head_ns, change.threshold_ns) == (base, head, threshold)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("kernel,median_ns,unit / a,1,ns / b,2,cycles", "line 3: the unit 'cycles' is not"),
        ("kernel,median_ns,unit / a,1,Mpps / b,2,Mpps", "line 2: the unit 'Mpps' is not"),
        ("kernel,median_ns,unit / a,1,lookups/s / b,2,lookups/s", "the unit 'lookups/s' is not"),
        ("kernel,median,unit / a,1,jiffies / b,2,jiffies", "the unit 'jiffies' is not"),
        ("kernel,median,unit / a,1,ns (us) / b,2,ns", "the unit 'ns (us)' is not"),
        ("kernel,median,unit / a,1,/s / b,2,/s", "the unit '/s' is not"),
        ("kernel,Median (/s) / a,1 / b,2", "no column named median_ns"),
        ("kernel,median / a,1 cycles / b,2 cycles", "'1 cycles' is not a time"),
        ("kernel,median / a,1e308 s / b,2 s", "'1e308 s' is not a time"),
        ("kernel,median,unit / a,1 us,ns / b,2,ns", "line 2: a figure is said to be in ns and in"),
        ("kernel,median_ns,unit / a,1,us / b,2,us", "said to be in ns and in us"),
        ("kernel,median,unit / a,1,us / b,2,", "line 3: the median '2' has no unit"),
        ("kernel,median / a,980 / b,1.2 us", "line 2: the median '980' has no unit"),
        ("kernel,medians / a,1 / b,2", "no column named median_ns"),
        ("kernel,median_ns / a,900 / kernel,median_us / b,1.5", "'median_us' is not a time"),
        ("kernel,median_ns / a,30 / a,300", "lines 2 and 3 give 'a' 30 and 300 ns"),
        ("kernel,median_ns / 3.1,30 / 3.9,30 / 3.1,50", "saves 3.10 as 3.1"),
    ],
)
def test_doubts_are_refused(tmp_path, content, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        run(tmp_path, table(content))


RIGS = "Test Bed,kernel,median_ns / slow,a,90 / quick,b,40 / slow,c,90 / quick,d,40"


@pytest.mark.parametrize(
    ("content", "cause", "option", "deltas"),
    [
        ("kernel,median,stddev / a,0.01,0.001 / b,0.03,0.002", "no unit", "--unit=s", [2e7]),
        ("kernel\tmedian_ns / a\t11,000 / b\t14,500", "ambiguous", "--decimal-mark=.", [3500]),
        ("kernel\tmedian_ns / a\t11,000 / b\t14,500", "ambiguous", "--decimal-mark=,", []),
        ("kernel;median_ns / a;118.204 / b;140.204", "ambiguous", "--decimal-mark=.", [22]),
        ('kernel,median_ns / a,"1,200" / b,990', "ambiguous", "--decimal-mark=.", [-210]),
        (RIGS, "'test_bed'", "--series-by=Test Bed", []),
        (RIGS, "'test_bed'", "--ignore-column=test_bed", [-50, 50, -50]),
        ("kernel,af,median_ns / a,4,30 / a,6,90 / b,4,30 / b,6,99", "'af'", "--series-by=af", [9]),
        ("series,kernel,cc,median_ns / s,a,12,30 / s,b,13,50", "'cc'", "--ignore-column=cc", [20]),
        ("kernel,median_ns,unit / a,10,rack / b,20,rack", "'rack'", "--ignore-column=unit", [10]),
        ("kernel,median_s,median_ns / a,9,1 / b,9,8", "two", "--ignore-column=median_s", [7]),
    ],
)
def test_a_refusal_names_the_option_that_settles_it(
    tmp_path, capsys, content, cause, option, deltas
):
    path = tmp_path / "series.csv"
    path.write_text(table(content))
    assert invoke(["detect", str(path)]) == 2
    error = capsys.readouterr().err
    assert cause in error and option.partition("=")[0] in error
    assert invoke(["detect", str(path), option, "--json"]) == any(each > 0 for each in deltas)
    assert [each["delta_ns"] for each in json.loads(capsys.readouterr().out)["changes"]] == deltas


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (RIGS, {"series_by": ["host"]}, "--series-by: no column is named host"),
        (RIGS, {"ignored": ["host"]}, "--ignore-column: no column is named host"),
        (RIGS, {"ignored": ["kernel"]}, "the kernel is missing"),
        (RIGS, {"unit": "us"}, "said to be in ns and in us"),
        (RIGS.replace("slow,c", ",c"), {"series_by": ["test bed"]}, "line 4: test_bed is empty"),
        ("kernel,host,median_ns / a,x,3 / b,y,30", {"series_by": ["host"]}, "nothing to compare"),
        ("kernel,median_ns / a,1.5 / b,9", {"decimal_mark": ","}, "'1.5' is not a time"),
    ],
)
def test_an_option_that_does_not_fit_the_file_is_refused(tmp_path, content, options, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        run(tmp_path, table(content), **options)


@pytest.mark.parametrize(
    ("column", "one", "other", "by"),
    [("Host", "1", "2", ["host"]), ("unit", "modelled ns", "ns", [])],
)
def test_rows_of_different_kinds_are_not_compared(tmp_path, column, one, other, by):
    rows = f"a,{one},30 / a,{other},300 / b,{one},31 / c,{other},320"
    found = run(tmp_path, table(f"kernel,{column},median_ns / {rows}"), series_by=by)
    assert (brief(found), found.comparisons) == ([("", "a", "c", "regression", 20)], 2)
    assert found.changes[0].labels == {column.lower(): other}
    assert render(found).startswith(other)


def test_a_kernel_may_be_listed_twice_if_its_figures_agree(tmp_path):
    [change] = run(tmp_path, table("kernel,median_ns / a,31 / a,30 / b,50")).changes
    assert change.delta_ns == 20


@pytest.mark.parametrize(
    ("rows", "note"),
    [
        ("rig,a,30 / rig,b,30 / rgi,c,90", "line 4: 'rgi' has one row"),
        ("rig,a,30 / rig,b,30 / RIG,c,90 / RIG,d,90", "'RIG' is not compared with 'rig'"),
    ],
)
def test_a_step_is_not_dropped_in_silence(tmp_path, capsys, rows, note):
    assert not run(tmp_path, table(f"series,kernel,median_ns / {rows}")).changes
    assert note in capsys.readouterr().err


@pytest.mark.parametrize("tagged", [True, False])
def test_kbenchs_own_export_gives_the_steps_of_the_history(cli, toy, tmp_path, monkeypatch, tagged):
    ends = [toy.base]
    for number, ns in enumerate((130, 160), 1):
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"{2090 + number}-01-01T00:00:00Z")
        toy.commit({"net/ipv4/other.c": f"int a{number};\n"})
        toy.commit(cost(ns))
        tag = f"v1.{number}" if tagged else None
        ends.append(toy.commit({"net/ipv4/other.c": f"int b{number};\n"}, tag=tag))
        assert cli("ci", ends[-1], "--base", ends[-2]).code == 1
    assert cli("report", "--format", "csv", "--output", "all.csv").code == 0
    rows = list(csv.reader((tmp_path / "all.csv").read_text().splitlines()))
    assert any(cell.startswith("Revert") for row in rows for cell in row)
    names = ["v1.0", "v1.1", "v1.2"] if tagged else ["v1.0", ends[1][:12], ends[2][:12]]

    def steps():
        changes = cli("detect", "all.csv", "--json").json["changes"]
        return [(change["base"], change["head"], change["delta_ns"]) for change in changes]

    assert steps() == [(names[0], names[1], 30), (names[1], names[2], 30)]
    if tagged:  # as it was exported before it had the column in_history
        with (tmp_path / "all.csv").open("w") as file:
            csv.writer(file).writerows(row[: rows[0].index("in_history")] for row in rows)
        assert "export it again" in cli("detect", "all.csv").error


def test_the_control_suite_has_its_own_floor(tmp_path):
    rows = [f"{name},v{n},{ns}" for name in ("ipv4-dump", "a") for n, ns in ((1, 900), (2, 920))]
    found = run(tmp_path, "\n".join(["scenario,kernel,median_ns", *rows]))
    assert [each.scenario for each in found.changes] == ["a"]
