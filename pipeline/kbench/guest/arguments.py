"""Checks that a kernel takes the user's boot arguments.

An argument that it ignored would make a real change look like none. If only one side of a
comparison ignored it, the commit that taught it to the kernel would be accused.
"""

import re
import struct
import zlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from kbench.core.errors import HostError, UsageError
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
    """This is also a `HostError`, because the meter's CPU may be the cause.

    A step that only adds detail to a result can then go on without that meter.
    """

    def __init__(self, kernel: str, word: str, why: str) -> None:
        super().__init__(f"{kernel} does not take the boot argument {word}: {why}")


@dataclass(frozen=True)
class BootArgument:
    word: str
    name: str  # with "_" for "-", as the kernel compares them
    value: str

    @property
    def is_sysctl(self) -> bool:
        return self.name.startswith(_SYSCTL)


def split(line: str) -> list[BootArgument]:
    parts = ((word, *word.replace('"', "").partition("=")) for word in _WORD.findall(line))
    return [BootArgument(word, name.replace("-", "_"), value) for word, name, _, value in parts]


def with_warnings(line: str) -> str:
    """Removes the words that would keep the kernel's complaints off the console."""
    return " ".join(word for word in _WORD.findall(line) if not _HIDES_WARNINGS.fullmatch(word))


def is_ignored_silently(argument: BootArgument) -> bool:
    """Whether a kernel that lacks it says nothing. It leaves a name with a dot for a module."""
    dotted = "." in argument.name and not argument.name.endswith(".dyndbg")
    return dotted or argument.is_sysctl or bool(_READ_APART.fullmatch(argument.name))


def missing(arguments: Collection[BootArgument], image: bytes) -> Iterator[tuple[str, str]]:
    """Finds the arguments whose names are nowhere in the kernel, each with the reason."""
    text = _unpacked(image).replace(b"-", b"_")
    for each in arguments if text else ():
        name = each.name.encode(errors="replace")
        if each.is_sysctl:
            if b"sysctl parameter" not in text:
                yield each.word, "it sets no sysctl at boot, as kernels do from 5.8 on"
        elif name + b"\0" not in text and name + b"=" not in text:
            yield each.word, "no such parameter is built into it"


def _unpacked(image: bytes) -> bytes:
    """Unpacks a bzImage by x86's boot protocol. Returns nothing unless gzip packed it."""
    if image[0x202:0x206] != b"HdrS":
        return image
    try:
        (offset,) = struct.unpack_from("<I", image, 0x248)
        payload = image[(image[0x1F1] + 1) * 512 + offset :]
        return zlib.decompressobj(wbits=31).decompress(payload, _LARGEST_KERNEL)
    except (struct.error, zlib.error):
        return b""


def overwritten(
    arguments: Collection[BootArgument], sysctls: Mapping[str, Mapping[str, str]]
) -> Iterator[tuple[str, str]]:
    """Finds the sysctls that init sets to other values. `sysctls` has init's, by scenario."""
    for each in (each for each in arguments if each.is_sysctl):
        path = each.name.replace(".", "/").removeprefix("sysctl/net/")
        for scenario, values in sysctls.items():
            if (value := values.get(path, each.value)) != each.value:
                yield each.word, f"the scenario {scenario} sets it to {value}"


def unknown(
    arguments: Collection[BootArgument], unclaimed: Collection[str]
) -> Iterator[tuple[str, str]]:
    """Finds the arguments that the kernel handed on to init, which reports them as `unclaimed`."""
    names = {each.name for line in unclaimed for each in split(line)[:1]}
    for each in arguments:
        if each.name in names and not is_ignored_silently(each):
            yield each.word, "it calls that an unknown parameter"


def complaints(arguments: Collection[BootArgument], console: bytes) -> Iterator[tuple[str, str]]:
    """Finds the arguments that the kernel complained of while it booted, with its message."""
    lines = console.partition(b"@kb ")[0].decode(errors="replace").splitlines()
    for line in lines if arguments else ():
        if _COMPLAINT.search(line) and not _ECHO.search(line):
            for each in arguments:
                if _mentions(line, each):
                    yield each.word, f'it says "{printable(line.strip()[:300])}"'


def _mentions(line: str, argument: BootArgument) -> bool:
    """Each handler words its complaint differently, but quotes either the name or the value."""
    bare = argument.name[len("sysctl.") :] if argument.is_sysctl else argument.name
    name = re.escape(bare).replace("_", "[-_]")
    ending = r"(?![\w.-])" if _OF_A_PARAMETER.search(line) else "[=']"
    if re.search(rf"(?<![\w.-])((sysctl|kernel|vm)[./])?{name}{ending}", line):
        return True
    # The kernel names a sysctl in every complaint, and several may have one value.
    value = re.escape(argument.value) if "sysctl parameter" not in line else ""
    return bool(value and re.search(rf"[('`]{value}[)']|(^| ){value} (selected|specified)", line))
