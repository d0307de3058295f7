"""A run as others may see it. Earlier releases stored tokens and local paths in their runs."""

import shlex
from dataclasses import replace
from pathlib import Path

from kbench.core.runs import Run
from kbench.source.public_options import public_value
from kbench.source.urls import without_credentials
from kbench.store.local_paths import edit_messages, without_folders


def redacted(run: Run) -> Run:
    """Only the command's own addresses are cut. One that a commit or a note cites stays whole."""
    try:
        given = shlex.split(run.command)
    except ValueError:  # kbench did not write it
        given = run.command.split()
    secrets = {word: public for word in given if (public := without_credentials(word)) != word}

    def edit(text: str) -> str:
        for address, public in secrets.items():
            text = text.replace(address, public)
        return without_folders(text)

    run = edit_messages(run, edit)
    words = _without_paths([secrets.get(word, word) for word in given])
    return run if words == given else replace(run, command=shlex.join(words))


def _without_paths(given: list[str]) -> list[str]:
    """Treat each absolute path as a new run does. Earlier releases stored it whole."""
    words: list[str] = []
    for word in given:
        flag = words[-1] if words else ""
        if flag == "--append" or not word.startswith(("/", "file:")):
            words.append(word)
        elif (public := public_value(flag, Path(word), given_here=False)) is None:
            words.pop()
        else:
            words.append(public)
    return words
