"""Kills real runs and searches at random moments, on the distribution's kernel source.

After each kill no process may be left, and every stored result must be readable. A search must
resume to its plant, and start again at most the build that was cut off.
"""

import ctypes
import json
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass

import msgspec
from planted import KBENCH, TRIE, parser, workshop, workshop_options

from kbench.core.records import Measurement
from kbench.core.runs import Run
from kbench.jobs.demo.commit_writer import CommitWriter
from kbench.jobs.demo.history import add_helper, slow_lookup
from kbench.system.settings import Settings

PR_SET_CHILD_SUBREAPER = 36  # orphans then become children of this process


@dataclass(frozen=True)
class Ending:
    killed: bool
    out: str
    err: str
    seconds: float


def check(holds: bool, complaint: str) -> None:
    if not holds:
        sys.exit(f"FAILED: {complaint}")


def all_orphans_end() -> bool:
    deadline = time.monotonic() + 5
    while time.monotonic() < deadline:
        try:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                time.sleep(0.05)
        except ChildProcessError:
            return True
    return False


def run(settings: Settings, *words: str, after: float | None = None, by: int = 9) -> Ending:
    """Run kbench, and send the signal `by` to it alone if it lasts `after` seconds."""
    command = [str(KBENCH), *words, "--json", "--route-count", "5000", *workshop_options(settings)]
    start = time.monotonic()
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        child = subprocess.Popen(command, stdout=out, stderr=err)
        try:
            child.wait(after)
        except subprocess.TimeoutExpired:
            child.send_signal(by)
        killed = child.returncode is None
        child.wait(60)
        out.seek(0)
        err.seek(0)
        ending = Ending(killed, out.read(), err.read(), time.monotonic() - start)
    check(all_orphans_end(), f"a process outlived kbench:\n{ending.err}")
    check(killed or child.returncode in (0, 1), f"kbench could not go on:\n{ending.err}")
    # It may end by itself just as the signal comes.
    stopped = child.returncode in (-by, 128 + by) or time.monotonic() - start < (after or 0) + 2
    check(not killed or stopped, f"kbench went on after signal {by}:\n{ending.err}")
    check(not re.search("Traceback|internal failure", ending.err), ending.err)
    for pattern, kind in ("measurements/*/*.json", Measurement), ("runs/*.json", Run):
        for path in settings.results.glob(pattern):
            msgspec.json.decode(path.read_bytes(), type=kind)
    return ending


def kill_runs(writer: CommitWriter, settings: Settings, rng: random.Random, count: int) -> None:
    slow = writer.commit("base", "Spin", {TRIE: slow_lookup()})

    def fresh_commit() -> str:
        """Half are slow, so that a stale kernel would give the wrong figure."""
        subject, parent = rng.choice([("Quick", "base"), ("Slow", slow)])
        return writer.commit(parent, subject, {TRIE: add_helper(rng.getrandbits(30))})

    run(settings, "run", fresh_commit())
    step_s = run(settings, "run", fresh_commit()).seconds
    boot_s = run(
        settings, "run", "base", "--append", f"sysctl.kernel.hostname={rng.getrandbits(30)}"
    ).seconds
    phases: Counter[str] = Counter()
    while phases.total() < count:
        by = rng.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
        # A build that follows a kill is long, so every other run has only a boot to do.
        if phases.total() % 2:
            words, length = (
                ["base", "--append", f"sysctl.kernel.hostname={rng.getrandbits(30)}"],
                boot_s,
            )
        else:
            words, length = [fresh_commit()], step_s
        ending = run(settings, "run", *words, after=rng.uniform(0, length), by=by)
        if ending.killed:
            phases[["starting", *re.findall("building|modelling", ending.err)][-1]] += 1
    run(settings, "run", fresh_commit())
    stored = [
        json.loads(path.read_text()) for path in settings.results.glob("measurements/*/*.json")
    ]
    quick = min(each["median_ns"] for each in stored if each["label"] == "base")
    figures = [(each["subject"] == "Slow", each["median_ns"] - quick) for each in stored]
    sound = all(more > 10 if is_slow else abs(more) < 1 for is_slow, more in figures)
    check(sound, f"a figure does not fit its commit: {figures}")
    print(f"{count} runs killed while {dict(phases)}; {len(figures)} results, all sound")


def kill_searches(writer: CommitWriter, settings: Settings, rng: random.Random, count: int) -> None:
    kills = searches = 0
    while kills < count:
        place, commits = rng.randint(1, 12), ["base"]
        for number in range(1, 13):
            edit = slow_lookup() if number == place else add_helper(rng.getrandbits(30))
            commits.append(writer.commit(commits[-1], f"Change {number}", {TRIE: edit}))
        started: set[str] = set()
        while True:
            after = rng.uniform(0, 30) if kills < count else None
            ending = run(settings, "bisect", "base", commits[-1], after=after)
            builds = set(re.findall(r"^kbench: building (\S+)", ending.err, re.M))
            check(len(builds & started) <= 1, f"more than one build was repeated:\n{ending.err}")
            started |= builds
            if not ending.killed:
                break
            kills += 1
        named = [(each["commit"], each["verified"]) for each in json.loads(ending.out)["culprits"]]
        check(named == [(commits[place], True)], f"the search named {named}")
        searches += 1
    print(f"{kills} SIGKILLs in {searches} searches; each resumed, and named its plant")


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--runs", type=int, default=50, help="kills of a run")
    options.add_argument("--searches", type=int, default=10, help="kills of a search")
    options.add_argument("--seed", type=int, default=random.randrange(1_000_000))
    arguments = options.parse_args()
    print(f"--seed {arguments.seed}", flush=True)
    rng = random.Random(arguments.seed)
    check(ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0, "cannot adopt orphans")
    # A job in a shell's background would otherwise hand an ignored SIGINT down.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with workshop(arguments) as (writer, settings):
        if arguments.runs:
            kill_runs(writer, settings, rng, arguments.runs)
        if arguments.searches:
            kill_searches(writer, settings, rng, arguments.searches)


if __name__ == "__main__":
    main()
