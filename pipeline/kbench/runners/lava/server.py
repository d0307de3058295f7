"""Runs a job in a LAVA lab, through the server's REST API."""

import os
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from typing import TypeVar
from urllib.parse import urlsplit

import httpx
import msgspec

from kbench.core.errors import HostError, UsageError
from kbench.core.records import Host
from kbench.runners.lava.log import InfrastructureError
from kbench.system import progress
from kbench.system.files import digest

TOKEN_VARIABLE = "LAVA_TOKEN"

_QUEUE_S = 6 * 3600  # how long a job may wait for a device
PAUSES_S = (1.0, 5.0, 15.0, 60.0)  # before each retry; a restart of the server takes less
_POLL_S = 2.0
_Answer = TypeVar("_Answer")


class _Submitted(msgspec.Struct):
    job_ids: tuple[int]


class _Job(msgspec.Struct):
    state: str
    health: str
    actual_device: str | None = None


class _Devices(msgspec.Struct):
    count: int


class ServerLab:
    def __init__(self, url: str, serve: str | None = None) -> None:
        self._server = _address(url, "--lava-url", "https://lava.example.org")
        self._serve = serve and _address(f"http://{serve}", "--lava-serve", "192.0.2.1:8080")
        token = os.environ.get(TOKEN_VARIABLE, "").strip()
        if not (token and token.isascii() and token.isprintable()):
            raise UsageError(f"--lava-url needs the server's API token in {TOKEN_VARIABLE}")
        self._url = url.rstrip("/").removesuffix("/RPC2")
        self._headers = {"Authorization": f"Token {token}", "Accept": "application/json, */*"}

    def check(self, device_type: str) -> None:
        """Find a wrong address, token or device type before any kernel is built."""
        query = {"device_type__name": device_type, "limit": "1"}
        answer = self._request("GET", "devices/", params=query, retries=1)
        if answer.is_client_error or not self._decode(answer, _Devices).count:
            raise HostError(f"{self._url} offers no LAVA device of the type {device_type}")

    def file_address(self) -> tuple[str, int]:
        if self._serve:
            return self._serve
        try:
            family, _, _, _, address = socket.getaddrinfo(self._server[0], 9)[0]
            with socket.socket(family, socket.SOCK_DGRAM) as route:
                route.connect(address)  # sends nothing, but picks the address that faces the server
                return route.getsockname()[0], 0
        except OSError as error:
            raise HostError(f"no route to {self._url} ({error}); set --lava-serve") from None

    def execute(self, job: str, feed: Callable[[str], None], *, timed: bool, limit_s: int) -> Host:
        # Do not retry here: a submission that seems to fail may have gone through.
        answer = self._request("POST", "jobs/", json={"definition": job}, retries=0)
        if answer.is_client_error:
            raise HostError(f"{self._url} refused the job: {answer.text[:500]}")
        (number,) = self._decode(answer, _Submitted).job_ids
        try:
            progress.say(f"LAVA job {self._url}/scheduler/job/{number}")
            state = self._follow(number, feed, limit_s)
        except BaseException:
            with suppress(HostError):
                self._cancel(number)
            raise
        if state.health == "Canceled":
            raise HostError(f"LAVA job {number} was cancelled on the server")
        device = state.actual_device or ""
        return Host(id=digest(self._url, device)[:12], cpu=f"LAVA device {device}", runner="lava")

    def _follow(self, number: int, feed: Callable[[str], None], limit_s: int) -> _Job:
        deadline, started, lines = time.monotonic() + _QUEUE_S, False, 0
        while time.monotonic() < deadline:
            state = self._decode(self._request("GET", f"jobs/{number}/"), _Job)
            if state.state == "Running" and not started:
                deadline, started = time.monotonic() + limit_s + 60, True
            log = self._request("GET", f"jobs/{number}/logs/", params={"start": str(lines)})
            if log.is_success:  # 404 until there is a further line
                for line in log.text.split("\n")[:-1]:
                    feed(line)
                    lines += 1
            if state.state == "Finished":
                return state
            time.sleep(_POLL_S)
        if started:
            raise InfrastructureError(f"LAVA job {number} outlived its timeout")
        raise HostError(f"no device took LAVA job {number} in {_QUEUE_S // 3600} hours")

    def _cancel(self, number: int) -> None:
        # Which of the two methods a server takes depends on its release.
        for method in "POST", "GET":
            answer = self._request(method, f"jobs/{number}/cancel/", retries=0)
            if answer.status_code != HTTPStatus.METHOD_NOT_ALLOWED:
                return

    def _request(
        self,
        method: str,
        path: str,
        *,
        params: dict[str, str] | None = None,
        json: object = None,
        retries: int = len(PAUSES_S),
    ) -> httpx.Response:
        url, problem = f"{self._url}/api/v0.2/{path}", ""
        for pause in 0, *PAUSES_S[:retries]:
            time.sleep(pause)
            try:
                answer = httpx.request(
                    method, url, params=params, json=json, headers=self._headers, timeout=60
                )
            except httpx.HTTPError as error:
                problem = str(error) or type(error).__name__
                continue
            if answer.status_code in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
                raise HostError(f"{self._url} does not accept the token in {TOKEN_VARIABLE}")
            if not (answer.is_server_error or answer.status_code == HTTPStatus.TOO_MANY_REQUESTS):
                return answer
            problem = f"HTTP {answer.status_code}"
        raise InfrastructureError(f"the LAVA server {self._url} does not answer: {problem}")

    def _decode(self, answer: httpx.Response, kind: type[_Answer]) -> _Answer:
        try:
            return msgspec.json.decode(answer.content, type=kind)
        except msgspec.DecodeError:
            status = f"HTTP {answer.status_code}"
            raise HostError(f"{self._url} does not answer like a LAVA server ({status})") from None


def _address(url: str, option: str, example: str) -> tuple[str, int]:
    with suppress(ValueError, httpx.InvalidURL):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and httpx.URL(url).host and "@" not in parts.netloc:
            return parts.hostname or "", parts.port or 0
    raise UsageError(f"{option} takes an address such as {example}, with no user or password")
