"""What the names of kernel tags say: their family, and their order within it."""

import re

MAINLINE = "v#"  # the family of Linus's tags and the stable updates

_TAG = re.compile(r"(?P<prefix>\D*)(?P<numbers>\d+(?:\.\d+)*)(?:-rc(?P<rc>\d+))?(?P<rest>.*)", re.S)
_MAINLINE = re.compile(r"v?\d{1,3}(\.\d+)+(-rc\d+)?|v\d{1,3}(-rc\d+)?")
# An abbreviated commit id, or numbers with what joins them.
_VARYING = re.compile(r"(?<![a-z\d])g?(?=[a-f]*\d)[\da-f]{7,64}(?![a-z\d])|\d+")
_VERSION = re.compile(r"#(?:(?:[._-]|-rc)#)*")


def release_key(tag: str) -> tuple[tuple[int, ...], int, str]:
    """A sort key: rc before release, 3.9 before 3.10, stable after its release, rt9 before rt10.

    Names without a number come first.
    """
    match = _TAG.fullmatch(tag)
    if not match:
        return (), 0, tag
    numbers = [int(part) for part in match["numbers"].split(".")]
    while len(numbers) > 1 and numbers[-1] == 0:
        numbers.pop()
    rest = re.sub(r"\d+", lambda number: number[0].zfill(20), match["rest"])
    return tuple(numbers), int(match["rc"]) if match["rc"] else 1 << 30, rest


def is_release(tag: str) -> bool:
    """True of v6.1 and v2.6.39; false of release candidates and stable updates."""
    return re.fullmatch(r"v?(2\.6\.\d+|\d+\.\d+(\.0)?)", tag) is not None


def is_on_release(tag: str) -> bool:
    """Like `is_release`, but for any family: true of v6.1, net-6.1 and v6.1-rt5."""
    match = _TAG.fullmatch(tag)
    return bool(match and not match["rc"] and is_release(match["numbers"]))


def family(tag: str) -> str:
    """Return the name without what changes from tag to tag, such as `net-#` or `v#-rt#`.

    Names without a number are one family.
    """
    if _MAINLINE.fullmatch(tag):
        return MAINLINE
    shape, numbers = _VARYING.subn("#", tag)
    shape = _VERSION.sub("#", shape) if numbers else ""
    return f"{shape}+" if shape == MAINLINE else shape  # such as v20240105 and v6.1.0-13


def preference(tag: str) -> tuple[object, ...]:
    """A sort key for the tags of one commit. The greatest says most about the kernel."""
    return family(tag) == MAINLINE, bool(re.search(r"\d\.\d", tag)), release_key(tag)


def may_follow(earlier: str, later: str) -> bool:
    """Whether two tags are of one branch, by their names. v6.1.9 does not lead to v6.2."""
    if family(earlier) != family(later):
        return False
    before, after = release_key(earlier)[0], release_key(later)[0]
    size = 3 if before[:2] == (2, 6) else 2  # of a release's version
    return family(earlier) != MAINLINE or len(before) <= size or before[:size] == after[:size]
