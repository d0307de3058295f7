"""Profiles one scenario on one kernel, or its change between two kernels."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from kbench.build.module import sources as module_sources
from kbench.core.errors import CommitError
from kbench.core.figures import read_figures
from kbench.core.metrics import TIME
from kbench.core.profiles import SourceProfile
from kbench.core.scenarios import Scenario
from kbench.core.stacks import Stacks
from kbench.measure.measurer import Measurer
from kbench.measure.targets import Target
from kbench.model.symbols import Symbols
from kbench.profiling import summary
from kbench.profiling.attribution import Side, charge
from kbench.profiling.debug_info import MODULE_FOLDER, DebugInfoReader
from kbench.profiling.excerpts import excerpts
from kbench.profiling.line_map import LineMap
from kbench.profiling.reasons import reasons, resized_structures
from kbench.profiling.recording import Recording, record
from kbench.profiling.selection import BRIEF_FUNCTIONS, changed_functions, hot_functions
from kbench.source.repository import Repository
from kbench.system.settings import BuildSettings

_BRIEF_LINES = 8
_HOT_LINES = 5  # at most this many lines are shown in their source
_HOT_SHARE = 0.1  # and each must cost this share of the first one's cost
_DISASSEMBLED_LINES = 3
_FEW = 5  # names in a note, or edited files whose code did not run


@dataclass(frozen=True)
class Profiled:
    profile: SourceProfile
    stacks: dict[Side, Stacks]
    recordings: dict[Side, Recording]


@dataclass(frozen=True)
class Profiler:
    repo: Repository
    measurer: Measurer
    settings: BuildSettings

    def profile(
        self, base: Target | None, head: Target, scenario: Scenario, *, brief: bool = False
    ) -> Profiled:
        """A `brief` profile covers only the functions that changed most, and builds no kernel."""
        measurer, kernels = self.measurer, self.measurer.kernels
        targets: dict[Side, Target] = {"base": base, "head": head} if base else {"head": head}
        recorded = record(measurer, list(targets.values()), scenario)
        recordings = dict(zip(targets, recorded, strict=True))
        times = {s: self._time(targets[s], scenario, each) for s, each in recordings.items()}

        wanted = changed_functions(recordings) if brief else hot_functions(recorded)
        reader = DebugInfoReader(self.repo, measurer.resolver, kernels, self.settings.cache)
        infos = {
            side: reader.read(targets[side], each.samples, wanted, may_build=not brief)
            for side, each in recordings.items()
        }
        # If only one side had a function's lines, they would show up as a change.
        missing = {name for info in infos.values() for name in info.missing}
        stacks = {
            side: Stacks(
                recordings[side].samples,
                {at: frames for at, frames in info.inlined.items() if at.function not in missing},
            )
            for side, info in infos.items()
        }

        files = {f.file for each in stacks.values() for at in each.inlined.values() for f in at}
        diff = self._diff(base, head, files) if base else LineMap({})
        texts = {side: self._texts(each, {*files, *diff.hunks}) for side, each in targets.items()}
        charges = charge(stacks.get("base"), stacks["head"], diff)
        lines = summary.lines(charges, texts)
        hot = sum(abs(each.ns) >= _HOT_SHARE * abs(lines[0].ns) for each in lines[:_HOT_LINES])
        symbols = {
            side: Symbols(kernels.get(targets[side]), each.module_text)
            for side, each in recordings.items()
            if not brief
        }
        why: tuple[str, ...] = ()
        if base:
            shape = _paired(*(each.result.reading.shape for each in recorded))
            sizes = _paired(*(each.structures for each in infos.values()))
            why = reasons(charges, shape, resized_structures(sizes, lines[:hot], texts["head"]))
        disassembled = lines[: min(hot, _DISASSEMBLED_LINES)]
        found = SourceProfile(
            scenario=scenario.name,
            base=base.commit if base else None,
            head=head.commit,
            base_ns=times.get("base"),
            head_ns=times["head"],
            functions=summary.functions(charges)[: BRIEF_FUNCTIONS if brief else None],
            lines=lines[: _BRIEF_LINES if brief else None],
            instructions=tuple(summary.instructions(charges, disassembled, symbols)),
            excerpts=excerpts(texts["head"], diff, lines, hot),
            reasons=why,
            notes=(_no_lines_note(sorted(missing)),) if missing else (),
        )
        return Profiled(found, stacks, recordings)

    def _time(self, target: Target, scenario: Scenario, recording: Recording) -> float:
        reading = recording.result.reading
        time = read_figures(reading).get(TIME)
        if reading.status != "ok" or not time:
            name = self.measurer.resolver.name(target)
            raise CommitError(f"{scenario.name} is {reading.status} on {name}: {reading.detail}")
        return time.median

    def _diff(self, base: Target, head: Target, files: Collection[str]) -> LineMap:
        """Diff the files whose code ran. If few others changed, add them: one may be the cause."""
        read = self.measurer.kernels.inputs(head).read
        others = [p for p in self.repo.changed_paths(base.commit, head.commit) if p in read]
        shown = {*files, *(others if len(others) <= _FEW else ())}
        return LineMap.between(self.repo, base.commit, head.commit, shown)

    def _texts(self, target: Target, files: Collection[str]) -> dict[str, list[str]]:
        """Read the lines of these kernel files, and of all the module's sources."""
        module = module_sources(self.settings.probes, self.settings.probe_files)
        texts = {MODULE_FOLDER + p: data.decode(errors="replace") for p, data in module.items()}
        texts |= self.repo.read_many(target.commit, files)
        return {path: text.removesuffix("\n").split("\n") for path, text in texts.items()}


def _paired(old: Mapping[str, float], new: Mapping[str, float]) -> dict[str, tuple[float, float]]:
    return {name: (old[name], new[name]) for name in old if name in new}


def _no_lines_note(functions: list[str]) -> str:
    more = f" and {len(functions) - _FEW} more" if functions[_FEW:] else ""
    return (
        f"There are no lines for {', '.join(functions[:_FEW])}{more}: compiling with debug "
        "information did not give the code that was timed."
    )
