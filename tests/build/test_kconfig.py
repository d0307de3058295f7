import gzip
import lzma
import zlib

import pytest

from kbench.build import kconfig
from kbench.core.errors import UsageError
from kbench.system.files import digest
from kbench.system.settings import Settings, Variant
from tests.cli.test_limits import capped
from tests.support.command import run_kbench

TEXT = '# title\nCONFIG_A=y\n\n# CONFIG_B is not set\nCONFIG_C="a # b"\nCONFIG_D = 0x10 # note\n'
OPTIONS = {"A": "y", "B": "n", "C": '"a # b"', "D": "0x10"}


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode(),
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace(" is not ", "\xa0is  not\t").encode(),
        gzip.compress(TEXT.encode()),
        lzma.compress(TEXT.encode()),
        kconfig.render(OPTIONS).encode(),
    ],
)
def test_spellings_of_a_config(tmp_path, data):
    (tmp_path / "config").write_bytes(data)
    assert kconfig.read(tmp_path / "config") == OPTIONS


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"CONFIG_A=y\nPREEMPT=y\n", "line 2"),
        (b"", "sets no option"),
        (gzip.compress(TEXT.encode())[:-12], "cannot read"),
    ],
)
def test_a_bad_config_is_refused(tmp_path, data, cause):
    (tmp_path / "config").write_bytes(data)
    with pytest.raises(UsageError, match=cause):
        kconfig.read(tmp_path / "config")


def test_a_fragment_cannot_turn_off_what_the_benchmark_needs(cli, tmp_path):
    (tmp_path / "f").write_text("# CONFIG_IPV6 is not set\n")
    done = cli("run", "v1.0", "--kconfig", "f")
    assert (done.code, "CONFIG_IPV6=n" in done.error) == (2, True)


def xz_with_a_huge_dictionary():
    data = bytearray(lzma.compress(TEXT.encode()))
    data[16] = 40  # in the block's header: 4 GiB
    data[20:24] = zlib.crc32(data[12:20]).to_bytes(4, "little")
    return data


MONSTERS = {
    "gzip": (lambda: gzip.compress(bytes(1 << 22)) * 900, "too large"),
    "long gzip": (lambda: gzip.compress(bytes(1 << 22)) * 2200, "too large"),
    "xz": (lambda: lzma.compress(bytes(1 << 22), preset=0) * 2000, "too large"),
    "dictionary": (xz_with_a_huge_dictionary, "too large"),
    "blanks": (lambda: b"CONFIG_A=" + b" " * 4_000_000 + b'"', "line 1"),
    "open string": (lambda: b'CONFIG_A="' + b"a" * 4_000_000, "line 1"),
}


@pytest.mark.parametrize("kind", MONSTERS)
def test_a_monstrous_config_is_refused_within_caps(toy, tmp_path, kind):
    content, cause = MONSTERS[kind]
    (tmp_path / "monster").write_bytes(content())
    options = "--repo", toy.path, "--cache", "cache", "--meter", "uml", "--route-count", 9
    done = run_kbench(
        "run", "v1.0", *options, "--config", "monster", cwd=tmp_path, preexec_fn=capped
    )
    assert done.code == 2 and cause in done.error and "monster" in done.error


DRIVERS = "".join(f"CONFIG_DRIVER_{n}=y\n" for n in range(30))


@pytest.mark.parametrize(
    "text",
    [
        "CONFIG_ARM64=y\nCONFIG_64BIT=y\n",
        "CONFIG_RISCV=y\n",
        "CONFIG_X86=y\nCONFIG_X86_32=y\n",
        "CONFIG_X86_MSR=y\n# CONFIG_64BIT is not set\n" + DRIVERS,
        "CONFIG_ARCH_ROCKCHIP=y\n" + DRIVERS,
    ],
    ids=["arm64", "riscv", "i386", "i386 defconfig", "arm64 defconfig"],
)
def test_a_config_of_another_architecture_is_refused(cli, tmp_path, text):
    (tmp_path / "other").write_text(text)
    done = cli("run", "v1.0", "--config", "other")
    assert done.code == 2 and "for another architecture" in done.error
    assert "building" not in done.err


@pytest.mark.parametrize("text", ["CONFIG_X86_64=y\nCONFIG_ARM_MHU=y\n", "CONFIG_X86_MSR=y\n"])
def test_a_config_or_defconfig_of_x86_64_is_taken(tmp_path, text):
    (tmp_path / "config").write_text(text + DRIVERS)
    assert kconfig.read_whole(tmp_path / "config")["DRIVER_0"] == "y"


def asked(folder, *lines, arch="x86_64"):
    variant = Variant(kconfig=lines)
    return kconfig.render(kconfig.request(Settings(cache=folder), variant, arch).options)


def test_the_order_of_a_choice_is_part_of_the_request(tmp_path):
    lines = "CONFIG_HZ_100=y", "CONFIG_HZ_300=y"
    assert asked(tmp_path, *lines) != asked(tmp_path, *lines[::-1])
    assert asked(tmp_path, *lines, lines[0]) == asked(tmp_path, *lines[::-1])


def test_the_default_request_names_the_series_of_stored_results(tmp_path):
    assert digest("x86_64", asked(tmp_path), "False") == "43e76f0c5fbc11535b3067ba"
