"""A comparison under a measured meter: boot both kernels in turn until each metric is settled."""

from collections.abc import Mapping

from msgspec.structs import replace

from kbench.compare.pairs import Pairs
from kbench.compare.sequential import fewest_pairs
from kbench.core.rule import Rule
from kbench.core.runs import ScenarioResult
from kbench.core.scenarios import Scenario
from kbench.measure.measurer import Measurer
from kbench.measure.readings import ScenarioReading, pool
from kbench.measure.targets import Target
from kbench.system import progress

_FIRST_PAIRS = 3  # fewer have no MAD to speak of


def compare_in_pairs(
    measurer: Measurer, rule: Rule, ends: tuple[Target, Target], pairs: Mapping[Scenario, Pairs]
) -> list[ScenarioResult]:
    """`pairs` has an empty record for each scenario."""
    kernels = measurer.kernels
    same = len({(kernels.get(end).info.digest, kernels.append(end)) for end in ends}) == 1
    boots: dict[Scenario, tuple[list[ScenarioReading], list[ScenarioReading]]] = {
        s: ([], []) for s in pairs
    }
    pending, done, tests = list(pairs), 0, 0

    def status() -> str:
        return f"{done} of at most {rule.max_pairs} pairs, {len(pending)} scenarios undecided"

    with progress.task(f"timing {' and '.join(map(measurer.resolver.name, ends))} in turn", status):
        while pending:
            count = 1 if done else min(_FIRST_PAIRS, rule.max_pairs)
            for old, new in measurer.sampler.boot_pairs(*ends, pending, count):
                for each in pending:
                    boots[each][0].append(old[each.name])
                    boots[each][1].append(new[each.name])
                    pairs[each].readings.append((old[each.name].reading, new[each.name].reading))
            done += count
            tests = tests or sum(len(pairs[each].usable()) for each in pending)
            if rule.max_pairs < (least := fewest_pairs(tests)):
                progress.say(
                    f"--max-pairs {rule.max_pairs} is too few for any verdict: using {least}"
                )
                rule = replace(rule, max_pairs=least)
            undecided = [
                each
                for each in pending
                if not pairs[each].settle(rule, tests, [pool(side).reading for side in boots[each]])
            ]
            pending = [] if same else undecided

    results = []
    for each, (base, head) in boots.items():
        # A warning that the base gives in any boot is not new.
        known = sorted({warning for boot in base for warning in boot.reading.warnings})
        before, after = pool(base), pool(head)
        before = replace(before, reading=replace(before.reading, warnings=tuple(known)))
        old_side, new_side = map(measurer.recorder.record, ends, (before, after))
        results.append(pairs[each].result(rule, old_side, new_side, same_kernel=same))
    return results
