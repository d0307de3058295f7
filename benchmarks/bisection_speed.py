"""`kbench bisect` against `git bisect run`, each from an empty cache. Run it on an idle host.

    python benchmarks/bisection_speed.py --repo LINUX v3.0 v3.1 --scenario ipv6-48

The plain search uses bisect/run.sh: an incremental ccache build and the same measurement at each
step. That favours it, since the script also skips a build whose inputs are known.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from planted import KBENCH

from kbench.system.files import shipped


def timed(command: list[str], folder: Path) -> tuple[str, float]:
    """The output, and the seconds that it took."""
    env = {**os.environ, "PATH": f"{KBENCH.parent}:{os.environ['PATH']}"}
    start = time.monotonic()
    done = subprocess.run(command, cwd=folder, env=env, stdout=subprocess.PIPE, text=True)
    return done.stdout, time.monotonic() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repo", type=Path, required=True)
    parser.add_argument("good")
    parser.add_argument("bad")
    parser.add_argument("--scenario", required=True)
    parser.add_argument("--keep", type=Path, help="a new folder to build in, left afterwards")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        scratch = (arguments.keep or Path(temporary)).absolute()
        clone = scratch / "linux"
        subprocess.run(["git", "clone", "-qn", "--shared", arguments.repo, clone], check=True)

        def options(name: str) -> list[str]:
            places = ["--cache", f"{scratch}/{name}", "--results", f"{scratch}/{name}-results"]
            return [*places, "--meter", "model", "--scenario", arguments.scenario]

        search = [
            str(KBENCH),
            "bisect",
            arguments.good,
            arguments.bad,
            "--json",
            *options("kbench"),
        ]
        output, ours = timed(search, clone)
        run = json.loads(output)
        print(f"kbench: {ours:.0f} s, {run['builds']} builds")
        for culprit in run["culprits"]:
            print(f"  {culprit['commit'][:12]}, verified: {culprit['verified']}", flush=True)

        timed(["git", "bisect", "start", "--no-checkout", arguments.bad, arguments.good], clone)
        script = str(shipped("bisect") / "run.sh")
        output, plain = timed(["git", "bisect", "run", script, *options("plain")], clone)
        builds = len(list(scratch.glob("plain/kernels/*")))
        print(f"git bisect run: {plain:.0f} s, {output.count('running ')} steps, {builds} builds")
        first_bad = re.findall(r"(\w+) is the first bad commit", output)
        print(" ", *first_bad or ["no answer"])
    verified = [culprit["commit"] for culprit in run["culprits"] if culprit["verified"]]
    if not first_bad or first_bad[0] not in verified:
        sys.exit("the two searches did not name the same commit")
    print(f"kbench is {plain / ours:.1f} times as fast (target: at least 3)")
    return int(plain < 3 * ours)


if __name__ == "__main__":
    sys.exit(main())
