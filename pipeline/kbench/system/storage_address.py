"""Reads and writes the value of ccache's `remote_storage`: a URL and its options.

A mistyped password can end up in any part of that value: in the host, the port, the path or an
option's name. So no message here quotes any of it, or passes on a library's words about it.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from urllib.parse import quote, unquote

from kbench.core.errors import UsageError

_SCHEMES = ("file", "http", "https", "redis", "redis+unix")
_URL = re.compile(r"(?://(?:(?P<login>[^/]*)@)?(?P<server>[^/]*))?(?P<path>.*)")
_SERVER = re.compile(r"(?P<host>[\w.-]+|\[[0-9a-fA-F:.]+\])(?::(?P<port>[0-9]{1,5}))?", re.ASCII)
# Matches an attribute, or the end of a password with the host, but no revision such as `main@{1}`.
_SPLIT_OFF = re.compile(r"@[\w-]+=|[^/]*@[\w\[]")
_ENCODE = "in a password or an option, write / ? # | % and space as %2F %3F %23 %7C %25 and %20"

# What each option's value must match, and how to say that.
_SWITCH = "true|false", "true or false"
_DURATION = "[0-9]{1,9}(ms|s|m|h|d)", "a number with the unit ms, s, m, h or d"
_MILLISECONDS = "[1-9][0-9]{0,3}|[1-5][0-9]{4}|60000", "1 to 60000 milliseconds"
_PROPERTIES = {
    "read-only": _SWITCH,
    "helper": (".+", "a program"),
    "data-timeout": _DURATION,
    "idle-timeout": _DURATION,
    "request-timeout": _DURATION,
}
_ATTRIBUTES = {
    "bearer-token": ("[!-~]+", "a word of ASCII characters"),
    "header": ("[A-Za-z0-9_.-]+=[!-~]([ -~]*[!-~])?", "NAME=VALUE, in ASCII characters"),
    "layout": ("subdirs|flat|bazel", "subdirs, flat or bazel"),
    "umask": ("0?[0-7]{1,3}", "an octal number"),
    "keep-alive": _SWITCH,
    "update-mtime": _SWITCH,
    "connect-timeout": _MILLISECONDS,
    "operation-timeout": _MILLISECONDS,
}
_UNITS_MS = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000}


@dataclass(frozen=True, kw_only=True, repr=False)
class StorageAddress:
    """A URL with its options. All its fields are already percent-decoded."""

    scheme: str
    user: str
    password: str
    host: str  # with its brackets, if it is an IPv6 address
    port: int | None
    path: str
    database: int  # only Redis has one
    options: tuple[tuple[str, str], ...]  # named without the @

    @property
    def server(self) -> str:
        return f"{self.host}:{self.port}" if self.port else self.host

    def option(self, name: str) -> str:
        return dict(self.options).get(name, "")

    def seconds(self, kind: str) -> float:
        return int(self.option(f"{kind}-timeout")) / 1000

    def for_ccache(self, knows_helpers: bool) -> str:
        """Write it in the syntax of ccache 4.13 and later, or else in that of 4.7.

        Everything is encoded again, so that ccache reads what kbench read, and has no cause for an
        error that quotes it.
        """
        user, password = quote(self.user, safe=""), quote(self.password, safe="")
        path = quote(self.path)
        if self.scheme.startswith("redis"):
            # ccache sends no password after an empty user, and splits a lone one at a colon.
            user = user or ("default" if ":" in self.password else "")
            login = ":".join(filter(None, (user, password)))
            path += f"/{self.database}" if self.scheme == "redis" else f"?db={self.database}"
        else:
            login = f"{user}:{password}" if user or password else ""
        authority = f"{login}@{self.server or 'localhost'}" if login else self.server
        words = [f"{self.scheme}://{authority}{path}"]
        for name, value in self.options:
            mark = "@" if knows_helpers and name in _ATTRIBUTES else ""
            words.append(f"{mark}{name}={quote(value, safe='/=')}")
        return (" " if knows_helpers else "|").join(words)


def read_address(text: str) -> StorageAddress:
    """Options follow the URL after spaces or a `|`, and an attribute's `@` may be left out."""
    url, *words = text.replace("|", " ").split() or [""]
    scheme, _, rest = url.partition(":")
    if scheme not in _SCHEMES:
        raise _refusal(f"give a URL that starts with {':, '.join(_SCHEMES)}:")
    parts = _URL.fullmatch(rest)
    assert parts
    login, server, path = (parts[name] or "" for name in ("login", "server", "path"))
    user, colon, password = login.partition(":")
    database = "0"
    if scheme.startswith("redis"):
        user, password = (user, password) if colon else ("", user)
        if login and not password:
            raise _refusal("the password before the @ is empty")
        if scheme == "redis":
            path, database = "", path[1:] or "0"
        elif "?db=" in path:
            path, _, database = path.partition("?db=")
    elif login and (scheme == "file" or not colon):
        raise _refusal("a folder takes no login, and HTTP takes USER:PASSWORD@")

    host, port = "", None
    if scheme in ("file", "redis+unix"):
        if server not in ("", "localhost") or not path.startswith("/"):
            raise _refusal(f"it needs an absolute path on this host; {_ENCODE}")
    else:
        host, port = _host_and_port(server)
        if "@" in path:
            raise _refusal(f"an @ follows the host: in a path, write it as %40; {_ENCODE}")
    if re.search("[?#]", login + path):
        raise _refusal(f"the URL takes no query and no fragment; {_ENCODE}")
    if not re.fullmatch("[0-9]{1,9}", database):
        raise _refusal(f"the database is not a number; {_ENCODE}")
    return StorageAddress(
        scheme=scheme,
        user=_decode(user),
        password=_decode(password),
        host=host,
        port=port,
        path=_decode(path),
        database=int(database),
        options=_options(scheme, words),
    )


def refuse_unquoted(arguments: Sequence[str]) -> None:
    """Refuse a value that the shell split at a space, before its rest is quoted as a revision."""
    for at, argument in enumerate(arguments):
        flag, equals, _ = argument.partition("=")
        if flag != "--remote-cache":
            continue
        for word in takewhile(lambda each: each[:1] != "-", arguments[at + (1 if equals else 2) :]):
            name = word.removeprefix("@").partition("=")[0]
            if name in _PROPERTIES | _ATTRIBUTES or _SPLIT_OFF.match(word):
                raise _refusal(f"put the URL and its options in one pair of quotes; {_ENCODE}")


def _refusal(cause: str) -> UsageError:
    return UsageError(f"--remote-cache: {cause}")


def _decode(text: str) -> str:
    decoded = unquote(text, errors="surrogateescape")
    if not decoded.isprintable():
        raise _refusal(f"it holds a character that is not printable UTF-8; {_ENCODE}")
    return decoded


def _host_and_port(server: str) -> tuple[str, int | None]:
    found = _SERVER.fullmatch(server)
    if not found or not 0 < int(found["port"] or 1) < 65536:
        raise _refusal(f"the host or the port is missing or malformed; {_ENCODE}")
    return found["host"], int(found["port"]) if found["port"] else None


def _options(scheme: str, words: list[str]) -> tuple[tuple[str, str], ...]:
    known = _PROPERTIES | _ATTRIBUTES
    options = []
    for number, word in enumerate(words, 1):
        name, equals, value = word.removeprefix("@").partition("=")
        if name == "shards":
            raise _refusal("kernels cannot be kept in shards")
        if name not in known:
            raise _refusal(
                f"give one URL, then options: word {number} after the URL is none of "
                f"{', '.join(known)}; {_ENCODE}"
            )
        pattern, expected = known[name]
        value = _decode(value) if equals else "true"
        if not re.fullmatch(pattern, value) or not (equals or known[name] == _SWITCH):
            raise _refusal(f"{name} takes {expected}")
        options.append((name, value))
    given = dict(options)
    if scheme == "file":
        if given.get("layout") == "bazel":
            raise _refusal("a folder's layout is subdirs or flat")
        return tuple(options)
    # ccache's own 100 ms to connect are too few for a host that is busy compiling.
    timeouts = {"connect-timeout": 2000, "operation-timeout": 10_000}
    if data := re.fullmatch("([0-9]+)(.+)", given.get("data-timeout", "")):
        timeouts["operation-timeout"] = min(max(int(data[1]) * _UNITS_MS[data[2]], 1), 60_000)
    return (*options, *((name, str(ms)) for name, ms in timeouts.items() if name not in given))
