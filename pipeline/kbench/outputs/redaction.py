"""A run as others may see it. Earlier releases stored tokens and local paths in their runs."""

import re
import shlex

from msgspec.structs import replace

from kbench.core.runs import Run
from kbench.source.repository import without_credentials
from kbench.store.local_paths import edit_messages, without_folders

# A word of a command, as `shlex.join` writes it.
_WORD = re.compile(r"""(?:'[^']*'|"'"|[^\s'])+""")


def redacted(run: Run) -> Run:
    """Only the command's own addresses are cut. One that a commit or a note cites stays whole."""
    command, secrets = run.command, {}
    for word in _WORD.findall(command):
        address = word.removeprefix("'").removesuffix("'").replace("'\"'\"'", "'")
        if (public := without_credentials(address)) != address:
            secrets[address] = public
            command = command.replace(word, shlex.quote(public))

    def edit(text: str) -> str:
        for address, public in secrets.items():
            text = text.replace(address, public)
        return without_folders(text)

    run = edit_messages(run, edit)
    return replace(run, command=command) if secrets else run
