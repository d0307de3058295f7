"""Whether a kernel takes the user's boot arguments.

One that it ignored would make a real change look like none. If only one side of a comparison
ignored it, the commit that taught it to the kernel would be accused.
"""

import re
import struct
import zlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from kbench.core.errors import HostError, UsageError
from kbench.core.plan import Load
from kbench.guest.plan import topology_of
from kbench.system.progress import printable

_WORD = re.compile(r'(?:[^\s"]|"[^"]*"?)+')
_SYSCTL = ("sysctl.", "sysctl/")
_HIDES_WARNINGS = re.compile(r"quiet|loglevel=[0-4]")
_LARGEST_KERNEL = 1 << 28

# Some kernels read these outside their tables of parameters, and then call them unknown.
_READ_APART = re.compile(
    r"(no)?(pti|spectre_v2|spec_store_bypass_disable)|spectre_v2_user|tsx|split_lock_detect|fred"
    r"|no(kaslr|5lvl|387|fxsr|xsave|xsaveopt|xsaves|usershstk)|clearcpuid|dis_ucode_ldr|edd"
    r"|mem_encrypt|(hung_task|softlockup)_panic|(hard|soft)lockup_all_cpu_backtrace"
    r"|numa_zonelist_order|mem|iomem|umid|uml_dir"
)
_COMPLAINT = re.compile(
    r"\b(unknown|unsupported|not supported|unrecogni[sz]ed|not recogni[sz]ed|invalid|malformed|bad"
    r"|incorrect|too large|ignored|ignoring|cannot parse|unable to (parse|set)|selected,? but"
    r"|sysctl parameter)\b",
    re.I,
)
_ECHO = re.compile(r"[Cc]ommand line(:| parameters)")
_OF_A_PARAMETER = re.compile(r"\b(option|parameter|argument|flag|value)\b")


class RejectedArgumentError(UsageError, HostError):
    """It may also depend on the meter's CPU, so a step that only adds detail goes on without it."""

    def __init__(self, kernel: str, word: str, why: str) -> None:
        super().__init__(f"{kernel} does not take the boot argument {word}: {why}")


@dataclass(frozen=True)
class Argument:
    word: str
    name: str  # with "_" for "-", as the kernel compares them
    value: str

    @property
    def is_sysctl(self) -> bool:
        return self.name.startswith(_SYSCTL)


def split(line: str) -> list[Argument]:
    parts = ((word, *word.replace('"', "").partition("=")) for word in _WORD.findall(line))
    return [Argument(word, name.replace("-", "_"), value) for word, name, _, value in parts]


def with_warnings(line: str) -> str:
    """Without the words that would keep the kernel's complaints off the console."""
    return " ".join(word for word in _WORD.findall(line) if not _HIDES_WARNINGS.fullmatch(word))


def is_ignored_silently(argument: Argument) -> bool:
    """Whether no boot tells that a kernel lacks it. A name with a dot is left for a module."""
    dotted = "." in argument.name and not argument.name.endswith(".dyndbg")
    return dotted or argument.is_sysctl or bool(_READ_APART.fullmatch(argument.name))


def missing(arguments: Collection[Argument], image: bytes) -> Iterator[tuple[str, str]]:
    """Those whose names are nowhere in the kernel, each with the reason."""
    text = _unpacked(image).replace(b"-", b"_")
    for each in arguments if text else ():
        name = each.name.encode(errors="replace")
        if each.is_sysctl:
            if b"sysctl parameter" not in text:
                yield each.word, "it sets no sysctl at boot, as kernels do from 5.8 on"
        elif name + b"\0" not in text and name + b"=" not in text:
            yield each.word, "no such parameter is built into it"


def _unpacked(image: bytes) -> bytes:
    """The kernel in a bzImage, by x86's boot protocol. Empty if gzip did not pack it."""
    if image[0x202:0x206] != b"HdrS":
        return image
    try:
        (offset,) = struct.unpack_from("<I", image, 0x248)
        payload = image[(image[0x1F1] + 1) * 512 + offset :]
        return zlib.decompressobj(wbits=31).decompress(payload, _LARGEST_KERNEL)
    except (struct.error, zlib.error):
        return b""


def overwritten(arguments: Collection[Argument], load: Load) -> Iterator[tuple[str, str]]:
    """The sysctls to which init gives other values when it builds the router."""
    for each in (each for each in arguments if each.is_sysctl):
        path = each.name.replace(".", "/").removeprefix("sysctl/net/")
        for lookups in load.lookups:
            if (value := topology_of(load, lookups).sysctls.get(path, each.value)) != each.value:
                yield each.word, f"the scenario {lookups.workload.scenario.name} sets it to {value}"


def unknown(
    arguments: Collection[Argument], unclaimed: Collection[str]
) -> Iterator[tuple[str, str]]:
    """Those that the kernel handed on to init, which reports them as `unclaimed`."""
    names = {each.name for line in unclaimed for each in split(line)[:1]}
    for each in arguments:
        if each.name in names and not is_ignored_silently(each):
            yield each.word, "it calls that an unknown parameter"


def complaints(arguments: Collection[Argument], console: bytes) -> Iterator[tuple[str, str]]:
    """Those that the kernel complained of while it booted, each with its words."""
    lines = console.partition(b"@kb ")[0].decode(errors="replace").splitlines()
    for line in lines if arguments else ():
        if _COMPLAINT.search(line) and not _ECHO.search(line):
            for each in arguments:
                if _mentions(line, each):
                    yield each.word, f'it says "{printable(line.strip()[:300])}"'


def _mentions(line: str, argument: Argument) -> bool:
    """Each handler has words of its own. They hold the name, or else the value, set apart."""
    bare = argument.name[len("sysctl.") :] if argument.is_sysctl else argument.name
    name = re.escape(bare).replace("_", "[-_]")
    ending = r"(?![\w.-])" if _OF_A_PARAMETER.search(line) else "[=']"
    if re.search(rf"(?<![\w.-])((sysctl|kernel|vm)[./])?{name}{ending}", line):
        return True
    # The kernel names a sysctl in every complaint, and several may have one value.
    value = re.escape(argument.value) if "sysctl parameter" not in line else ""
    return bool(value and re.search(rf"[('`]{value}[)']|(^| ){value} (selected|specified)", line))
