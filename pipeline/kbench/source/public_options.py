"""The value of an option as others may see it, in the command that repeats a run."""

import os
from pathlib import Path

from kbench.source.urls import is_url, without_credentials
from kbench.system.public import nearby


def public_value(flag: str, value: object, *, given_here: bool = True) -> str | None:
    """Return the value without secrets or this host's folders, or None to drop the option.

    If the option was `given_here`, a path inside the present folder stays, as a relative one.
    """
    text = str(value)
    is_file_url = text.startswith("file:")
    is_local_repo = flag == "--repo" and (is_file_url or not is_url(text))
    is_program = flag in ("--cc", "--program") and "/" in text
    if not (isinstance(value, Path) or is_local_repo or is_program):
        return without_credentials(text)
    relative = nearby(Path(text)) if given_here and not is_file_url else None
    if is_local_repo:  # without --repo, others repeat the run in their own clone
        return relative
    name = relative or Path(os.path.normpath(Path(text).absolute())).name
    return f"./{name}" if is_program else name  # a bare name would be one on the PATH
