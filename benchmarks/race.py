"""Two searches of one range, each from the cache that comparing its ends left. Times are of CPU.

The plain search uses bisect/run.sh: an incremental ccache build and the same measurement at each
step. That favours it, since the script shares all of kbench's savings in a build.
"""

import json
import re
import subprocess
import time
from pathlib import Path
from resource import RUSAGE_CHILDREN, getrusage
from typing import NamedTuple

from planted import KBENCH, usage

from kbench.build.builder import Builder
from kbench.source.mirror import open_repository
from kbench.system.files import shipped
from kbench.system.process import remove_tree
from kbench.system.settings import Settings, Variant


class Outcome(NamedTuple):
    seconds: float
    builds: int
    named: list[str]


class Race:
    def __init__(self, clone: Path, good: str, bad: str, scenario: str) -> None:
        """Works beside the clone, which needs no checkout."""
        self._clone, self._good, self._bad = clone, good, bad
        self._work, self._start = clone.with_name("work"), clone.with_name("start")
        self._cache = self._work / "cache"
        self._options = ["--cache", str(self._cache), "--results", f"{self._work}/results"]
        self._options += ["--meter", "model", "--scenario", scenario]

    def compare_ends(self) -> float:
        used = usage([KBENCH, "compare", self._good, self._bad, *self._options], self._clone)
        print(used.output, flush=True)
        self._work.rename(self._start)
        return used.seconds

    def kbench(self) -> Outcome:
        """With its proof, but no profile of the culprit. Only a verified one counts as named."""
        self._rewind()
        options = ["--json", "--culprit-lines", "off", *self._options]
        used = usage([KBENCH, "bisect", self._good, self._bad, *options], self._clone)
        run = json.loads(used.output)
        verified = [each["commit"] for each in run["culprits"] if each["verified"]]
        return Outcome(used.seconds, run["builds"], verified)

    def plain(self) -> Outcome:
        self._rewind()
        before = len(list(self._cache.glob("kernels/*")))
        usage(["git", "bisect", "start", "--no-checkout", self._bad, self._good], self._clone)
        script = shipped("bisect") / "run.sh"
        # git fails if only commits that do not build are left.
        used = usage(
            ["sh", "-c", 'git bisect run "$@" || true', "sh", script, *self._options], self._clone
        )
        builds = len(list(self._cache.glob("kernels/*"))) - before
        named = re.findall(r"(\w+) is the first bad commit", used.output)
        return Outcome(used.seconds, builds, named)

    def floor(self, culprit: str) -> float:
        """To build the culprit and its parent, and boot neither."""
        self._rewind()
        repo = open_repository(str(self._clone), self._cache)
        builder = Builder(Settings(cache=self._cache), repo, Variant(), "x86_64")
        start = _seconds()
        for commit in f"{culprit}^", culprit:
            builder.get(repo.resolve(commit))
        builder.release()
        return _seconds() - start

    def _rewind(self) -> None:
        """To the same path, since Kbuild's records hold it."""
        remove_tree(self._work)
        subprocess.run(["cp", "-a", self._start, self._work], check=True)


def clone(origin: Path, folder: Path) -> Path:
    path = folder.absolute() / "linux"
    subprocess.run(["git", "clone", "-qn", "--shared", origin, path], check=True)
    return path


def describe(name: str, outcome: Outcome) -> None:
    named = " ".join(commit[:12] for commit in outcome.named) or "nobody"
    print(f"{name}: {outcome.seconds:.0f} s, {outcome.builds} builds, names {named}", flush=True)


def _seconds() -> float:
    children = getrusage(RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime
