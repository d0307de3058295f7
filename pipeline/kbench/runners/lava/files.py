"""Serves a job's files over HTTP while the job runs, since LAVA accepts no uploads."""

import secrets
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from kbench.core.errors import HostError


class _Server(ThreadingHTTPServer):
    def __init__(self, host: str, port: int) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.offered: dict[str, Path] = {}
        super().__init__((host, port), _Handler)


class _Handler(SimpleHTTPRequestHandler):
    server: _Server
    timeout = 60

    def translate_path(self, path: str) -> str:
        return str(self.server.offered.get(path, ""))  # the empty path gives a 404

    def do_GET(self) -> None:
        with suppress(ConnectionError):  # LAVA drops a download when its job is cancelled
            super().do_GET()

    def log_message(self, format: str, *args: object) -> None:
        """LAVA's own log lists the downloads."""


@contextmanager
def offering(host: str, port: int = 0) -> Iterator[Callable[[Path], str]]:
    """Yield a function that serves a file at an unguessable URL. No other file is served."""
    try:
        server = _Server(host, port)
    except OSError as error:
        raise HostError(f"cannot offer files to LAVA on {host}:{port}: {error.strerror}") from None

    def url_of(path: Path) -> str:
        name = f"/{secrets.token_hex(16)}/file"
        server.offered[name] = path
        return f"http://{f'[{host}]' if ':' in host else host}:{server.server_port}{name}"

    with server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield url_of
        finally:
            server.shutdown()
