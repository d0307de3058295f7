"""What the benchmarks on real kernels share: the distribution's source, and plants for it."""

import argparse
import ctypes
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import platformdirs

from kbench.build import kconfig
from kbench.jobs.demo.commit_writer import CommitWriter, FileEdit
from kbench.jobs.demo.distribution import import_source
from kbench.source.repository import Repository
from kbench.system.files import shipped
from kbench.system.settings import Settings

KBENCH = Path(sys.executable).with_name("kbench")
TRIE = "net/ipv4/fib_trie.c"
TABLE = ("--route-count", "5000")
_PR_SET_CHILD_SUBREAPER = 36


def parser(description: str | None) -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(description=description)
    cache = os.environ.get("KBENCH_CACHE") or platformdirs.user_cache_path("kbench")
    result.add_argument("--cache", type=Path, default=Path(cache))
    result.add_argument("--repo", type=Path, help="a bare repository with the tag `base`")
    result.add_argument("--boot-timeout", type=float, metavar="SECONDS")
    return result


@contextmanager
def workshop(arguments: argparse.Namespace) -> Iterator[tuple[CommitWriter, Settings]]:
    """A throw-away repository and store."""
    origin = arguments.repo or import_source(arguments.cache)
    with tempfile.TemporaryDirectory() as folder:
        repo = Path(folder, "linux.git")
        yield (
            CommitWriter.fork(origin, repo),
            Settings(
                cache=arguments.cache,
                cache_limit_gb=60,
                results=Path(folder, "results"),
                repo=str(repo),
                meter="model",
                boot_timeout=arguments.boot_timeout,
                jobs=len(os.sched_getaffinity(0)),
            ),
        )


def workshop_options(settings: Settings) -> list[str]:
    """For a kbench command that works in the `workshop`, on `ipv4-bgp` alone."""
    return [
        *("--repo", settings.repo, "--meter", settings.meter, "--scenario", "ipv4-bgp"),
        *("--cache", str(settings.cache), "--results", str(settings.results)),
    ]


class Usage(NamedTuple):
    output: str
    seconds: float  # of CPU, with all that it started
    megabytes: float  # of its largest process


def usage(command: Sequence[str | Path], folder: Path | None = None) -> Usage:
    """Of a command that must end with a verdict."""
    env = {**os.environ, "PATH": f"{KBENCH.parent}:{os.environ['PATH']}"}
    with subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout
        output = child.stdout.read()
        _, status, used = os.wait4(child.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        sys.exit(f"failed: {' '.join(map(str, command))}")
    return Usage(output, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)


def costed(settings: Settings, *arguments: str) -> tuple[float, dict[str, Any]]:
    """The CPU time of a kbench command in the `workshop`, and its JSON."""
    # A sandbox's first process ends as an orphan. Adopt it, or its compilers would not count.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    used = usage([KBENCH, *arguments, "--json", *workshop_options(settings)])
    seconds = used.seconds
    with suppress(ChildProcessError):
        while (orphan := os.wait4(-1, os.WNOHANG))[0]:
            seconds += orphan[2].ru_utime + orphan[2].ru_stime
    return seconds, json.loads(used.output)


def plain_config(repo: Repository, folder: Path, target: str, options: Mapping[str, str]) -> Path:
    """Check `base` out, and configure it as a person would: `make target`, plus what is needed."""
    folder.mkdir(parents=True)
    with repo.scratch_index("base") as env:
        repo.git("checkout-index", "--all", f"--prefix={folder}/", env=env)
    config = folder / ".config"
    subprocess.run(["make", "-s", target], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    wanted = kconfig.read(config) | dict(options)
    for name in "required", "x86":
        wanted |= kconfig.read(shipped("kconfigs") / f"{name}.config")
    config.write_text(kconfig.render(wanted))
    subprocess.run(["make", "-s", "olddefconfig"], cwd=folder, check=True)
    return config


def padding(section: str, size: int) -> FileEdit:
    return lambda text: f'{text}\nasm(".pushsection {section}; .skip {size}; .popsection");\n'


def cache_misses(text: str) -> str:
    """An edit of TRIE: every lookup reads one byte of a 16 MiB array."""
    array = "u8 fib_hints[1 << 24];\n\n"
    read = "\tu8 hint __maybe_unused = READ_ONCE(fib_hints[flp->daddr & 0xffffff]);\n"
    start = r"^int fib_table_lookup\([^{;]*\{\n"
    return re.sub(start, lambda match: array + match[0] + read, text, flags=re.M)


def at_start(function: str, statements: str) -> FileEdit:
    """Runs the statements first in a function, where C allows only declarations."""
    start = rf"^(?:[A-Za-z][^;(){{}}\n]*[ *])?{function}\([^{{;]*\{{\n"
    planted = f"\tint planted __maybe_unused = ({{ {statements} 0; }});\n"
    return lambda text: re.sub(start, lambda match: match[0] + planted, text, count=1, flags=re.M)


def spin(turns: int | str) -> str:
    return f'{{ int turn; for (turn = 0; turn < ({turns}); turn++) asm volatile(""); }}'


def before(line: str, statements: str) -> FileEdit:
    return lambda text: text.replace(line, f"{statements}\n{line}", 1)


def swap(old: str, new: str) -> FileEdit:
    return lambda text: text.replace(old, new)


def against_base(
    job: str, head: str, settings: Settings, options: Sequence[str]
) -> tuple[int, dict[str, Any]]:
    """The exit code and the JSON of `kbench compare`, `bisect` or `ci` in the `workshop`."""
    ends = [head, "--base", "base"] if job == "ci" else ["base", head]
    command = [str(KBENCH), job, *ends, "--json"]
    command += ["--repo", settings.repo, "--meter", settings.meter]
    command += ["--cache", str(settings.cache), "--results", str(settings.results)]
    done = subprocess.run([*command, *options], stdout=subprocess.PIPE)
    return done.returncode, json.loads(done.stdout or '{"scenarios": []}')
