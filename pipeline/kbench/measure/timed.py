"""The measured meters, `kvm` and `uml`: the guest's own TSC readings on the real CPU."""

from collections.abc import Sequence
from pathlib import Path

from kbench.core.errors import BootError, KvmError
from kbench.core.records import MeterName, Reading
from kbench.measure import versions
from kbench.measure.meter import Readings, Trial
from kbench.measure.trials import Booter, read_record
from kbench.system import progress


class TimedMeter:
    def __init__(self, name: MeterName, booter: Booter) -> None:
        self.name = name
        self.version = versions.timed(name)
        self._booter = booter

    def read(self, trials: Sequence[Trial]) -> Readings:
        try:
            batch = self._booter.boot(trials, timed=True)
            return Readings(batch.host, list(map(self._readings, batch.consoles, trials)))
        except BootError as error:
            if self.name == "kvm" and self._is_sound(error.kernel, trials):
                cause, _, console = str(error).partition("\n")
                message = f"KVM is at fault on this host: {cause}, but it boots when emulated"
                raise KvmError(
                    f"{message}\n{console}", log=error.log, kernel=error.kernel
                ) from None
            raise

    def _is_sound(self, image: Path | None, trials: Sequence[Trial]) -> bool:
        """Whether the kernel that failed gets through all of its trials on an emulated CPU."""
        own = {(id(t.load), t.append): t for t in trials if t.kernel.image == image}
        progress.say("a boot failed under KVM; emulating it, to see whose fault that is")
        return bool(own) and all(map(self._booter.boots_when_emulated, own.values()))

    def _readings(self, console: bytes, trial: Trial) -> dict[str, Reading]:
        record = read_record(console, trial)
        # User-Mode Linux keeps the host's time. A QEMU guest can only guess at the TSC's rate.
        if self.name == "kvm" and not record.under_kvm:
            raise KvmError("the guest found no KVM host to tell it the rate of its TSC")
        return record.readings(1e6 / record.tsc_khz, 1)
