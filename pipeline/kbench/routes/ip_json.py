"""Reads `ip -j route`, by turning each object into the words that `ip route` prints for it."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from kbench.routes import iproute
from kbench.routes.builder import TableBuilder
from kbench.routes.formats import KNOWN_FORMATS
from kbench.routes.json_stream import JsonStream
from kbench.routes.prefixes import BadRoute
from kbench.system.input_files import Refusal

_START = re.compile(r'\[|\{[^{}\[]*"dst"')
_WORDS = {"gateway": "via", "prefsrc": "src", "protocol": "proto"} | {
    key: key for key in ("from", "tos", "nhid", "dev", "table", "scope", "metric", "pref", "weight")
}


def recognises(start: str) -> bool:
    return _START.match(start) is not None


def read(file: TextIO, builder: TableBuilder) -> str:
    # A tunnel adds a second "dst" to its route; the first is the route's own.
    stream = JsonStream(file, json.JSONDecoder(object_pairs_hook=lambda p: dict(reversed(p))))
    number = 0
    while first := stream.peek():
        for _ in stream.items("[", "]") if first == "[" else [None]:
            number += 1
            try:
                _add(stream.value(), builder)
            except BadRoute as error:
                raise Refusal(f"route {number:,} (line {stream.line}): {error}") from error
    return "ip -j route"


def _add(route: Any, builder: TableBuilder) -> None:
    if not isinstance(route, dict) or not isinstance(route.get("dst"), str):
        raise BadRoute(f'no "dst": this is JSON in an unknown format; {KNOWN_FORMATS}')
    words = list(_words(route))
    if isinstance(info := route.get("nh_info"), dict) and "group" in info:
        members = (f"{each.get('id')},{each.get('weight', 1)}" for each in _objects(info, "group"))
        words += "nh_info", "group", "/".join(members)
    for path in _objects(route, "nexthops"):
        words += "nexthop", *_words(path)
    if "cache" in route:
        words.append("cache")
    iproute.add(str(route.get("type")), route["dst"].strip(), tuple(words), builder)


def _objects(parent: dict[str, Any], key: str) -> list[dict[str, Any]]:
    objects = parent.get(key, [])
    if not isinstance(objects, list) or not all(isinstance(each, dict) for each in objects):
        raise BadRoute(f'"{key}" is not a list of next hops')
    return objects


def _words(path: dict[str, Any]) -> Iterator[str]:
    for key, word in _WORDS.items():
        if path.get(key) not in (None, ""):
            yield from (word, str(path[key]))
    if isinstance(via := path.get("via"), dict):
        yield from ("via", str(via.get("family", "inet6")), str(via.get("host", "")))
    if isinstance(flags := path.get("flags"), list) and "dead" in flags:
        yield "dead"
