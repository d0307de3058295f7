"""The shared options. One table gives each its flag, its variable and its key in kbench.toml."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import click

from kbench.routes.formats import FORMATS

Group = Literal["store", "rule", "verdict", "bench", "table", "notify"]
Command = Callable[..., Any]


@dataclass(frozen=True)
class UntrustedChange:
    """A stranger's commits, to be tested against a base that the operator has named."""

    base: str
    head: str | None = None  # None for mail, which is applied in the cache


class Number(click.FloatRange):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value!r} is not a finite number.", param, ctx)
        return number


@dataclass(frozen=True)
class Option:
    name: str
    group: Group
    type: Any
    help: str
    metavar: str | None = None
    multiple: bool = False
    repeats: bool = True  # bears on the result, so it is part of the command that repeats a run

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    def decorator(self) -> Callable[[Command], Command]:
        return click.option(
            self.flag,
            self.name,
            type=self.type,
            is_flag=self.type is click.BOOL,
            default=None,
            multiple=self.multiple,
            metavar=self.metavar,
            envvar=f"KBENCH_{self.name.upper()}",
            help=self.help,
        )


FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
_ANY_PATH = click.Path(exists=True, path_type=Path)
POSITIVE = Number(0, min_open=True)
COUNT = click.IntRange(1)
INTERVAL = click.option(
    "--interval",
    metavar="SECONDS",
    type=Number(0, 1e7, min_open=True),
    default=300,
    help="The pause between looks. [300]",
)
_TEXT = click.STRING
_METERS = click.Choice(["auto", "kvm", "model", "uml"])
_HEADERS = click.Choice(["precompiled", "plain"])

# fmt: off
OPTIONS = (
    Option("repo", "store", _TEXT, "The kernel's git repository. [.]", "PATH|URL"),
    Option("suite", "bench", _TEXT, "Run this suite; repeatable. [lookup,packet,control,smp]",
           "NAME", True),
    Option("scenario", "bench", _TEXT, "Run this scenario; repeatable.", "NAME", True),
    Option("scenario_dir", "store", FOLDER, "Your own scenarios and probes; repeatable.",
           multiple=True),
    Option("exec", "bench", FILE, "Time this program or script, as the scenario exec."),
    Option("exec_setup", "bench", FILE, "A script that runs before it, and is not timed."),
    Option("exec_file", "bench", _ANY_PATH, "A file or folder that it needs; repeatable.",
           multiple=True),
    Option("program", "bench", _TEXT, "A program that it runs; repeatable.", "NAME|PATH", True),
    Option("routes", "bench", FILE, "A routing table to use for the Internet scenarios."),
    Option("routes_format", "table", click.Choice(list(FORMATS)),
           "The table's format. [told by its content]"),
    Option("route_count", "bench", click.IntRange(1, 20_000_000), "Routes in each table.", "N"),
    Option("rules", "bench", click.IntRange(1, 10_000), "Policy rules in ipvN-rules. [10]", "N"),
    Option("meter", "bench", _METERS, "How to time. [auto]", repeats=False),
    Option("second_meter", "bench", click.Choice(["auto", "kvm", "uml", "none"]),
           "What times a modelled culprit. [auto]"),
    Option("culprit_lines", "bench", click.Choice(["on", "off"]),
           "Profile a culprit, for its source lines. [on]", repeats=False),
    Option("cpu_profile", "bench", FILE, "The CPU that the model simulates. [Zen 4]"),
    Option("runner", "bench", click.Choice(["qemu", "lava"]), "What boots the kernel. [qemu]"),
    Option("lava_url", "bench", _TEXT, "A LAVA server; the token is read from LAVA_TOKEN.", "URL"),
    Option("lava_device_type", "bench", _TEXT, "The server's device type. [qemu]", "NAME"),
    Option("lava_serve", "bench", _TEXT, "Where LAVA workers fetch files from this host.",
           "HOST[:PORT]", repeats=False),
    Option("boots", "bench", COUNT, "Boots when a measured meter times one kernel. [7]", "N"),
    Option("boot_timeout", "bench", POSITIVE, "Deadline of a boot.", "SECONDS", repeats=False),
    Option("cc", "bench", _TEXT, "The compiler. [gcc]", "PROGRAM"),
    Option("headers", "bench", _HEADERS, "How the common headers are compiled. [plain]"),
    Option("jobs", "bench", COUNT, "Compilers or guests at once. [all CPUs]", "N", repeats=False),
    Option("config", "bench", FILE, "A whole .config to measure in place of the small one."),
    Option("kconfig", "bench", FILE, "A config fragment to add; repeatable.", multiple=True),
    Option("append", "bench", _TEXT, "Words for the kernel command line.", "ARGS"),
    Option("variant", "bench", _TEXT, "A named config and command line. [default]", "NAME"),
    Option("patch_dir", "bench", FOLDER, "Further build fixes; repeatable.", multiple=True),
    Option("sandbox", "bench", click.Choice(["auto", "on", "off"]),
           "Build in bubblewrap; auto does for mail and pull requests. [auto]"),
    Option("trusted_ref", "store", _TEXT, "Trust pull requests that this holds; repeatable.",
           "REF", True, repeats=False),
    Option("build_timeout", "bench", POSITIVE, "Deadline of an untrusted build. [3600]", "SECONDS",
           repeats=False),
    Option("remote_cache", "bench", _TEXT, "Share objects and kernels: file:, http(s): or redis:.",
           "URL", repeats=False),
    Option("build_with", "bench", click.Choice(["distcc", "icecc"]), "Compile on other machines.",
           repeats=False),
    Option("threshold_ns", "rule", POSITIVE, "The smallest change that counts. [5]", "NS"),
    Option("mad_factor", "rule", Number(0), "The threshold is at least this many MADs. [1]", "X"),
    Option("mad_of", "rule", click.Choice(["rounds", "samples"]), "Which MAD. [rounds]"),
    Option("resolution", "rule", Number(1), "Widest unchanged interval, in thresholds. [2.5]", "X"),
    Option("max_pairs", "rule", COUNT, "Pairs of boots before giving up. [60]", "N"),
    Option("require_tested", "verdict", click.BOOL, "Exit 3 if the change or a patch is untested.",
           repeats=False),
    Option("notify", "notify", _TEXT, "A shell command that gets each finding's report as input.",
           "COMMAND", repeats=False),
    Option("notify_format", "notify", click.Choice(["mail", "markdown", "json"]),
           "That report's format. [mail]", repeats=False),
    Option("results", "store", FOLDER, "The result store. [results, or the kernel tree's own]",
           repeats=False),
    Option("cache", "store", FOLDER, "Kernels and ccache. [~/.cache/kbench]", repeats=False),
    Option("cache_limit_gb", "store", POSITIVE, "The cache's limit. [20]", "GB", repeats=False),
    Option("json", "store", click.BOOL, "Print one JSON document.", repeats=False),
)
# fmt: on

# Together these say what runs, so a flag for one overrides the variables and keys of both.
CHOICE = ("suite", "scenario")
EXEC = "exec"  # the option, and its scenario
