"""init's checksum of a dump, compiled for this host."""

import struct
import subprocess
from pathlib import Path

from kbench.guest import initramfs, netlink
from kbench.system.files import shipped
from kbench.workloads.daemon.load import DaemonLoad
from kbench.workloads.daemon.phases import Phase
from kbench.workloads.daemon.record import checksum

INIT = Path(initramfs.__file__).parent / "init"
HARNESS = """\
#include "dump.c"
int read(int, void *, size_t), write(int, void *, size_t);
int main(void)
{
	static u32 input[256];
	u64 total;

	used = read(0, input, sizeof(input)) - 4;
	buffer = input + 1;
	total = sum_up_dump(input[0]).checksum;
	return write(1, &total, 8) != 8;
}
"""


def test_a_groups_weights_count_and_its_reserved_bytes_do_not(tmp_path):
    flags = ["-ffunction-sections", "-Wl,--gc-sections", f"-I{INIT}", f"-I{shipped('kmod')}"]
    flags.append(f"-I{DaemonLoad.program[0].parent}")
    compiler = ["gcc", *flags, "-DBATCH=5", "-DROUNDS=20", "-xc", "-", "-o", tmp_path / "sum"]
    subprocess.run(compiler, input=HARNESS, text=True, check=True)
    group = netlink.new_nexthop_group(9, [(7, 2)])
    attributes = struct.pack("<I", sum(1 << each for each in netlink.NEXTHOP_IDENTITY))

    def in_the_guest(member):
        dump = group.data.replace(b"\7\0\0\0\1\0\0\0", member)
        output = subprocess.check_output(tmp_path / "sum", input=attributes + dump)
        return int.from_bytes(output, "little")

    expected = checksum(Phase([], "", attributes=netlink.NEXTHOP_IDENTITY, entries=[group]))
    assert in_the_guest(b"\7\0\0\0\1\xaa\xbb\xcc") == expected
    assert in_the_guest(b"\7\0\0\0\2\0\0\0") != expected
