"""Fuzzes the parser of the guest's console: any input gives readings or a `BootError`.

    python benchmarks/fuzz_console.py --seconds 600

Each input is tried as a console, and again as a record's text under correct checksums, which a
fuzzer would never find by itself.
"""

import argparse
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from zlib import crc32

import atheris
import msgspec

with atheris.instrument_imports(include=["kbench.guest", "kbench.workloads"]):
    from kbench import catalog
    from kbench.core.errors import BootError
    from kbench.core.records import Reading, Workload
    from kbench.core.scenarios import ROUNDS
    from kbench.workloads.probes.load import ProbeLoad
    from kbench.workloads.probes.lookups import Lookups

ADDRESS = bytes([192, 0, 2, 0])
WORKLOAD = Workload(
    scenario=catalog.scenarios()["ipv4-bgp"], source="synthetic", routes=1, digest=""
)
LOAD = ProbeLoad(
    4, ADDRESS + bytes([24, 0]), (Lookups(WORKLOAD, b"", ADDRESS * 5, ADDRESS, b"\0"),)
)
LAST_LINE = f"load {LOAD.id}|".encode()
SEEDS = (
    b"memory 1 2|slab ip_fib_trie 85 85 48|trie Main:|trie Aver depth: 2.18|rt6 0a 0b 0 0c|"
    b"depth6 2 9 5|table 1 9 0 0 0|text 4096|check 0 0 0 0 0|round 0 20 4|centre 0 20 4|"
    b"mean 0 5 20 9|spread 0 1 10 10 10 10 10 10|buckets 0 10 1|clock 5 5|",
    b"table 0 9 1 0 22|text 0|check 0 1 1 0 16|round 0 2 0|centre 0 2 0|mean 0 5 2 0|"
    b"spread 0 1 1 1 1 1 1 1|clock 5 5|",
    b"unavailable 0 function|clock 5 5|",
)


def frame(text: bytes) -> bytes:
    text += LAST_LINE
    text += b"end %08x|" % crc32(text)
    pieces = [b"@kb %d %s" % (at // 160, text[at : at + 160]) for at in range(0, len(text), 160)]
    return b"".join(b"%s %08x@\r\n" % (piece, crc32(piece)) for piece in pieces)


def check(data: bytes) -> None:
    for console in data, frame(data):
        with suppress(BootError):
            record = LOAD.read(console)
            for rounds in 1, ROUNDS:
                for reading in record.readings(1e6 / record.tsc_khz, rounds).values():
                    assert bool(reading.rounds) == (reading.status != "unavailable")
                    assert (
                        msgspec.json.decode(msgspec.json.encode(reading), type=Reading) == reading
                    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Fuzz the parser of the guest's console.")
    parser.add_argument("--seconds", type=int, default=60)
    seconds = parser.parse_args().seconds
    # Left in place: an input that fails is saved here.
    corpus = Path(tempfile.mkdtemp(prefix="kbench-fuzz-console-"))
    for number, seed in enumerate([*SEEDS, frame(SEEDS[0])]):
        (corpus / f"seed-{number}").write_bytes(seed)
    options = [f"-max_total_time={max(seconds, 1)}", "-seed=1", f"-artifact_prefix={corpus}/"]
    atheris.Setup([sys.argv[0], str(corpus), *options], check)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
