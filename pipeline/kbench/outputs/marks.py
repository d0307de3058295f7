"""Results that say nothing of a branch. They are on no line and in no headline.

An untrusted build can forge its figures, and a commit that kbench made is in nobody's tree.
"""

import re
from collections.abc import Callable, Iterable

from kbench.core.runs import Run
from kbench.outputs.points import Result

MAILED = "mailed patch"
PATCHED = "patched by kbench"
UNTRUSTED = "untrusted"

_CONFINED = re.compile(r" --(merge-base|sandbox on)\b")


def patched_commits(results: Iterable[Result], runs: Iterable[Run]) -> set[str]:
    """Mailed patches and reverts. The first release noted only the patches, and only in runs."""
    mailed = {patch.commit for run in runs for patch in run.patches if patch.mailed}
    return mailed | {result.commit for result in results if result.provenance.base}


def of_run(run: Run, load: Callable[[str], Result | None]) -> str:
    """Empty for a run on trusted commits. `load` gives a measurement by its id."""
    if any(patch.mailed for patch in run.patches):
        return MAILED
    ids = [id for each in run.scenarios for id in (each.base_measurement, each.head_measurement)]
    results = [result for id in ids or run.measurement_ids if (result := load(id))]
    if any(result.kernel.untrusted or result.provenance.base for result in results):
        return UNTRUSTED
    # A head that does not build has no measurement, so it goes by how the run was asked for.
    is_pull = (
        run.untrusted or _CONFINED.search(run.command) or run.baseline.startswith("where it left ")
    )
    unmeasured = all(result.commit != run.head for result in results)
    return UNTRUSTED if unmeasured and is_pull else ""
