"""Finds the source lines of a kernel's instructions, including those of inlined functions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from elftools.common.exceptions import ELFError
from msgspec import Struct

from kbench.build.debug_objects import MODULE, TREE, DebugObjects
from kbench.core.errors import HostError
from kbench.core.stacks import Address, Frame, Sample
from kbench.measure.kernels import Kernels
from kbench.measure.targets import Resolver, Target
from kbench.profiling import binutils
from kbench.profiling.line_map import LineMap
from kbench.profiling.recording import Memo
from kbench.profiling.timed_code import ObjectFile, TimedCode
from kbench.source.repository import Repository
from kbench.system import progress
from kbench.system.files import digest

MODULE_FOLDER = "kmod/"  # the folder under which a profile shows the module's sources

_OBJECTS_WITH_SIZES = 3
_WORTH_A_BUILD = 0.02  # build the commit if more than this share of the time has no lines


class DebugInfo(Struct, frozen=True):
    inlined: dict[Address, tuple[Frame, ...]]
    missing: frozenset[str]  # the functions whose timed code is in none of the objects
    structures: dict[str, int]  # the size of each structure in the hottest functions' objects


@dataclass(frozen=True)
class DebugInfoReader:
    repo: Repository
    resolver: Resolver
    kernels: Kernels
    cache: Path

    def read(
        self,
        target: Target,
        samples: Sequence[Sample],
        functions: Sequence[str],
        *,
        may_build: bool,
    ) -> DebugInfo:
        """Look up the addresses that the samples have in `functions`.

        The cache's build tree may be too far from the target to give the code that was timed.
        With `may_build`, the target is then built there.
        """
        places = {each for sample in samples for each in (*sample.callers, sample.address)}
        order = {name: rank for rank, name in enumerate(functions)}
        wanted = sorted(
            (a for a in places if a.function in order), key=lambda a: (order[a.function], a)
        )
        memo = Memo(self.cache, DebugInfo)
        key = digest(target.commit, self.kernels.recipe(target), repr(wanted))
        if known := memo.get(key):
            return known
        found = self._compile(target, wanted, build=False)
        lost = sum(each.cost.ns for each in samples if each.address.function in found.missing)
        if lost <= _WORTH_A_BUILD * sum(each.cost.ns for each in samples):
            return found if found.missing else memo.put(key, found)
        return memo.put(key, self._compile(target, wanted, build=True)) if may_build else found

    def _compile(self, target: Target, wanted: Sequence[Address], *, build: bool) -> DebugInfo:
        timed = TimedCode(self.kernels.get(target))
        with (
            progress.task(f"reading the source lines of {self.resolver.name(target)}"),
            self.kernels.debug_objects(target, {a.symbol for a in wanted}, build=build) as objects,
        ):
            info = _look_up(objects, timed, wanted)
        # kbench's build fixes may have shifted lines. Give them the commit's own numbers.
        files = {frame.file for frames in info.inlined.values() for frame in frames}
        fixes = LineMap.between(self.repo, objects.tree, target.commit, files)
        inlined = {
            address: tuple(f._replace(line=fixes.in_head(f.file, f.line).line) for f in frames)
            for address, frames in info.inlined.items()
        }
        return DebugInfo(inlined, info.missing, info.structures)


def _look_up(objects: DebugObjects, timed: TimedCode, addresses: Iterable[Address]) -> DebugInfo:
    """The sizes of structures are read from the objects of the first addresses."""
    by_symbol: dict[tuple[str, int], list[Address]] = {}
    for each in addresses:
        by_symbol.setdefault((each.symbol, each.start), []).append(each)
    opened = cache(_open)
    asked: dict[tuple[Path, str], dict[Address, int]] = {}
    missing = set()
    for (symbol, address), inside in by_symbol.items():
        reach = max(each.offset for each in inside) + 1
        matches = (
            (path, section, start)
            for path in objects.by_symbol.get(symbol, ())
            if (file := opened(path))
            for section, start, size in file.find(symbol)
            for linked in timed.versions(symbol, address, size or reach)
            if file.links_to(section, start, size or reach, linked)
        )
        if match := next(matches, None):
            asked.setdefault(match[:2], {}).update({a: match[2] + a.offset for a in inside})
        else:
            missing.add(inside[0].function)
    inlined: dict[Address, tuple[Frame, ...]] = {}
    for (path, section), offsets in asked.items():
        found = binutils.inlined_frames(objects, path, section, list(offsets.values()))
        if len(found) != len(offsets):
            raise HostError(f"addr2line cannot read the debug information of {path.name}")
        inlined |= {a: tuple(map(_relative, f)) for a, f in zip(offsets, found, strict=True)}
    structures: dict[str, int] = {}
    for path in list(dict.fromkeys(path for path, _ in asked))[:_OBJECTS_WITH_SIZES]:
        structures = binutils.structure_sizes(objects, path) | structures
    return DebugInfo(inlined, frozenset(missing), structures)


def _open(path: Path) -> ObjectFile | None:
    try:
        return ObjectFile(path)
    except ELFError:  # with link-time optimisation, an object may not be an ELF file
        return None


def _relative(frame: Frame) -> Frame:
    return frame._replace(file=frame.file.removeprefix(TREE).replace(MODULE, MODULE_FOLDER, 1))
