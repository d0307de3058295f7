"""Decides whose fault a failed build is. A log can say anything, so it only prompts a test."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from kbench.core.errors import BuildError, HostError, KbenchError, first_line
from kbench.system import process, progress

T = TypeVar("T")

# Programs that a kernel's build may need. A commit is not at fault if the host lacks one.
_PROGRAMS = (
    "awk|bash|bc|bindgen|bison|bzip2|cpio|flex|gawk|gzip|lz4c?|lzma|lzop|m4|openssl|pahole|perl"
    "|pkg-config|python[23]?|rsync|rustc|xz|zstd"
)
_LIBRARIES = {
    r"(gelf|libelf)\.h: No such file|install libelf-dev": ("libelf-dev", "gelf.h"),
    r"openssl/\w+\.h: No such file": ("libssl-dev", "openssl/bio.h"),
}
_NO_PROGRAM = re.compile(
    rf"^(?:\S*sh: (?:line )?\d+|make\S*|\S*env): '?({_PROGRAMS})'?: .*(not found|No such)"
)
# Words that a host's faults leave in a log.
_HOST = {
    r"No space left on device|Disk quota exceeded": "the disk is full",
    r"File size limit exceeded|File too large": "a file size limit was reached",
    r"Input/output error|Read-only file system": "the disk failed",
    r"out of memory|memory exhausted|Cannot allocate memory|fork: .*unavailable": (
        "the host ran out of memory or processes; try a lower --jobs"
    ),
    r"\b(Killed|Terminated)\b|Error (137|143)|terminated with signal (9|15)\b|\] Interrupt": (
        "a compiler was killed; if memory ran out, try a lower --jobs"
    ),
    r"^ccache: error": "ccache failed; try kbench cache clean",
}

# The toolchain's own words for a lack of memory or of quota. A smaller commit may well build then.
_SURELY_THE_HOST = re.compile(
    r"^\S*(cc1|gcc|ld|as|objtool)\S*: .*(out of memory|memory exhausted|Killed signal)"
    r"|^virtual memory exhausted|: Disk quota exceeded"
)
_ROOM = 4 << 30  # with fewer bytes free, a build can fill the disk and free it as it fails

# kbench has a fix for most of these, so a match means that the fix's conditions missed this tree.
_KNOWN = {
    r"Can't use 'defined\(@array\)'": "Perl rejects timeconst.pl: backport 63a3f603413f",
    r"compiler-gcc\d+\.h: No such file": "no header for this gcc: backport cb984d101b30",
    r"does not support PIC mode": "the compiler makes PIE by default: add -fno-PIE",
    r"undefined reference to .____ilog2_NaN": "gcc 7 and later need 474c90156c8d",
    r"multiple definition of .(yylloc|__force_order)": "gcc 10 and later need -fcommon",
    r"option .-m.$|error: elf_(x86_64|i386): No such": "the vDSO needs de2a8cf98ecd",
    r"Unsupported relocation type: R_X86_64_PLT32": "binutils 2.31 and later need b21ebf2fb4cd",
    r"-fcf-protection. are not compatible": "add -fcf-protection=none",
    r"cannot use keyword .(bool|false). |.bool. cannot be defined via": (
        "gcc 15 and later default to C23: backport ee2ab467bddf, or choose an older --cc"
    ),
    r"\.size expression .*not evaluate to a constant": (
        "an END() names the wrong symbol: turn CONFIG_XEN and CONFIG_ACPI_SLEEP off"
    ),
    r"acpi/osl\.c.*section type conflict": "turn CONFIG_ACPI off",
    r"objtool: [Mm]issing symbol (table|for)": (
        "binutils 2.36 and later need 1d489151e9f9 and 44f6a7c0755d"
    ),
    r"-Werror=use-after-free": "gcc 12 and later need 52a9dab6d892",
    r"-Werror=restrict": "gcc 8 and later need ad343a98e74e",
    r"\.(sh|pl): Permission denied|scripts/\S+: Permission denied": (
        "a script has lost its execute bit, or the cache is on a noexec mount"
    ),
}

_ERROR = re.compile(
    r"\berror\b|undefined reference|multiple definition|No rule to make|Can't use|"
    r"Permission denied|Unsupported relocation|objtool: [Mm]issing",
    re.I,
)
_IN_THE_TREE = re.compile(r"(?:^|: )\w[\w./+-]*:\d+(?::\d+)?: (?:fatal )?[Ee]rror: ", re.M)
# These errors may depend on the host: on its headers, or on the libraries of a host tool.
_NEEDS_THE_HOST = re.compile(
    r"No such file|not found|collect2|(^|\s)(/|scripts/|tools/|certs/)\S*:\d"
)
_SAID_BY_THE_SOURCE = re.compile(r"#(error|warning|pragma)|static assertion|with attribute error")
_ASIDE = re.compile(r": (warning|note): |: In function ")
# Under each of an old tree's many warnings gcc quotes the source, which may say anything.
_QUOTED_SOURCE = re.compile(r" *[\d+]* \|")


class SuspectedHostError(HostError):
    """The log suggests a fault of the host, so the build is worth another try."""

    def __init__(self, message: str, commit_error: BuildError | None) -> None:
        super().__init__(message)
        self.commit_error = commit_error  # raised instead if the host passes a test


def build_or_blame(build: Callable[[], T], build_good_commit: Callable[[], bool]) -> T:
    """Raise `BuildError` only if the build fails twice, and no test shows a fault of the host.

    `build_good_commit` rebuilds a commit that has built before, and returns False if there is none.
    """
    try:
        return build()
    except (BuildError, SuspectedHostError) as error:
        progress.say(f"{first_line(error)}; trying once more")
    try:
        return build()
    except BuildError as error:
        if not _points_at_the_source(error):
            _test_host(build_good_commit, error)
        raise
    except SuspectedHostError as error:
        if error.commit_error and _test_host(build_good_commit, error):
            raise error.commit_error from None
        raise


def _test_host(build_good_commit: Callable[[], bool], failure: Exception) -> bool:
    try:
        return build_good_commit()
    except BuildError as error:
        raise HostError(
            f"this host fails to build a commit that it built before: {first_line(error)}"
            f"\n{failure}"
        ) from None


def explain(log: str, what: str, tree: Path | None = None) -> KbenchError:
    """The error to raise for a make that failed in `tree` with this output."""
    lines = [line for line in log.splitlines() if not _QUOTED_SOURCE.match(line)]
    error = _commit_error(lines, log, what)
    for line in lines:
        if lack := _lack(line):
            return HostError(f"cannot build {what}: {lack}\n{line[:300]}")
    for pattern, cause in _HOST.items():
        for line in lines:
            if re.search(pattern, line) and not _SAID_BY_THE_SOURCE.search(line):
                message = f"cannot build {what}: {cause}\n{line[:300]}"
                is_full = tree and "No space" in line and _may_fill(tree)
                if is_full or any(map(_SURELY_THE_HOST.search, lines)):
                    return SuspectedHostError(message, None)
                return SuspectedHostError(message, error)
    error.is_certain = (
        bool(log) and _points_at_the_source(error) and not _NEEDS_THE_HOST.search(str(error))
    )
    return error


def _may_fill(tree: Path) -> bool:
    disks = os.statvfs(tree), os.statvfs(tempfile.gettempdir())
    return any(d.f_bavail * d.f_frsize < _ROOM or d.f_favail < min(d.f_files, 1000) for d in disks)


def _points_at_the_source(error: BuildError) -> bool:
    """Whether a compiler or linker found an error in the tree, or no program failed at all."""
    return not error.log or failed_to_link(error) or bool(_IN_THE_TREE.search(str(error)))


def _lack(line: str) -> str | None:
    """Name the program or library that the line asks for, if this host really lacks it."""
    if (found := _NO_PROGRAM.match(line)) and not shutil.which(found[1]):
        return f"a program that the build needs is missing ({found[1]})"
    for pattern, (package, header) in _LIBRARIES.items():
        source = f"#include <{header}>\n".encode()
        if re.search(pattern, line) and process.run(["gcc", "-E", "-"], data=source).returncode:
            return f"{package} is not installed"
    return None


def _commit_error(lines: list[str], log: str, what: str) -> BuildError:
    said = "\n".join(lines)
    errors = [line for line in lines if _is_error(line)]
    shown = [line[:300] for line in errors[:6] or lines[-6:]] or ["make failed without a word"]
    remedies = [
        f"known failure: {remedy} (see --patch-dir and --kconfig)"
        for pattern, remedy in _KNOWN.items()
        if re.search(pattern, said, re.M)
    ]
    message = "\n".join([f"{what} does not build: {shown[0]}", *shown[1:], *remedies])
    return BuildError(message, log=log.encode())


def failed_to_link(error: BuildError) -> bool:
    return bool(re.search(r"undefined reference|multiple definition|\] undefined!", str(error)))


def _is_error(line: str) -> bool:
    step = re.match(r"  [A-Z]+ ", line)  # such as "  CC      arch/x86/boot/compressed/error.o"
    return bool(_ERROR.search(line)) and not step and not _ASIDE.search(line)
