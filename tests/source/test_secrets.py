"""A secret in the URL of --repo reaches the server, and nothing else."""

import base64
import re

import pytest

from tests.support.json_server import serve_json
from tests.support.toy import cost


class Server:
    """A repository as plain files. It is also the proxy, so that no request goes elsewhere."""

    def __init__(self, git_dir):
        self._git_dir = git_dir

    def answer(self, method, path, authorization, sent):
        if authorization != f"Basic {base64.b64encode(b'HUSHuser:HUSHword').decode()}":
            return 401, b"", {"WWW-Authenticate": 'Basic realm="git"'}
        asked = re.search(r"/linux\?private_token=HUSHtoken/([^?&]*)", path)
        if asked and (self._git_dir / asked[1]).is_file():
            return 200, (self._git_dir / asked[1]).read_bytes(), {}
        return 404, b"", {}


@pytest.fixture
def host(toy, monkeypatch):
    with serve_json(Server(toy.path / ".git")) as server:
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", server.url)
        yield server.url.removeprefix("http://")


def test_no_output_or_file_of_a_watch_has_it(cli, toy, host, tmp_path, monkeypatch):
    (tmp_path / "gitconfig").write_text("[core]\nlogAllRefUpdates = always\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    url = f"http://HUSHuser:HUSHword@{host}/linux?private_token=HUSHtoken"
    toy.git("update-server-info")
    first = cli("watch", "--once", "--repo", url)
    (mirror,) = tmp_path.glob("cache/repos/*.git")
    (mirror / "FETCH_HEAD").write_text(f"{toy.base}\t\t{url}\n")  # as earlier releases left it
    toy.commit(cost(130), tag="v1.1")
    toy.git("update-server-info")
    second = cli("watch", "--once", "--json", "--repo", url)
    third = cli("run", "nope", "--repo", url)
    assert [done.code for done in (first, second, third)] == [0, 1, 2]
    assert f"http://{host}/linux" in third.error
    assert not [done for done in (first, second, third) if "HUSH" in done.out + done.err]
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert not [path for path in files if b"HUSH" in path.read_bytes()]


@pytest.mark.parametrize(
    "url",
    [
        "http://HUSHuser:HUSHword@{}/absent?private_token=HUSHtoken",
        "http://HUSHuser:HUSHword@{}/absent#HUSHtoken",
        "http://HUSHuser:HUSHwrong@{}/linux",
        "http://HUSHuser@{}/linux",
        "http://me:HUSH1/HUSH2@{}/linux",
        "http://me:HUSH1@HUSH2@{}/linux",
        "http://me:HUSH1 HUSH2?HUSH3@{}/linux",
        "http://{}/linux?token=" + "HUSH" * 100,
        "ssh://me:HUSH1/HUSH%32@{}/linux",
        "me:HUSH1@{}/linux?HUSH2",
        "file:///absent?HUSH1#HUSH2",
    ],
    ids=lambda url: url[:50],
)
def test_no_error_has_it(cli, host, url, monkeypatch):
    monkeypatch.setenv("GIT_SSH_VARIANT", "ssh")
    monkeypatch.setenv("GIT_SSH_COMMAND", 'echo "error: no route:" >&2')  # it quotes its arguments
    done = cli("run", "v1.0", "--json", "--repo", url.format(host))
    assert done.code == 4
    assert "cannot fetch" in done.error
    assert "hush" not in (done.out + done.err).lower()
