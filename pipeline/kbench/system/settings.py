"""Everything that a user can set, once flags, variables and kbench.toml are merged.

Each step takes the group of its own concern. Only a command sees them all.
"""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from msgspec import Struct

from kbench import catalog
from kbench.core.errors import KvmError
from kbench.core.metrics import TIME, Metric
from kbench.core.records import MeterName
from kbench.core.rule import Rule
from kbench.core.scenarios import Probe, Scenario, TableSettings
from kbench.core.suites import Listing
from kbench.system import progress


class Accept(Struct, frozen=True, forbid_unknown_fields=True):
    """A slowdown that the user has agreed to live with."""

    commit: str
    scenario: str
    reason: str
    metric: str = TIME


class Variant(Struct, frozen=True, forbid_unknown_fields=True):
    """A named change to the config and the kernel command line."""

    kconfig: tuple[str, ...] = ()  # lines such as "CONFIG_PREEMPT=y"
    append: str = ""


@dataclass(frozen=True, kw_only=True)
class HostSettings:
    """What kbench may use of this machine."""

    cache: Path
    cache_limit_gb: float = 20.0
    jobs: int = 1


@dataclass(frozen=True, kw_only=True)
class BuildSettings(HostSettings):
    """Which kernel a commit becomes."""

    cc: str = "gcc"
    headers: Literal["precompiled", "plain"] = "plain"
    config: Path | None = None
    kconfig: tuple[Path, ...] = ()
    scenario_kconfig: tuple[str, ...] = ()  # the lines that the chosen scenarios need
    append: str = ""
    variant: str = "default"
    variants: dict[str, Variant] = field(default_factory=dict)  # the user's own
    patch_dir: tuple[Path, ...] = ()
    probes: tuple[Probe, ...] = ()  # the user's own, for the module
    probe_files: tuple[Path, ...] = ()
    sandbox: Literal["auto", "on", "off"] = "auto"
    trusted_ref: tuple[str, ...] = ()  # an untrusted commit is trusted once one of these holds it
    build_timeout: float = 3600.0  # seconds, for an untrusted commit
    remote_cache: str | None = field(default=None, repr=False)  # may hold a password
    build_with: Literal["distcc", "icecc"] | None = None


@dataclass(frozen=True, kw_only=True)
class WorkloadSettings(TableSettings):
    """What the kernel is made to do."""

    # The chosen scenarios, with --rules applied.
    scenarios: tuple[Scenario, ...] = field(default_factory=lambda: catalog.listing().choose())


@dataclass(frozen=True, kw_only=True)
class MeterSettings(HostSettings):
    """How it is booted and timed."""

    meter: MeterName | Literal["auto"] = "auto"
    second_meter: Literal["auto", "kvm", "uml", "none"] = "auto"  # times a modelled culprit
    culprit_lines: Literal["on", "off"] = "on"
    cpu_profile: Path | None = None
    runner: Literal["qemu", "lava"] = "qemu"
    lava_url: str | None = None
    lava_device_type: str = "qemu"
    lava_serve: str | None = None  # HOST[:PORT] of this machine, where workers fetch the files
    boot_timeout: float | None = None  # seconds; None scales it with the table
    boots: int = 7  # how often a measured meter boots a kernel that is not compared


@dataclass(frozen=True, kw_only=True)
class RuleSettings:
    """When a difference fails a revision."""

    rule: Rule = field(default_factory=Rule)
    metrics: tuple[Metric, ...] = ()  # the user's own; each replaces the built-in one of its name
    accept: tuple[Accept, ...] = ()
    named: frozenset[str] = frozenset()  # the scenarios that were chosen singly, and so must run
    require_tested: bool = False  # "untested" then exits as "inconclusive" does


@dataclass(frozen=True, kw_only=True)
class ReportSettings:
    """Where results go, and what every report adds."""

    results: Path = Path("results")
    shared_store: Path | None = None  # of earlier releases, if `results` is a tree's default
    json: bool = False
    notes: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()  # the options that bear on the result, for the repeat command
    own_flags: tuple[str, ...] = ()  # the same with this host's paths, which are never shown


@dataclass(frozen=True, kw_only=True)
class NotifySettings:
    """Who is told of a finding."""

    notify: str | None = None  # a shell command
    notify_format: Literal["mail", "markdown", "json"] = "mail"


@dataclass(frozen=True, kw_only=True)
class Settings(
    BuildSettings, WorkloadSettings, MeterSettings, RuleSettings, ReportSettings, NotifySettings
):
    repo: str = "."
    listing: Listing = field(default_factory=catalog.listing)  # every scenario that can be chosen


def with_model_instead(settings: Settings, error: KvmError) -> Settings:
    """Falls back to the model after KVM failed a sound kernel, unless the user chose the meter."""
    if settings.meter != "auto":
        raise error
    progress.say(f"{error}\ngoing on with --meter model, so nanoseconds are modelled")
    note = f"Modelled in place of measured. {str(error).splitlines()[0]}."
    return replace(settings, meter="model", notes=(*settings.notes, note))
