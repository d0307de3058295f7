"""Does `--exec` find a plant under each kind of command, and nothing where there is none?

    python benchmarks/exec_plants.py plants|harmless|repeats|empty [--command NAME]

plants    `ci` must verify the one guilty commit of five, with the planted line first in its profile
harmless  the twin and ten harmless edits must pass every command
repeats   two boots with one seed must agree in every digit
empty     a command that does nothing must cost at most 3 CPU seconds

The edits are for Linux 6.1, and the selftests come from it. What follows `--` goes to kbench.
"""

import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from harmless_plants import PLANTS as HARMLESS
from planted import KBENCH, against_base, at_start, parser, spin, swap, usage, workshop

from kbench.jobs.demo.commit_writer import CommitWriter, FileEdit
from kbench.jobs.demo.history import add_comment, add_helper
from kbench.system.settings import Settings

Commands = dict[str, list[str]]  # the options of each

HERE = Path(__file__).with_name("commands")
SELFTESTS = "tools/testing/selftests/net"
PLANTS: dict[str, tuple[str, FileEdit]] = {
    "faults": ("mm/memory.c", at_start("do_anonymous_page", spin(500))),
    "iperf3": ("net/ipv4/tcp_output.c", at_start("__tcp_transmit_skb", spin(2000))),
    "addresses": ("net/ipv4/devinet.c", at_start("inet_rtm_newaddr", spin(5000))),
    "answer": (
        "net/core/fib_rules.c",
        swap("(rule->mark ^ fl->flowi_mark) & rule", "(rule->mark ^ fl->flowi_mark) & 0 & rule"),
    ),
}
EDITS = (
    *("twin", "later-boot", "padding-percpu", "fields-key-vector", "order-result", "order-flow"),
    *("padding-code", "padding-data", "padding-zeroes", "allocate-small", "allocate-pages"),
)
EMPTY_S = 3.0


def commands(writer: CommitWriter, folder: Path) -> Commands:
    def selftest(name: str) -> Path:
        (folder / name).write_text(writer.repo.read("base", f"{SELFTESTS}/{name}") or "")
        return folder / name

    def compiled(source: Path) -> str:
        subprocess.run(["gcc", "-O2", "-w", "-o", folder / source.stem, source], check=True)
        return str(folder / source.stem)

    (folder / "bind.sh").write_text("./bind_bhash.sh -4\n")
    return {
        "faults": ["--exec", compiled(HERE / "faults.c")],
        "iperf3": [
            *("--exec", str(HERE / "iperf.sh"), "--exec-setup", str(HERE / "iperf-setup.sh")),
            *("--program", "iperf3"),
        ],
        "addresses": ["--exec", str(HERE / "addresses.sh")],
        "answer": ["--exec", str(HERE / "answer.sh")],
        "vxlan_fdb": [
            "--exec",
            str(selftest("test_vxlan_fdb_changelink.sh")),
            "--program",
            "bridge",
        ],
        "bind_bhash": [
            *("--exec", str(folder / "bind.sh"), "--program", str(selftest("bind_bhash.sh"))),
            *("--program", compiled(selftest("bind_bhash.c"))),
        ],
    }


def plants(writer: CommitWriter, settings: Settings, chosen: Commands) -> list[bool]:
    results = []
    for name in (each for each in chosen if each in PLANTS):
        path, edit = PLANTS[name]
        head = writer.commit("base", "Add a helper", {"net/core/dst.c": add_helper(1)})
        head = writer.commit(head, "Explain it", {path: add_comment(2)})
        guilty = writer.commit(head, "The plant", {path: edit})
        head = writer.commit(guilty, "Add another", {"net/ipv4/fib_frontend.c": add_helper(4)})
        head = writer.commit(head, "Explain more", {path: add_comment(5)})
        _, run = against_base("ci", head, settings, chosen[name])
        culprits = run.get("culprits", [])
        right = [(each["commit"], each["verified"]) for each in culprits] == [(guilty, True)]
        words = f"{run.get('verdict')}, {'verified' if right else 'MISSED'}"
        if right and run["verdict"] == "regression":
            first, (result,) = culprits[0]["profile"]["lines"][0], run["scenarios"]
            source = (writer.repo.read(guilty, first["file"]) or "").split("\n")
            right = "int planted" in source[first["line"] - 1]
            words += f", {result['delta_ns'] / result['base_ns']:+.1%}"
            words += f", {first['file']}:{first['line']} is first{'' if right else ', and WRONG'}"
        print(f"{name:15} {words}", flush=True)
        results.append(right)
    return results


def harmless(writer: CommitWriter, settings: Settings, chosen: Commands) -> list[bool]:
    results = []
    for edit in EDITS:
        head = writer.commit("base", edit, dict([HARMLESS[edit]]))
        for name, options in chosen.items():
            _, run = against_base("compare", head, settings, options)
            moves = [
                f"{metric['name']} {abs(metric['delta']) / metric['threshold']:.2f}"
                for each in run.get("scenarios", [])
                for metric in each["metrics"]
            ]
            print(f"{edit:18} {name:15} {run.get('verdict')}; in thresholds: {moves}", flush=True)
            results.append(run.get("verdict") in ("unchanged", "untested"))
    return results


def run_anew(settings: Settings, options: Sequence[str]) -> tuple[str, float]:
    """The figures and the CPU time of `kbench run`, with the built kernels and no readings."""
    with tempfile.TemporaryDirectory(dir=settings.cache) as folder:
        for each in settings.cache.iterdir():
            if each.name != "readings" and each != Path(folder):
                Path(folder, each.name).symlink_to(each)
        command = [
            str(KBENCH),
            "run",
            "base",
            "--json",
            "--repo",
            settings.repo,
            "--meter",
            "model",
        ]
        used = usage([*command, "--cache", folder, "--results", f"{folder}/results", *options])
    return re.sub(r'"(id|created|command)": *"[^"]*"', "", used.output), used.seconds


def repeats(_: CommitWriter, settings: Settings, chosen: Commands) -> list[bool]:
    results = []
    for name, options in chosen.items():
        (first, _seconds), (second, seconds) = (run_anew(settings, options) for _ in range(2))
        results.append(first == second and '"status": "ok"' in first)
        times = re.findall(r'"(?:median|mad)_ns": ([\d.]+)', first)[-2:]
        same = "the same" if results[-1] else "DIFFERENT"
        print(f"{name:15} {same}: ns and MAD {times}, {seconds:.1f} CPU seconds", flush=True)
    return results


def empty(_: CommitWriter, settings: Settings, chosen: Commands) -> list[bool]:
    script = settings.results.with_name("nothing.sh")
    script.write_text("#!/bin/sh\n")
    seconds = min(run_anew(settings, ["--exec", str(script)])[1] for _ in range(3))
    print(f"a command that does nothing: {seconds:.2f} CPU seconds")
    return [seconds <= EMPTY_S]


CHECKS: dict[str, Callable[[CommitWriter, Settings, Commands], list[bool]]] = {
    each.__name__: each for each in (plants, harmless, repeats, empty)
}


def main() -> int:
    options = parser(__doc__)
    options.add_argument("check", choices=CHECKS)
    options.add_argument("--command", action="append")
    options.add_argument("--meter", default="model")
    options.add_argument("options", nargs="*", help="for kbench")
    arguments = options.parse_intermixed_args()
    with workshop(arguments) as (writer, settings):
        every = commands(writer, settings.results.parent)
        chosen = {name: every[name] + arguments.options for name in arguments.command or every}
        settings = replace(settings, meter=arguments.meter)
        return int(not all(CHECKS[arguments.check](writer, settings, chosen)))


if __name__ == "__main__":
    sys.exit(main())
