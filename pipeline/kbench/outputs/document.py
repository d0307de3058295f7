"""What `--json` prints."""

from collections.abc import Iterable

import msgspec

from kbench.core.runs import Run
from kbench.outputs import words
from kbench.outputs.points import Result
from kbench.outputs.redaction import redacted


def render(run: Run, measurements: Iterable[Result] = ()) -> str:
    """Encode the stored run, with its measurements and the unit of its figures."""
    fields = msgspec.to_builtins(redacted(run))
    del fields["ancestry"]
    return encode({**fields, "unit": words.unit(run.meter), "measurements": list(measurements)})


def encode(document: object) -> str:
    return msgspec.json.format(msgspec.json.encode(document), indent=1).decode() + "\n"
