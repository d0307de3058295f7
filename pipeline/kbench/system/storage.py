"""Keys and values on a server of ccache's remote storage: a shared folder, HTTP or Redis."""

import hashlib
import os
import stat
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

from kbench.system.files import write_atomic
from kbench.system.storage_address import StorageAddress, read_address


class Unreachable(Exception):
    """The server is gone, slow, or refuses. The message holds no part of its address."""


class Storage(ABC):
    """Each method raises `Unreachable` if it fails."""

    name: str  # messages use this, since the address may hold secrets

    def __init__(self, address: StorageAddress) -> None:
        self.address = address

    @abstractmethod
    def get(self, key: str) -> bytes | None: ...

    @abstractmethod
    def has(self, key: str) -> bool: ...

    @abstractmethod
    def put(self, key: str, value: bytes) -> None: ...

    def open(self) -> "Storage":
        return self


def open_storage(text: str) -> Storage:
    """Check the address. No connection is made until the storage is used."""
    address = read_address(text)
    if address.scheme == "file":
        return _Folder(address)
    return _Redis(address) if address.scheme.startswith("redis") else _Http(address)


parse_address = open_storage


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


class _Folder(Storage):
    name = "the shared folder"

    def _path(self, key: str) -> Path:
        return Path(self.address.path, _entry(self.address, key))

    def get(self, key: str) -> bytes | None:
        if not self.has(key):
            return None
        if self.address.option("update-mtime") == "true":
            with suppress(OSError):  # it may be another user's
                os.utime(self._path(key))
        with _failing():
            return self._path(key).read_bytes()

    def has(self, key: str) -> bool:
        with _failing():
            return self._path(key).exists()

    def put(self, key: str, value: bytes) -> None:
        path, umask = self._path(key), self.address.option("umask")
        with _failing():
            for folder in reversed(path.parents):
                if umask and not folder.exists():
                    folder.mkdir(exist_ok=True)
                    inherited = folder.stat().st_mode & stat.S_ISGID
                    folder.chmod(inherited | 0o777 & ~int(umask, 8))
            write_atomic(path, value, mode=0o666 & ~int(umask, 8) if umask else None)


class _Http(Storage):
    name = "the HTTP server"

    def _ask(self, method: str, key: str, value: bytes | None = None) -> bytes | None:
        import ssl

        import httpx

        address = self.address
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
                timeout=httpx.Timeout(
                    address.seconds("operation"), connect=address.seconds("connect")
                ),
                verify=ssl.create_default_context(),  # the host's authorities, not a bundled list
                trust_env=False,  # ccache uses no proxy either
            )
        if answer.status_code == 404 and value is None:
            return None
        if not answer.is_success:
            status = f"{answer.status_code} {httpx.codes.get_reason_phrase(answer.status_code)}"
            raise Unreachable(f"it answers {status} to {method}")
        return answer.content

    def get(self, key: str) -> bytes | None:
        return self._ask("GET", key)

    def has(self, key: str) -> bool:
        return self._ask("HEAD", key) is not None

    def put(self, key: str, value: bytes) -> None:
        self._ask("PUT", key, value)


class _Redis(Storage):
    name = "the Redis server"

    def _ask(self, command: str, key: str, *value: bytes) -> object:
        import redis

        address = self.address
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
            return client.execute_command(command, f"kbench:{key}", *value)

    def get(self, key: str) -> bytes | None:
        value = self._ask("GET", key)
        return value if isinstance(value, bytes) else None

    def has(self, key: str) -> bool:
        return bool(self._ask("EXISTS", key))

    def put(self, key: str, value: bytes) -> None:
        self._ask("SET", key, value)
