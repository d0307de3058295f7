"""Merges the config that a tree is asked for, and checks that the tree kept it."""

import gzip
import io
import lzma
import re
import tomllib
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

import msgspec

from kbench.core.breakage import OPTION_LOST
from kbench.core.errors import BuildError, UsageError
from kbench.core.machines import MACHINES
from kbench.system import progress
from kbench.system.files import shipped
from kbench.system.settings import BuildSettings, Variant
from kbench.system.text import decode

# Names lack the CONFIG_ prefix, and "n" stands for "is not set". The order matters: of the
# members of one choice that are set to y, Kconfig takes the last.
Options = dict[str, str]

_GZIP, _XZ = b"\x1f\x8b", b"\xfd7zXZ"
_LARGEST = 4 << 20  # ten times an allyesconfig
_SET = re.compile(r'CONFIG_(\w+)\s*=\s*+("(?:[^"\\]|\\.)*+"|[^\s#"]*)\s*(?:#.*)?')
_UNSET = re.compile(r"#\s*CONFIG_(\w+)\s+is\s+not\s+set")
_TOOL_VERSION = re.compile(r"(CC|GCC|CLANG|AS|LD|LLD|RUSTC(_LLVM)?|BINDGEN|PAHOLE)_VERSION(_TEXT)?")
_OTHER_ARCHITECTURES = (
    "ALPHA ARC ARM ARM64 CSKY HEXAGON IA64 LOONGARCH M68K MICROBLAZE MIPS NIOS2 OPENRISC PARISC PPC"
    " RISCV S390 SPARC SUPERH XTENSA X86_32 HIGHMEM4G HIGHMEM64G"
)
_FEW_OPTIONS = 20  # fewer than any architecture's defconfig has
# Processor families that stand for the CPU of the build, or use instructions that the model lacks.
_UNPORTABLE_CPUS = ("MNATIVE", "MNATIVE_INTEL", "MNATIVE_AMD", "MATOM")


def merge(*layers: Mapping[str, str]) -> Options:
    """A later layer wins, and its options move to the end, as in the kernel's merge_config.sh."""
    options: Options = {}
    for layer in layers:
        for name, value in layer.items():
            options.pop(name, None)
            options[name] = value
    return options


def parse(text: str, origin: str) -> Options:
    options: Options = {}
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if match := _SET.fullmatch(line) or _UNSET.fullmatch(line):
            options.pop(match[1], None)
            options[match[1]] = match[2] if match.re is _SET else "n"
        elif line and not line.startswith("#"):
            raise UsageError(f"{origin}, line {number}: expected CONFIG_NAME=value: {line[:60]!r}")
    return options


def is_compressed(data: bytes) -> bool:
    return data.startswith((_GZIP, _XZ))


def read(path: Path) -> Options:
    """A .config or a fragment: plain, or compressed like /proc/config.gz."""
    try:
        with path.open("rb") as file:
            data = file.read(_LARGEST + 1)
        if is_compressed(data) and len(data) <= _LARGEST:
            packed = io.BytesIO(data)
            with gzip.open(packed) if data.startswith(_GZIP) else lzma.open(packed) as unpacked:
                data = unpacked.read(_LARGEST + 1)
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise UsageError(f"cannot read the config {path}: {cause}") from error
    except MemoryError:  # an xz header can ask for a dictionary of gigabytes
        raise UsageError(f"the config {path} is too large to unpack") from None
    if len(data) > _LARGEST:
        raise UsageError(f"the config {path} is too large: it holds more than {_LARGEST >> 20} MiB")
    options = parse(decode(data), str(path))
    if not options:
        raise UsageError(f"the config {path} sets no option")
    return options


def read_whole(path: Path) -> Options:
    """A user's whole config, which must be for x86-64."""
    options = read(path)
    signs = dict.fromkeys(_OTHER_ARCHITECTURES.split(), "y") | {"64BIT": "n"}
    for name, value in signs.items():
        if options.get(name) == value:
            raise UsageError(
                f"the config {path} is for another architecture (CONFIG_{name}={value}), "
                "and kbench measures only x86-64"
            )
    # A defconfig does not name its architecture, but only x86's have options of x86.
    if len(options) > _FEW_OPTIONS and not any(name.startswith("X86") for name in options):
        raise UsageError(
            f"the config {path} has no option of x86, so it seems to be for another architecture: "
            "if it is for x86-64, add CONFIG_X86_64=y"
        )
    return options


def render(options: Mapping[str, str]) -> str:
    return "".join(
        f"# CONFIG_{name} is not set\n" if value == "n" else f"CONFIG_{name}={value}\n"
        for name, value in options.items()
    )


def built_in_variants() -> dict[str, Variant]:
    table = tomllib.loads((shipped("kconfigs") / "variants.toml").read_text())
    return msgspec.convert(table, dict[str, Variant])


def find_variant(settings: BuildSettings, name: str) -> Variant:
    variants = built_in_variants() | settings.variants
    if name not in variants:
        raise UsageError(f"unknown variant {name!r}; choose from {', '.join(variants)}")
    return variants[name]


@dataclass(frozen=True)
class ConfigRequest:
    """Options to set. All others take the tree's own default."""

    options: Options
    required: Options  # what the benchmark needs
    chosen: Options  # from --kconfig and the variant
    whole: Options  # the user's whole config, from --config

    def verify(self, final: Options, defines: Callable[[str], bool]) -> None:
        """Refuse a config that dropped an option, unless the tree does not define that option."""
        for name, value in (self.chosen | self.required).items():
            if final.get(name, "n") == value:
                continue
            if winner := self._replaced_by(name, final):
                progress.say(f"CONFIG_{winner}=y replaces CONFIG_{name}=y, of the same choice")
            elif defines(name):
                raise BuildError(
                    f"CONFIG_{name}={value} {OPTION_LOST} "
                    f"{final.get(name, 'n')}: check what it depends on, or what selects it"
                )
            elif name in self.chosen:
                progress.say(f"this tree has no option CONFIG_{name}; going on without it")

    def forced_and_lost(self, built: Path) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Where the `built` config differs from the user's whole config, by the cause.

        kbench forced the first changes. The others are options that the tree or the compiler lost.
        """
        if not self.whole:
            return (), ()
        final, forced, lost = read(built), {}, {}
        for name, value in self.options.items():
            own, winner = self.whole.get(name, "n"), self._replaced_by(name, final)
            if name not in self.chosen and (value != own or (winner and winner not in self.chosen)):
                forced[name] = own
            elif value == self.whole.get(name) and not winner:
                lost[name] = own
        return (
            differences(forced, {name: final.get(name, "n") for name in forced}),
            differences(lost, {name: final.get(name, "n") for name in lost}),
        )

    def _replaced_by(self, name: str, final: Options) -> str | None:
        """The option that was asked for later, and took this one's place in a choice.

        Kconfig leaves an option out of the .config if its dependencies are not met. So one that was
        set to y and is written as "not set" is in a choice, whose other members stand beside it.
        """
        if self.options[name] != "y" or final.get(name) != "n":
            return None
        asked, written = list(self.options), [k for k in final if final[k] != "n" or k == name]
        place = written.index(name)
        later = asked[asked.index(name) + 1 :]
        beside = written[max(place - 1, 0) : place + 2]
        winners = [k for k in beside if k in later and self.options[k] == final[k] == "y"]
        # If it stands between two choices, the more similar name belongs to its own choice.
        return next(iter(get_close_matches(name, winners, cutoff=0)), None)


def differences(old: Options, new: Options) -> tuple[str, ...]:
    """Lines such as "PREEMPT: n -> y". Options that only record a tool's version are left out."""
    return tuple(
        f"{name}: {old.get(name, 'n')} -> {new.get(name, 'n')}"
        for name in sorted(old.keys() | new.keys())
        if old.get(name, "n") != new.get(name, "n") and not _TOOL_VERSION.fullmatch(name)
    )


def request(settings: BuildSettings, variant: Variant, arch: str) -> ConfigRequest:
    whole = read_whole(settings.config) if settings.config else {}
    required = _ours("required") | _ours(MACHINES[arch].required_config)
    fragments = [*map(read, settings.kconfig), parse("\n".join(variant.kconfig), "the variant")]
    chosen = merge(*fragments, _of_scenarios(settings.scenario_kconfig))
    for name, value in required.items():
        if chosen.get(name, value) != value:
            raise UsageError(f"CONFIG_{name}={chosen[name]}: the benchmark needs it to be {value}")
    features = _ours("programs") | _ours("router")
    start = _portable(whole) | _built_in(features, whole) if whole else _ours("small") | features
    ours = start | _ours(MACHINES[arch].wanted_config) | _ours("forced") | required
    # No two of ours are in one choice, so they can be sorted. Then a reordering renames no series.
    return ConfigRequest(merge(whole, dict(sorted(ours.items())), chosen), required, chosen, whole)


def _ours(name: str) -> Options:
    return read(shipped("kconfigs") / f"{name}.config") if name else {}


def _of_scenarios(lines: Sequence[str]) -> Options:
    """One kernel serves all the scenarios of a command, so they must agree."""
    options: Options = {}
    for line in lines:
        for name, value in parse(line, "a scenario's kconfig").items():
            if options.setdefault(name, value) != value:
                raise UsageError(f"two scenarios disagree on CONFIG_{name}: run them one at a time")
    return options


def _built_in(features: Options, whole: Options) -> Options:
    """The guest loads none of the tree's modules."""
    return {name: "y" for name in features if (features[name], whole.get(name)) == ("y", "m")}


def _portable(whole: Options) -> Options:
    """What must change in a whole config, for it to build and boot on any host."""
    changes = {
        name: value for name, value in _ours("portable").items() if whole.get(name, value) != value
    }
    if any(whole.get(name) == "y" for name in _UNPORTABLE_CPUS):
        changes["GENERIC_CPU"] = "y"
    return changes
