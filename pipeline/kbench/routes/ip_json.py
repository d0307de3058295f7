"""What `ip -j route` prints. Each object is turned into the words of its line in `ip route`."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from kbench.routes import iproute
from kbench.routes.collected import Collected
from kbench.routes.formats import KNOWN
from kbench.routes.json_stream import JsonStream
from kbench.routes.limits import Refusal
from kbench.routes.prefixes import NoRoute

NAME = "ip -j route"

_START = re.compile(r'\[|\{[^{}\[]*"dst"')
_WORDS = {"gateway": "via", "prefsrc": "src", "protocol": "proto"} | {
    key: key for key in ("from", "tos", "nhid", "dev", "table", "scope", "metric", "pref", "weight")
}


def recognises(start: str) -> bool:
    return _START.match(start) is not None


def read(file: TextIO, found: Collected) -> str:
    # A tunnel adds a second "dst" to its route; the first is the route's own.
    stream = JsonStream(file, json.JSONDecoder(object_pairs_hook=lambda p: dict(reversed(p))))
    number = 0
    while first := stream.peek():
        for _ in stream.elements() if first == "[" else [None]:
            number += 1
            try:
                _add(stream.value(), found)
            except NoRoute as error:
                raise Refusal(f"route {number:,} (line {stream.line}): {error}") from error
    return NAME


def _add(route: Any, found: Collected) -> None:
    if not isinstance(route, dict) or not isinstance(route.get("dst"), str):
        raise NoRoute(f'no "dst": this is JSON in an unknown format; {KNOWN}')
    words = list(_words(route))
    if isinstance(info := route.get("nh_info"), dict) and "group" in info:
        members = (f"{each.get('id')},{each.get('weight', 1)}" for each in _objects(info, "group"))
        words += "nh_info", "group", "/".join(members)
    for path in _objects(route, "nexthops"):
        words += "nexthop", *_words(path)
    if "cache" in route:
        words.append("cache")
    iproute.add(str(route.get("type")), route["dst"].strip(), tuple(words), found)


def _objects(parent: dict[str, Any], key: str) -> list[dict[str, Any]]:
    objects = parent.get(key, [])
    if not isinstance(objects, list) or not all(isinstance(each, dict) for each in objects):
        raise NoRoute(f'"{key}" is not a list of next hops')
    return objects


def _words(path: dict[str, Any]) -> Iterator[str]:
    for key, word in _WORDS.items():
        if path.get(key) not in (None, ""):
            yield from (word, str(path[key]))
    if isinstance(via := path.get("via"), dict):
        yield from ("via", str(via.get("family", "inet6")), str(via.get("host", "")))
    if isinstance(flags := path.get("flags"), list) and "dead" in flags:
        yield "dead"
