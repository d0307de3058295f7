"""Large files, in miniature: the limits and the buffers are made small instead."""

import json
import tracemalloc

import pytest

from kbench.core.errors import UsageError
from kbench.routes import json_stream, limits, text
from kbench.routes.reading import read_routes
from tests.routes.test_printed import FILES, PRINTED
from tests.support.route_files import PREFIXES, read, routes, table_dump


def frr_json(count):
    [route] = json.JSONDecoder().raw_decode((PRINTED / "frr-route.json").read_text())[0][
        "0.0.0.0/0"
    ]
    prefixes = (f"10.{n >> 8}.{n & 255}.0/24" for n in range(count))
    return json.dumps({prefix: [route | {"prefix": prefix}] for prefix in prefixes}, indent=2)


def test_the_limit_on_routes_counts_routes(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ENTRIES", 20)
    assert len(read(tmp_path, frr_json(20))) == 20
    with pytest.raises(UsageError, match="too many routes"):
        read(tmp_path, frr_json(21))
    bird = (PRINTED / "bird-all.txt").read_text()
    assert bird.count("\n") > 100 and routes(tmp_path, bird) == FILES["bird-all.txt"][1]
    assert read(tmp_path, table_dump([prefix for prefix in PREFIXES for _ in range(9)])) == PREFIXES


def test_the_limits_have_room_for_a_full_table_from_frr():
    sample = frr_json(100)
    assert sample.count("\n") // 100 == 34
    assert len(sample) * 20_000 < limits.JSON_BYTES


def test_json_is_never_held_whole(tmp_path, monkeypatch):
    for module in (json_stream, text):
        monkeypatch.setattr(module, "CHUNK", 4096)
    size = (tmp_path / "table").write_text(frr_json(1500))
    tracemalloc.start()
    try:
        assert read_routes(tmp_path / "table").summary()["ipv4"] == 1500
        assert tracemalloc.get_traced_memory()[1] < size / 3
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", [name for name in FILES if name.endswith(".json")])
@pytest.mark.parametrize("chunk", [64, 101, 997])
def test_the_ends_of_the_buffer_change_nothing(tmp_path, monkeypatch, name, chunk):
    content = "# a comment\n" * 30 + (PRINTED / name).read_text() + "edge# exit\n"
    damaged = content[:3000] + content[3000:].replace('":', '"', 1)
    with pytest.raises(UsageError, match=r"line \d+, column \d+: .*bad JSON") as whole:
        routes(tmp_path, damaged)
    monkeypatch.setattr(json_stream, "CHUNK", chunk)
    assert routes(tmp_path, content) == FILES[name][1]
    with pytest.raises(UsageError) as in_parts:
        routes(tmp_path, damaged)
    assert str(in_parts.value) == str(whole.value)
