import pytest

from kbench.core.errors import UsageError
from tests.support.route_files import routes


@pytest.mark.parametrize(
    "rows",
    [
        "192.0.2.0,25\n",
        "192.0.2.0,/25\n",
        "192.0.2.0,25.0\n",
        "192.0.2.1,25\n",
        "2001:db8::,48\n",
        "192.0.2.0,255.255.255.128\n",
        "192.0.2.0,0.0.0.127\n",
        "192.0.2.0,0xffffff80\n",
        "192.0.2.0,192.0.2.127\n",
        "0.0.0.0/0,\n192.0.2.0,25\n",
    ],
)
def test_a_column_that_may_hold_the_lengths_is_not_ignored(tmp_path, rows):
    with pytest.raises(UsageError, match=r"column 2 .* may give it.*read are prefix, length, gat"):
        routes(tmp_path, f"prefix,extent\n{rows}")


def test_a_length_after_other_words_is_not_ignored(tmp_path):
    with pytest.raises(UsageError, match="has no prefix length"):
        routes(tmp_path, "192.0.2.0,64500,25\n")


@pytest.mark.parametrize(
    "content", ["prefix,asn\n192.0.2.1,64500\n", "prefix,age\n192.0.2.1,20\n10.0.0.0/8,20\n"]
)
def test_host_routes_beside_other_numbers(tmp_path, content):
    assert "192.0.2.1/32" in routes(tmp_path, content)


def test_the_columns_that_are_not_read_are_named(tmp_path, capsys):
    content = """Type,Prefix,Next hop,Interface,Age,Peer
unicast,10.0.0.0/8,192.0.2.7,a,1,x
unicast,11.0.0.0/8,,b,1,x
blackhole,12.0.0.0/8,,,1,x
"""
    expected = {"10.0.0.0/8": "192.0.2.7 a", "11.0.0.0/8": "b", "12.0.0.0/8": "drop"}
    assert routes(tmp_path, content) == expected
    assert "not read: 'age', 'peer'; the columns that are read" in capsys.readouterr().err
