"""Compiling on other machines, through distcc or icecream."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from kbench.core.errors import HostError
from kbench.system import process, progress
from kbench.system.files import write_program

TIMEOUT_S = 120.0  # for one file; after that, the rest of this make compiles here

_SCRIPT = Path(__file__).with_name("farm.sh")


class Farm:
    def __init__(self, program: str, cc: str) -> None:
        self._program = program
        self._cc = cc

    @cached_property
    def _ident(self) -> str:
        """The .ident string that the compiler writes into its objects."""
        assembly = process.run([self._cc, "-S", "-xc", "-o", "-", "-"]).stdout.decode("latin-1")
        if not (found := re.search(r'\.ident\s+"(.+)"', assembly)):
            raise HostError(f"{self._cc} does not sign its objects, so a server's is not checked")
        return found[1]

    @contextmanager
    def for_make(self, folder: Path) -> Iterator[dict[str, str]]:
        """The variables that have ccache run farm.sh on a miss, during one make."""
        script = folder / "farm" / _SCRIPT.name
        shutil.rmtree(script.parent, ignore_errors=True)
        write_program(script, _SCRIPT.read_text())
        own = ("DISTCC_", "ICECC_", "SSH_AUTH_SOCK")
        yield {name: value for name, value in os.environ.items() if name.startswith(own)} | {
            "CCACHE_PREFIX": str(script),
            "FARM_PROGRAM": process.require(self._program),
            "FARM_CC": Path(self._cc).name,
            "FARM_IDENT": self._ident,
            "FARM_ASSEMBLER": "integrated" if "clang" in self._ident else "separate",
            "FARM_CPUS": str(len(os.sched_getaffinity(0))),
            "FARM_TIMEOUT": f"{TIMEOUT_S:g}",
        }
        if (tally := script.with_name("tally")).exists():
            self._report(Counter(tally.read_text(errors="replace").splitlines()))
        shutil.rmtree(script.parent, ignore_errors=True)

    def _report(self, tally: Counter[str]) -> None:
        files, there = tally.total(), tally.pop("there", 0)
        line = f"{self._program} compiled {there} of {files} files"
        if tally:
            # Show the first causes, since one refusal can leave no server for all later files.
            causes = [each.removeprefix("here: ") or "it failed without a word" for each in tally]
            line += f"; the rest were compiled here ({'; '.join(causes[:3])})"
        progress.say(line)
