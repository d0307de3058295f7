"""The value of --remote-cache. Nothing here opens a connection."""

import string
import traceback
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kbench.core.errors import UsageError
from kbench.system.storage import Storage
from kbench.system.storage_address import read_address, refuse_unquoted


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" ", "starts with file:, http:, https:, redis:"),
        ("u:PA@host.invalid", "starts with"),
        ("file:here", "absolute path"),
        ("file://host.invalid/a", "absolute path"),
        ("http://u:PA/SS@host.invalid", "the host or the port"),
        ("http://u:12/SS@host.invalid", "an @ follows the host"),
        ("http://u:PA#SS@host.invalid", "no fragment"),
        ("http://PASS@host.invalid", "USER:PASSWORD@"),
        ("http://host.invalid:65536", "port"),
        ("http://host.invalid/?token=PASS", "no query"),
        ("redis://PA/SS@host.invalid", "database"),
        ("redis://PASS @host.invalid", "word 1 after the URL"),
        ("redis://PA%ffSS@host.invalid", "UTF-8"),
        ("file:/a file:/b", "one URL"),
        ("file:/a readonly", "word 1 after the URL is none of read-only"),
        ("file:/a read-only=yes", "true or false"),
        ("file:/a|shards=b,c", "shards"),
        ("file:/a @layout=bazel", "subdirs or flat"),
        ("file:/a @umask=9", "octal"),
        ("http://host.invalid @bearer-token", "bearer-token takes"),
        ("http://host.invalid @header=Authorization=Bearer PASS", "word 2"),
        ("http://host.invalid @header=X-Key:PASS", "NAME=VALUE"),
        ("http://host.invalid @header=X-Key=PA%0ASS", "printable"),
        ("http://host.invalid|operation-timeout=0", "1 to 60000"),
        ("http://host.invalid data-timeout=5", "unit"),
    ],
)
def test_refusals_name_the_cause(text, cause):
    with pytest.raises(UsageError, match=cause) as refusal:
        read_address(text)
    message = str(refusal.value).replace("PASSWORD", "")
    assert "PA" not in message and "SS" not in message


@pytest.mark.parametrize(
    "line",
    [
        "run --remote-cache http://host.invalid @bearer-token=PASS",
        "run --remote-cache=http://host.invalid read-only header=X-Key=PASS v1",
        "run --remote-cache http://host.invalid @unknown=PASS",
        "run --remote-cache redis://PA SS@host.invalid v1",
    ],
)
def test_a_value_that_the_shell_split_is_refused(line):
    with pytest.raises(UsageError, match="one pair of quotes"):
        refuse_unquoted(line.split())


def test_what_may_follow_the_value():
    url = "redis://PASS@host.invalid"
    for rest in "main@{1} @~2", "@ v6.1", "mails/1@host.mbox", "--append header=1":
        assert refuse_unquoted(["compare", "--remote-cache", url, *rest.split()]) is None


def test_each_ccache_gets_the_syntax_of_its_manual():
    spaces = read_address("https://[::1]:8/a%20b\tread-only @bearer-token=$x= data-timeout=3s\n")
    bars = read_address("https://[::1]:8/a%20b|read-only|bearer-token=$x=|data-timeout=3s")
    assert spaces == bars
    assert bars.for_ccache(knows_helpers=True) == (
        "https://[::1]:8/a%20b read-only=true @bearer-token=%24x= data-timeout=3s"
        " @connect-timeout=2000 @operation-timeout=3000"
    )
    assert bars.for_ccache(knows_helpers=False) == (
        "https://[::1]:8/a%20b|read-only=true|bearer-token=%24x=|data-timeout=3s"
        "|connect-timeout=2000|operation-timeout=3000"
    )


PLACES = st.sampled_from(
    [
        "{}",
        "http://u:{}@host.invalid/cache",
        "http://u:{}",
        "redis://{}@host.invalid",
        "redis://{}",
        "redis+unix://u:{}@localhost/socket",
        "http://host.invalid @bearer-token={}",
        "http://host.invalid|header=X-Key={}",
    ]
)
PASSWORDS = st.text(string.punctuation + " a4\u00e9", min_size=1)
PIECES = st.sampled_from(["Qz", "7931", "%", "%0a", *"/?#|@:=[]$\\ \n\0\udcff\uff0f"])


@settings(max_examples=500)
@given(PLACES, st.lists(PIECES, max_size=6).map("".join))
def test_nothing_that_can_be_printed_holds_a_piece_of_a_secret(place, secret):
    try:
        remote = Storage(place.format(secret))
        shown = f"{remote.name} {remote!r}"
        for knows_helpers in True, False:
            address = read_address(remote.address.for_ccache(knows_helpers))
            assert address.password == remote.address.password
            assert address.options == remote.address.options
    except UsageError as error:
        shown = "".join(traceback.format_exception(error, limit=0))
    assert "Qz" not in shown and "7931" not in shown


@given(PLACES.filter(lambda place: "{}@" in place), PASSWORDS)
def test_any_password_can_be_encoded(place, password):
    assert read_address(place.format(quote(password, safe=""))).password == password
