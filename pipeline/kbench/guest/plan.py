"""The header of /plan, which tells init what to do: `struct plan` in init/guest.h."""

import struct

_HEADER = struct.Struct("<32s5I")
HEADER_SIZE = _HEADER.size


def header(
    load_id: str,
    family: int = 0,
    routes: int = 0,
    checks: int = 0,
    parts: int = 0,
    *,
    poweroff: bool,
) -> bytes:
    """Init stops the guest by rebooting it, unless `poweroff` is set."""
    return _HEADER.pack(load_id.encode(), family, routes, checks, parts, poweroff)
