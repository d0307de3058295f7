import bz2
import gzip
import json
import lzma
import os
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kbench.cli.main import invoke
from kbench.core.errors import UsageError
from kbench.routes import limits
from kbench.routes.reading import read_routes
from tests.support.route_files import PREFIXES, read, table_dump_v2

LIST = "\n".join(PREFIXES).encode()
DUMP = table_dump_v2(PREFIXES)

compressions = pytest.mark.parametrize("module", [gzip, bz2, lzma], ids=lambda m: m.__name__)
contents = pytest.mark.parametrize("content", [LIST, DUMP], ids=["text", "mrt"])


@compressions
@contents
def test_compression_is_told_by_content(tmp_path, module, content):
    assert read(tmp_path, module.compress(content)) == PREFIXES
    assert read(tmp_path, module.compress(content[:25]) + module.compress(content[25:])) == PREFIXES


@compressions
@contents
def test_a_broken_download_is_refused(tmp_path, module, content):
    packed = module.compress(content)
    for end in (len(packed) // 2, len(packed) - 1):
        with pytest.raises(UsageError, match=r"cut off.* byte \d|cut off.*\(byte \d"):
            read(tmp_path, packed[:end])


@compressions
def test_damage_is_refused(tmp_path, module):
    packed = bytearray(module.compress(LIST))
    packed[-6] ^= 0xFF
    with pytest.raises(UsageError, match="damaged"):
        read(tmp_path, bytes(packed))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"PK\x03\x04" + bytes(30), "zip"),
        (gzip.compress(gzip.compress(LIST)), "compressed twice"),
        (b"\x7fELF\2\1" + bytes(30), "binary data"),
    ],
    ids=["empty", "zip", "twice", "binary"],
)
def test_other_files_are_named(tmp_path, content, message):
    with pytest.raises(UsageError, match=message):
        read(tmp_path, content)


def test_what_cannot_be_opened(tmp_path):
    for path, cause in [
        (tmp_path, "directory"),
        (tmp_path / "no", "No such"),
        ("/dev/null", "dev"),
    ]:
        with pytest.raises(UsageError, match=cause):
            read_routes(Path(path))


def test_a_pipe():
    reader, writer = os.pipe()
    os.write(writer, gzip.compress(LIST))
    os.close(writer)
    try:
        assert read_routes(Path(f"/dev/fd/{reader}")).summary()["ipv4"] == 4
    finally:
        os.close(reader)


@pytest.mark.parametrize(
    ("limit", "content", "message"),
    [
        ("ROUTES", LIST, "too many routes"),
        ("ENTRIES", LIST, "too many routes"),
        ("ENTRIES", DUMP, "too many routes"),
        ("LINES", LIST, "too many lines: the limit is 3$"),
        ("LINES", DUMP, "too many records: the limit is 3$"),
        ("LINES", "{}" * 4, "too many JSON values: the limit is 3$"),
        ("DEFAULTS", "default\n" * 4, "too many default routes"),
        ("JSON_BYTES", "[]\n[]", "too large: the limit for JSON"),
        ("ENTRIES", json.dumps([{"dst": prefix} for prefix in PREFIXES]), "too many routes"),
        ("TEXT_BYTES", LIST, "too large"),
        ("MRT_BYTES", DUMP, "too large"),
        ("ENTRY_BYTES", LIST, "line 5 is too long"),
    ],
    ids=lambda value: value[:15] if isinstance(value, str) else "",
)
def test_limits(tmp_path, monkeypatch, limit, content, message):
    monkeypatch.setattr(limits, limit, 3)
    with pytest.raises(UsageError, match=message):
        read(tmp_path, content)


def test_too_many_routes_are_refused_before_any_is_parsed(tmp_path):
    million = gzip.compress(b"10.0.0.0/8\n" * 1_000_000, 1)
    with pytest.raises(UsageError, match="too many routes: the limit is 20,000,000"):
        read(tmp_path, gzip.compress(b"10.0.0.0/33\n") + million * 21)


@given(st.sampled_from([LIST, DUMP]), st.integers(0, 120), st.binary(max_size=6))
def test_a_changed_file_is_read_or_refused(tmp_path_factory, content, at, noise):
    with suppress(UsageError):
        assert read(tmp_path_factory.getbasetemp(), content[:at] + noise + content[at + 2 :])


def test_the_command(tmp_path, capsys):
    (tmp_path / "t").write_bytes(bz2.compress(DUMP))
    assert invoke(["routes", str(tmp_path / "t"), "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert (printed["ipv4"], printed["ipv6"], printed["compression"]) == (4, 1, "bzip2")
    assert invoke(["routes", str(tmp_path / "t")]) == 0
    assert "IPv6: 1 routes (100% /48)" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "ipv4", "ipv6"),
    [
        ("full-table-2024.txt.gz", 901_899, 160_147),
        ("ipasn_20140513.dat.gz", 512_621, 0),
        ("bview.20020722.2337.gz", 112_988, 0),
        ("bview.ipv6_unicast_add_path.gz", 0, 31),
        ("quagga_rib", 3, 3),
    ],
)
def test_real_tables(shared_data, name, ipv4, ipv6):
    summary = read_routes(shared_data / "routes" / name).summary()
    assert (summary["ipv4"], summary["ipv6"]) == (ipv4, ipv6)


def test_a_real_broken_download(shared_data):
    with pytest.raises(UsageError, match=r"cut off .* after 9,072 routes"):
        read_routes(shared_data / "routes/rib.20140523.0600_firstMB.bz2")
