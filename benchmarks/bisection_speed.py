"""The CPU time after the two ends, of `kbench bisect` and of `git bisect run`.

python benchmarks/bisection_speed.py --repo LINUX v3.0 v3.1 --scenario ipv6-48
"""

import argparse
import sys
import tempfile
from pathlib import Path

from race import Race, clone, describe

SHARE = 0.2  # of the plain search
ABOVE_FLOOR = 1.25  # counts instead, where the floor itself exceeds that share


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repo", type=Path, required=True)
    parser.add_argument("good")
    parser.add_argument("bad")
    parser.add_argument("--scenario", required=True)
    parser.add_argument("--keep", type=Path, help="a new folder to build in, left afterwards")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        linux = clone(arguments.repo, arguments.keep or Path(temporary))
        race = Race(linux, arguments.good, arguments.bad, arguments.scenario)
        print(f"the ends: {race.compare_ends():.0f} s", flush=True)
        describe("kbench", ours := race.kbench())
        describe("git bisect run", plain := race.plain())
        if not plain.named or plain.named[0] not in ours.named:
            sys.exit("the two searches did not name the same commit")
        floor = race.floor(plain.named[0])
    print(f"the floor, a build of the culprit and its parent: {floor:.0f} s")
    print(f"kbench / plain {ours.seconds / plain.seconds:.3f} (at most {SHARE})")
    print(f"kbench / floor {ours.seconds / floor:.2f}; floor / plain {floor / plain.seconds:.3f}")
    limit = SHARE * plain.seconds
    return int(ours.seconds > (ABOVE_FLOOR * floor if floor > limit else limit))


if __name__ == "__main__":
    sys.exit(main())
