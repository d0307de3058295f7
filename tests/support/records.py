import dataclasses

from msgspec import structs


def replace(record, **fields):
    """Copy a run, which is a dataclass, or any other record, which is a struct."""
    kind = dataclasses if dataclasses.is_dataclass(record) else structs
    return kind.replace(record, **fields)
