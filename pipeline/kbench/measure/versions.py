"""The meters' versions. Results join one series only if their meter's version is the same.

Raise one with any edit that moves its figures: to the plugin, the timing loop, init, or the way in
which a guest is booted. tests/measure/test_versions.py holds a known figure for each.
"""

from functools import cache
from pathlib import Path

from kbench.core.records import MeterName
from kbench.model import library
from kbench.model.profile import CpuProfile
from kbench.system.files import digest_files

MODEL = 6
TIMED: dict[MeterName, int] = {"kvm": 4, "uml": 3}


def model(profile: CpuProfile) -> str:
    return f"{profile.name}-{MODEL}-{library.model_version(profile)[:12]}"


def timed(meter: MeterName) -> str:
    return f"tsc-{TIMED[meter]}"


_PACKAGE = Path(__file__).parents[1]
# The code that decides a reading, below the package's folder.
_MEASURING = (
    *("guest/**/*", "model/**/*", "workloads/**/*"),
    *("core/machines.py", "core/plan.py", "core/scenarios.py", "core/topology.py"),
    "core/warnings.py",
    *("measure/modelled.py", "measure/readings.py", "measure/timed.py", "measure/trials.py"),
)


@cache
def source_digest() -> str:
    """Changes with any edit to the code that measures, so that no reading outlives that code.

    It names no series. The module is not in it, since it counts as a part of the build.
    """
    paths = (path for pattern in _MEASURING for path in sorted(_PACKAGE.glob(pattern)))
    return digest_files(*(path for path in paths if path.suffix in (".py", ".c", ".h")))
