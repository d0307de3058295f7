import json
import re

import msgspec
import pytest

from kbench.core.records import Measurement
from kbench.core.runs import Run
from kbench.outputs.points import MeasurementSummary
from kbench.store import codec
from tests.support.reports import measurement, regression, stored

SMALL = measurement("v1", 123.5, rounds=(), histogram=())
FIRST_FORMAT = msgspec.to_builtins(SMALL) | {"format": 1}


@pytest.mark.parametrize(("record", "kind"), [(SMALL, Measurement), (regression(), Run)])
def test_no_changed_digit_is_read(record, kind):
    data = codec.encode(record, indent=2)
    assert codec.decode(data.replace(b"\n", b"\r\n"), kind) == record
    for place in (digit.start() for digit in re.finditer(rb"\d", data)):
        other = b"2" if data[place] == ord("1") else b"1"
        with pytest.raises(codec.Damaged):
            codec.decode(data[:place] + other + data[place + 1 :], kind)


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(FIRST_FORMAT | {"format": 2}),
        json.dumps(FIRST_FORMAT | {"median_ns": None}),
        '{"format": 1, "x": ' + "[" * 100_000 + "]" * 100_000 + "}",
    ],
    ids=["no checksum", "null median", "nested"],
)
def test_a_damaged_file_is_named_and_passed_over(tmp_path, capsys, text):
    store = stored(tmp_path, measurements=[SMALL])
    (path,) = tmp_path.glob("measurements/*/*.json")
    path.write_text(text)
    assert (store.measurement(SMALL.id), list(store.scan(MeasurementSummary))) == (None, [])
    assert f"passing over {path}: it is damaged" in capsys.readouterr().err


def test_a_figure_of_the_first_format_is_used_and_not_rewritten(cli, meters, tmp_path):
    cli("run", "v1.0")
    (path,) = tmp_path.glob("results/measurements/*/*.json")
    fields = json.loads(path.read_text()) | {"format": 1, "median_ns": 77.0}
    del fields["checksum"]
    path.write_text(text := json.dumps(fields))
    assert cli("run", "v1.0", "--json").json["measurements"][0]["median_ns"] == 77
    assert path.read_text() == text
