"""Each side of a comparison with its own config, and the options that a build loses."""

import shlex

import pytest

from tests.support.toy import MAKEFILE

OLD = "CONFIG_X86_64=y\nCONFIG_NET=y\nCONFIG_HZ=250\nCONFIG_IPV6=m\n# CONFIG_PREEMPT is not set\n"
NEW = """\
CONFIG_CC_VERSION_TEXT="clang version 17.0.6"
CONFIG_X86_64=y
CONFIG_NET=y
CONFIG_HZ=1000
CONFIG_PREEMPT=y
CONFIG_LTO_CLANG_THIN=y
"""


@pytest.fixture
def tree(toy, tmp_path):
    """PREEMPT costs 30 ns in it, and its Kconfig refuses what only Clang has."""
    (tmp_path / "old.config").write_text(OLD)
    (tmp_path / "new.config").write_text(NEW)
    dearer = "\t! grep -q CONFIG_PREEMPT=y .config || sed -i s/=100/=130/ arch/x86/boot/bzImage\n"
    makefile = MAKEFILE.replace("\ttouch System.map\n", f"{dearer}\ttouch System.map\n")
    toy.commit({"Makefile": makefile, "lost": "CLANG\nCC_VERSION\n"}, tag="v2.0")
    return "v2.0"


def test_each_side_has_its_own_config(cli, tree):
    sides = ["--base-config", "old.config", "--head-config", "new.config"]
    done = cli("compare", tree, tree, *sides, "--json")
    assert (done.code, done.json["scenarios"][0]["delta_ns"]) == (1, 30)
    assert done.json["config_changes"] == ["HZ: 250 -> 1000", "PREEMPT: n -> y"]
    lost = {each["median_ns"]: each["kernel"]["lost"] for each in done.json["measurements"]}
    assert lost == {100: [], 130: ["LTO_CLANG_THIN: y -> n"]}

    again = cli(*shlex.split(done.json["command"])[1:])
    assert again.code == 1 and "v2.0 [new.config] against v2.0 [old.config]" in again.out
    differ, lost = again.out.split("Options that were lost")
    assert "PREEMPT: n -> y" in differ
    assert "v2.0 [new.config]:" in lost and "LTO_CLANG_THIN: y -> n" in lost


def test_the_other_side_takes_config(cli, tree):
    done = cli("compare", tree, tree, "--config", "new.config", "--head-config", "old.config")
    assert done.code == 0 and "Improvement" in done.out and "PREEMPT: y -> n" in done.out


def test_one_kernel_reports_what_it_lost_and_the_likeliest_first(cli, tree, tmp_path):
    drivers = "".join(f"CONFIG_A_CLANG_{n}=y\n" for n in range(100))
    (tmp_path / "long.config").write_text(NEW + drivers)
    out = cli("run", tree, "--config", "long.config").out
    assert "LTO_CLANG_THIN: y -> n" in out and "and 61 more" in out


def test_configs_that_share_a_kernel_keep_their_own_notes(cli, tree, tmp_path):
    (tmp_path / "same.config").write_text(OLD.replace("IPV6=m", "IPV6=y"))
    assert "IPV6: m -> y" in cli("run", tree, "--config", "old.config").out
    done = cli("run", tree, "--config", "same.config", "--json").json
    assert done["builds"] == 0 and "IPV6: m -> y" not in done["measurements"][0]["kernel"]["forced"]


def test_a_bad_config_is_refused_before_any_build(cli, tree, tmp_path):
    (tmp_path / "bad.config").write_text("PREEMPT\n")
    done = cli("compare", tree, tree, "--head-config", "bad.config")
    assert done.code == 2 and "bad.config, line 1" in done.error and "building" not in done.err
