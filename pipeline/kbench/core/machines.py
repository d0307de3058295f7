"""What the pipeline knows of each type of machine. To add a type, add a record here."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Machine:
    host: str  # `uname -m` of a host that builds and runs it

    # Building
    arch: str  # Kbuild's ARCH
    make_variables: tuple[str, ...] = ()
    image: str  # in the built tree; its name is also the target that makes it
    source_folder: str  # under which the tree keeps this machine's code
    required_config: str = ""  # names of files in kconfigs/
    wanted_config: str = ""
    init_flags: tuple[str, ...] = ()  # for gcc, when it compiles the guest's init

    # Words for the kernel's command line
    console: str = ""
    command_line: str = ""
    timed_command_line: str = ""  # on the real CPU
    emulated_command_line: str = ""
    stops_by_poweroff: bool = False  # or else by a reboot, at which QEMU exits

    # QEMU
    qemu: str = ""
    qemu_board: str = ""
    qemu_timed: str = ""
    qemu_emulated: str = ""
    lava_arch: str = ""
    virtualisation_flags: tuple[str, ...] = ()  # of /proc/cpuinfo; KVM needs one of them


X86_64 = Machine(
    host="x86_64",
    arch="x86_64",
    image="arch/x86/boot/bzImage",
    source_folder="arch/x86",
    required_config="x86",
    init_flags=("-fcf-protection=none", "-mgeneral-regs-only"),
    console="console=ttyS0",
    command_line=" ".join(
        (
            "nokaslr earlyprintk=serial",
            # A kernel that finds one CPU would patch out its lock prefixes, unlike a router's.
            "noreplace-smp",
            # The check waits a fixed time for ticks, and panics if a busy host holds them back.
            "no_timer_check",
        )
    ),
    # With one vCPU the TSC is sound. The watchdog would compare it with jiffies, which lose ticks.
    timed_command_line="tsc=reliable",
    # Calibrating the local APIC's timer spins on the TSC, which takes an emulator 13 s. A real CPU
    # needs that timer: from 5.3 on, a kernel that knows its TSC's rate leaves the PIT off.
    emulated_command_line="nolapic_timer",
    qemu="qemu-system-x86_64",
    qemu_board="-machine pc",
    # An invariant TSC is not migratable. Counters would cost exits and probe MSRs that old kernels
    # get wrong, and memory that the host has yet to provide would fault inside a timed lookup.
    qemu_timed="-accel kvm -cpu host,migratable=off,pmu=off -mem-prealloc",
    # An instruction is 2^shift nanoseconds, and neither the host's clock nor its entropy gets in.
    qemu_emulated=(
        "-accel tcg -cpu qemu64,+popcnt,+rdtscp -icount shift={shift},sleep=off"
        " -rtc base=2020-01-01,clock=vm -seed 1"
    ),
    lava_arch="amd64",
    virtualisation_flags=("vmx", "svm"),
)

UML = Machine(
    host="x86_64",
    arch="um",
    make_variables=("SUBARCH=x86_64",),
    image="vmlinux",
    source_folder="arch/x86",
    wanted_config="uml",
    console="con=null con0=null,fd:1",
    stops_by_poweroff=True,
)

MACHINES = {machine.arch: machine for machine in (X86_64, UML)}
NATIVE = X86_64  # what QEMU boots
