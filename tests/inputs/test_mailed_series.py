import gzip
import random
import socket

import b4
import pytest

from kbench.core.errors import UsageError
from kbench.inputs.mail import parse_mail
from kbench.inputs.mail_thread import newest_version
from kbench.inputs.mailed_series import read_series
from kbench.source.mirror import open_repository
from tests.support.mails import HARMLESS, NOTES, REVIEWER, SLOW, UNBUILT, apply_series, mail
from tests.support.toy import Toy

ID = "1234567890" * 4
ONE = mail("a", "[PATCH net] ipv4: start", HARMLESS)
V1 = [
    mail("c", "[PATCH 0/2] cover", tail=f"base-commit: {ID}\n"),
    mail("a", "[PATCH 1/2] one", HARMLESS, to="c"),
    mail("b", "[PATCH 2/2] two", SLOW, to="c"),
]
V2 = [
    mail("c2", "[PATCH v2 0/2] cover", to="c"),
    mail("a2", "[PATCH v2 1/2] one", HARMLESS, to="c2"),
    mail("b2", "[PATCH v2 2/2] two", NOTES, to="c2"),
]


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mail")
    return open_repository(str(Toy(folder / "linux").path), folder / "cache")


@pytest.fixture
def read(repo, tmp_path):
    def read(*mails):
        (tmp_path / "thread").write_text("".join(mails))
        return read_series(repo, tmp_path / "thread")

    return read


def ids(series):
    return " ".join(each.message_id[1:].partition("@")[0] for each in series.mails)


THREADS = {
    "two versions": (V2[::-1] + V1, "a2 b2", "v2 is tested"),
    "v10 after v9": (
        [mail("x", "[PATCHv10] a", SLOW), mail("y", "[PATCH V9] a", NOTES)],
        "x",
        "v10",
    ),
    "v2 without the word PATCH": (
        [ONE, mail("x", "[net v2] ipv4: start", SLOW, to="a")],
        "x",
        "v2",
    ),
    "v2 drops a patch": ([*V1, mail("x", "[PATCH v2] one", NOTES)], "x", "v2"),
    "v3 is linked to v1 by v2": (
        [ONE, mail("x", "[PATCH v2] b", SLOW, to="a"), mail("y", "[PATCH-v3] b", NOTES)],
        "y",
        "v3",
    ),
    "a link to v1": (
        [ONE, mail("x", "[PATCH v2] b", SLOW, tail="v1: https://example.org/r/a@example.org/\n")],
        "x",
        "v2",
    ),
    "one change-id": (
        [mail(n, f"[PATCH v{n}] {n}", SLOW + n, tail="change-id: fib-1\n") for n in "12"],
        "2",
        "v2",
    ),
    "a tag in a title": ([mail("x", 'Revert "[PATCH] a"', SLOW), ONE], "x a", ""),
    "no subjects": ([mail("x", "", SLOW), mail("y", "", NOTES)], "x y", ""),
    "stable trees": ([mail("x", "[PATCH 5.4/5.10] a", SLOW)], "x", ""),
    "the author's own reply": (
        [ONE, mail("x", "Re: [PATCH net] ipv4: start", SLOW, to="a")],
        "a",
        "",
    ),
    "only the cover of v2": (V1 + V2[:1], "a b", "patch 1/2 of v2 is missing"),
    "v2 of one patch": ([*V1, mail("x", "[PATCH v2 2/2] two", NOTES, to="b")], "a x", "earlier"),
    "v3 of one patch, after v2 of the other": (
        [
            *V1,
            mail("x", "[PATCH v2 2/2] two", NOTES, to="b"),
            mail("y", "[PATCH v3 1/2] one", UNBUILT, to="a"),
        ],
        "y x",
        "earlier",
    ),
    "a cover and one patch of v2": (
        [*V1, V2[0], mail("x", "[PATCH v2 2/2] two", NOTES, to="b")],
        "a x",
        "earlier",
    ),
    "v2 in the cover alone": (V1 + V2[:1] + [m.replace(" v2", "") for m in V2[1:]], "a2 b2", "v2"),
    "an RFC comes first": (
        [mail("x", "[RFC v3] a", SLOW), mail("y", "[PATCH] a", NOTES, day=2)],
        "y",
        "later posting",
    ),
    "an RFC comes last": (
        [mail("x", "[PATCH] a", SLOW), mail("y", "[RFC PATCH v2] a", NOTES, day=2)],
        "y",
        "later posting",
    ),
    "one patch is an RFC": ([V1[1], V1[2].replace("[PATCH", "[RFC PATCH")], "a b", ""),
    "a resend": ([mail("x", "[PATCH RESEND 2/2] two", NOTES, day=2), *V1], "a x", ""),
    "a list's copy": ([ONE, ONE.replace("2.39.5", "2.39.5\n- the list's footer")], "a", ""),
    "n of m": ([m.replace("/2]", " of 2]") for m in V1[::-1]], "a b", ""),
    "commas": ([m.replace("PATCH ", "net,v2,") for m in V1[::-1]], "a b", ""),
    "a cover in no charset": ([V1[0].replace("Author", "=?x?q?a?="), *V1[1:]], "a b", ""),
    "Patchwork's 8 bits": ([ONE.replace("Author", "=?unknown-8bit?q?Pr=C3=BCfer?=")], "a", ""),
    "a sender of brackets": ([V1[0].replace("Author", "(" * 1500), *V1[1:]], "a b", ""),
    "two authors": ([*V1[:2], V1[2].replace("author@", "second@")], "a b", ""),
    "an interdiff in the cover": ([mail("c", "[PATCH 0/2] cover", NOTES), *V1[1:]], "a b", ""),
    "an answer to a bug report": (
        [mail("r", "It is slow", sender=REVIEWER), mail("x", "[PATCH] a", SLOW, to="r")],
        "x",
        "",
    ),
    "a reviewer's patch": (
        [*V1, mail("x", "[PATCH] better", NOTES, sender=REVIEWER, to="b")],
        "a b",
        "reviewer's diff: [PATCH] better",
    ),
    "taken over": ([ONE, mail("x", "[PATCH v2] a", SLOW, sender=REVIEWER, to="a")], "x", "v2"),
}


@pytest.mark.parametrize("thread", THREADS)
def test_the_newest_complete_version_is_taken_in_order(read, thread):
    mails, expected, note = THREADS[thread]
    series = read(*mails)
    assert ids(series) == expected
    assert note in " ".join(series.notes) and bool(note) == bool(series.notes)


@pytest.mark.parametrize(
    "prefix",
    [
        "[EXTERNAL] Re: ",
        "RE: [EXT] ",
        "Antw: ",
        "Odp.: ",
        "Re[2]: ",
        "Ответ: ",
        "Fwd: ",
        "=?UTF-8?B?5Zue5aSN77ya?= ",
        "*** SPAM *** Re: ",
    ],
)
def test_a_reply_in_any_language_is_passed_over_without_its_headers(read, prefix):
    assert ids(read(ONE, mail("x", f"{prefix}[PATCH net] ipv4: start", SLOW))) == "a"


@pytest.mark.parametrize("subject", ["[PATCH net] ipv4: start", "try this", "Re: ipv4: start"])
def test_a_reply_is_known_by_its_headers_too(read, subject):
    reply = mail("x", subject, SLOW, sender=REVIEWER, to="a")
    assert ids(read(ONE, reply.replace("\n\n", "\nContent-Type: text/plain; charset=x\n\n"))) == "a"


@pytest.mark.parametrize(
    ("mails", "message"),
    [
        ([mail(n, f"[PATCH {n} of 3] a", SLOW) for n in "13"], "patch 2/3 is missing"),
        ([V1[1], V2[2]], "patch 1/2 of v2 is missing"),
        ([*V1, mail("x", "[PATCH v2 2/2] two", NOTES, to="a")], "patch 1/2 of v2 is missing"),
        (
            [*V1, mail("x", "[PATCH v2] one", NOTES), mail("y", "[v3 2/2] two", SLOW, to="b")],
            "patch 1/2 of v3 is missing",
        ),
        (V1 + V2[:2], "patch 2/2 of v2 is missing"),
        ([mail(n, f"[PATCH{n}/3] {n}", SLOW) for n in "13"], "patch 2/3 is missing"),
        ([mail(n, f"[PATCH net-next({n} / 3)] {n}", SLOW) for n in "12"], "patch 3/3 is missing"),
        ([mail("x", "[PATCH v2] old", NOTES), *V1], "1/2] one' would be left out.*v2] old"),
        ([mail("x", "[PATCH v2] a", NOTES), mail("y", "[PATCH] a", SLOW, day=9)], "left out"),
        ([ONE, mail("x", "[PATCH] b", SLOW), mail("y", "[PATCH v2] b", NOTES)], "start' would"),
        ([mail("x", "[RFC 1/1] other", NOTES), ONE], "other' would be left out"),
        ([mail("x", "[PATCH RESEND 2/2] other", NOTES), *V1], "two' would be left out"),
        ([ONE, mail("x", "[PATCH] b", "*** a/x\n--- b/x\n")], "b' holds no diff that git"),
        ([ONE, mail("x", "Fwd: [PATCH] other", SLOW)], "other' holds a diff, and may be"),
        ([ONE, mail("x", "one more", SLOW, to="a")], "more' holds a diff, and may be"),
        ([ONE, mail("x", "[PATCH] b", SLOW, sender=REVIEWER, to="a")], "b' holds a diff, and may"),
        ([ONE, mail("x", "[PATCH] undo", SLOW), ONE.replace("<a@", "<z@")], "is there twice"),
        (["Saved from the list:\n", *V1], "runs on into other mails"),
        ([V1[0], ONE], "patch 2/2 is missing"),
        ([ONE, ONE.replace("= 1", "= 2")], "no version tells"),
        ([mail("x", "[PATCH 3/2] a", SLOW)], "is not one of the series of 2"),
        ([V1[0], mail("x", "Re: [PATCH 1/2] one", SLOW)], "no patch in it"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(read, mails, message):
    with pytest.raises(UsageError, match=message):
        read(*mails)


def test_unrelated_patches_are_all_taken_or_refused_whatever_their_tags():
    def decoded(text):
        parsed = parse_mail(text.encode())
        parsed.text, parsed.has_diff = f"+{parsed.title}", True
        return parsed

    tags = ["PATCH", "PATCH v2", "PATCH v3", "RFC", "RFC v2", "PATCH RESEND", "net"]
    numbers = ["", "", " 1/1", " 1/2", " 2/2", " 2/3"]
    rng, taken = random.Random(1), 0
    for _ in range(300):
        subjects = [
            f"[{rng.choice(tags)}{rng.choice(numbers)}] {n}" for n in range(rng.randint(2, 4))
        ]
        mails = [mail(n, each, day=rng.randint(1, 3)) for n, each in enumerate(subjects)]
        try:
            series = newest_version([decoded(each) for each in mails])
        except UsageError:
            continue
        assert sorted(each.subject for each in series.mails) == sorted(subjects)
        taken += 1
    assert taken


def test_the_base_is_that_of_the_version(read):
    assert read(*V1).base_commit == ID
    assert read(*V1, *V2).base_commit == ""
    assert read(*THREADS["v2 of one patch"][0]).base_commit == ID
    cover = mail("c2", "[PATCH v2 0/2] cover", to="b", tail=f"base-commit: {ID[::-1]}\n")
    assert read(*V1, cover, *V2[1:]).base_commit == ID[::-1]


def test_an_archive_a_maildir_and_a_folder_give_the_same_commits(repo, tmp_path):
    mails = [each.replace("Text.", "Text.\n>From here on.") for each in V1 + V2]
    (tmp_path / "t.mbox.gz").write_bytes(gzip.compress("".join(mails).encode()))
    for number, text in enumerate(each.replace(">From", "From") for each in mails):
        place = "new" if number % 2 else "cur"
        files = {
            f"Maildir/{place}/{9 - number}:2,S": text.partition("\n")[2],
            f"folder/{number:04}-a.patch": text,
            f"folder/{number:04}-a.patch~": text.replace("+More", "+Less"),
        }
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content)
    found = {apply_series(repo, tmp_path / n, "v1.0") for n in ("t.mbox.gz", "Maildir", "folder")}
    assert [[patch.subject for patch in each] for each in found] == [
        ["[PATCH v2 1/2] one", "[PATCH v2 2/2] two"]
    ]
    (tmp_path / "t.mbox.gz").write_bytes((tmp_path / "t.mbox.gz").read_bytes()[:-30])
    with pytest.raises(UsageError, match="cut off"):
        read_series(repo, tmp_path / "t.mbox.gz")


def test_authors_and_subjects_are_those_of_git_am(repo, toy, tmp_path):
    latin = "=?ISO-8859-1?Q?Pr=FCfer?= <a@example.org>"
    mails = [
        mail("a", "[PATCH 1/4] =?ISO-8859-1?Q?ipv4:_gr=F6=DFer?=", HARMLESS, sender=latin),
        mail("b", "[PATCH 2/4] [net] a long\n subject", SLOW, sender='"Last, First" <b@x.org>'),
        mail("c", "[PATCH 3/4] c", NOTES).replace("Text.", "From: Ünï <c@x.org>\n\nText."),
        mail("d", "[PATCH 4/4] d", UNBUILT, sender="d@x.org (In Brackets)"),
    ]
    (tmp_path / "mbox").write_text("".join(mails))
    patches = apply_series(repo, tmp_path / "mbox", "v1.0")
    toy.git("am", tmp_path / "mbox")
    layout = "log", "-4", "--format=%an <%ae> %ad %T %B"
    assert repo.git(*layout, patches[-1].commit).strip() == toy.git(*layout)
    assert repo.describe(patches[0].commit).author == patches[0].sender == "Prüfer <a@example.org>"
    assert patches[0].subject == "[PATCH 1/4] ipv4: größer"


@pytest.mark.parametrize(
    ("header", "subject"),
    [
        ("=?utf-8?q?=C3=B6?= add <a@example.org> to it", "ö add <a@example.org> to it"),
        ("ü =?utf-8?q?=C3=B6?=", "ü ö"),
        ("=?utf-8?q?two=0Alines?=", "two lines"),
        ("=?utf-7?q?+2AA-?=", "=?utf-7?q?+2AA-?="),  # half of a surrogate pair
    ],
)
def test_encoded_words_in_a_subject(header, subject):
    assert parse_mail(mail("a", header).encode()).subject == subject


def test_neither_b4_nor_git_uses_the_network_or_the_users_settings(repo, tmp_path, monkeypatch):
    def forbidden(*arguments, **_):
        pytest.fail(f"b4 reached out: {arguments}")

    (tmp_path / "mbox").write_text("".join(THREADS["v2 of one patch"][0]))
    expected = apply_series(repo, tmp_path / "mbox", "v1.0")
    (tmp_path / "attributes").write_text("* filter=mine\n")
    (tmp_path / "config").write_text(
        f"[core]\nattributesFile = {tmp_path}/attributes\n[am]\nmessageid = true\n"
        f'[filter "mine"]\nsmudge = touch {tmp_path}/ran\n[commit]\ngpgSign = true\n'
        "[i18n]\ncommitEncoding = ISO-8859-1\n[apply]\nwhitespace = fix\n"
    )
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    monkeypatch.setattr(socket, "socket", forbidden)
    monkeypatch.setattr(b4, "_run_command", forbidden)
    assert apply_series(repo, tmp_path / "mbox", "v1.0") == expected
    assert b4.MAIN_CONFIG == {} and not (tmp_path / "ran").exists()


def test_base_commit_is_the_default_base(cli, toy, tmp_path):
    toy.commit({"net/ipv4/other.c": "int moved_on;\n"})
    (tmp_path / "mbox").write_text(mail("a", "[PATCH] a", HARMLESS, tail=f"base-commit: {ID}\n"))
    assert f"base-commit {ID} is not in" in cli("ci", "--mbox=mbox").error
    (tmp_path / "mbox").write_text((tmp_path / "mbox").read_text().replace(ID, toy.base))
    done = cli("ci", "--mbox=mbox", "--json")
    assert (done.code, done.json["base"]) == (0, toy.base)
    assert "does not apply to main" in cli("ci", "--mbox=mbox", "--base=main").error


def test_a_missing_prerequisite_is_named(cli, toy, tmp_path):
    toy.commit({"Documentation/notes.rst": "First\n"})
    toy.commit({"net/ipv4/other.c": "int other = 1;\n"})
    toy.git("format-patch", "-1", "--base=v1.0", "-o", tmp_path / "patches")
    toy.git("reset", "--hard", "HEAD~")
    (file,) = (tmp_path / "patches").iterdir()
    needed = file.read_text().partition("prerequisite-patch-id: ")[2][:40]

    refused = cli("ci", "--mbox=patches")
    assert refused.code == 2 and needed in refused.error
    assert needed in " ".join(cli("ci", "--mbox=patches", "--base=v1.0", "--json").json["notes"])
    met = cli("ci", "--mbox=patches", "--base=main", "--json")
    assert met.code == 0 and needed not in met.out
