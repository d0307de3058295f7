"""How large a route file may be. Sizes count after decompression."""

from kbench.core.scenarios import MAX_ROUTES

ROUTES = MAX_ROUTES
ENTRIES = ROUTES + 100_000  # routes as listed, which can be counted before the distinct ones
LINES = 64_000_000  # or MRT records, or JSON values: a route may take dozens
DEFAULTS = 100_000  # of no known family, which are held until the end of the file
TEXT_BYTES = 1 << 30
JSON_BYTES = 2 << 30  # FRR prints about 750 bytes for a route with one next hop
MRT_BYTES = 8 << 30  # a collector's dump repeats each route for every peer
ENTRY_BYTES = 1 << 24


class Refusal(Exception):
    """Why a file is not read. `read_routes` adds the file's name."""


def too_many(what: str, limit: int) -> Refusal:
    return Refusal(f"too many {what}: the limit is {limit:,}")


def too_many_routes() -> Refusal:
    return too_many("routes", ROUTES)


def too_large(limit: int, what: str) -> Refusal:
    return Refusal(f"too large: the limit for {what} is {limit / (1 << 30):g} GiB, uncompressed")
