import gzip

import pytest

from kbench.core.errors import UsageError
from kbench.inputs.mailed_series import read_series
from kbench.source.mirror import open_repository
from tests.support.mails import HARMLESS, NOTES, REVIEWER, SLOW, apply_series, mail
from tests.support.toy import Toy


def plain(diff):
    return diff.partition("\n")[2]


def patch(subject, diff, **more):
    return mail(subject.split()[-1], subject, diff, **more)


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("queue")
    return open_repository(str(Toy(folder / "linux").path), folder / "cache")


# The slow patch is the first of each.
QUEUES = {
    "mixed versions": {
        "10-a.patch": patch("[PATCH] slow", SLOW),
        "20-b.patch": patch("[PATCH v4] other", HARMLESS),
        "30-c.patch": patch("[PATCH] notes", NOTES),
    },
    "no subjects": {"10-a.patch": plain(SLOW), "20-b.diff": plain(HARMLESS)},
    "a series file": {
        "fixes/net/z.patch": patch("slow", SLOW),
        "a.patch": patch("other", HARMLESS),
        "series": "fixes/net/z.patch\na.patch\n",
    },
    "a tag in a title": {
        "0001-a.patch": patch('Revert "[PATCH] be quick"', SLOW),
        "0002-b.patch": patch("other", HARMLESS),
    },
    "foreign numbers": {
        "10-a.patch": patch("[PATCH v2 4/9] slow", SLOW),
        "20-b.patch": patch("[PATCH] other", HARMLESS),
    },
}


@pytest.mark.parametrize("name", QUEUES)
def test_a_queue_is_judged_whole(cli, tmp_path, name):
    files = QUEUES[name]
    done = cli("ci", "--base=v1.0", "--mbox", write(tmp_path / "queue", files), "--json")
    total = len(files.keys() - {"series"})
    patches = done.json["patches"]
    assert [(each["number"], each["total"]) for each in patches] == [
        (number + 1, total) for number in range(total)
    ]
    assert (done.code, patches[0]["verdict"]) == (1, "regression")


def test_no_patch_of_a_long_queue_is_lost(repo, tmp_path):
    tags = ["[PATCH]", "[PATCH v2]", "[PATCH v3 2/7]", "[RFC]", "Re: [PATCH]", "[RESEND 1/1]", ""]
    diffs = [f"--- a/n\n+++ b/n\n@@ -1 +1 @@\n-{n}\n+{n + 1}\n" for n in range(259)]
    files = {
        f"{n:03}.patch": patch(f"{tags[n % 7]} step{n}", diff) if n % 5 else diff
        for n, diff in enumerate(diffs)
    }
    series = read_series(repo, write(tmp_path, files))
    assert [each.file for each in series.mails] == list(files)
    assert all(diff.encode() in each.diff for diff, each in zip(diffs, series.mails, strict=True))


def test_a_series_file_has_comments_and_options(repo, tmp_path):
    files = {
        "series": "\ufeff# Ours\r\nslow -p0 # hot\r\n\r\n#old.patch\r\n"
        "a#b.patch.gz -p2\r\nn.patch -p1\r\nn.patch -R\r\n",
        "slow": "Description: slow\n\n" + plain(SLOW).replace(" a/", " ").replace(" b/", " "),
        "a#b.patch.gz": gzip.compress(
            patch("other", HARMLESS.replace(" a/", " x/a/").replace(" b/", " x/b/")).encode()
        ),
        "n.patch": plain(NOTES),
        "n.patch~": plain(SLOW),
        "old.patch": plain(NOTES),
        ".pc/n.patch": plain(NOTES),
        "README": "Our patches.\n",
    }
    folder = write(tmp_path / "queue", files)
    patches = apply_series(repo, folder, "v1.0")
    subjects = [repo.describe(each.commit).subject for each in patches]
    assert subjects == [each.subject for each in patches] == ["slow", "other", "n.patch", "n.patch"]
    expected = apply_series(repo, write(tmp_path / "plain", QUEUES["no subjects"]), "v1.0")
    assert repo.changed_paths(patches[-1].commit, expected[-1].commit) == []
    assert read_series(repo, folder).notes == ["Commented out in series: old.patch"]
    assert apply_series(repo, folder / "series", "v1.0") == patches


THREAD = [
    mail("a", "[PATCH] one", HARMLESS),
    mail("r", "Re: [PATCH] one", NOTES, sender=REVIEWER, to="a"),
    mail("b", "[PATCH v2] one", SLOW),
]


@pytest.mark.parametrize("suffix", [".eml", ".EML", ".patch"])
@pytest.mark.parametrize("mails", [THREAD, THREAD[::2]], ids=["with a reply", "two versions"])
def test_a_folder_of_saved_mails_is_a_thread(repo, tmp_path, mails, suffix):
    files = {f"mail {n}{suffix}": text.partition("\n")[2] for n, text in enumerate(mails)}
    series = read_series(repo, write(tmp_path, files | {"logo.png": b"\x89PNG\0"}))
    assert [each.subject for each in series.mails] == ["[PATCH v2] one"]


A = {"a.patch": plain(SLOW)}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (A | {"more/b.patch": NOTES}, "more/b.patch holds a patch that would be left out"),
        (A | {"b.txt": NOTES}, "b.txt holds a patch"),
        (A | {"b.txt": NOTES.encode("utf-16")}, "b.txt holds a patch"),
        (A | {"b.patch.orig": NOTES}, "b.patch.orig holds a patch"),
        (A | {"new/1": THREAD[0]}, "a.patch holds a patch.*Maildir"),
        (A | {"b.patch": "1c1\n< a\n---\n> b\n"}, "b.patch holds no unified diff"),
        (A | {"b.patch": NOTES[:-2]}, "b.patch: its last line has no newline"),
        (A | {"b.patch": ""}, "b.patch is empty"),
        (A | {"b.patch": plain(SLOW)}, "2/2 does not apply.*\nb.patch"),
        (A | {"b.patch": NOTES, "series": "a.patch"}, "b.patch holds a patch.*does not list"),
        (A | {"series": "a.patch\nb.patch"}, "line 2: there is no file 'b.patch'"),
        (A | {"series": "../a.patch"}, "outside the folder"),
        (A | {"series": "a.patch --fuzz=3"}, "not '--fuzz=3'"),
        (A | {"series": "a.patch -p0"}, "1/1 does not apply.*include/cost.h"),
        (A | {"series": "#a.patch"}, "no patch in it"),
        (A | {"series": "#" * (2 << 20)}, "too large"),
        (
            {f"000{n}-a.patch": patch(f"[PATCH {n}/3] {n}", SLOW) for n in (1, 3)},
            "2/3 is missing\n.*a file named series",
        ),
        (
            {"0001-a.patch": patch("[PATCH] a", SLOW), "0001-b.patch": patch("[v2] b", NOTES)},
            "in 0001-a.patch would be left out",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(repo, tmp_path, files, message):
    with pytest.raises(UsageError, match=message):
        apply_series(repo, write(tmp_path, files), "v1.0")


def test_a_last_line_of_context_needs_no_newline(repo, tmp_path):
    diff = "--- a/Documentation/notes.rst\n+++ b/Documentation/notes.rst\n@@ -1 +1,2 @@\n+A\n Notes"
    [applied] = apply_series(repo, write(tmp_path, {"a.patch": diff}), "v1.0")
    assert repo.git("show", f"{applied.commit}:Documentation/notes.rst") == "A\nNotes"


def test_patches_that_git_wrote_without_numbers_keep_their_base(repo, toy, tmp_path):
    toy.commit({"Documentation/notes.rst": "First\n"})
    toy.commit({"net/ipv4/other.c": "int other = 1;\n"})
    toy.git("format-patch", "-2", "--no-numbered", "--base=v1.0", "-o", tmp_path / "out")
    series = read_series(repo, tmp_path / "out")
    assert (len(series.mails), series.base_commit) == (2, toy.base)
