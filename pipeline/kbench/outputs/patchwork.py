"""As much of Patchwork's REST API as it takes to fetch series and post checks."""

import re
import time
from collections.abc import Callable
from itertools import islice, takewhile
from urllib.parse import quote

import httpx
from msgspec import Struct

from kbench.core.checks import PatchCheck, State
from kbench.outputs.rest import RestClient


class Submission(Struct):
    """A patch or a cover letter."""

    id: int
    name: str
    msgid: str
    mbox: str  # an address


class SeriesEntry(Struct):
    id: int
    total: int
    received_all: bool
    patches: list[Submission]
    cover_letter: Submission | None = None


class Posted(Struct):
    id: int
    state: State
    context: str
    description: str | None = None
    target_url: str | None = None


class _Listed(Struct):
    id: int


class Patchwork(RestClient):
    service = "Patchwork"
    url_setting = "--patchwork-url"
    token_variable = "PATCHWORK_TOKEN"

    def __init__(self, url: str, token: str, sleep: Callable[[float], None] = time.sleep) -> None:
        """`url` is that of the site, or of its API."""
        url = url.rstrip("/")
        url = url if re.search(r"/api(/[\d.]+)?$", url) else f"{url}/api"
        headers = {"Authorization": f"Token {token}", "Accept": "application/json, */*"}
        super().__init__(url, token, sleep, headers)

    @property
    def site(self) -> str:
        """This name is the same for each version of the API."""
        url = self._client.base_url
        return url.netloc.decode() + url.path.rpartition("/api/")[0]

    def _follow(self, link: httpx.URL) -> httpx.URL:
        """Behind a proxy, Patchwork may not know its own scheme or name."""
        return self._client.base_url.copy_with(raw_path=link.raw_path)

    def project(self, name: str) -> int:
        """A list for an unknown project is just empty, so this asks for the project itself."""
        path = f"projects/{quote(name, safe='')}/"
        return self.patiently(lambda: self.call("GET", path, _Listed)).id

    def series_after(self, project: int, last: int | None) -> list[int]:
        """Return the ids above `last`, or without that the highest."""

        def ask() -> list[int]:
            # The newest come first, so that a series which arrives meanwhile hides no other.
            listed = self.pages("series/", list[_Listed], project=str(project), order="-id")
            ids = (each.id for each in listed)
            return sorted({*(islice(ids, 1) if last is None else takewhile(last.__lt__, ids))})

        return self.patiently(ask)

    def series(self, id: int) -> SeriesEntry:
        return self.patiently(lambda: self.call("GET", f"series/{id}/", SeriesEntry))

    def mail(self, submission: Submission) -> bytes:
        url = self._follow(self._client.base_url.join(submission.mbox))
        return self.patiently(lambda: self._send("GET", url)).content

    def latest_check(self, patch: int, context: str) -> Posted | None:
        checks = self.pages(f"patches/{patch}/checks/", list[Posted], context=context)
        own = (each for each in checks if each.context == context)
        return max(own, key=lambda each: each.id, default=None)

    def post(self, check: PatchCheck, context: str) -> None:
        """Post the check, unless it is the patch's latest already."""
        fields = {"state": check.state, "description": check.description}
        fields |= {"target_url": check.target_url} if check.target_url else {}

        def look_and_post() -> None:
            latest = self.latest_check(check.patch, context)
            if not latest or any(getattr(latest, name) != fields[name] for name in fields):
                path = f"patches/{check.patch}/checks/"
                self.call("POST", path, Posted, context=context, **fields)

        self.patiently(look_and_post)
