"""The simulated CPU: the sizes of its caches, and what each event costs."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta

from kbench.core.errors import UsageError
from kbench.system.toml import read_toml

DEFAULT = Path(__file__).with_name("zen4.toml")

STALLS = "stall_ns"
OVERLAPPING = (
    *("l1i_misses", "l1d_misses", "prefetches", "l2_misses", "l3_misses"),
    *("tlb_misses", "page_walks", "divisions", "atomics"),
)

Entries = Annotated[int, Meta(ge=1, le=1 << 26)]
Ways = Annotated[int, Meta(ge=1, le=256)]  # a miss searches them all


class CpuProfile(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: Annotated[str, Meta(pattern=r"^[a-z0-9][a-z0-9_.-]{0,39}\Z")]
    geometry: dict[str, tuple[Entries, Ways]]
    costs: dict[str, Annotated[float, Meta(ge=0, le=100_000)]]  # nanoseconds
    queues: dict[str, Annotated[int, Meta(ge=1, le=4096)]] = {}

    def nanoseconds(self, events: Mapping[str, float]) -> float:
        """Prices the events. Their stall time stands for the OVERLAPPING ones."""
        own = self.costs.keys() - OVERLAPPING
        return events[STALLS] + math.fsum(self.costs[name] * events[name] for name in own)


def load_profile(path: Path | None = None) -> CpuProfile:
    """A user's profile needs the default one's entries, except for queues, divisions and cycles."""
    default = msgspec.toml.decode(DEFAULT.read_bytes(), type=CpuProfile)
    if path is None:
        return default
    try:
        profile = msgspec.convert(read_toml(path), CpuProfile)
    except (UsageError, msgspec.DecodeError) as error:
        raise UsageError(f"{path} is not a CPU profile: {error}") from error
    profile.costs.setdefault("divisions", profile.costs.get("slow_instructions", 0))
    profile.costs.setdefault("chain_cycles", default.costs["chain_cycles"])
    profile = msgspec.structs.replace(profile, queues=default.queues | profile.queues)
    for table in "geometry", "costs", "queues":
        if odd := getattr(profile, table).keys() ^ getattr(default, table).keys():
            raise UsageError(f"{path}: missing or unknown in [{table}]: {', '.join(sorted(odd))}")
    for level, (entries, ways) in profile.geometry.items():
        if entries % ways or (entries // ways).bit_count() != 1:
            raise UsageError(f"{path}: {level}: the entries must be the ways times a power of two")
    return profile


def render_profile(profile: CpuProfile) -> str:
    lines = [f'name = "{profile.name}"']
    for table in "geometry", "queues", "costs":
        lines += ["", f"[{table}]"]
        lines += [f"{key} = {json.dumps(value)}" for key, value in getattr(profile, table).items()]
    return "\n".join(lines) + "\n"
