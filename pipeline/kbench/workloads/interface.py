"""What a workload must provide. Its package has one subclass of each class here but `Window`.

    [[scenarios]] table -> ScenarioRecord -> WorkloadKind.prepare() -> Load -> one boot -> outcomes

A workload knows nothing of verdicts, and is never told which meter reads it.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Protocol, Self

import msgspec

from kbench.core.errors import UsageError
from kbench.core.kernel import Kernel
from kbench.core.metrics import Metric
from kbench.core.records import Reading, Workload
from kbench.core.scenarios import BATCH, Family, Scenario
from kbench.guest.cpio import Link
from kbench.guest.record import GuestRecord, RecordLines, ScenarioOutcome, parse_console
from kbench.model.report import Simulation
from kbench.model.symbols import Symbols
from kbench.routes.identity import Tables


class ScenarioRecord(msgspec.Struct, frozen=True, kw_only=True):
    """The keys that a workload's `[[scenarios]]` tables take. A subclass adds its own.

    Its `__post_init__` may refuse a combination of keys with a `ValueError`.
    """

    name: str
    function: str
    metrics: tuple[str, ...] = ()
    seed: Annotated[int, msgspec.Meta(ge=0)] = 0  # of all that the workload draws at random

    @classmethod
    def of(cls, scenario: Scenario) -> Self:
        keys = msgspec.to_builtins(scenario)
        try:
            record = msgspec.convert(keys | keys.get("options", {}), cls)
        except msgspec.ValidationError as error:
            raise UsageError(f"the scenario {scenario.name}: {error}") from error
        if record.stored() != scenario:
            raise UsageError(f"the scenario {scenario.name} has a key that its probe does not take")
        return record

    def stored(self) -> Scenario:
        keys = msgspec.json.decode(msgspec.json.encode(self))  # as the store will give them back
        own = {key: keys.pop(key) for key in list(keys) if key not in Scenario.__struct_fields__}
        return msgspec.convert(keys | ({"options": own} if own else {}), Scenario)


@dataclass(frozen=True)
class Window:
    """A stretch of a boot that the guest marks for the model, from MARK_PREPARE to MARK_DONE."""

    name: str  # under which LAVA lists its figure
    scenarios: tuple[str, ...]  # those that it belongs to; a scenario's last window gives its time
    operations: int = BATCH  # in each of its batches; it may be one long batch


class BootWithSeeds(Protocol):
    def __call__(self, numbers: list[int], *, slowed: bool) -> list[Reading]:
        """Boots once for each seed. A `slowed` guest's CPU runs at half the speed."""


class Load(ABC):
    """The work of one boot: what goes into the guest, and how the guest's record is read."""

    # The C files of the guest's init. They define run(), and are linked with guest/init/.
    program: ClassVar[Sequence[Path]]
    # False if the work runs so much code that its misses in the first instruction cache depend on
    # where the linker put that code. The model then charges nothing for them.
    prices_code_misses: ClassVar[bool] = True
    # Otherwise the model times the first CPU, and only looks at what the others share with it.
    prices_all_cpus: ClassVar[bool] = False

    @property
    @abstractmethod
    def id(self) -> str:
        """A digest that init repeats in its record, so that no other boot's record is accepted."""

    @property
    @abstractmethod
    def workloads(self) -> tuple[Workload, ...]:
        """One description for each scenario, which is stored with its measurement."""

    @property
    @abstractmethod
    def windows(self) -> tuple[Window, ...]:
        """In the order in which the guest marks them."""

    @property
    @abstractmethod
    def memory_mb(self) -> int: ...

    @property
    def cpus(self) -> int:
        return 1

    @property
    def scenarios(self) -> list[Scenario]:
        return [each.scenario for each in self.workloads]

    @property
    def deadline_s(self) -> float:
        """About ten times what an emulated boot takes, which leaves room for a busy host."""
        return 90 + 30 * len(self.workloads)

    @abstractmethod
    def files(self, kernel: Kernel, *, poweroff: bool) -> Mapping[str, bytes | Link]:
        """The guest's files apart from init, by path. These include the kernel's modules."""

    @abstractmethod
    def outcomes(self, lines: RecordLines) -> dict[str, ScenarioOutcome]:
        """Checks the guest's work, and returns each scenario's result by name.

        A record that makes no sense may raise `ValueError`, `LookupError` or `ArithmeticError`.
        """

    def read(self, console: bytes) -> GuestRecord:
        """Raises `BootError` unless the console holds a whole record of this load."""
        return parse_console(console, self.id, self.outcomes)

    def with_simulated_metrics(
        self,
        scenario: str,
        reading: Reading,
        simulations: Sequence[Simulation],
        symbols: Symbols,
        lines: RecordLines,
    ) -> Reading:
        """Adds the metrics that follow from a simulation of each of the scenario's windows."""
        return reading

    @property
    def is_seeded(self) -> bool:
        """Whether its figures depend on what the kernel draws at random. It has one scenario."""
        return False

    def with_seeds(self, boot: BootWithSeeds) -> list[Reading]:
        """The readings to pool, where a boot repeats exactly unless it gets another seed."""
        return boot([0], slowed=False)

    def sysctls(self) -> dict[str, Mapping[str, str]]:
        """By scenario, the values that init writes below /proc/sys/net."""
        return {}

    def unavailable(self, kernel: Kernel) -> dict[str, str]:
        """The scenarios that this build rules out whatever the guest reports, each with the reason.

        Raises `BuildError` with the compiler's message if the user's own code is the reason.
        """
        return {}

    def shortened(self, operations: int) -> Self:
        """Returns a load that times at most so many operations, if the workload allows that."""
        return self


class WorkloadKind(ABC):
    """One way to make a kernel work. Its scenarios are those that name one of its probes."""

    record: ClassVar[type[ScenarioRecord]]
    metrics: ClassVar[Sequence[Metric]] = ()  # that it reports beside time
    relative_floor: ClassVar[float] = 0.0  # the least change in time that counts, over the base's
    least_size: ClassVar[int] = 1  # the smallest `size` at which a scenario gives a figure
    has_own_metrics: ClassVar[bool] = False  # whose names are known only once a scenario has run

    @abstractmethod
    def probes(self) -> Collection[str]:
        """The names of the operations that it can time."""

    def takes(self, table: Mapping[str, Any]) -> bool:
        """Whether a `[[scenarios]]` table describes one of its scenarios."""
        return table.get("function") in list(self.probes())

    @abstractmethod
    def recipe(self, scenario: Scenario, tables: Tables) -> str:
        """A digest of what the scenario gives the guest, apart from its keys and kbench's source.

        Readings are reused while it stays the same, so it must be much quicker than `prepare`.
        """

    @abstractmethod
    def prepare(self, scenarios: Sequence[Scenario], tables: Tables) -> list[Load]:
        """Puts each scenario into one load. Its figures must not depend on the others in it."""

    def size(self, scenario: Scenario, tables: Tables) -> int | None:
        """The number of routes in the scenario's table, if that is known without building it."""
        return None

    def times_packets(self, probe: str) -> bool:
        """Whether an operation is all that a router does with one packet."""
        return False

    def file_family(self, scenario: Scenario) -> Family | None:
        """The family of the routes that the scenario takes from --routes, if it takes any."""
        return None
