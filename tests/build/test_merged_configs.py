"""Configs and fragments through the kernel's own Kconfig program, from before 6.11 and after."""

import subprocess

import pytest

from tests.support.debian import unpack
from tests.support.toy import MAKEFILE

pytestmark = pytest.mark.kernel


def option(name, kind="bool", needs=""):
    return f'config {name}\n\t{kind} "{name}"\n' + (f"\tdepends on {needs}\n" if needs else "")


def choice(default, *names):
    members = "".join(map(option, names))
    return f'choice\n\tprompt "{default}"\n\tdefault {default}\n{members}endchoice\n'


KCONFIG = "".join(
    [
        choice("KERNEL_GZIP", "KERNEL_GZIP", "KERNEL_LZ4"),
        choice("HZ_250", "HZ_100", "HZ_250"),
        choice("PREEMPT_NONE", "PREEMPT_NONE", "PREEMPT_VOLUNTARY", "PREEMPT"),
        choice("GENERIC_CPU", "MK8", "MNATIVE_AMD", "GENERIC_CPU"),
        option("NEEDY", needs="ABSENT"),
        option("SECURITY_LOADPIN"),
        option("SECURITY_LOADPIN_ENFORCE", needs="SECURITY_LOADPIN"),
        option("X86_NATIVE_CPU"),
        option("CMDLINE_OVERRIDE"),
        option("EXTRA_FIRMWARE", "string"),
    ]
)
DISTRIBUTION = """\
# CONFIG_PREEMPT_NONE is not set
CONFIG_PREEMPT_VOLUNTARY=y
# CONFIG_PREEMPT is not set
"""


@pytest.fixture(scope="module", params=["6.1", "6.12"])
def conf(request, cache):
    stem = f"linux-kbuild-{request.param}"
    offered = subprocess.run(["apt-cache", "pkgnames", stem], capture_output=True, text=True)
    names = [name for name in offered.stdout.split() if f"{name}.".startswith(f"{stem}.")]
    (cache / "debian").mkdir(parents=True, exist_ok=True)
    return next(unpack(min(names, default=stem), cache / "debian").glob("usr/lib/*/*/kconfig/conf"))


@pytest.fixture
def run(cli, toy, conf, meters, tmp_path):
    """Gives the command's result, and the options that are on in its kernel."""
    rule = "grep -v -f lost $(KCONFIG_ALLCONFIG) > .config"
    assert rule in MAKEFILE
    makefile = MAKEFILE.replace(rule, f"{conf} --alldefconfig Kconfig")
    makefile = makefile.replace("cat $(objects)", "cat $(objects) .config")
    commit = toy.commit({"Makefile": makefile, "Kconfig": KCONFIG})

    def call(config, *fragments, variant=()):
        arguments = []
        for number, text in enumerate((config, *fragments)):
            (tmp_path / f"{number}.config").write_text(text)
            arguments += ["--kconfig" if number else "--config", f"{number}.config"]
        (tmp_path / "kbench.toml").write_text(f"[variants.mine]\nkconfig = {list(variant)}\n")
        done = cli("run", commit, *arguments, "--variant", "mine", "--json")
        if done.code:
            return done, None
        lines = meters["model"].booted[-1].kernel.config.read_text().splitlines()
        return done, {line[7:-2] for line in lines if line.endswith("=y")}

    return call


def notes(done):
    kernel = done.json["measurements"][0]["kernel"]
    return kernel["forced"], kernel["lost"]


def test_a_fragment_wins_a_choice_from_the_config(run):
    done, on = run(DISTRIBUTION, "CONFIG_PREEMPT=y\n")
    assert done.code == 0 and "PREEMPT" in on and "PREEMPT_VOLUNTARY" not in on
    assert not [note for each in notes(done) for note in each if "PREEMPT" in note]


@pytest.mark.parametrize("names", [("PREEMPT", "PREEMPT_NONE"), ("PREEMPT_NONE", "PREEMPT")])
def test_the_later_fragment_wins_a_choice_and_the_variant_comes_last(run, names):
    first, last = (f"CONFIG_{name}=y" for name in names)
    done, on = run(DISTRIBUTION, first, last, "CONFIG_HZ_100=y")
    assert done.code == 0 and on & set(names) == {names[1]}
    assert f"{last} replaces {first}" in done.err
    done, on = run(DISTRIBUTION, first, last, variant=[first])
    assert done.code == 0 and on & set(names) == {names[0]}


def test_an_option_that_lacks_its_dependency_is_no_loser_of_a_choice(run):
    done, _ = run(DISTRIBUTION, "CONFIG_NEEDY=y", "CONFIG_SECURITY_LOADPIN=y")
    assert done.code == 4 and "CONFIG_NEEDY=y was asked for" in done.error


def test_what_needs_its_makers_host_or_defeats_the_guest_is_changed_and_listed(run):
    unwanted = ["CMDLINE_OVERRIDE", "KERNEL_LZ4", "MNATIVE_AMD", "X86_NATIVE_CPU"]
    unwanted += ["SECURITY_LOADPIN", "SECURITY_LOADPIN_ENFORCE"]
    config = '# CONFIG_MK8 is not set\nCONFIG_EXTRA_FIRMWARE="amd-ucode/microcode.bin"\n'
    config += "".join(f"CONFIG_{name}=y\n" for name in unwanted)
    done, on = run(config + "# CONFIG_GENERIC_CPU is not set\n")
    assert on == {"KERNEL_GZIP", "HZ_250", "PREEMPT_NONE", "GENERIC_CPU"}
    forced, lost = notes(done)
    assert not lost and set(forced) == {
        *(f"{name}: y -> n" for name in unwanted),
        *("KERNEL_GZIP: n -> y", "GENERIC_CPU: n -> y"),
        'EXTRA_FIRMWARE: "amd-ucode/microcode.bin" -> ""',
    }


def test_a_portable_processor_family_stays(run):
    assert "MK8" in run("CONFIG_MK8=y\n")[1]
