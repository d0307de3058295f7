"""The result of a calibration, and its text for the terminal."""

from msgspec import Struct, field

from kbench.calibration.fit import MOST_NOISE, FitOutcome
from kbench.calibration.latencies import LINE, HostLatencies
from kbench.core.runs import EXIT_CODES
from kbench.model.profile import CpuProfile


class HeldOutScenario(Struct, frozen=True, kw_only=True):
    """A scenario that the profile was not fitted to."""

    name: str
    measured_ns: float
    default_ns: float
    fitted_ns: float


class Calibration(Struct, frozen=True, kw_only=True):
    outcome: FitOutcome = field(name="verdict")
    meter: str
    boots: int
    latencies: HostLatencies
    l3_bytes: int
    workloads: tuple[HeldOutScenario, ...]
    default_error: float
    fitted_error: float
    noise: float
    profile: CpuProfile | None = None  # set only if it beats the default
    file: str | None = None  # where that profile was written

    @property
    def exit_code(self) -> int:
        return EXIT_CODES["inconclusive"] if self.outcome == "inconclusive" else 0

    def render(self) -> str:
        host, l3 = self.latencies, self.l3_bytes
        sizes = [f"{name} {lines * LINE >> 10:,} KB" for name, (lines, _) in host.caches.items()]
        lines = [
            f"Caches: {', '.join([*sorted(sizes), f'l3 {l3 >> 20} MB as loads find it'])}",
            f"Measured ns: a load from memory {host.loads[max(host.loads)]:.0f}, "
            f"an atomic {host.atomic:.1f}, a division {host.division:.1f}, "
            f"a mispredicted branch {host.mispredict:.1f}",
            "",
            f"{'Not fitted to':<20}{f'{self.meter}, measured':>16}"
            f"{'default, modelled':>19}{'fitted, modelled':>18}",
            *(
                f"{row.name:<20}{row.measured_ns:13,.0f} ns"
                f"{row.default_ns:16,.0f} ns{row.fitted_ns:15,.0f} ns"
                for row in self.workloads
            ),
            f"{'Error':<20}{self.noise:16.0%}{self.default_error:19.0%}{self.fitted_error:18.0%}",
            "",
        ]
        return "\n".join([*lines, self._conclusion()])

    def _conclusion(self) -> str:
        match self.outcome:
            case "fitted":
                return f"The fitted profile does better. Use it with --cpu-profile {self.file}"
            case "default":
                return "The fitted profile does no better than the default, so none was written."
        return (
            f"Cannot tell: after {self.boots} boots the measured times are uncertain by "
            f"{self.noise:.1%}, and {MOST_NOISE:.0%} is the limit. No profile was written.\n"
            "Stop other work, see kbench doctor, or give more --boots, which adds to these."
        )
