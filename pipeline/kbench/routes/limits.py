"""How large a route file may be. Sizes count after decompression."""

from kbench.core.scenarios import MAX_ROUTES
from kbench.system.input_files import Refusal

ROUTES = MAX_ROUTES
ENTRIES = ROUTES + 100_000  # routes as the file lists them, which may repeat a prefix
LINES = 64_000_000  # or MRT records, or JSON values: a route may take dozens
DEFAULTS = 100_000  # default routes of unknown family, which are held until the file ends
TEXT_BYTES = 1 << 30
JSON_BYTES = 2 << 30  # FRR prints about 750 bytes for a route with one next hop
MRT_BYTES = 8 << 30  # a collector's dump repeats each route for every peer
ENTRY_BYTES = 1 << 24  # one line, MRT record or JSON value


def too_many(what: str, limit: int) -> Refusal:
    return Refusal(f"too many {what}: the limit is {limit:,}")
