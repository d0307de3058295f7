"""The profile of one scenario, on one kernel or between two."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from kbench.build.module import sources as module_sources
from kbench.core.errors import CommitError
from kbench.core.figures import read_figures
from kbench.core.metrics import TIME
from kbench.core.profiles import LineCost, SourceProfile
from kbench.core.scenarios import Scenario
from kbench.core.stacks import Stacks
from kbench.measure.bench import Bench
from kbench.measure.targets import Target
from kbench.model.symbols import UNKNOWN, Symbols
from kbench.profiling import summary
from kbench.profiling.attribution import Side, charge
from kbench.profiling.debug_info import MODULE_FOLDER, DebugInfo, debug_info
from kbench.profiling.excerpts import excerpts
from kbench.profiling.line_map import LineMap
from kbench.profiling.reasons import reasons
from kbench.profiling.recording import Recording, record

_LEAST_SHARE = 0.001  # of the time; a function with less is not worth compiling again
_BRIEF_SHARE = 0.05  # likewise of the change, for a brief profile
_BRIEF_FUNCTIONS = 8
_BRIEF_LINES = 8
_ANNOTATED = 5  # lines, at most
_ANNOTATED_SHARE = 0.1  # of the first line's cost
_DISASSEMBLED = 3  # lines


@dataclass(frozen=True)
class Profiled:
    profile: SourceProfile
    stacks: dict[Side, Stacks]
    recordings: dict[Side, Recording]


def profile(
    bench: Bench, base: Target | None, head: Target, scenario: Scenario, *, brief: bool = False
) -> Profiled:
    """A `brief` one has lines only where the time changed most, and never builds for them."""
    targets: dict[Side, Target] = {"base": base, "head": head} if base else {"head": head}
    recordings = dict(
        zip(targets, record(bench.measurer, list(targets.values()), scenario), strict=True)
    )
    times = {side: _time(bench, targets[side], each) for side, each in recordings.items()}
    wanted = _changed_functions(recordings) if brief else _dear_functions(recordings.values())
    infos = {
        side: debug_info(bench, targets[side], each.samples, wanted, may_build=not brief)
        for side, each in recordings.items()
    }
    # Lines on one side alone would show as a change.
    missing = {name for info in infos.values() for name in info.missing}
    stacks = {
        side: Stacks(
            recordings[side].samples,
            {at: frames for at, frames in info.inlined.items() if at.function not in missing},
        )
        for side, info in infos.items()
    }
    files = {f.file for each in stacks.values() for frames in each.inlined.values() for f in frames}
    diff = _diff(bench, base, head, files) if base else LineMap({})
    texts = {side: _texts(bench, each, {*files, *diff.hunks}) for side, each in targets.items()}
    charges = charge(stacks.get("base"), stacks["head"], diff)
    lines = summary.lines(charges, texts)
    dear = sum(abs(each.ns) >= _ANNOTATED_SHARE * abs(lines[0].ns) for each in lines[:_ANNOTATED])
    symbols = {
        side: Symbols(bench.kernels.get(targets[side]), each.module_text)
        for side, each in recordings.items()
        if not brief
    }
    why: tuple[str, ...] = ()
    if base:
        shape = _paired(*(each.result.reading.shape for each in recordings.values()))
        why = reasons(charges, shape, _structures(infos, lines[:dear], texts["head"]))
    found = SourceProfile(
        scenario=scenario.name,
        base=base.commit if base else None,
        head=head.commit,
        base_ns=times.get("base"),
        head_ns=times["head"],
        functions=summary.functions(charges)[: _BRIEF_FUNCTIONS if brief else None],
        lines=lines[: _BRIEF_LINES if brief else None],
        instructions=tuple(
            summary.instructions(charges, lines[: min(dear, _DISASSEMBLED)], symbols)
        ),
        excerpts=excerpts(texts["head"], diff, lines, dear),
        reasons=why,
        notes=tuple(_notes(missing)),
    )
    return Profiled(found, stacks, recordings)


def _time(bench: Bench, target: Target, recording: Recording) -> float:
    reading, scenario = recording.result.reading, recording.result.workload.scenario
    time = read_figures(reading).get(TIME)
    if reading.status != "ok" or not time:
        name = bench.resolver.name(target)
        raise CommitError(f"{scenario.name} is {reading.status} on {name}: {reading.detail}")
    return time.median


def _dear_functions(recordings: Iterable[Recording]) -> list[str]:
    """With their callers, the dearest first."""
    samples = [each for recording in recordings for each in recording.samples]
    own: Counter[str] = Counter()
    inclusive: Counter[str] = Counter()
    for each in samples:
        picoseconds = round(each.cost.ns * 1000)
        own[each.address.function] += picoseconds
        inclusive.update({a.function: picoseconds for a in (*each.callers, each.address)})
    least = _LEAST_SHARE * own.total()
    dear = (name for name, time in inclusive.items() if time >= least and name != UNKNOWN)
    return sorted(dear, key=lambda name: (-own[name], name))


def _changed_functions(recordings: Mapping[Side, Recording]) -> list[str]:
    """Those whose time changed most, and their callers that may have been edited."""
    time: dict[str, float] = {}
    instructions: dict[str, float] = {}
    paths: dict[Side, set[tuple[str, ...]]] = {"base": set(), "head": set()}
    for side, recording in recordings.items():
        sign = 1 if side == "head" else -1
        for each in recording.samples:
            name = each.address.function
            time[name] = time.get(name, 0) + sign * each.cost.ns
            instructions[name] = instructions.get(name, 0) + sign * each.cost.instructions
            paths[side].add((*(caller.function for caller in each.callers), name))
    least = _BRIEF_SHARE * sum(map(abs, time.values()))
    changed = sorted((n for n in time if abs(time[n]) > least), key=lambda n: (-abs(time[n]), n))
    old, new = ({call for path in side for call in pairwise(path)} for side in paths.values())
    callers = {
        caller
        for path in paths["base"] | paths["head"]
        if path[-1] in changed
        for caller, callee in pairwise(path)
        if (caller, callee) in old ^ new or abs(instructions.get(caller, 0)) >= 0.5
    }
    names = dict.fromkeys([*changed, *sorted(callers)])
    return [name for name in names if name != UNKNOWN][:_BRIEF_FUNCTIONS]


def _diff(bench: Bench, base: Target, head: Target, files: Collection[str]) -> LineMap:
    """Of the files that ran. A change to few others is shown too, since it may be the cause."""
    read = bench.kernels.inputs(head).read
    others = [path for path in bench.repo.changed_paths(base.commit, head.commit) if path in read]
    shown = {*files, *(others if len(others) <= _ANNOTATED else ())}
    return LineMap.between(bench.repo, base.commit, head.commit, shown)


def _texts(bench: Bench, target: Target, files: Collection[str]) -> dict[str, list[str]]:
    module = module_sources(bench.settings.probes, bench.settings.probe_files)
    texts = {MODULE_FOLDER + path: data.decode(errors="replace") for path, data in module.items()}
    texts |= bench.repo.read_many(target.commit, files)
    return {path: text.removesuffix("\n").split("\n") for path, text in texts.items()}


def _paired(old: Mapping[str, float], new: Mapping[str, float]) -> dict[str, tuple[float, float]]:
    return {name: (old[name], new[name]) for name in old if name in new}


def _structures(
    infos: Mapping[Side, DebugInfo], lines: Sequence[LineCost], texts: Mapping[str, Sequence[str]]
) -> dict[str, tuple[float, float]]:
    """The sizes of those that the files of these lines name, the most often named first."""
    source = "\n".join(row for file in {each.file for each in lines} for row in texts.get(file, ()))
    sizes = _paired(*(each.structures for each in infos.values()))
    named = {n: source.count(f"struct {n} ") for n, (old, new) in sizes.items() if old != new}
    return {n: sizes[n] for n in sorted(named, key=lambda n: (-named[n], n)) if named[n]}


def _notes(missing: Collection[str]) -> Iterator[str]:
    if missing:
        names = sorted(missing)
        more = f" and {len(names) - _ANNOTATED} more" if names[_ANNOTATED:] else ""
        yield (
            f"There are no lines for {', '.join(names[:_ANNOTATED])}{more}: compiling with debug "
            "information did not give the code that was timed."
        )
