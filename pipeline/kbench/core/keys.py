"""Checks a TOML table against a record. A `ValueError` names the wrong key and the choices."""

from collections.abc import Collection, Mapping
from typing import Any, Literal, TypeVar, get_args, get_origin

import msgspec

_Record = TypeVar("_Record", bound=msgspec.Struct)


def choose(key: str, value: object, choices: Collection[str]) -> None:
    if not (isinstance(value, str) and value in choices):
        problem = f"no {key}" if value is None else f"unknown {key} {value!r}"
        raise ValueError(f"{problem}; choose from {', '.join(map(repr, choices))}")


def convert(table: Mapping[str, Any], record: type[_Record]) -> _Record:
    for field in msgspec.structs.fields(record):
        if field.name in table and get_origin(field.type) is Literal:
            choose(field.name, table[field.name], get_args(field.type))
    try:
        return msgspec.convert(table, record)
    except msgspec.ValidationError as error:
        problem, _, key = str(error).partition(" - at `$.")
        raise ValueError(f"{key.rstrip('`')}: {problem}" if key else problem) from error
