"""Small loads with known answers, a boot and a framed record, for the tests of the guest."""

import random
from collections.abc import Sequence
from ipaddress import ip_network
from pathlib import Path
from types import SimpleNamespace
from zlib import crc32

from kbench import catalog, workloads
from kbench.core.plan import GATEWAYS
from kbench.core.records import Workload
from kbench.core.scenarios import Scenario, TableSettings
from kbench.guest import initramfs
from kbench.guest.console import END_MARK
from kbench.guest.initramfs import COMMAND_LINE
from kbench.measure.trials import Booter, read_record
from kbench.runners.qemu import QemuRunner
from kbench.runners.runner import Boot
from kbench.workloads.probes.load import ProbeLoad
from kbench.workloads.probes.lookups import Lookups
from kbench.workloads.probes.scenario import ProbeScenario


def read_scenarios(tables):
    return [entry.scenario for entry in catalog.read_entries(tables)]


def prepare(scenarios, routes, route_count):
    return workloads.prepare(scenarios, TableSettings(routes=routes, route_count=route_count))


def write_initramfs(path, module, load, cache, *, poweroff=False, program=()):
    files = load.files(SimpleNamespace(module=module), poweroff=poweroff)
    path.write_bytes(initramfs.archive(program or load.program, files, cache))


def make_load(
    scenarios: Sequence[Scenario], routes: int = 200, timed: int = 500, extra: Sequence[str] = ()
) -> ProbeLoad:
    """Disjoint /24 or /48 routes with destinations in them, after the shorter or unused `extra`."""
    family = ProbeScenario.of(scenarios[0]).probe.family
    width, length, first_byte = (4, 24, 11) if family == 4 else (16, 48, 0x24)
    rng = random.Random(1)
    kept = length // 8
    numbers = rng.sample(range(100 << (length - 8 if family == 4 else 24)), routes)
    prefixes = [((first_byte << (length - 8)) + number).to_bytes(kept) for number in numbers]
    table = [(net.network_address.packed, net.prefixlen, 0) for net in map(ip_network, extra)] + [
        (p.ljust(width, b"\0"), length, i % GATEWAYS) for i, p in enumerate(prefixes)
    ]

    def draw(count: int) -> tuple[bytes, bytes]:
        picks = [rng.randrange(routes) for _ in range(count)]
        addresses = b"".join(prefixes[i] + rng.randbytes(width - kept) for i in picks)
        return addresses, bytes(i % GATEWAYS for i in picks)

    (warmup, _), (timed_addresses, followed) = draw(timed // 5), draw(timed)
    check, expected = draw(50)
    lookups = tuple(
        Lookups(
            Workload(scenario=scenario, source="synthetic", routes=len(table), digest="test"),
            warmup,
            timed_addresses,
            check,
            expected,
            followed if ProbeScenario.of(scenario).probe.forwards else b"",
        )
        for scenario in scenarios
    )
    packed = b"".join(address + bytes([bits, gateway]) for address, bits, gateway in table)
    return ProbeLoad(family, packed, lookups)


def boot(image: Path, initramfs: Path, append: str = "", memory_mb: int = 256) -> bytes:
    """The console of a boot in which the TSC counts instructions."""
    command_line = f"nokaslr no_timer_check nolapic_timer {COMMAND_LINE} {append}"
    guest = Boot(
        name="the test guest",
        kernel=image,
        initramfs=initramfs,
        command_line=command_line,
        memory_mb=memory_mb,
        timed=False,
        deadline_s=300,
    )
    return QemuRunner().run([guest]).consoles[0]


def counted_instructions(settings, trial, scenario):
    """For each operation, by the clock of a guest that boots without the plugin."""
    (console,) = Booter(QemuRunner(), settings).boot([trial], timed=False).consoles
    return read_record(console, trial).readings(1.0, 1)[scenario].percentiles["mean"]


def frame(lines: Sequence[str], load_id: str, copies: int = 2) -> bytes:
    """A console with these lines as its record, framed as init/record.c does it."""
    text = "".join(f"{line}|" for line in [*lines, f"load {load_id}"]).encode()
    text += b"end %08x|" % crc32(text)
    pieces = [b"@kb %d %s" % (at // 160, text[at : at + 160]) for at in range(0, len(text), 160)]
    framed = b"".join(b"%s %08x@\n" % (piece, crc32(piece)) for piece in pieces)
    return b"kbench-record-begin\n" + framed * copies + f"{END_MARK}\n".encode()
