"""Keys and values on a server of ccache's remote storage: a shared folder, HTTP or Redis.

Each kind of server is asked as if by HTTP: with GET, HEAD or PUT, and None stands for "not found".
"""

import hashlib
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import cast
from urllib.parse import quote

from kbench.system.files import write_atomic
from kbench.system.storage_address import StorageAddress, read_address


class Unreachable(Exception):
    """The server is gone, slow, or refuses. The message holds no part of its address."""


class Storage:
    """No connection is made until it is used. Each method raises `Unreachable` if it fails."""

    def __init__(self, text: str) -> None:
        self.address = read_address(text)
        # Messages use the name, since the address may hold secrets.
        if self.address.scheme == "file":
            self.name, self._ask = "the shared folder", _ask_folder
        elif self.address.scheme.startswith("redis"):
            self.name, self._ask = "the Redis server", _ask_redis
        else:
            self.name, self._ask = "the HTTP server", _ask_http

    def get(self, key: str) -> bytes | None:
        return self._ask(self.address, "GET", key, None)

    def has(self, key: str) -> bool:
        return self._ask(self.address, "HEAD", key, None) is not None

    def put(self, key: str, value: bytes) -> None:
        self._ask(self.address, "PUT", key, value)


@contextmanager
def _failing(*kinds: type[Exception]) -> Iterator[None]:
    kinds += (OSError, ValueError)
    try:
        yield
    except kinds as error:
        raise Unreachable(_cause(error)) from None


def _cause(error: BaseException) -> str:
    """The system's message or the kind of error. A library's own message may quote the address."""
    import ssl

    inner: BaseException | None = error
    while inner:
        if isinstance(inner, ssl.SSLError):
            return f"TLS fails with {getattr(inner, 'reason', None) or type(inner).__name__}"
        if isinstance(inner, OSError) and inner.strerror:
            return inner.strerror
        inner = inner.__cause__ or inner.__context__
    return type(error).__name__


def _entry(address: StorageAddress, key: str) -> str:
    """Where a key lies below the URL's path, in the layout of ccache's own entries."""
    layout = address.option("layout")
    if layout == "bazel":
        return f"ac/{hashlib.sha256(key.encode()).hexdigest()}"
    return f"kbench-{key}" if layout == "flat" else f"{key[:2]}/kbench-{key}"


def _ask_folder(
    address: StorageAddress, method: str, key: str, value: bytes | None
) -> bytes | None:
    path, umask = Path(address.path, _entry(address, key)), address.option("umask")
    with _failing():
        if value is not None:
            for folder in reversed(path.parents):
                if umask and not folder.exists():
                    folder.mkdir(exist_ok=True)
                    inherited = folder.stat().st_mode & stat.S_ISGID
                    folder.chmod(inherited | 0o777 & ~int(umask, 8))
            write_atomic(path, value, mode=0o666 & ~int(umask, 8) if umask else None)
        if method != "GET" or not path.exists():
            return b"" if path.exists() else None
        if address.option("update-mtime") == "true":
            with suppress(OSError):  # it may be another user's
                os.utime(path)
        return path.read_bytes()


def _ask_http(address: StorageAddress, method: str, key: str, value: bytes | None) -> bytes | None:
    import ssl

    import httpx

    path = quote(f"{address.path.rstrip('/')}/{_entry(address, key)}")
    headers = [text.partition("=")[::2] for name, text in address.options if name == "header"]
    if token := address.option("bearer-token"):
        headers.append(("Authorization", f"Bearer {token}"))
    with _failing(httpx.HTTPError, httpx.InvalidURL):
        answer = httpx.request(
            method,
            f"{address.scheme}://{address.server}{path}",
            content=value,
            auth=(address.user, address.password) if address.user or address.password else None,
            headers=headers,
            timeout=httpx.Timeout(address.seconds("operation"), connect=address.seconds("connect")),
            verify=ssl.create_default_context(),  # the host's authorities, not a bundled list
            trust_env=False,  # ccache uses no proxy either
        )
    if answer.status_code == 404 and value is None:
        return None
    if not answer.is_success:
        status = f"{answer.status_code} {httpx.codes.get_reason_phrase(answer.status_code)}"
        raise Unreachable(f"it answers {status} to {method}")
    return answer.content


def _ask_redis(address: StorageAddress, method: str, key: str, value: bytes | None) -> bytes | None:
    import redis

    with (
        _failing(redis.RedisError),
        redis.Redis(
            host=address.host.strip("[]"),
            port=address.port or 6379,
            unix_socket_path=address.path or None,
            db=address.database,
            username=address.user or None,
            password=address.password or None,
            socket_timeout=address.seconds("operation"),
            socket_connect_timeout=address.seconds("connect"),
            retry=redis.retry.Retry(redis.backoff.NoBackoff(), 0),
            protocol=2,  # Redis before 6 and some proxies refuse the HELLO that opens 3
        ) as client,
    ):
        name = f"kbench:{key}"
        if value is not None:
            client.set(name, value)
        elif method == "HEAD":
            return b"" if client.exists(name) else None
        else:
            value = cast(bytes | None, client.get(name))
        return value
