"""A metric is one thing that is judged of a scenario, such as its time or its memory."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Better = Literal["lower", "higher"]

TIME = "time"  # JSON keys that end in `_ns` are of this metric
MEAN = "mean"
SHARED_WRITES, SHARED_READS = "shared-writes", "shared-reads"


class Metric(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A `[[metrics]]` table has these keys."""

    name: Annotated[str, Meta(pattern=r"^[a-z][a-z0-9-]{0,39}\Z")]
    unit: str
    better: Better = "lower"
    floor: Annotated[float, Meta(gt=0, lt=1e18)]  # the least change that counts
    relative_floor: Annotated[float, Meta(ge=0, le=1)] = 0.0  # the same, as a part of the base
    modelled: bool = False  # under `model` it comes from the simulated CPU, and is not counted


def key(scenario: str, metric: str) -> str:
    """Return the name that one metric of one scenario has in JSON."""
    return f"{scenario}/{metric}"


def split_key(name: str) -> tuple[str, str]:
    scenario, _, metric = name.rpartition("/")
    return scenario, metric


def label(scenario: str, metric: str) -> str:
    """Return its name in a report, where a scenario's name alone means its time."""
    return scenario if metric == TIME else key(scenario, metric)
